"""Prints the atlas as a PDF."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsApplication, QgsFeedback, QgsLayoutExporter, QgsProject
from qgis.PyQt import sip

from ...core.errors import Cancelled, StandwiseError
from ...core.runtime.background import BackgroundWork
from ...core.runtime.run import Run
from ..mainthread import is_main_thread, on_main_thread
from .binding import SCALES, bind, chosen_layout

if TYPE_CHECKING:
    from ...core.client.atlas import Atlas


def printer(background: BackgroundWork, context: Any, name: str) -> Callable[..., None]:
    """For `Run.print_atlas`. A wrong name stops the job now, before its work."""
    project = context.project() or QgsProject.instance()
    # A script on the main thread has not asked for QGIS to go on meanwhile.
    keeps_alive = not is_main_thread() or QgsApplication.platform() == "qgis_process"
    on_main_thread(lambda: sip.delete(chosen_layout(project, name)))

    def print_it(atlas: "Atlas", layout: str, path: Path, run: Run) -> None:
        def work() -> None:
            _print(chosen_layout(project, layout), atlas, path, background.direct(run), keeps_alive)

        background.by_caller(lambda: on_main_thread(work))

    return print_it


def _print(layout: Any, atlas: "Atlas", path: Path, run: Run, keeps_alive: bool) -> None:
    """On the main thread. If it `keeps_alive`, QGIS handles its events between the pages."""
    layers, feedback = bind(layout, atlas), QgsFeedback()

    def after_page(percent: float) -> None:
        if keeps_alive:
            QgsApplication.processEvents()
        try:
            run.advance(percent / 100)
        except Cancelled:
            feedback.cancel()

    feedback.progressChanged.connect(after_page)
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    settings.predefinedMapScales = SCALES
    settings.appendGeoreference = settings.exportMetadata = False
    try:
        outcome, error = QgsLayoutExporter.exportToPdf(
            layout.atlas(), str(path), settings, feedback
        )
    finally:
        # Else the garbage collector might destroy them on another thread.
        for each in (layout, *layers):
            sip.delete(each)
    run.stop_if_cancelled()
    if outcome != QgsLayoutExporter.ExportResult.Success:
        raise StandwiseError(f"Cannot print {path.name}. {error}".strip())
    with path.open("rb") as file:  # Qt says nothing of a full disk.
        file.seek(max(path.stat().st_size - 32, 0))
        if b"%%EOF" not in file.read():
            raise StandwiseError(f"Cannot write {path.name} in full. Check that the disk has room.")

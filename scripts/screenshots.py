"""Drives the desktop through the demo, and saves the manual's pictures.

xvfb-run -a -s "-screen 0 1400x900x24" python3 dev.py qgis --nologo --code scripts/screenshots.py

The picture of the workbook needs LibreOffice.
"""

import os
import subprocess
import tempfile
import traceback
from pathlib import Path
from typing import Any

import processing
from PIL import Image
from qgis.core import QgsProject, edit
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDockWidget
from qgis.utils import iface

from standwise.processing_provider.text import PLUGIN_FOLDER
from standwise.scripts.clicks import click, click_point, click_row, type_in, wait_for
from standwise.scripts.desktop import choose, demo_guide, inspect_largest, layer, settle, window

IMAGES = PLUGIN_FOLDER / "docs/images"


def save(widget: Any, name: str) -> None:
    iface.messageBar().clearWidgets()
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.isVisible() and dock.objectName() in ("Layers", "standwise_inspector"))
    settle()
    widget.grab().save(str(IMAGES / f"{name}.png"), "png", 0)


def pages(pdf: Path, numbers: list[int]) -> list[Any]:
    for number in map(str, numbers):
        options = ["-r", "80", "-f", number, "-l", number, "-png", "-singlefile"]
        subprocess.run(["pdftoppm", *options, pdf, pdf.with_name(number)], check=True)
    return [Image.open(pdf.with_name(f"{number}.png")) for number in numbers]


def move_first_plot(metres: float) -> None:
    plots = layer("Plots (simulated)")
    with edit(plots):
        plots.translateFeature(1, metres, 0)


def inventory(folder: Path) -> None:
    guide = demo_guide()
    guide.resize(1000, 640)
    click_row(guide.steps, 2)
    save(guide, "trees")
    move_first_plot(-500)
    click_row(guide.steps, 4)
    wait_for(lambda: guide.check and guide.task is None)
    settle()
    wait_for(lambda: not guide.check_page.map.isDrawing())
    save(guide, "check")
    move_first_plot(500)
    click(guide.next_button)
    type_in(guide.run_page.folder.lineEdit(), folder)
    click(guide.run_button)
    wait_for(lambda: guide.task is None)
    guide.close()
    QgsProject.instance().layerTreeRoot().findGroup("Lidar (simulated)").setItemVisibilityChecked(
        False
    )
    inspect_largest()
    save(iface.mainWindow(), "stands")
    window("Inspector").close()
    overview, stand = pages(folder / "inventory.pdf", [1, 2])
    both = Image.new("RGB", (2 * overview.width + 6, overview.height + 4), "grey")
    both.paste(overview, (2, 2))
    both.paste(stand, (overview.width + 4, 2))
    both.save(IMAGES / "atlas.png", optimize=True)
    convert = ["soffice", "--headless", "--convert-to", "pdf", "--outdir", "book", "inventory.xlsx"]
    subprocess.run(convert, cwd=folder, env={"PATH": os.defpath, "HOME": str(folder)}, check=True)
    (summary,) = pages(folder / "book/inventory.pdf", [1])
    summary.crop((30, 40, summary.width - 30, 560)).save(IMAGES / "workbook.png", optimize=True)


def dialogs(folder: Path) -> None:
    lidar = [layer(f"tile_{x}_{y}") for x in (0, 1) for y in (0, 1)]
    processing.runAndLoadResults(
        "standwise:gridmetrics", {"LIDAR": lidar, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    choose("Compare models")
    dialog = window("ModelDialog")
    click(dialog.compare_button)
    wait_for(lambda: dialog.task is None)
    settle()
    trial = dialog.trial()
    x, y = dialog.axes[0].transData.transform([trial.held_out[0, 7], trial.response.values[7]])
    click_point(dialog.chart, x, dialog.chart.height() - y)
    save(dialog, "models")
    dialog.close()
    choose("Choose k")
    dialog = window("KDialog")
    dialog.model.setFilePath(str(folder / "inventory.swm"))
    click(dialog.search_button)
    wait_for(lambda: dialog.task is None)
    dialog.model.setFilePath("inventory.swm")
    save(dialog, "k")
    dialog.close()


def site_index() -> None:
    folder = Path(layer("Plots (simulated)").source()).parent / "region"
    inputs = {"POINTS": str(folder / "site_plots.gpkg"), "RASTERS": str(folder / "covariates.tif")}
    outputs = dict.fromkeys(("OUTPUT", "CHOICE"), "TEMPORARY_OUTPUT")
    iface.newProject()
    processing.runAndLoadResults(
        "standwise:siteindex", inputs | outputs | {"RESPONSE": "site_index"}
    )
    QgsProject.instance().layerTreeRoot().findLayer(
        layer("Leading member")
    ).setItemVisibilityChecked(False)
    settle()
    iface.zoomFull()
    save(iface.mainWindow(), "siteindex")


def main() -> None:
    try:
        iface.mainWindow().setGeometry(0, 0, 1400, 900)
        with tempfile.TemporaryDirectory() as folder:
            inventory(Path(folder))
            dialogs(Path(folder))
            site_index()
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


QTimer.singleShot(500, main)

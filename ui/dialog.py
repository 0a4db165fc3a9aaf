"""What the dialogs share: a message bar, one task at a time, settings, and the command line."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessing,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsSettings,
)
from qgis.gui import QgsGui, QgsMessageBar
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import (
    QApplication,
    QDialog,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
)

from ..core.findings import Finding
from ..processing_provider.proposals import metric_rasters
from ..processing_provider.text import icon, tr
from .findinglist import FindingList
from .tasks import Task
from .widgets import paragraph


def loaded(title: str, path: str = QgsProcessing.TEMPORARY_OUTPUT) -> Any:
    """An output that is added to the project."""
    output = QgsProcessingOutputLayerDefinition(path, QgsProject.instance())
    output.destinationName = title
    return output


class Dialog(QDialog):
    """A subclass fills `form`, `body` and `buttons`."""

    def __init__(self, iface: Any, key: str, title: str, picture: str, purpose: str) -> None:
        super().__init__(iface.mainWindow() if iface else None)
        self.iface, self._key = iface, f"Standwise/{key}"
        self.task: Task | None = None
        self.setObjectName(f"standwise_{key}")
        self.setWindowTitle(title)
        self.setWindowIcon(icon(picture))
        self.resize(1100, 760)
        QgsGui.enableAutoGeometryRestore(self)
        self.messages = QgsMessageBar()
        self.findings = FindingList()
        self.form = QFormLayout()
        self.body = QVBoxLayout()
        self.buttons = QHBoxLayout()
        self.messages.setSizePolicy(QSizePolicy.Policy.Minimum, QSizePolicy.Policy.Fixed)
        self.progress = QProgressBar()
        self.buttons.addWidget(self.progress, 100)
        self.buttons.addStretch(1)
        self.cancel_button = self.button(tr("Cancel"), self.cancel, self.buttons)
        self.copy_button = self.button(tr("Copy as qgis_process command"), self._copy, self.buttons)
        layout = QVBoxLayout(self)
        layout.addWidget(self.messages)
        self.purpose = paragraph(purpose)
        layout.addWidget(self.purpose)
        layout.addLayout(self.form)
        layout.addWidget(self.findings)
        layout.addLayout(self.body, 1)
        layout.addLayout(self.buttons)

    def button(self, text: str, action: Callable[[], None], layout: Any) -> Any:
        button = QPushButton(text)
        button.setAutoDefault(False)
        button.clicked.connect(lambda: action())
        layout.addWidget(button)
        return button

    def canvas(self, count: int) -> tuple[Any, list[Any]]:
        from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg

        from ..core.reports import figures

        figure, every = figures.panels(count)
        canvas = FigureCanvasQTAgg(figure)
        canvas.setMinimumHeight(220)
        for axes in every:
            axes.set_visible(False)
        return canvas, every

    def recall(self, name: str, default: Any = "") -> Any:
        kind = "QStringList" if isinstance(default, list) else type(default)
        return QgsSettings().value(f"{self._key}/{name}", default, type=kind)

    def remember(self, **values: Any) -> None:
        for name, value in values.items():
            QgsSettings().setValue(f"{self._key}/{name}", value)

    def recall_layer(self, box: Any, name: str, proposed: Any) -> None:
        if layer := QgsProject.instance().mapLayer(self.recall(name)) or proposed:
            box.setLayer(layer)

    def recall_rasters(self) -> list[str]:
        ids = [each for each in self.recall("rasters", []) if QgsProject.instance().mapLayer(each)]
        return ids or metric_rasters()

    def ask_for_file(self, title: str, kinds: str, suffix: str) -> str:
        dialog = QFileDialog(self, title, self.recall("folder"), kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(suffix)
        if not dialog.exec():
            return ""
        self.remember(folder=dialog.directory().path())
        return str(dialog.selectedFiles()[0])

    def command(self) -> str:
        raise NotImplementedError

    def update_buttons(self) -> None:
        self.cancel_button.setEnabled(self.task is not None)
        self.progress.setVisible(self.task is not None)

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.command())
        self.tell(tr("The command is on the clipboard. Its layers must be saved as files."))

    def tell(self, text: str, level: Any = Qgis.MessageLevel.Success) -> None:
        """Errors stay until the next task. The bar would read the text as HTML."""
        self.messages.clearWidgets()
        self.messages.pushMessage(
            escape(text, quote=False), level, 6 if level == Qgis.MessageLevel.Success else 0
        )

    def show_findings(self, findings: Sequence[Finding]) -> None:
        self.findings.show_all(findings)

    def start(
        self, title: str, done: Callable[[Any], None], stopped: Callable[[str], None] | None = None
    ) -> Task:
        """`stopped` hears of an error or a cancel, instead of the message bar."""

        def end(then: Callable[[Any], None], value: Any) -> None:
            if self.task is not task or sip.isdeleted(self):  # Another has taken its place.
                return
            self.task = None
            self.progress.reset()
            self.show_findings(task.findings)
            then(value)
            self.update_buttons()

        def failed(message: str) -> None:
            self.tell(
                message or tr("Cancelled."),
                Qgis.MessageLevel.Critical if message else Qgis.MessageLevel.Info,
            )

        self.cancel()
        self.messages.clearWidgets()
        self.task = task = Task(
            title, lambda result: end(done, result), lambda text: end(stopped or failed, text)
        )
        task.progressChanged.connect(self._show_progress)
        self.progress.setValue(0)
        self.update_buttons()
        return task

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(int(percent))

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def reject(self) -> None:
        self.cancel()
        super().reject()

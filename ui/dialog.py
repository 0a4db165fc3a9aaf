"""What the dialogs share: a message bar, one task at a time, settings, and the command line."""

import shlex
import subprocess  # nosec B404  # only to quote a command for Windows
import sys
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsSettings,
)
from qgis.gui import QgsCheckableComboBox, QgsGui, QgsMapLayerComboBox, QgsMessageBar
from qgis.PyQt.QtCore import Qt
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

from ..core.reports import figures
from ..processing_provider.text import icon, tr
from .findinglist import FindingList
from .tasks import Task


def command_line(algorithm: str, parameters: dict[str, Any]) -> str:
    words = ["qgis_process", "run", f"standwise:{algorithm}", "--"]
    for name, value in parameters.items():
        for item in value if isinstance(value, list) else [value]:
            if item not in (None, ""):
                words.append(
                    f"{name}={item.publicSource() if isinstance(item, QgsMapLayer) else item}"
                )
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def loaded(title: str, path: str = QgsProcessing.TEMPORARY_OUTPUT) -> Any:
    """An output that is added to the project."""
    output = QgsProcessingOutputLayerDefinition(path, QgsProject.instance())
    output.destinationName = title
    return output


def layer_box(kinds: Any) -> Any:
    box = QgsMapLayerComboBox()
    box.setFilters(kinds)
    return box


def checklist(placeholder: str = "") -> Any:
    box = QgsCheckableComboBox()
    box.setDefaultText(placeholder and f"[{placeholder}]")
    return box


def refill(box: Any, items: Sequence[str], checked: Sequence[str]) -> None:
    box.clear()
    box.addItems(list(items))
    box.setCheckedItems([item for item in checked if item in items])


class RasterList(QgsCheckableComboBox):
    """The project's rasters, as they come and go."""

    def __init__(self, placeholder: str, remembered: Sequence[str]) -> None:
        super().__init__()
        self.setDefaultText(f"[{placeholder}]")
        self._remembered = list(remembered)
        QgsProject.instance().layersAdded.connect(self._refresh)
        QgsProject.instance().layersRemoved.connect(self._refresh)
        self._refresh()

    def _refresh(self, *_layers: Any) -> None:
        checked = self.checkedItemsData() or self._remembered
        self.clear()
        for layer in QgsProject.instance().mapLayers().values():
            if layer.type() == Qgis.LayerType.Raster and layer.providerType() == "gdal":
                state = Qt.CheckState.Checked if layer.id() in checked else Qt.CheckState.Unchecked
                self.addItemWithCheckState(layer.name(), state, layer.id())

    def layers(self) -> list[Any]:
        return [QgsProject.instance().mapLayer(layer_id) for layer_id in self.checkedItemsData()]


class Dialog(QDialog):
    """A subclass fills `form`, `body` and `buttons`."""

    def __init__(self, iface: Any, key: str, title: str, picture: str) -> None:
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
        self.buttons.addWidget(self.progress, 1)
        self.cancel_button = self.button(tr("Cancel"), self.cancel, self.buttons)
        self.copy_button = self.button(tr("Copy as qgis_process command"), self._copy, self.buttons)
        layout = QVBoxLayout(self)
        layout.addWidget(self.messages)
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

    def recall_layer(self, box: Any, name: str) -> None:
        if layer := QgsProject.instance().mapLayer(self.recall(name)):
            box.setLayer(layer)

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

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.command())
        self.tell(tr("The command is on the clipboard. Its layers must be saved as files."))

    def tell(self, text: str, level: Any = Qgis.MessageLevel.Success) -> None:
        """Errors stay until the next task. The bar would read the text as HTML."""
        self.messages.clearWidgets()
        self.messages.pushMessage(
            escape(text, quote=False), level, 6 if level == Qgis.MessageLevel.Success else 0
        )

    def start(self, title: str, done: Callable[[Any], None]) -> Task:
        def end(then: Callable[[Any], None], value: Any) -> None:
            self.task = None
            self.progress.reset()
            self.findings.show_all(task.findings)
            then(value)
            self.update_buttons()

        def failed(message: str) -> None:
            self.tell(
                message or tr("Cancelled."),
                Qgis.MessageLevel.Critical if message else Qgis.MessageLevel.Info,
            )

        self.messages.clearWidgets()
        self.task = task = Task(
            title, lambda result: end(done, result), lambda text: end(failed, text)
        )
        task.progressChanged.connect(lambda percent: self.progress.setValue(int(percent)))
        self.progress.setValue(0)
        self.update_buttons()
        return task

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def reject(self) -> None:
        self.cancel()
        super().reject()

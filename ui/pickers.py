"""Widgets that take a project's layers and files alike. A value is a layer's id, or a path."""

from collections.abc import Sequence
from typing import Any

from qgis.core import QgsProject, QgsProviderRegistry
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QInputDialog,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..core.basics.filenames import TEXT_ENDINGS
from ..core.runtime.addresses import without_secrets
from ..processing_provider.text import tr
from .commands import portable
from .widgets import layer_box


def _start_folder() -> str:
    return str(QgsProject.instance().homePath())


class SourcePicker(QWidget):
    changed = pyqtSignal()

    def __init__(self, kinds: Any) -> None:
        super().__init__()
        self.box, self.browse_button = layer_box(kinds), QToolButton()
        self.box.setAllowEmptyLayer(True)
        self.box.setLayer(None)
        self.box.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.box.activated.connect(self._take)
        self.browse_button.setText("…")
        self.browse_button.setToolTip(tr("Choose a file"))
        self.browse_button.clicked.connect(lambda: self._browse())
        self._value = self._source = ""
        QgsProject.instance().layersRemoved.connect(self._restore)
        QgsProject.instance().layersAdded.connect(self._restore)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.box, 1)
        row.addWidget(self.browse_button)

    def _take(self, _index: int) -> None:
        layer = self.box.currentLayer()
        self.set_value(layer.id() if layer else self.box.currentText())
        self.changed.emit()

    def _restore(self, changed: Sequence[Any]) -> None:
        """The box may have moved on to another layer. A removed one stays, as its file."""
        self.set_value(self._source if self._value in changed else self._value)

    def value(self) -> str:
        return self._value

    def set_value(self, value: str) -> None:
        self._value, self._source = value, portable(value)
        layer = QgsProject.instance().mapLayer(value)
        self.box.setAdditionalItems([] if layer or not value else [value])
        if layer or not value:
            self.box.setLayer(layer)
        else:
            self.box.setCurrentIndex(self.box.findText(value))

    def _browse(self) -> None:
        path = QFileDialog.getOpenFileName(self, tr("Choose a file"), _start_folder())[0]
        if not path:
            return
        tables = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers
        names = (
            [] if path.lower().endswith(TEXT_ENDINGS) else [part.name() for part in tables(path)]
        )
        if len(names := list(dict.fromkeys(names))) > 1:
            title, question = tr("Choose a table"), tr("Which sheet or layer?")
            name, is_chosen = QInputDialog.getItem(self, title, question, names, 0, False)
            if not is_chosen:
                return
            path += f"|layername={name}"
        self.set_value(path)
        self.changed.emit()


class LidarPicker(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.list, self.buttons = QListWidget(), {}
        self.list.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        column, row = QVBoxLayout(), QHBoxLayout(self)
        for name, text, action in (
            ("folder", tr("Add a folder…"), self._add_folder),
            ("files", tr("Add files…"), self._add_files),
            ("address", tr("Add an address…"), self._add_address),
            ("remove", tr("Remove"), self._remove),
        ):
            self.buttons[name] = button = QPushButton(text)
            button.setAutoDefault(False)
            button.clicked.connect(lambda _checked=False, action=action: action())
            column.addWidget(button)
        self.list.setFixedHeight(len(self.buttons) * (button.sizeHint().height() + 5))
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.list, 1)
        row.addLayout(column)

    def value(self) -> list[str]:
        items = map(self.list.item, range(self.list.count()))
        return [item.data(Qt.ItemDataRole.UserRole) for item in items]

    def set_value(self, values: Sequence[str]) -> None:
        self.list.clear()
        for value in dict.fromkeys(filter(None, values)):
            layer = QgsProject.instance().mapLayer(value)
            item = QListWidgetItem(layer.name() if layer else without_secrets(value))
            item.setData(Qt.ItemDataRole.UserRole, value)
            self.list.addItem(item)

    def _change(self, values: Sequence[str]) -> None:
        self.set_value(values)
        self.changed.emit()

    def _add_folder(self) -> None:
        folder = QFileDialog.getExistingDirectory(self, tr("Folder of tiles"), _start_folder())
        self._change([*self.value(), folder])

    def _add_files(self) -> None:
        kinds = tr("Lidar (*.las *.laz *.vpc *.vpz)")
        files = QFileDialog.getOpenFileNames(self, tr("Lidar files"), _start_folder(), kinds)[0]
        self._change([*self.value(), *files])

    def _add_address(self) -> None:
        text, is_given = QInputDialog.getText(
            self, tr("Lidar on the web"), tr("The address of a COPC, LAZ or .vpc file:")
        )
        self._change([*self.value(), text.strip() * is_given])

    def _remove(self) -> None:
        """The selected ones, or else all."""
        gone = [item.data(Qt.ItemDataRole.UserRole) for item in self.list.selectedItems()]
        self._change([value for value in self.value() if gone and value not in gone])

"""Small widgets that the dialogs share."""

from collections.abc import Sequence
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.gui import QgsCheckableComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel


def paragraph(text: str = "") -> Any:
    """It never reads its text as HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


def layer_box(kinds: Any) -> Any:
    box = QgsMapLayerComboBox()
    box.setFilters(Qgis.LayerFilters(kinds))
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

    def __init__(self, placeholder: str, wanted: Sequence[str]) -> None:
        super().__init__()
        self.setDefaultText(placeholder and f"[{placeholder}]")
        QgsProject.instance().layersAdded.connect(self._refresh)
        QgsProject.instance().layersRemoved.connect(self._refresh)
        self.choose(wanted)

    def _refresh(self, *_layers: Any) -> None:
        self.choose(self.checkedItemsData())

    def choose(self, checked: Sequence[str]) -> None:
        self.clear()
        for layer in QgsProject.instance().mapLayers().values():
            if layer.type() == Qgis.LayerType.Raster and layer.providerType() == "gdal":
                state = Qt.CheckState.Checked if layer.id() in checked else Qt.CheckState.Unchecked
                self.addItemWithCheckState(layer.name(), state, layer.id())
        for gone in (each for each in checked if not QgsProject.instance().mapLayer(each)):
            self.addItemWithCheckState(gone, Qt.CheckState.Checked, gone)  # The run will name it.
        self.setCheckedItems([])  # Only this brings its text up to date.

    def layers(self) -> list[Any]:
        return [QgsProject.instance().mapLayer(layer_id) for layer_id in self.checkedItemsData()]

"""The plots on the lidar's footprint, and the findings, each of which leads to its rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFillSymbol,
    QgsMarkerSymbol,
    QgsRectangle,
)
from qgis.gui import QgsMapCanvas, QgsMapToolPan
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QSplitter,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core.basics.colours import GREEN, PALETTE
from ...core.tables.mentions import rows_mentioned
from ...core.tables.names import text_of
from ...processing_provider.sinks import memory_layer
from ...processing_provider.text import tr
from ..findinglist import FindingList
from ..widgets import paragraph

if TYPE_CHECKING:
    from ...core.tables.layer import Layer

_MOST_ROWS = 200
_LOOKS = {  # from the top down
    "plots": {"color": PALETTE[0], "outline_color": "white", "size": "2.2"},
    "stands": {"style": "no", "outline_color": "#555555", "outline_width": "0.2"},
    "lidar": {"color": "#cfe5d7", "outline_color": GREEN, "outline_width": "0.2"},
}


def _stacked(*widgets: Any) -> Any:
    """The first takes the room."""
    holder = QWidget()
    column = QVBoxLayout(holder)
    column.setContentsMargins(0, 0, 0, 0)
    for number, widget in enumerate(widgets):
        column.addWidget(widget, not number)
    return holder


class CheckPage(QWidget):
    def __init__(self, reword: Callable[[str], str]) -> None:
        super().__init__()
        self.verdict, self.caption = paragraph(), paragraph()
        self.findings, self.rows, self.map = (
            FindingList(False, reword),
            QTableWidget(),
            QgsMapCanvas(),
        )
        self.drawn: dict[str, Any] = {}
        self._layers: Mapping[str, Layer] = {}
        self._plot_id: str | None = None
        self._panning = QgsMapToolPan(self.map)
        self.map.setMapTool(self._panning)
        self.map.setCanvasColor(QColor("white"))
        self.map.enableAntiAliasing(True)
        self.map.setSelectionColor(QColor(PALETTE[5]))
        self.rows.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.rows.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.findings.currentRowChanged.connect(self._lead_to)
        self.verdict.setStyleSheet("font-weight: bold")
        legend = tr("The lidar is green, and the plots are dots.")
        across, down = QSplitter(), QSplitter(Qt.Orientation.Vertical)
        across.addWidget(_stacked(self.map, paragraph(legend)))
        across.addWidget(self.findings)
        across.setSizes([1000, 1000])
        down.addWidget(across)
        down.addWidget(_stacked(self.rows, self.caption))
        down.setSizes([2600, 1000])
        column = QVBoxLayout(self)
        column.addWidget(self.verdict)
        column.addWidget(down, 1)

    def show_layers(self, layers: "Mapping[str, Layer]", plot_id: str | None) -> None:
        """By subject."""
        self._layers, self._plot_id, drawn = layers, plot_id, {}
        for subject, look in _LOOKS.items():
            if (layer := layers.get(subject)) is not None and layer.has_geometry:
                bare = replace(layer, table=layer.table.with_only([]))
                drawn[subject] = shown = memory_layer(bare)
                is_point = shown.geometryType() == Qgis.GeometryType.Point
                if is_point or shown.geometryType() == Qgis.GeometryType.Polygon:
                    kind = QgsMarkerSymbol if is_point else QgsFillSymbol
                    shown.renderer().setSymbol(kind.createSimple(look))
        systems = (layer.crs() for layer in reversed(drawn.values()) if layer.crs().isValid())
        self.map.setDestinationCrs(next(systems, QgsCoordinateReferenceSystem()))
        self.map.setLayers(list(drawn.values()))
        self.drawn = drawn
        self.map.zoomToFullExtent()
        self._lead_to(-1)

    def _lead_to(self, number: int) -> None:
        subject, rows = "", list[int]()
        if 0 <= number < len(self.findings.shown):
            tables = {name: layer.table for name, layer in self._layers.items()}
            subject, rows = rows_mentioned(self.findings.shown[number], tables, self._plot_id)
        self._list_rows(subject, rows)
        for name, layer in self.drawn.items():
            layer.selectByIds([row + 1 for row in rows] if name == subject else [])
        if subject in self.drawn:
            self._zoom_to(self.drawn[subject])

    def _zoom_to(self, layer: Any) -> None:
        """With enough land around it to tell where that is."""
        place = QgsRectangle(
            self.map.mapSettings().layerExtentToOutputExtent(layer, layer.boundingBoxOfSelected())
        )
        whole = self.map.fullExtent()
        if not place.isNull():
            self.map.setExtent(place.buffered(0.3 * max(whole.width(), whole.height())))
            self.map.refresh()

    def _list_rows(self, subject: str, rows: list[int]) -> None:
        self.rows.clear()
        self.rows.setRowCount(min(len(rows), _MOST_ROWS))
        if not rows:
            self.rows.setColumnCount(0)
            self.caption.setText(tr("Click a finding to see the rows or the places that it names."))
            return
        table, shown = self._layers[subject].table, rows[:_MOST_ROWS]
        self.rows.setColumnCount(len(table.columns))
        self.rows.setHorizontalHeaderLabels(list(table.columns))
        self.rows.setVerticalHeaderLabels(
            tr("line {}").format(table.lines[row]) if table.lines else tr("row {}").format(row + 1)
            for row in shown
        )
        for column, cells in enumerate(table.columns.values()):
            for position, row in enumerate(shown):
                self.rows.setItem(position, column, QTableWidgetItem(text_of(cells[row])))
        self.rows.resizeColumnsToContents()
        self.caption.setText(
            tr("From {}. Correct them there, then click Check again.").format(table.name)
        )

"""The stand inspector: a panel that shows the figures of the stand that was clicked."""

from html import escape
from typing import TYPE_CHECKING, Any

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsRectangle
from qgis.gui import QgsMapToolEmitPoint, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QDockWidget, QTextBrowser

from ..core.basics.colours import GREEN, PALETTE
from ..processing_provider.text import tr
from .standtables import no_stands_message, read_stands, stand_layers, stock_layers
from .tasks import Task

if TYPE_CHECKING:
    from ..core.client.standsheets import StandSheet, StandSheets


def _sheets_of(
    stands: Any, stocks: Any, ids: list[int], _run: Any
) -> "tuple[StandSheets, dict[int, int]]":
    from ..core.client.standsheets import StandSheets

    return StandSheets(stands, stocks), {feature: row for row, feature in enumerate(ids)}


class Inspector(QDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(tr("Stand inspector"), iface.mainWindow())
        self.setObjectName("standwise_inspector")
        self._canvas, self.page = iface.mapCanvas(), QTextBrowser()
        self.page.setOpenLinks(False)
        self.page.setStyleSheet(
            "background: white; color: #1d2a24; font-size: 9pt"
        )  # also in a dark theme
        self.page.setMinimumWidth(490)
        self.setWidget(self.page)
        self.tool, self._outline = QgsMapToolEmitPoint(self._canvas), QgsRubberBand(self._canvas)
        self.tool.canvasClicked.connect(self._click)
        self._outline.setStrokeColor(QColor(PALETTE[5]))
        self._outline.setFillColor(QColor(0, 0, 0, 0))
        self._outline.setWidth(3)
        self.task: Task | None = None
        self._read_layers: list[str] = []  # the ids of those from which the sheets were made
        self._sheets: tuple[StandSheets, dict[int, int]] | None = None
        self._feature = -1
        iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self)

    def showEvent(self, _event: Any) -> None:
        self.activate()

    def activate(self) -> None:
        self._canvas.setMapTool(self.tool)
        if self._feature < 0:
            self._say(tr("Click a stand on the map.") if stand_layers() else no_stands_message())

    def closeEvent(self, _event: Any) -> None:
        self._outline.reset()
        self._canvas.unsetMapTool(self.tool)

    def _say(self, text: str) -> None:
        if not sip.isdeleted(self):
            self.page.setPlainText(text)

    def _click(self, point: Any, _button: Any = None) -> None:
        self._outline.reset()
        for layer in stand_layers():
            place = self.tool.toLayerCoordinates(layer, point)
            request = QgsFeatureRequest(QgsRectangle(place, place).buffered(1e-9)).setNoAttributes()
            spot = QgsGeometry.fromPointXY(place)
            hits = [
                each
                for each in layer.getFeatures(request)
                if each.geometry().makeValid().intersects(spot)
            ]
            if hits:
                # Of stands that overlap, the smaller could else never be reached.
                feature = min(hits, key=lambda each: each.geometry().area())
                self._outline.setToGeometry(feature.geometry(), layer)
                self._show(layer, feature.id())
                return
        self._feature = -1
        self._say(tr("There is no stand here.") if stand_layers() else no_stands_message())

    def _show(self, layer: Any, feature: int) -> None:
        self._feature, layers = feature, [layer, *stock_layers()]
        if (ids := [each.id() for each in layers]) == self._read_layers:
            self._draw()
            return
        self._read_layers, self._sheets = ids, None
        for each in layers:
            each.dataChanged.connect(self._forget)
            each.layerModified.connect(self._forget)

        def done(sheets: Any) -> None:
            if self.task is task and not sip.isdeleted(self):
                self.task, self._sheets = None, sheets
                self._draw()

        def failed(message: str) -> None:
            self._forget()
            self._say(message)

        self._say(tr("Reading the stand table…"))
        self.task = task = Task(tr("Reading the stand table"), done, failed)
        read_stands(task, layer, _sheets_of)

    def _forget(self) -> None:
        self._read_layers = []

    def _draw(self) -> None:
        if self._sheets and self._feature in self._sheets[1]:
            sheets, rows = self._sheets
            self.page.setHtml(_as_html(sheets.of(rows[self._feature])))


def _as_html(sheet: "StandSheet") -> str:
    title = f'<h2 style="color: {GREEN}">{escape(tr("Stand {}").format(sheet.name))}</h2>'
    chart = sheet.chart and f'<img src="data:image/svg+xml;base64,{sheet.chart}">'
    hint = tr(
        "To see diameters and species, run the inventory from a tree list, and load its stock "
        "table."
    )
    species = sheet.species or (sheet.figures and f"<i>{escape(hint)}</i>")
    parts = (sheet.status, sheet.figures, chart, species, sheet.plots)
    return title + "".join(f'<div style="margin-top: 8px">{part}</div>' for part in parts if part)

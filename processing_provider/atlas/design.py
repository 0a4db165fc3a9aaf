"""The standard layout. It reads the fields of `core.client.atlas`, and is in millimetres."""

import base64
from typing import Any

from qgis.core import (
    Qgis,
    QgsLayoutItem,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemMarker,
    QgsLayoutItemPage,
    QgsLayoutItemScaleBar,
    QgsLayoutMeasurement,
    QgsLayoutObject,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsLegendStyle,
    QgsMarkerSymbol,
    QgsPrintLayout,
    QgsProperty,
    QgsSvgMarkerSymbolLayer,
    QgsSymbolLayer,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor, QFont

from ...core.basics.colours import GREEN, GREY
from ..text import tr

# The ids of the items that get our layers, and the variable with the estate's figures
OVERVIEW, STAND_MAP, LOCATOR, LEGEND = "Overview map", "Stand map", "Locator map", "Legend"
SUMMARY = "standwise_summary"
_Property = QgsLayoutObject.DataDefinedProperty
Box = tuple[float, float, float, float]  # left, top, width and height


def _text_format(size: float, colour: str = "#1d2a24", is_bold: bool = False) -> Any:
    text, font = QgsTextFormat(), QFont()
    font.setBold(is_bold)
    text.setFont(font)
    text.setSize(size)
    text.setColor(QColor(colour))
    return text


class _Page:
    def __init__(self, layout: Any) -> None:
        self._layout, self._number = layout, layout.pageCollection().pageCount()
        self.paper = QgsLayoutItemPage(layout)
        self.paper.setPageSize("A4")
        layout.pageCollection().addPage(self.paper)

    def _place(self, item: Any, name: str, box: Box) -> Any:
        item.setId(name)
        self._layout.addLayoutItem(item)
        item.attemptResize(QgsLayoutSize(*box[2:]))
        item.attemptMove(QgsLayoutPoint(*box[:2]), page=self._number)
        return item

    def text(self, name: str, text: str, box: Box, look: Any) -> Any:
        label = QgsLayoutItemLabel(self._layout)
        label.setText(text)
        label.setTextFormat(look)
        label.setMarginX(0)
        label.setMarginY(0)
        return self._place(label, name, box)

    def html(self, name: str, expression: str, box: Box, size: float) -> None:
        label = self.text(name, f"[% {expression} %]", box, _text_format(size))
        label.setMode(QgsLayoutItemLabel.Mode.ModeHtml)

    def title(self, text: str) -> None:
        self.text("Title", text, (15, 11, 180, 11), _text_format(20, GREEN, True))
        footer = tr("Made with Standwise on {}. North is up.").format(
            "[% format_date(now(), 'yyyy-MM-dd') %]"
        )
        self.text("Footer", footer, (15, 286, 150, 5), _text_format(7, GREY))

    def map(self, name: str, box: Box) -> Any:
        frame = QgsLayoutItemMap(self._layout)
        frame.setFrameEnabled(True)
        frame.setFrameStrokeWidth(QgsLayoutMeasurement(0.2))
        frame.setFrameStrokeColor(QColor(GREY))
        return self._place(frame, name, box)

    def scale_bar(self, frame: Any, left: float, top: float) -> None:
        bar = QgsLayoutItemScaleBar(self._layout)
        bar.setStyle("Single Box")
        bar.setLinkedMap(frame)
        bar.setUnits(Qgis.DistanceUnit.Meters)
        bar.setUnitLabel("m")
        bar.setSegmentSizeMode(Qgis.ScaleBarSegmentSizeMode.FitWidth)
        bar.setMinimumBarWidth(25)
        bar.setMaximumBarWidth(60)
        bar.setNumberOfSegments(2)
        bar.setNumberOfSegmentsLeft(0)
        bar.setHeight(1.2)
        bar.setLabelBarSpace(0.8)
        bar.setTextFormat(_text_format(7))
        self._place(bar, "Scale bar", (left, top, 60, 7))

    def legend(self, frame: Any, box: Box) -> None:
        legend = QgsLayoutItemLegend(self._layout)
        legend.setAutoUpdateModel(False)
        legend.setLinkedMap(frame)
        legend.setSymbolHeight(3)
        legend.setSymbolWidth(5)
        legend.setBoxSpace(0)
        legend.setBackgroundEnabled(False)
        parts = getattr(Qgis, "LegendComponent", None) or vars(QgsLegendStyle)["Style"]  # in 3.40
        for part, is_bold in ((parts.Subgroup, True), (parts.SymbolLabel, False)):
            legend.rstyle(part).setTextFormat(_text_format(7.5, is_bold=is_bold))
        legend.setStyleMargin(parts.Symbol, QgsLegendStyle.Side.Top, 1)
        self._place(legend, LEGEND, box)

    def chart(self, field: str, box: Box) -> None:
        """As a marker, because a picture item would turn the SVG into pixels."""
        blank = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {box[2]} {box[3]}"><g/></svg>'
        )
        blank = base64.b64encode(blank.encode()).decode()
        svg, marker = (
            QgsSvgMarkerSymbolLayer(f"base64:{blank}", box[2]),
            QgsLayoutItemMarker(self._layout),
        )
        source = QgsProperty.fromExpression(
            f"""'base64:' || coalesce(nullif("{field}", ''), '{blank}')"""
        )
        svg.setDataDefinedProperty(QgsSymbolLayer.Property.Name, source)
        marker.setSymbol(QgsMarkerSymbol([svg]))
        marker.setReferencePoint(QgsLayoutItem.ReferencePoint.UpperLeft)
        self._place(marker, "Chart", box)


def standard_layout(project: Any) -> Any:
    layout = QgsPrintLayout(project)
    layout.setUnits(Qgis.LayoutUnit.Millimeters)
    layout.renderContext().setDpi(150)
    first, each = _Page(layout), _Page(layout)
    only_once = QgsProperty.fromExpression("@atlas_featurenumber > 1")
    first.paper.dataDefinedProperties().setProperty(_Property.ExcludeFromExports, only_once)
    first.title(tr("Forest inventory"))
    overview = first.map(OVERVIEW, (15, 26, 138, 150))
    first.scale_bar(overview, 14, 177)
    first.legend(overview, (156, 24, 40, 80))
    first.html("Summary", f"@{SUMMARY}", (15, 189, 180, 95), 9)

    each.title(tr("Stand {}").format('[% "sheet_name" %]'))
    each.html("Status", '"sheet_status"', (15, 23, 180, 20), 8.5)
    stand = each.map(STAND_MAP, (15, 44, 138, 88))
    stand.setAtlasDriven(True)
    stand.setAtlasScalingMode(QgsLayoutItemMap.AtlasScalingMode.Predefined)
    each.scale_bar(stand, 14, 132.5)
    each.legend(stand, (156, 77, 40, 55))
    each.map(LOCATOR, (156, 44, 39, 32))
    each.html("Figures", '"sheet_figures"', (15, 206, 180, 78), 8)
    each.chart("sheet_chart", (13, 141, 98, 63))
    each.html(
        "Species and plots",
        """concat("sheet_species", '<br>', "sheet_plots")""",
        (114, 142, 81, 63),
        7.5,
    )
    number = each.text(
        "Page", "[% @atlas_featurenumber + 1 %]", (175, 286, 20, 5), _text_format(7, GREY)
    )
    number.setHAlign(Qt.AlignmentFlag.AlignRight)
    return layout

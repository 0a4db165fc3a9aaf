"""How results are drawn. Every ramp suits colour-blind readers."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsHillshadeRenderer,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterShader,
    QgsRendererRange,
    QgsSingleBandPseudoColorRenderer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsUnitTypes,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ..core.basics.colours import GREENS, LIKE_PLOTS, ORANGES, PALETTE, UNLIKE_PLOTS
from ..core.rasters.flags import EXTRAPOLATION_BAND
from .layers import plain
from .text import tr

Style = Callable[[Any], None]
_VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")


class Styler(QgsProcessingLayerPostProcessorInterface):
    # QGIS owns the C++ half, but calls nothing once the Python half has been collected.
    _alive: ClassVar[list["Styler"]] = []

    def __init__(self, style: Style | None, aliases: Mapping[str, str]) -> None:
        super().__init__()
        self._style, self._aliases = style, aliases
        self._alive.append(self)

    def postProcessLayer(self, layer: Any, _context: Any, _feedback: Any) -> None:
        apply_aliases(layer, self._aliases)
        if self._style:
            self._style(layer)
            layer.triggerRepaint()


def apply_aliases(layer: Any, aliases: Mapping[str, str]) -> None:
    for name, alias in aliases.items():
        layer.setFieldAlias(layer.fields().lookupField(name), alias)


def _ramp(colours: Sequence[str]) -> Any:
    last = len(colours) - 1
    stops = [QgsGradientStop(n / last, QColor(colours[n])) for n in range(1, last)]
    return QgsGradientColorRamp(QColor(colours[0]), QColor(colours[-1]), False, stops)


def named_styles(layer: Any, renderers: Mapping[str, Callable[[], Any]]) -> None:
    """A named style for each renderer, with the first one shown."""
    manager = layer.styleManager()
    for number, (name, renderer) in enumerate(renderers.items()):
        if number:
            manager.addStyleFromLayer(name)
            manager.setCurrentStyle(name)
        else:
            manager.renameStyle(manager.currentStyle(), name)
        layer.setRenderer(renderer())
    manager.setCurrentStyle(next(iter(renderers)))


def _unit_of(layer: Any, band: int) -> str:
    """QGIS does not read it."""
    from ..core.geo.gdal import gdal, raising

    with raising():
        raster = gdal.Open(layer.source())
        return str(raster.GetRasterBand(band).GetUnitType())


def _graded(layer: Any, band: int) -> Any:
    provider = layer.dataProvider()
    low, high = provider.cumulativeCut(band, 0.002, 0.998, layer.extent(), 250_000)
    low, high = (low, max(high, low + 1e-6)) if low <= high else (0, 1)
    name = provider.bandDescription(band)
    colours = QgsColorRampShader(low, high, _ramp(ORANGES if name == "sd" else _VIRIDIS))
    colours.classifyColorRamp(5, -1)
    legend = QgsColorRampLegendNodeSettings(colours.legendSettings())
    legend.numericFormat().setNumberDecimalPlaces(0 if high > 100 else 1)
    legend.setSuffix(f" {_unit_of(layer, band)}".rstrip())
    colours.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(colours)
    renderer = QgsSingleBandPseudoColorRenderer(provider, band, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    return renderer


def _classes(layer: Any, band: int, classes: Sequence[tuple[int, str, str]]) -> Any:
    entries = [QgsPalettedRasterRenderer.Class(v, QColor(c), label) for v, c, label in classes]
    return QgsPalettedRasterRenderer(layer.dataProvider(), band, entries)


def bands(layer: Any) -> None:
    """A style for each of the first bands, to be switched in the layer's menu."""
    flags = [(0, LIKE_PLOTS, tr("like the plots")), (1, UNLIKE_PLOTS, tr("unlike any plot"))]

    def renderer(band: int, name: str) -> Callable[[], Any]:
        return lambda: (
            _classes(layer, band, flags) if name == EXTRAPOLATION_BAND else _graded(layer, band)
        )

    numbers = range(1, min(layer.bandCount(), 12) + 1)
    names = [layer.dataProvider().bandDescription(number) for number in numbers]
    named_styles(layer, {name: renderer(n, name) for n, name in zip(numbers, names, strict=True)})


def hillshaded(layer: Any) -> None:
    shade = QgsHillshadeRenderer(layer.dataProvider(), 1, 315, 45)
    shade.setZFactor(
        QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, layer.crs().mapUnits())
    )
    named_styles(
        layer, {tr("hillshade"): lambda: shade, tr("elevation"): lambda: _graded(layer, 1)}
    )


def named_classes(names: Sequence[str]) -> Style:
    """For the values 1, 2, 3 …"""
    classes = [(n, PALETTE[(n - 1) % len(PALETTE)], name) for n, name in enumerate(names, 1)]
    return lambda layer: layer.setRenderer(_classes(layer, 1, classes))


def fill(colour: str = "white") -> Any:
    return QgsFillSymbol.createSimple(
        {"color": colour, "outline_color": "#555555", "outline_width": "0.15"}
    )


def _dot() -> Any:
    return QgsMarkerSymbol.createSimple({"size": "1.6", "outline_style": "no"})


def graduated(layer: Any, field: str, unit: str = "") -> Any:
    """Classes with round limits."""
    from ..core.client.rounding import round_limits

    least, most = map(plain, layer.minimumAndMaximumValue(layer.fields().lookupField(field)))
    limits = round_limits(least or 0, most or 0, 7)
    is_point = layer.geometryType() == Qgis.GeometryType.Point
    ramp, ranges = _ramp(_VIRIDIS if is_point else GREENS), []
    for number, (low, high) in enumerate(pairwise(limits)):
        symbol = _dot() if is_point else fill()
        symbol.setColor(ramp.color(number / max(len(limits) - 2, 1)))
        label = f"{low:,.10g} – {high:,.10g} {unit}".rstrip()
        # A legend would run what stands between [% and %].
        ranges.append(QgsRendererRange(low, high, symbol, label.replace("[%", "[")))
    renderer = QgsGraduatedSymbolRenderer(field, ranges)
    renderer.setSourceColorRamp(ramp)
    return renderer


def show_labels(layer: Any, expression: str, size: float = 8) -> None:
    text, halo, settings = QgsTextFormat(), QgsTextBufferSettings(), QgsPalLayerSettings()
    halo.setEnabled(True)
    halo.setSize(0.7)
    text.setBuffer(halo)
    text.setSize(size)
    settings.setFormat(text)
    settings.fieldName, settings.isExpression = expression, True
    if layer.geometryType() == Qgis.GeometryType.Polygon:
        settings.placement = Qgis.LabelPlacement.Horizontal
        settings.multilineAlign = Qgis.LabelMultiLineAlignment.Center
        settings.fitInPolygonOnly = True
    else:
        settings.dist = 1
    layer.setLabeling(QgsVectorLayerSimpleLabeling(settings))
    layer.setLabelsEnabled(True)


def coloured_by(field: str, unit: str = "") -> Style:
    return lambda layer: layer.isSpatial() and layer.setRenderer(graduated(layer, field, unit))


def plots(layer: Any) -> None:
    if layer.geometryType() == Qgis.GeometryType.Point:
        layer.renderer().setSymbol(QgsMarkerSymbol.createSimple({"color": "white", "size": "1.8"}))


def new_plots(layer: Any) -> None:
    show_labels(layer, '"plot_id"')

"""How results are drawn. Every ramp suits colour-blind readers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsClassificationPrettyBreaks,
    QgsColorRampShader,
    QgsExpression,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsHillshadeRenderer,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterShader,
    QgsRendererRange,
    QgsSingleBandPseudoColorRenderer,
    QgsUnitTypes,
)
from qgis.PyQt.QtGui import QColor

from ..core.choices import PALETTE
from .text import tr

Style = Callable[[Any], None]
_VIRIDIS = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
_ORANGES = ("#fff7bc", "#fec44f", "#ec7014", "#993404", "#4d1a02")
_UNCERTAINTY_LIMITS = (0, 5, 10, 20, 30, 1e9)  # percent of the mean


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


def _several(layer: Any, renderers: Mapping[str, Callable[[], Any]]) -> None:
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


def _graded(layer: Any, band: int) -> Any:
    provider = layer.dataProvider()
    low, high = provider.cumulativeCut(band, 0.002, 0.998, layer.extent(), 250_000)
    low, high = (low, max(high, low + 1e-6)) if low <= high else (0, 1)
    name = provider.bandDescription(band)
    colours = QgsColorRampShader(low, high, _ramp(_ORANGES if name == "sd" else _VIRIDIS))
    colours.classifyColorRamp(5, -1)
    colours.legendSettings().numericFormat().setNumberDecimalPlaces(0 if high > 100 else 1)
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
    flags = [(0, "#c5d3cb", tr("like the plots")), (1, PALETTE[5], tr("unlike any plot"))]

    def renderer(band: int, name: str) -> Callable[[], Any]:
        return lambda: (
            _classes(layer, band, flags) if name == "extrapolation" else _graded(layer, band)
        )

    numbers = range(1, min(layer.bandCount(), 12) + 1)
    names = [layer.dataProvider().bandDescription(number) for number in numbers]
    _several(layer, {name: renderer(n, name) for n, name in zip(numbers, names, strict=True)})


def hillshaded(layer: Any) -> None:
    shade = QgsHillshadeRenderer(layer.dataProvider(), 1, 315, 45)
    shade.setZFactor(
        QgsUnitTypes.fromUnitToUnitFactor(Qgis.DistanceUnit.Meters, layer.crs().mapUnits())
    )
    _several(layer, {tr("hillshade"): lambda: shade, tr("elevation"): lambda: _graded(layer, 1)})


def named_classes(names: Sequence[str]) -> Style:
    """For the values 1, 2, 3 …"""
    classes = [(n, PALETTE[(n - 1) % len(PALETTE)], name) for n, name in enumerate(names, 1)]
    return lambda layer: layer.setRenderer(_classes(layer, 1, classes))


def _fill(colour: str = "white") -> Any:
    return QgsFillSymbol.createSimple(
        {"color": colour, "outline_color": "white", "outline_width": "0.2"}
    )


def _dot() -> Any:
    return QgsMarkerSymbol.createSimple({"size": "1.6", "outline_style": "no"})


def graduated(layer: Any, field: str) -> Any:
    renderer = QgsGraduatedSymbolRenderer(field)
    renderer.setSourceSymbol(_dot() if layer.geometryType() == Qgis.GeometryType.Point else _fill())
    renderer.setSourceColorRamp(_ramp(_VIRIDIS))
    method = QgsClassificationPrettyBreaks()
    method.setLabelFormat("%1 – %2")
    method.setLabelPrecision(1)
    method.setLabelTrimTrailingZeroes(True)
    renderer.setClassificationMethod(method)
    renderer.updateClasses(layer, 6)
    return renderer


def _uncertainty(response: str) -> Any:
    mean, high = (QgsExpression.quotedColumnRef(f"{response}_{end}") for end in ("mean", "hi"))
    limits = zip(_UNCERTAINTY_LIMITS, _UNCERTAINTY_LIMITS[1:], _ORANGES, strict=False)
    ranges = [
        QgsRendererRange(a, b, _fill(colour), f"± {a} to {b}%" if b < 100 else f"> ± {a}%")
        for a, b, colour in limits
    ]
    return QgsGraduatedSymbolRenderer(
        f"if({high} = {mean}, 0, 100 * ({high} - {mean}) / abs({mean}))", ranges
    )


def stands(responses: Sequence[str], confidence: float = 95) -> Style:
    """For each response its mean, and a second style for the width of its interval."""

    def style(layer: Any) -> None:
        renderers: dict[str, Callable[[], Any]] = {}
        for name in responses:
            if layer.isSpatial() and layer.fields().lookupField(f"{name}_hi") >= 0:
                renderers[tr("{}: mean").format(name)] = partial(graduated, layer, f"{name}_mean")
                renderers[tr("{}: {:g}% interval").format(name, confidence)] = partial(
                    _uncertainty, name
                )
        if renderers:
            _several(layer, renderers)

    return style


def coloured_by(field: str) -> Style:
    return lambda layer: layer.isSpatial() and layer.setRenderer(graduated(layer, field))

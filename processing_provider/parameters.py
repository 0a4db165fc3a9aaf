"""Short ways to declare parameters. Labels and help are translated here."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExpression,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..core import limits
from ..core.basics import allowed
from .inputs import MAY_BE_EMPTY, is_file
from .text import tr

Source = Qgis.ProcessingSourceType
TABLE, POINTS, POLYGONS = Source.Vector, Source.VectorPoint, Source.VectorPolygon


def explained(parameter: Any, hint: str) -> Any:
    parameter.setHelp(tr(hint) if hint else "")
    return parameter


def advanced(*parameters: Any) -> list[Any]:
    for parameter in parameters:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return list(parameters)


class _Features(QgsProcessingParameterFeatureSource):
    """Leaves a file to core, so that QGIS does not read it too."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return is_file(value) or bool(super().checkValueIsAcceptable(value, context))


def features(
    name: str,
    label: str,
    *kinds: Any,
    optional: bool = False,
    hint: str = "",
    limit: limits.Limit = limits.FEATURES,
) -> Any:
    parameter = _Features(name, tr(label), list(kinds), optional=optional)
    parameter.setMetadata({"limit": list(astuple(limit))})
    return explained(parameter, hint)


def usually_needed(parameter: Any) -> Any:
    """It is not labelled as optional, but another parameter can stand in for it.

    A number that is not optional cannot be empty in a dialog, so 0 stands for none.
    """
    parameter.setFlags(parameter.flags() & ~Qgis.ProcessingParameterFlag.Optional)
    parameter.setMetadata(parameter.metadata() | {MAY_BE_EMPTY: True})
    if parameter.type() == "number":
        parameter.setMinimum(0)
    return parameter


class _Field(QgsProcessingParameterField):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return MAY_BE_EMPTY in self.metadata() or bool(
            super().checkValueIsAcceptable(value, context)
        )


def field(
    name: str,
    label: str,
    layer: str,
    *,
    several: bool = False,
    optional: bool = True,
    hint: str = "",
) -> Any:
    """Of any type: numbers often come as text."""
    parameter = _Field(name, tr(label), None, layer, allowMultiple=several, optional=optional)
    return explained(parameter, hint)


class _Number(QgsProcessingParameterNumber):
    """Leaves the check to the API, whose message states the valid range."""

    def checkValueIsAcceptable(self, _value: Any, _context: Any = None) -> bool:
        return True


class _Choice(QgsProcessingParameterEnum):
    """Leaves the check to the API, whose message lists the choices."""

    def checkValueIsAcceptable(self, _value: Any, _context: Any = None) -> bool:
        return True


def number(
    name: str,
    label: str,
    default: float | None = None,
    hint: str = "",
    within: allowed.Between | None = None,
) -> Any:
    """One without a default may be left empty."""
    within, kinds = within or allowed.rule_for(name), Qgis.ProcessingNumberParameterType
    kind, low, high = kinds.Integer if within.is_whole else kinds.Double, within.low, within.high
    parameter = _Number(name, tr(label), kind, default, default is None, low, high)
    # Spin boxes round to their decimals, so unbounded coefficients keep QGIS's six.
    parameter.setMetadata({"widget_wrapper": {"decimals": 2}} if high <= 10_000 else {})
    return explained(parameter, hint)


def choice(
    name: str,
    label: str,
    options: Iterable[str],
    default: Any = None,
    *,
    several: bool = False,
    hint: str = "",
) -> Any:
    """Options given with their meanings explain themselves in the help."""
    parameter = _Choice(name, tr(label), list(options), several, default, default is None, True)
    meanings = options.items() if isinstance(options, Mapping) else ()
    return explained(
        parameter, " ".join([hint, *(f"{key}: {text}." for key, text in meanings)]).strip()
    )


def flag(name: str, label: str, default: bool = False, hint: str = "") -> Any:
    return explained(QgsProcessingParameterBoolean(name, tr(label), default), hint)


def text(name: str, label: str, default: str | None = None, hint: str = "") -> Any:
    return explained(QgsProcessingParameterString(name, tr(label), default, optional=True), hint)


def crs(name: str, label: str, hint: str = "") -> Any:
    return explained(QgsProcessingParameterCrs(name, tr(label), optional=True), hint)


def expression(name: str, label: str, layer: str = "", hint: str = "") -> Any:
    return explained(QgsProcessingParameterExpression(name, tr(label), None, layer, True), hint)


def raster(name: str, label: str, hint: str = "") -> Any:
    return explained(QgsProcessingParameterRasterLayer(name, tr(label), optional=True), hint)


def rasters(label: str = "Predictor rasters", optional: bool = False, hint: str = "") -> Any:
    parameter = QgsProcessingParameterMultipleLayers(
        "RASTERS", tr(label), Source.Raster, optional=optional
    )
    return explained(
        parameter, hint or "Bands are matched by name; a lone unnamed band has its file's name."
    )


def mask() -> Any:
    parameter = QgsProcessingParameterMapLayer(
        "MASK", tr("Forest mask"), None, True, [POLYGONS, Source.Raster]
    )
    return explained(
        parameter, "Only the land inside its polygons, or where its raster is not 0, is used."
    )


def model_input(optional: bool = False) -> Any:
    return QgsProcessingParameterFile(
        "MODEL", tr("Model"), fileFilter=tr("Standwise models (*.swm)"), optional=optional
    )


def seed() -> Any:
    hint = "The same seed and inputs always give the same result."
    return number("SEED", "Random seed", 1, hint)


def scheduler() -> Any:
    hint = "Such as tcp://server:8786. The workers must see the same files at the same paths."
    return text("SCHEDULER", "Dask scheduler", hint=hint)


def table_output(
    name: str, label: str, kind: Any = TABLE, optional: bool = False, by_default: bool = True
) -> Any:
    return QgsProcessingParameterFeatureSink(name, tr(label), kind, None, optional, by_default)


def raster_output(name: str, label: str, optional: bool = False, by_default: bool = True) -> Any:
    return QgsProcessingParameterRasterDestination(name, tr(label), None, optional, by_default)


def folder_output(label: str) -> Any:
    return QgsProcessingParameterFolderDestination("OUTPUT", tr(label))


def model_output(optional: bool = False) -> Any:
    return QgsProcessingParameterFileDestination(
        "MODEL", tr("Model"), tr("Standwise models (*.swm)"), None, optional
    )


def file_output(name: str, label: str, kinds: str) -> Any:
    """One that is made only if asked for."""
    return QgsProcessingParameterFileDestination(name, tr(label), tr(kinds), None, True, False)


def report_output() -> Any:
    return QgsProcessingParameterFileDestination(
        "REPORT", tr("Report"), "HTML files (*.html)", None, True
    )

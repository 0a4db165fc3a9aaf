"""The project's layers and fields with which a dialog starts."""

import os
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject

from ..core.rasters.flags import DOUBT_BAND
from .inputs import is_optional
from .layers import file_of
from .mainthread import is_main_thread

_SHAPES = {Qgis.GeometryType.Point: "point", Qgis.GeometryType.Polygon: "polygon"}
_ROLES = {"AREAS": "STANDS", "POINTS": "PLOTS"}
# Other optional inputs change the result, and so are left for the user to choose.
_PROPOSED_THOUGH_OPTIONAL = {"inventory": ("STANDS",), "planplots": ("AREAS", "RASTERS")}


def project_layers(kind: Any) -> list[Any]:
    """Those in the Layers panel, from the top down."""
    layers = (node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers())
    return [layer for layer in layers if layer and layer.isValid() and layer.type() == kind]


def has_predictors(layer: Any) -> bool:
    from ..core.plotcolumns import METRIC_RECIPE, RASTER_RECIPE

    return bool({METRIC_RECIPE, RASTER_RECIPE} & set(layer.fields().names()))


def layer_for(role: str, with_predictors: bool = False) -> Any:
    """None if no layer suits."""
    from ..core.tables.proposals import fit_as

    def fit(layer: Any) -> int:
        shape = _SHAPES.get(layer.geometryType(), "")
        own = fit_as(role, layer.name(), layer.fields().names(), shape)
        return own + 10 * (with_predictors and has_predictors(layer))

    return max(filter(fit, project_layers(Qgis.LayerType.Vector)), key=fit, default=None)


def _point_clouds() -> list[str]:
    clouds = project_layers(Qgis.LayerType.PointCloud)
    return [layer.id() for layer in clouds if layer.providerType() != "ept"]


def lidar_sources() -> list[str]:
    """The ids of the point clouds, or else a folder named like lidar beside the other layers."""
    if clouds := _point_clouds():
        return clouds
    files = filter(None, map(file_of, project_layers(Qgis.LayerType.Vector)))
    homes = dict.fromkeys(Path(file).parent for file in files)
    folders = (home / name for home in homes for name in ("lidar", "laz", "las", "tiles"))
    return [str(folder) for folder in folders if os.path.isdir(folder)][:1]  # noqa: PTH112  # Path raises on an address.


def metric_rasters() -> list[str]:
    """The id of the topmost raster of lidar metrics, if there is one."""

    def has_metrics(layer: Any) -> bool:
        return bool(layer.dataProvider().bandDescription(layer.bandCount()) == DOUBT_BAND)

    return [each.id() for each in project_layers(Qgis.LayerType.Raster) if has_metrics(each)][:1]


def propose_defaults(algorithm: Any) -> None:
    """They fill the algorithm's dialog, and have no effect on scripts and models."""
    if not (is_main_thread() and QgsProject.instance().count()):
        return
    chosen: dict[str, Any] = {}
    for definition in algorithm.parameterDefinitions():
        name = definition.name()
        is_wanted = not is_optional(definition) or name in _PROPOSED_THOUGH_OPTIONAL.get(
            algorithm.name(), ()
        )
        value: Any = None
        if definition.type() == "source" and is_wanted:
            trains = bool(algorithm.parameterDefinition("PREDICTORS"))
            chosen[name] = layer = layer_for(_ROLES.get(name, name), trains)
            value = layer.id() if layer else None
        elif name in ("LIDAR", "RASTERS") and is_wanted and algorithm.section != "site":
            value = _point_clouds() if name == "LIDAR" else metric_rasters()
        elif definition.type() == "field" and (
            layer := chosen.get(definition.parentLayerParameterName())
        ):
            value = _fields_for(name, layer.fields().names(), is_wanted)
        if value:
            definition.setGuiDefaultValueOverride(value)


def _fields_for(parameter: str, fields: list[str], is_needed: bool) -> Any:
    from ..core.tables.proposals import amounts_in, field_for

    if parameter == "RESPONSES":
        return amounts_in(fields)[:1] * is_needed
    is_safe = is_needed or parameter in ("SPECIES", "HEIGHT", "AZIMUTH", "DISTANCE")
    return field_for(parameter, fields) if is_safe else None

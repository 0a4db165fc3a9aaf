"""Parameter values as the arguments of the Python API, which checks them.

QGIS's own readers quietly turn a value that they cannot read into the default.
"""

import os
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProperty,
)

from ..core.basics.filenames import file_and_layer
from ..core.errors import StandwiseError, listing
from ..core.limits import Limit
from ..core.runtime.addresses import without_secrets
from ..core.runtime.run import Run
from .layers import (
    Features,
    file_of,
    is_plain_sheet,
    lidar_source,
    plain,
    raster_file,
    table_of,
    wkt_of,
)
from .transformations import chosen_operations

MAY_BE_EMPTY = "may_be_empty"  # in a parameter's metadata
_Hint = QgsProcessingUtils.LayerHint


def listed(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [item for part in value for item in listed(part)]
    return [] if plain(value) is None or value == "" else [value]


def _is_zero(given: list[Any]) -> bool:
    return len(given) == 1 and str(given[0]) in ("0", "0.0")


def is_optional(definition: Any) -> bool:
    return bool(definition.flags() & Qgis.ProcessingParameterFlag.Optional)


def is_file(value: Any) -> bool:
    """Whether it is the path of a file, perhaps with the name of a layer in it and no more."""
    if not isinstance(value, (str, Path)):
        return False
    path, name = file_and_layer(str(value))
    return "|" not in name and os.path.isfile(path)  # noqa: PTH113  # Path raises on a long URI.


class Inputs:
    """Made on the main thread, where alone layers may be touched."""

    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, is_whole: bool = True
    ) -> None:
        definitions = {d.name(): d for d in algorithm.parameterDefinitions()}
        if unknown := [name for name in parameters if name not in definitions]:
            raise StandwiseError(
                f"{algorithm.id()} has no parameter {listing(unknown)}. Its parameters are "
                f"{listing(definitions, 60)}."
            )
        self._context = context
        self.operations = chosen_operations(context)
        self.tables: list[str] = []  # the files of the vector inputs, perhaps with |layername=
        self.settings: dict[str, str] = {"QGIS": Qgis.version(), "Algorithm": algorithm.id()}
        self.values: dict[str, Any] = {}  # of the parameters that have one
        for name, definition in definitions.items():
            if definition.isDestination():
                continue
            given = listed(self._evaluated(parameters.get(name), name))
            given = given or listed(definition.defaultValue())
            may_be_empty = MAY_BE_EMPTY in definition.metadata()
            if given and not (may_be_empty and definition.type() == "number" and _is_zero(given)):
                self._shown: list[str] = []
                self.values[name] = self._read(definition, given)
                self.settings[name] = listing(self._shown or given, 100)
            elif is_whole and not (may_be_empty or is_optional(definition)):
                raise StandwiseError(f"{name} ({definition.description()}) must be given.")

    def arguments(self, run: Run) -> dict[str, Any]:
        """None of them leads back to QGIS's layers, so work on them may outlive those."""
        return {
            name.lower(): value.read(run) if isinstance(value, Features) else value
            for name, value in self.values.items()
        }

    def _evaluated(self, value: Any, name: str) -> Any:
        if not isinstance(value, QgsProperty):
            return value
        if value.referencedFields(self._context.expressionContext(), True):
            raise StandwiseError(f"{name} cannot vary by feature. Give it one value.")
        return value.value(self._context.expressionContext())[0]

    def _read(self, definition: Any, given: list[Any]) -> Any:
        kind = definition.type()
        several = kind == "multilayer" or (kind in ("field", "enum") and definition.allowMultiple())
        if kind in ("string", "expression"):
            return ",".join(map(str, given))
        if kind == "field":
            given = [
                word.strip() or word for item in given for word in str(item).split(";") if word
            ]
        if len(given) > 1 and not several:
            raise StandwiseError(f"{definition.name()} takes one value, not {listing(given)}.")
        if kind in ("crs", "source", "raster", "layer", "multilayer"):
            given = [getattr(self, f"_{kind}")(definition, item) for item in given]
        return given if several else next(iter(given), None)

    def _crs(self, definition: Any, value: Any) -> str:
        crs = QgsProcessingUtils.variantToCrs(value, self._context)
        if not crs.isValid() and isinstance(value, str):
            raise StandwiseError(f"{definition.name()} is '{value}', which is no known CRS.")
        self._shown.append(crs.authid() or crs.description())
        return wkt_of(crs)

    def _is_for_core(self, value: Any) -> bool:
        """A file is read by core, unless the project has it as a layer with settings of its own."""
        if not is_file(value):
            return False
        project_only = QgsProcessingContext()
        project_only.setProject(self._context.project())
        if QgsProcessingUtils.mapLayerFromString(str(value), project_only, False):
            return False
        self._shown.append(str(value))
        return True

    def _loaded(self, definition: Any, value: Any, hint: Any) -> Any:
        layer = value
        if not isinstance(value, QgsMapLayer):
            layer = QgsProcessingUtils.mapLayerFromString(str(value), self._context, True, hint)
        if layer is None or not layer.isValid():
            raise StandwiseError(f"{definition.name()}: {value} cannot be opened.")
        self._shown.append(layer.publicSource() if file_of(layer) else layer.name())
        return layer

    def _source(self, definition: Any, value: Any) -> Features | str:
        if self._is_for_core(value):
            self.tables.append(str(value))
            return str(value)
        value = str(value) if isinstance(value, Path) else value
        values = {definition.name(): value}
        source = QgsProcessingParameters.parameterAsSource(definition, values, self._context)
        is_defined = isinstance(value, QgsProcessingFeatureSourceDefinition)
        named = value.source.staticValue() if is_defined else value
        layer = self._loaded(definition, named, _Hint.Vector)
        is_selection = is_defined and value.selectedFeaturesOnly
        self._shown[-1] += " (selection)" * is_selection
        self.tables += table_of(layer)
        is_part = is_defined and (is_selection or value.featureLimit > 0 or value.filterExpression)
        if is_plain_sheet(layer) and not is_part:
            return self.tables[-1]
        return Features(source, layer, is_selection, Limit(*definition.metadata()["limit"]))

    def _raster(self, definition: Any, value: Any) -> Any:
        if self._is_for_core(value):
            return str(value)
        return raster_file(self._loaded(definition, value, _Hint.Raster))

    def _layer(self, definition: Any, value: Any) -> Any:
        """A mask: polygons or a raster."""
        if self._is_for_core(value):
            self.tables.append(str(value))
            return str(value)
        layer = self._loaded(definition, value, _Hint.UnknownType)
        if layer.type() != Qgis.LayerType.Vector:
            return raster_file(layer)
        self.tables += table_of(layer)
        return Features(QgsProcessingFeatureSource(layer, self._context), layer)

    def _multilayer(self, definition: Any, value: Any) -> Any:
        if definition.layerType() == Qgis.ProcessingSourceType.Raster:
            return self._raster(definition, value)
        # Never load a point cloud here: QGIS would write an index beside it.
        layer = value
        if not isinstance(value, QgsMapLayer):
            layer = QgsProcessingUtils.mapLayerFromString(str(value), self._context, False)
        source = lidar_source(str(value) if layer is None else layer)
        self._shown.append(without_secrets(str(source.path)))
        return source

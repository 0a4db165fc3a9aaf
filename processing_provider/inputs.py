"""Parameter values as plain, checked data.

QGIS's own readers quietly turn a value that they cannot read into the default.
"""

import math
import re
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
)

from ..core.errors import StandwiseError, listing
from ..core.limits import Limit
from ..core.runtime.run import Run
from .layers import Features, file_of, lidar_source, plain, raster_file, wkt_of


def listed(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [item for part in value for item in listed(part)]
    return [] if plain(value) is None or value == "" else [value]


class Inputs:
    """`given["NAME"]` is None, or an empty list, for an optional parameter without a value."""

    def __init__(self, algorithm: Any, parameters: dict[str, Any], context: Any) -> None:
        definitions = {d.name(): d for d in algorithm.parameterDefinitions()}
        if unknown := [name for name in parameters if name not in definitions]:
            raise StandwiseError(
                f"{algorithm.id()} has no parameter {listing(unknown)}. Its parameters are "
                f"{listing(definitions, 60)}."
            )
        self._context = context
        self.files: list[Path] = []  # all that is read, so that no output replaces it
        self.tables: list[tuple[Path, str]] = []  # and the layers read from those files
        self.settings: dict[str, str] = {"QGIS": Qgis.version(), "Algorithm": algorithm.id()}
        self._masks: set[str] = set()
        self._values: dict[str, Any] = {}
        for name, definition in definitions.items():
            if definition.isDestination():
                continue
            given = listed(self._evaluated(parameters.get(name), name))
            given = given or listed(definition.defaultValue())
            if not given and not definition.flags() & Qgis.ProcessingParameterFlag.Optional:
                raise StandwiseError(f"{name} ({definition.description()}) must be given.")
            self._shown: list[str] = []
            self._values[name] = self._read(definition, given)
            if given:
                self.settings[name] = listing(self._shown or given, 100)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def get(self, name: str, otherwise: Any = None) -> Any:
        """For shared code, in which an algorithm may lack the parameter."""
        value = self._values.get(name)
        return otherwise if value is None else value

    def read_layers(self, run: Run) -> None:
        """Afterwards no value leads back to QGIS's layers, so work on them may outlive those."""
        for name, value in self._values.items():
            if isinstance(value, Features):
                value.read(run)
                self._values[name] = value.shapes if name in self._masks else value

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
            return ",".join(map(str, given)) or None
        if kind in ("field", "enum"):
            parts = [re.split("[;,]" if kind == "enum" else ";", str(item)) for item in given]
            given = [word.strip() or word for words in parts for word in words if word]
        if len(given) > 1 and not several:
            raise StandwiseError(f"{definition.name()} takes one value, not {listing(given)}.")
        values = [getattr(self, f"_{kind}")(definition, item) for item in given]
        return values if several else next(iter(values), None)

    def _field(self, _definition: Any, value: str) -> str:
        return value

    def _enum(self, definition: Any, value: str) -> str:
        if value.lower() not in definition.options():
            choices = listing(definition.options(), 30)
            raise StandwiseError(f"{definition.name()} is '{value}'. Choose from {choices}.")
        return value.lower()

    def _boolean(self, definition: Any, value: Any) -> bool:
        text = str(value).lower()
        if text not in ("true", "false", "1", "0", "yes", "no"):
            raise StandwiseError(f"{definition.name()} is '{value}'. It must be true or false.")
        return text in ("true", "1", "yes")

    def _number(self, definition: Any, value: Any) -> float:
        whole = definition.dataType() == Qgis.ProcessingNumberParameterType.Integer
        low, high = definition.minimum(), definition.maximum()
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not low <= number <= high or (whole and number % 1):
            raise StandwiseError(
                f"{definition.name()} is '{value}'. It must be a {'whole ' * whole}number from "
                f"{low:,.10g} to {high:,.10g}{'' if whole else ', with a decimal point'}."
            )
        return int(number) if whole else number

    def _crs(self, definition: Any, value: Any) -> str:
        crs = QgsProcessingUtils.variantToCrs(value, self._context)
        if not crs.isValid() and isinstance(value, str):
            raise StandwiseError(f"{definition.name()} is '{value}', which is no known CRS.")
        self._shown.append(crs.authid() or crs.description())
        return wkt_of(crs)

    def _file(self, _definition: Any, value: Any) -> str:
        self._note(str(value))
        return str(value)

    def _note(self, path: str, shown: str = "") -> None:
        self._shown.append(shown or path)
        if path:
            self.files.append(Path(path))

    def _note_table(self, layer: Any) -> None:
        if layer.providerType() == "ogr":
            named = QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).get("layerName")
            first = layer.dataProvider().subLayers()[:1] if not named else []
            names = [plain(named)] if named else [entry.split("!!::!!")[1] for entry in first]
            self.tables += [(Path(file_of(layer)), name) for name in names]

    def _layer_of(self, definition: Any, value: Any, hint: Any) -> Any:
        layer = value
        if not isinstance(value, QgsMapLayer):
            layer = QgsProcessingUtils.mapLayerFromString(str(value), self._context, True, hint)
        if layer is None or not layer.isValid():
            raise StandwiseError(f"{definition.name()}: {value} cannot be opened.")
        return layer

    def _source(self, definition: Any, value: Any) -> Features:
        value = str(value) if isinstance(value, Path) else value
        values = {definition.name(): value}
        source = QgsProcessingParameters.parameterAsSource(definition, values, self._context)
        selection = isinstance(value, QgsProcessingFeatureSourceDefinition)
        named = value.source.staticValue() if selection else value
        layer = self._layer_of(definition, named, QgsProcessingUtils.LayerHint.Vector)
        path, partly = file_of(layer), selection and value.selectedFeaturesOnly
        self._note(path, (layer.publicSource() if path else layer.name()) + " (selection)" * partly)
        self._note_table(layer)
        name = Path(path).name if named == path else layer.name()
        return Features(source, name, partly, Limit(*definition.metadata()["limit"]))

    def _raster(self, definition: Any, value: Any) -> Any:
        layer = self._layer_of(definition, value, QgsProcessingUtils.LayerHint.Raster)
        from ..core.rasters.reading import Raster

        file = raster_file(layer)
        self._note(file_of(layer))
        self.files += map(Path, Raster(file).dataset.GetFileList() or ())  # such as a VRT's parts
        return file

    def _layer(self, definition: Any, value: Any) -> Any:
        """A mask: polygons or a raster."""
        layer = self._layer_of(definition, value, QgsProcessingUtils.LayerHint.UnknownType)
        if layer.type() != Qgis.LayerType.Vector:
            return self._raster(definition, layer)
        self._note(file_of(layer), file_of(layer) or layer.name())
        self._note_table(layer)
        self._masks.add(definition.name())
        return Features(QgsProcessingFeatureSource(layer, self._context), layer.name())

    def _multilayer(self, definition: Any, value: Any) -> Any:
        if definition.layerType() == Qgis.ProcessingSourceType.Raster:
            return self._raster(definition, value)
        from ..core.lidar.delivery import LidarSource, lidar_files

        # Never load a point cloud here: QGIS would write an index beside it.
        layer = value
        if not isinstance(value, QgsMapLayer):
            layer = QgsProcessingUtils.mapLayerFromString(str(value), self._context, False)
        source = LidarSource(str(value)) if layer is None else lidar_source(layer)
        self._note(str(source.path))
        self.files += lidar_files(Path(source.path))
        return source

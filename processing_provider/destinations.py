"""An algorithm's outputs: staged while it runs, and styled when QGIS loads them."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsDataSourceUri,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
)

from ..core.errors import StandwiseError
from ..core.runtime.outputs import Outputs
from ..core.runtime.run import Run
from .inputs import Inputs
from .layers import Features, plain
from .sinks import Sheet, is_plain_file
from .styles import Styler

if TYPE_CHECKING:
    from ..core.reports.page import Page
    from ..core.shapes import Shapes


def _with_siblings(path: Path) -> list[Path]:
    """A shapefile's two main files are both layers, and writing one spoils the other."""
    endings = (".shp", ".dbf", ".SHP", ".DBF")
    return [path, *map(path.with_suffix, endings)] if path.suffix in endings else [path]


class Destinations:
    """`results["NAME"]` is where to write a file or folder; None if it was not asked for."""

    def __init__(
        self,
        algorithm: Any,
        parameters: dict[str, Any],
        context: Any,
        given: Inputs,
        outputs: Outputs,
        run: Run,
    ) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context
        self._given, self._run = given, run
        self.values: dict[str, Any] = {}
        self._staged: dict[str, Path] = {}
        self._sinks: set[str] = set()  # temporary layers and databases
        self._sheets: dict[str, Sheet] = {}
        self._looks: dict[str, tuple[str, Callable[[Any], None] | None]] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        for definition in algorithm.destinationParameterDefinitions():
            self._prepare(definition, outputs)

    def _prepare(self, definition: Any, outputs: Outputs) -> None:
        name, kind = definition.name(), definition.type()
        value = plain(self._parameters.get(name))
        is_defined = isinstance(value, QgsProcessingOutputLayerDefinition)
        text = str(
            value.sink.valueAsString(self._context.expressionContext())[0]
            if is_defined
            else value or ""
        )
        if not text:
            if not definition.flags() & Qgis.ProcessingParameterFlag.Optional:
                raise StandwiseError(f"{name} ({definition.description()}) must be given.")
            return
        if kind == "sink" and (not is_plain_file(text) or (is_defined and value.useRemapping())):
            self._refuse_input_table(name, text)
            self._sinks.add(name)
            return
        value = value if is_defined else text
        if kind in ("sink", "rasterDestination"):
            path = QgsProcessingParameters.parameterAsOutputLayer(definition, value, self._context)
        else:
            path = QgsProcessingParameters.parameterAsFileOutput(definition, value, self._context)
        if kind == "rasterDestination" and Path(path).suffix.lower() not in (".tif", ".tiff"):
            raise StandwiseError(
                "Rasters are written as GeoTIFF, which keeps their band names and recipe. "
                f"End the name {Path(path).name} in .tif."
            )
        self.refuse_inputs(name, _with_siblings(Path(path)), self._given.files)
        self.values[name] = path
        self._staged[name] = (
            outputs.folder(path) if kind == "folderDestination" else outputs.file(path)
        )

    def _refuse_input_table(self, name: str, destination: str) -> None:
        """A new table may go into an input's GeoPackage, but not over the input's own."""
        if destination.startswith("ogr:"):
            uri = QgsDataSourceUri(destination.removeprefix("ogr:"))
            same = [
                file
                for file, table in self._given.tables
                if table.casefold() == uri.table().casefold()
            ]
            self.refuse_inputs(name, [Path(uri.database())], same)

    @staticmethod
    def refuse_inputs(name: str, targets: Sequence[Path], inputs: Sequence[Path]) -> None:
        def identity(path: Path) -> tuple[int, int]:
            return path.stat().st_dev, path.stat().st_ino

        targets = [target for target in targets if target.exists()]
        existing = {identity(path) for path in inputs if targets and path.exists()}
        for target in targets:
            if identity(target) in existing:
                raise StandwiseError(
                    f"{name} would replace the input {target}. Choose another name."
                )

    def __getitem__(self, name: str) -> Path | None:
        return self._staged.get(name)

    def wanted(self, name: str) -> bool:
        return name in self._staged or name in self._sinks

    def path(self, name: str) -> Path:
        """For an output that is needed along the way, a scratch file if it was not asked for."""
        if name in self._staged:
            return self._staged[name]
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="standwise-")
        return Path(self._scratch.name, f"{name}.tif")

    def table(
        self,
        name: str,
        columns: Mapping[str, Any],
        rows: "Features | Shapes | None" = None,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        """New columns, alone or added to a layer's features or to new geometries."""
        if self.wanted(name):
            suffix = self._staged[name].suffix.lower() if name in self._staged else ""
            self._sheets[name] = Sheet(columns, rows, aliases or {}, suffix, self._run)

    def report(self, page: "Page") -> None:
        page.save(self._staged["REPORT"], self._run.log, self._given.settings)

    def show(self, name: str, title: str, style: Callable[[Any], None] | None = None) -> None:
        """What to call the output if it is loaded, and how to draw it."""
        self._looks[name] = title, style

    def finish(self) -> dict[str, Any]:
        """Files first: opening a sink wipes its target, so that is the last thing that can fail."""
        for name, sheet in sorted(self._sheets.items(), key=lambda item: item[0] in self._sinks):
            if name in self._sinks:
                arguments = (sheet.fields, sheet.wkb_type, sheet.crs)
                sink, self.values[name] = self._algorithm.parameterAsSink(
                    self._parameters, name, self._context, *arguments
                )
                sheet.write(sink)
            else:
                sheet.write_file(self._staged[name], self._context)
        for name, (title, style) in self._looks.items():
            if self._context.willLoadLayerOnCompletion(self.values.get(name, "")):
                details = self._context.layerToLoadOnCompletionDetails(self.values[name])
                # A name that the user typed, or that a model gave, stays.
                if details.name == self._algorithm.parameterDefinition(name).description():
                    details.name, details.forceName = title, True
                aliases = self._sheets[name].aliases if name in self._sheets else {}
                details.setPostProcessor(Styler(style, aliases))
        if self._scratch:
            self._scratch.cleanup()
        return self.values

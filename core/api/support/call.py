"""One call of a function: it opens the inputs, and sees that the outputs appear together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from ... import limits
from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...rasters.reading import Raster, RasterFile
from ...rasters.writing import require_geotiff
from ...runtime.folders import ScratchFolder, close_files_in
from ...runtime.outputs import Outputs, refuse_to_replace
from ...runtime.run import Run
from ...shapes import Shapes
from ...tables.files.frames import is_frame, layer_of_frame
from ...tables.files.reading import layer_names, read_layer, with_header_found
from ...tables.files.targets import TableTarget
from ...tables.files.wanted import Wanted
from ...tables.files.writing import write_layer
from ...tables.layer import Layer
from ..results import Result
from .files import ModelOutput, RasterOutput
from .inputs import PathLike, crs_text, first_output, several

if TYPE_CHECKING:
    from ...lidar.delivery import Delivery
    from ...lidar.io.listing import ListedFile
    from ...lidar.options import LidarOptions
    from ...models.model import Model
    from ...reports.page import Page

AnyResult = TypeVar("AnyResult", bound=Result)
Paths = Mapping[str, PathLike | None]


class Call:
    """`tables`, `rasters` and `files` say where to save outputs, by the names in the result."""

    def __init__(
        self,
        run: Run | None,
        tables: Paths | None = None,
        rasters: Paths | None = None,
        files: Paths | None = None,
    ) -> None:
        self.run = run or Run()
        self._tables = {name: TableTarget.of(path) for name, path in (tables or {}).items() if path}
        self._files = {
            name: require_geotiff(Path(path)) for name, path in (rasters or {}).items() if path
        } | {name: Path(path) for name, path in (files or {}).items() if path}
        self._outputs = self.run.outputs or Outputs()
        self._staged: dict[str, Path] = {}
        self._rasters: dict[str, RasterOutput] = {}
        self._scratch: ScratchFolder | None = None
        self._read_rasters: list[Path] = []

    def __enter__(self) -> Call:
        with ExitStack() as stack:
            if self.run.outputs is None:
                stack.enter_context(self._outputs)
            self._staged = {name: self._outputs.file(path) for name, path in self._files.items()}
            self._staged |= {name: t.staged_in(self._outputs) for name, t in self._tables.items()}
            self._publishing = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: Any, trace: TracebackType | None
    ) -> None:
        for path in self._read_rasters:  # Else a result would lock the user's files on Windows.
            close_files_in(path)
        try:
            if error is not None and self._scratch:
                self._scratch.__exit__(kind, error, trace)
        finally:
            self._publishing.__exit__(kind, error, trace)
        for name in self._rasters.keys() & self._files.keys():
            self._rasters[name].path = self._files[name].absolute()

    # Inputs

    def layer(
        self,
        value: Any,
        name: str,
        limit: limits.Limit = limits.FEATURES,
        wanted: Wanted | None = None,
    ) -> Layer:
        value, wanted = first_output(value), wanted or Wanted()
        if isinstance(value, (str, os.PathLike)):
            layer = read_layer(os.fspath(value), self.run, limit, wanted)
        elif isinstance(value, Layer):
            layer = with_header_found(value, wanted)
        elif is_frame(value):
            layer = layer_of_frame(value, f"the table of {name.lower()}")
            layer = with_header_found(layer, wanted)
        elif isinstance(value, Mapping):
            layer = Layer.of(f"the table of {name.lower()}", value)
        else:
            raise _wrong_type(name, value, "a path, a DataFrame or a GeoDataFrame")
        limit.check(len(layer), f"{layer.table.name} has")
        self._refuse_to_replace([layer.path] if layer.path else [], layer.name_in_file)
        operations = self._operations_for(layer.shapes.crs, layer.table.name)
        return replace(layer, shapes=replace(layer.shapes, operations=operations))

    def _operations_for(self, crs: str, name: str) -> crs_tools.Operations:
        for operation in self.run.operations:
            if crs and crs_tools.is_same(operation.source, crs):
                self.run.info(
                    f"Where {name} is needed in {crs_tools.name(operation.target)}, the project's "
                    f"transformation is used: {operation.name}."
                )
        return self.run.operations

    def optional_layer(self, value: Any, name: str, wanted: Wanted | None = None) -> Layer | None:
        return None if value is None else self.layer(value, name, wanted=wanted)

    def raster(self, value: Any, name: str) -> RasterFile | None:
        value = first_output(value)
        if value is None:
            return None
        if not isinstance(value, (str, os.PathLike, RasterFile)):
            raise _wrong_type(name, value, "the path of a raster")
        file = value if isinstance(value, RasterFile) else RasterFile(os.fspath(value))
        raster = Raster(file)
        self._read_rasters.append(Path(file.path))
        parts = raster.dataset.GetFileList() or ()  # such as those of a VRT
        self._refuse_to_replace(map(Path, [file.path, *parts]))
        return replace(file, operations=self._operations_for(raster.grid.crs, raster.name))

    def rasters(self, value: Any) -> list[RasterFile]:
        return [file for item in several(value) if (file := self.raster(item, "RASTERS"))]

    def mask(self, value: Any) -> Shapes | RasterFile | None:
        value = first_output(value)
        is_path = isinstance(value, (str, os.PathLike))
        if value is None or isinstance(value, RasterFile):
            return self.raster(value, "MASK")
        if is_path and not layer_names(os.fspath(value)):
            return self.raster(value, "MASK")
        return self.layer(value, "MASK").shapes

    def model(self, value: Any) -> Model:
        from ...models.modelfile import load_model

        value = getattr(value, "model", value) if isinstance(value, Result) else value
        if isinstance(value, ModelOutput):
            return value.fitted
        if not isinstance(value, (str, os.PathLike)):
            raise _wrong_type("MODEL", value, "a model file, or what train_model returned")
        self._refuse_to_replace([Path(value)])
        return load_model(Path(value))

    def lidar_files(self, value: Any) -> list[ListedFile]:
        from ...lidar.io.listing import LidarSource, list_files
        from ...lidar.io.sources import TileSource

        sources = several(getattr(value, "output_files", value))
        for source in sources:
            if not isinstance(source, (str, os.PathLike, LidarSource, TileSource)):
                raise _wrong_type("LIDAR", source, "a file, a folder, or a list of them")
        named = (each.path if isinstance(each, LidarSource) else each for each in sources)
        self._refuse_to_replace(
            Path(each) for each in named if isinstance(each, (str, os.PathLike))
        )
        return list_files(sources, self.run)

    def lidar(self, value: Any, options: Mapping[str, Any]) -> tuple[Delivery, LidarOptions]:
        return self.delivery(self.lidar_files(value), options)

    def delivery(
        self, files: list[ListedFile], options: Mapping[str, Any]
    ) -> tuple[Delivery, LidarOptions]:
        from ...lidar.delivery import Delivery
        from ...lidar.options import LidarOptions, class_codes

        settings = {name: option for name, option in options.items() if option is not None}
        crs = crs_text(settings.pop("lidar_crs", ""))
        settings["terrain"] = self.raster(settings.get("terrain"), "TERRAIN")
        if (classes := settings.pop("drop_classes", "")) != "":
            settings["drop_classes"] = class_codes(classes)
        checked, delivery = LidarOptions(**settings), Delivery.of_files(files, crs, self.run)
        self._refuse_to_replace(delivery.paths)
        return delivery, checked

    def _refuse_to_replace(self, inputs: Iterable[Path], layer: str = "") -> None:
        paths = list(inputs)
        for name, file in self._files.items():
            refuse_to_replace(name.upper(), [file], paths)
        for name, table in self._tables.items():
            table.refuse_to_replace(name.upper(), paths, layer)

    # Outputs

    def wants(self, name: str) -> bool:
        return name in self._staged

    def staged(self, name: str) -> Path:
        """Where to write a file that is wanted."""
        return self._staged[name]

    def raster_output(self, name: str) -> RasterOutput:
        """Its path is where to write it now: a temporary file, if it is not to be saved."""
        if name in self._staged:
            self._rasters[name] = RasterOutput(self._staged[name])
        else:
            self._scratch = self._scratch or ScratchFolder()
            self._rasters[name] = RasterOutput(self._scratch.path / f"{name}.tif", self._scratch)
        return self._rasters[name]

    def folder_output(self, path: PathLike) -> Path:
        """Where to write the files that will appear in that folder."""
        return self._outputs.folder(Path(path))

    def done(self, result: AnyResult, draw_page: Callable[[], Page] | None = None) -> AnyResult:
        """Complete the result, and write the tables, the model and the report that have paths."""
        result.findings, result.log = self.run.findings, self.run.log
        result.settings, result.draw_page = self.run.settings, draw_page
        for name, output in result.outputs().items():
            if name in self._staged and isinstance(output, Layer):
                write_layer(output, self._staged[name], self.run, self._tables[name].layer)
            elif name in self._staged and isinstance(output, ModelOutput):
                from ...models.modelfile import save_model

                save_model(output.fitted, self._staged[name])
        if "report" in self._staged:
            result.write_report(self._staged["report"])
        self.run.advance(1)
        return result


def _wrong_type(name: str, value: Any, wanted: str) -> StandwiseError:
    return StandwiseError(f"{name} is a {type(value).__name__}. It must be {wanted}.")

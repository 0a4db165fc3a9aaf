"""Rasters of predictors: stacking them, and sampling them."""

from __future__ import annotations

from typing import Any

from ..plotcolumns import sampled_columns
from ..rasters.aligning import write_stack
from ..rasters.reading import Raster
from ..rasters.stack import Stack
from ..runtime.run import Run
from .results import RasterResult, TableResult
from .support import inputs
from .support.call import Call
from .support.function import public
from .support.inputs import Names, PathLike, RasterInput, Rasters, TableInput
from .support.places import Footprint, PlotReader
from .support.shared import PLACE_OPTIONS


@public()
def stack_predictors(
    rasters: Rasters,
    *,
    polygons: TableInput | None = None,
    fields: Names = (),
    names: Names = (),
    categories: Names = (),
    snap: RasterInput | None = None,
    output: PathLike | None = None,
    run: Run | None = None,
) -> RasterResult:
    """Put rasters and polygons' attributes on one grid, as a raster with named bands.

    Args:
        rasters: The rasters to stack.
        polygons: Polygons with predictors, such as stands. A path or a GeoDataFrame.
        fields: Their fields to add.
        names: New names for the first bands, in order.
        snap: A raster with the output's grid. By default the first of `rasters`.
    """
    with Call(run, rasters={"output": output}) as call:
        stack, like = Stack(call.rasters(rasters)), call.raster(snap, "SNAP")
        layer, stacked = call.optional_layer(polygons, "POLYGONS"), call.raster_output("output")
        stack.rename(inputs.names(names))
        write_stack(
            stack,
            stacked.path,
            Raster(like).grid if like else None,
            None if layer is None else (layer.table, layer.shapes),
            inputs.names(fields, None if layer is None else layer.table),
            inputs.names(categories),
            call.run,
        )
        return call.done(RasterResult(stacked))


@public(PLACE_OPTIONS)
def sample_predictors(
    plots: TableInput,
    rasters: Rasters,
    *,
    radius: float | None = None,
    radius_field: str | None = None,
    categories: Names = (),
    output: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Add the values of rasters to plots: each band's mean, or the class that covers most.

    The result's `output` is the plots, with a column for each band. A point without a radius takes
    the cell that it lies in.
    """
    from ..rasters.sampling import sample_bands

    with Call(run, tables={"output": output}) as call:
        files, reader = call.rasters(rasters), PlotReader.taking(options, call)
        layer = reader.read(plots, [radius_field], Footprint.of_rasters(files))
        bands = Stack(files).every_band(inputs.names(categories))
        radii = inputs.radii(layer, radius, radius_field)
        columns = sampled_columns(sample_bands(bands, layer.shapes, radii, call.run), layer.table)
        return call.done(TableResult(layer.with_columns(columns, call.run)))

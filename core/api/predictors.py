"""Rasters of predictors: stacking them, sampling them, and placing new plots by them."""

from __future__ import annotations

from typing import Any

from ..plotcolumns import sampled_columns
from ..rasters.aligning import write_stack
from ..rasters.reading import Raster
from ..rasters.stack import Stack
from ..runtime.run import Run
from ..tables.layer import Layer
from . import allowed, inputs
from .call import Call
from .function import public
from .inputs import MaskInput, Names, PathLike, RasterInput, Rasters, TableInput
from .places import Footprint, PlotReader
from .results import RasterResult, TableResult
from .shared import PLACE_OPTIONS


@public(PLACE_OPTIONS, count=allowed.NEW_PLOTS, method=allowed.DESIGN)
def design_plots(
    rasters: Rasters,
    count: int,
    *,
    method: str = "spread",
    mask: MaskInput | None = None,
    edge: float = 15,
    existing: TableInput | None = None,
    strata: int = 5,
    categories: Names = (),
    seed: int = 1,
    output: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Draw places for new field plots, so that they cover every kind of forest in the rasters.

    The result's `output` has a point for each plot, with the hectares that it stands for.

    Args:
        count: The number of new plots.
        method: The design.
        edge: The least distance from the mask's edge, open ground and land without data (m).
        existing: Plots that you have. The kinds of forest that they cover get fewer new ones.
        strata: The number of strata, if `method` is "stratified".
    """
    from ..field.design import draw_plots

    with Call(run, tables={"output": output}) as call:
        files, reader = call.rasters(rasters), PlotReader.taking(options, call)
        on = Footprint.of_rasters(files)
        old = None if existing is None else reader.read(existing, on=on, name="EXISTING")
        points, columns = draw_plots(
            Stack(files),
            count,
            strata if method == "stratified" else None,
            call.mask(mask),
            edge,
            None if old is None else old.shapes,
            inputs.names(categories),
            seed,
            call.run,
        )
        return call.done(TableResult(Layer.of("the new plots", columns, points)))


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

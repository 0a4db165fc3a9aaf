"""Checking, rewriting and measuring lidar."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import limits
from ..basics import allowed
from ..choices import DEFAULT_METRICS
from ..errors import StandwiseError, counted, listing
from ..lidar.canopy.treetops import find_treetops
from ..lidar.check import check_delivery
from ..lidar.classify import write_classified
from ..lidar.metrics.columns import metric_columns
from ..lidar.metrics.definitions import MetricSet
from ..lidar.metrics.grid import write_grid_metrics
from ..lidar.metrics.plots import measure_plots
from ..lidar.metrics.stands import stand_borders
from ..lidar.normalize import write_normalized
from ..lidar.rewriting import output_names
from ..lidar.surfaces import write_surfaces
from ..runtime.outputs import refuse_to_replace
from ..runtime.publishing import require_replaceable
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from ..tables.layer import REAL, Layer
from .results import (
    CheckResult,
    FolderResult,
    GridResult,
    SurfacesResult,
    TableResult,
)
from .support.call import Call
from .support.function import public
from .support.inputs import Lidar, MaskInput, Names, PathLike, RasterInput, TableInput, radii
from .support.nearby import NearbyLidar
from .support.places import PlotReader
from .support.shared import LIDAR_OPTIONS, PLACE_OPTIONS

if TYPE_CHECKING:
    from ..reports.page import Page


@public(LIDAR_OPTIONS)
def check_lidar(
    lidar: Lidar,
    *,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> CheckResult:
    """Check a lidar delivery: its density, returns, classes, gaps, overlaps and noise.

    The result has a `verdict`, and as its `output` each file's true footprint and figures.
    """
    with Call(run, tables={"output": output}, files={"report": report}) as call:
        check = check_delivery(*call.lidar(lidar, options), call.run)
        call.run.info(check.verdict())

        def page() -> Page:
            from ..reports.lidar import check_report

            return check_report(check)

        tiles = Layer.of("the tiles", check.tiles, check.footprints)
        return call.done(CheckResult(tiles, check.verdict()), page)


@public(
    {name: value for name, value in LIDAR_OPTIONS.items() if name != "ground_filter"},
    method=allowed.GROUND_FILTER,
)
def classify_ground(
    lidar: Lidar, output: PathLike, *, method: str = "auto", run: Run | None = None, **options: Any
) -> FolderResult:
    """Find the ground in lidar, and write the tiles again with class 2 for it.

    Args:
        output: The folder for the new tiles, which keep their names.
        method: The ground filter.
    """
    return _rewritten(write_classified, lidar, options | {"ground_filter": method}, output, run)


@public(LIDAR_OPTIONS)
def normalize(
    lidar: Lidar, output: PathLike, *, run: Run | None = None, **options: Any
) -> FolderResult:
    """Write the tiles again with each point's height above the ground as its Z.

    Args:
        output: The folder for the new tiles, which keep their names.
    """
    return _rewritten(write_normalized, lidar, options, output, run)


def _rewritten(
    write: Callable[..., None],
    lidar: Lidar,
    options: dict[str, Any],
    output: PathLike,
    run: Run | None,
) -> FolderResult:
    with Call(run) as call:
        delivery, lidar_options = call.lidar(lidar, options)
        delivery = delivery.outside(Path(output))
        files = [Path(output, name) for name in output_names(delivery)]
        refuse_to_replace("OUTPUT", files, delivery.paths)
        folder = call.folder_output(output)
        for file in files:
            require_replaceable(file)
        write(delivery, folder, lidar_options, call.run)
        return call.done(FolderResult(Path(output), files))


@public(LIDAR_OPTIONS)
def surfaces(
    lidar: Lidar,
    *,
    cell_size: float | None = None,
    interpolation: str = "natural",
    snap: RasterInput | None = None,
    dtm: PathLike | None = None,
    dsm: PathLike | None = None,
    chm: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> SurfacesResult:
    """Make a terrain model, a surface model and a canopy height model, in metres.

    The result has the rasters `dtm`, `dsm` and `chm`. If you give paths, only those are made.

    Args:
        cell_size: The side of a cell (m). By default 1 m, or that of `snap`.
        interpolation: How the terrain is drawn between ground points.
        dtm: Where to save the terrain model.
        dsm: Where to save the surface model.
        chm: Where to save the canopy height model.
    """
    paths = {"dtm": dtm, "dsm": dsm, "chm": chm}
    with Call(run, rasters=paths) as call:
        delivery, lidar_options = call.lidar(lidar, options)
        wanted = [name for name in paths if call.wants(name)] or paths
        made = {name: call.raster_output(name) for name in wanted}
        write_surfaces(
            delivery,
            {name: raster.path for name, raster in made.items()},
            cell_size,
            interpolation,
            call.raster(snap, "SNAP"),
            lidar_options,
            call.run,
        )
        return call.done(SurfacesResult(*map(made.get, paths)))


@public(LIDAR_OPTIONS)
def grid_metrics(
    lidar: Lidar,
    *,
    cell_size: float | None = None,
    metrics: Names = DEFAULT_METRICS,
    min_height: float | None = None,
    snap: RasterInput | None = None,
    stands: TableInput | None = None,
    mask: MaskInput | None = None,
    output: PathLike | None = None,
    parts: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> GridResult:
    """Compute lidar metrics for every cell of a grid, as a raster with a named band per metric.

    Five more bands give each cell's flight, covered share and doubts. With `stands`, the result
    also has `parts`, by which `aoi_variance` estimates each stand from its own points.

    Args:
        cell_size: The side of a cell (m). By default 20 m, or that of `snap`.
        stands: Where their borders cut cells, each part is measured by itself too.
        mask: Polygons that cut the stands. Give the same mask to `aoi_variance`.
        parts: Where to save the table of cell parts.
    """
    if stands is None and (parts or mask is not None):
        raise StandwiseError("PARTS and MASK need STANDS, whose borders cut the cells into parts.")
    with Call(run, tables={"parts": parts}, rasters={"output": output}) as call:
        metric_set, aligned_to = MetricSet(metrics, min_height), call.raster(snap, "SNAP")
        (delivery, lidar_options), grid = call.lidar(lidar, options), call.raster_output("output")
        borders = None
        if stands is not None:
            shapes, kept = call.layer(stands, "STANDS", limits.AREAS).shapes, call.mask(mask)
            borders = stand_borders(
                shapes, kept if isinstance(kept, Shapes) else None, delivery, call.run
            )
        found = write_grid_metrics(
            delivery, grid.path, metric_set, cell_size, aligned_to, borders, lidar_options, call.run
        )
        table = Layer.of("the cell parts", found.parts.columns()) if found.parts else None
        return call.done(GridResult(grid, table))


@public(PLACE_OPTIONS | LIDAR_OPTIONS)
def plot_metrics(
    lidar: Lidar,
    plots: TableInput,
    *,
    radius: float | None = None,
    radius_field: str | None = None,
    metrics: Names = DEFAULT_METRICS,
    min_height: float | None = None,
    output: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Compute lidar metrics for field plots, from the points inside each.

    The result's `output` is the plots, with a column for each metric, and `covered_pct`, `status`
    and `recipe`. Keep `recipe`: `train_model` finds its predictors by it.
    """
    with Call(run, tables={"output": output}) as call:
        reader, metric_set = PlotReader.taking(options, call), MetricSet(metrics, min_height)
        tiles = NearbyLidar(call, lidar, options)
        layer = reader.read(plots, [radius_field], tiles.footprint)
        delivery, lidar_options = tiles.around([layer.shapes])
        each_radius = radii(layer, radius, radius_field)
        found = measure_plots(
            delivery, layer.shapes, each_radius, metric_set, lidar_options, call.run
        )
        statuses = zip(layer.table.labels(), found.status, strict=True)
        if flawed := {label: status for label, status in statuses if status != "ok"}:
            named = listing((f"{label} ({status})" for label, status in flawed.items()), 30)
            cause = f"These plots will be kept out of models: {named}."
            call.run.warn("plots", cause, "Check their positions, and the lidar there.", flawed)
        return call.done(TableResult(layer.with_columns(metric_columns(found), call.run)))


@public(LIDAR_OPTIONS)
def treetops(
    lidar: Lidar, *, output: PathLike | None = None, run: Run | None = None, **options: Any
) -> TableResult:
    """Find the tops of the trees over 5 m that can be seen from above.

    The result's `output` has a point for each, with its `height` (m) and `crown_area` (m²). Trees
    under or close beside taller ones are missed, so their number is not the number of stems.
    """
    with Call(run, tables={"output": output}) as call:
        delivery, lidar_options = call.lidar(lidar, options)
        tops = find_treetops(delivery, lidar_options, call.run.part(0, 0.9))
        call.run.info(
            f"Found {counted(len(tops.xy), 'treetop')}. Hidden trees are missed, so the forest "
            "has more stems than that."
        )
        # Plain arrays, because an estate has millions of trees.
        columns = {
            "height": array("d", tops.heights.data),
            "crown_area": array("d", tops.crown_areas.data),
        }
        table = Table("the treetops", dict(columns), len(tops.xy))
        labels = {"height": "Height (m)", "crown_area": "Crown area (m²)"}
        shapes, kinds = Shapes.of_points(tops.xy, delivery.crs), dict.fromkeys(columns, REAL)
        return call.done(TableResult(Layer(table, shapes, kinds, labels)))

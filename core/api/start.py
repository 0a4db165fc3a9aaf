"""The whole inventory, and data to try it on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import limits
from ..areas.stock.table import require_trees
from ..choices import DEFAULT_METRICS
from ..errors import StandwiseError
from ..runtime.run import Run
from ..tables.conditions import Condition, rows_meeting
from ..tables.layer import Layer
from .models import plot_trees, read_plots
from .results import FolderResult, InventoryResult
from .stands import estimate_tables
from .support.call import Call
from .support.files import ModelOutput
from .support.function import public
from .support.inputs import (
    Lidar,
    MaskInput,
    Names,
    PathLike,
    Rasters,
    TableInput,
    level_labels,
    names,
    radii,
)
from .support.shared import LIDAR_OPTIONS, PLOT_OPTIONS

if TYPE_CHECKING:
    from ..reports.page import Page


@public(PLOT_OPTIONS | LIDAR_OPTIONS)
def inventory(
    lidar: Lidar,
    plots: TableInput,
    *,
    stands: TableInput | None = None,
    responses: Names = (),
    sizes: Names = (),
    radius: float | None = None,
    radius_field: str | None = None,
    group: str | None = None,
    levels: Names = (),
    confidence: float = 95,
    probability_sample: bool = False,
    mask: MaskInput | None = None,
    not_forest: Condition | None = None,
    method: str = "auto",
    rasters: Rasters = (),
    categories: Names = (),
    weight: str | None = None,
    cell_size: float | None = None,
    metrics: Names = DEFAULT_METRICS,
    min_height: float | None = None,
    seed: int = 1,
    trees: TableInput | None = None,
    stand_id: str | None = None,
    stand_predictors: Names = (),
    dbh_class: float = 5,
    output: PathLike | None = None,
    totals: PathLike | None = None,
    stock: PathLike | None = None,
    map: PathLike | None = None,
    metric_grid: PathLike | None = None,
    plot_metrics: PathLike | None = None,
    model: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> InventoryResult:
    """Make maps and a stand table with 95% intervals from lidar, field plots and stands.

    The result has the tables `stands`, `totals` and `plot_metrics`, the rasters `map` and
    `metric_grid`, and the `model`. With `trees`, it also has the table `stock`.

    Args:
        stands: The stands' polygons. A path or a GeoDataFrame. Without them, all land is one area.
        rasters: Other predictors, such as satellite bands or stand age.
        stand_predictors: Fields of the stands to predict from, such as their main species.
        cell_size: The side of a cell (m). By default, cells have about the plots' area.
        output: Where to save the stand table.
        map: Where to save the map, which has a band for each response.
        metric_grid: Where to save the raster of lidar metrics.
        plot_metrics: Where to save the plots with their lidar metrics.
        model: Where to save the model file.
    """
    from ..inventory import Inventory, land_to_read, run_inventory
    from ..lidar.metrics.definitions import MetricSet
    from ..models.method import Method
    from .support.nearby import NearbyLidar

    with Call(
        run,
        tables={"output": output, "totals": totals, "stock": stock, "plot_metrics": plot_metrics},
        rasters={"map": map, "metric_grid": metric_grid},
        files={"model": model, "report": report},
    ) as call:
        of_plots = {name: options.pop(name) for name in PLOT_OPTIONS}
        given = None if stands is None else call.layer(stands, "STANDS", limits.AREAS)
        if given is None and (not_forest or names(levels) or stand_id or names(stand_predictors)):
            raise StandwiseError(
                "NOT_FOREST, LEVELS, STAND_ID and STAND_PREDICTORS are about the fields of STANDS. "
                "Give those."
            )
        labels = ["all"] if given is None else given.table.labels(stand_id)
        tiles, kept = NearbyLidar(call, lidar, options), call.mask(mask)
        fields = (responses, sizes, group, categories)
        plot_layer, roles = read_plots(
            call, plots, of_plots, *fields, weight=weight, on=tiles.footprint
        )
        maps_all = bool(map or metric_grid)
        land = land_to_read(None if given is None else given.shapes, kept, maps_all)
        delivery, lidar_options = tiles.around(None if land is None else [plot_layer.shapes, land])
        own_trees = plot_trees(call, trees, plot_layer, roles)
        if stock:
            require_trees(own_trees)
        job = Inventory(
            delivery,
            plot_layer.table,
            plot_layer.shapes,
            roles,
            None if given is None else given.shapes,
            radii=radii(plot_layer, radius, radius_field),
            method=Method(method, seed=seed),
            metrics=MetricSet(metrics, min_height),
            options=lidar_options,
            cell_size=cell_size,
            rasters=call.rasters(rasters),
            mask=kept,
            levels={} if given is None else level_labels(given, levels),
            not_forest=rows_meeting(not_forest, given.table, "NOT_FOREST")
            if not_forest and given
            else None,
            probability_sample=probability_sample,
            trees=own_trees,
            confidence=confidence,
            stand_fields=given.table.with_only(names(stand_predictors, given.table))
            if given
            else None,
        )
        mapped, grid = call.raster_output("map"), call.raster_output("metric_grid")
        found = run_inventory(job, mapped.path, grid.path, call.run.part(0, 0.96), maps_all)
        stand_layer = given or Layer.of("the estate", {"name": ["all"]}, found.stands)

        def page() -> Page:
            from ..reports.inventory import inventory_report

            return inventory_report(found, mapped.path, grid.path, labels, dbh_class)

        result = InventoryResult(
            *estimate_tables(stand_layer, found.estimates, labels, dbh_class, call.run),
            mapped,
            grid,
            ModelOutput(found.model),
            plot_layer.with_columns(found.plot_metrics, call.run if plot_metrics else Run()),
        )
        return call.done(result, page)


@public()
def demo_data(
    output: PathLike, *, size: int = 1_000, seed: int = 1, run: Run | None = None
) -> FolderResult:
    """Write a simulated conifer plantation whose true volumes are known.

    Args:
        output: The folder. It gets lidar/, plots.gpkg (radius 11.28 m), trees.csv, stands.gpkg,
            species.csv, products.csv, true_stock.csv and, for site index, region/.
        size: The side of the estate (m).
    """
    from ..simulation.demo import write_demo

    with Call(run) as call:
        folder = call.folder_output(output)
        write_demo(folder, size, seed, call.run)
        files = [Path(output, file.relative_to(folder)) for file in sorted(folder.rglob("*.*"))]
        return call.done(FolderResult(Path(output), files))

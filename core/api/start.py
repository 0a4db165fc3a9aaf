"""The whole inventory, and data to try it on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..areas.stock.table import require_trees
from ..choices import DEFAULT_METRICS
from ..runtime.run import Run
from ..tables.conditions import Condition
from ..tables.layer import Layer
from .results import FolderResult, InventoryResult
from .support.call import Call
from .support.files import ModelOutput
from .support.function import public
from .support.handover import Handover, require_documents
from .support.inputs import (
    Lidar,
    MaskInput,
    Names,
    PathLike,
    Rasters,
    TableInput,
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
    atlas_layout: str | None = None,
    stock: PathLike | None = None,
    workbook: PathLike | None = None,
    atlas: PathLike | None = None,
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
    given = {**locals(), **options}
    from ..inventory import run_inventory
    from .support.inventoryinputs import open_inventory

    with Call(
        run,
        tables={"output": output, "totals": totals, "stock": stock, "plot_metrics": plot_metrics},
        rasters={"map": map, "metric_grid": metric_grid},
        files={"model": model, "report": report, "workbook": workbook, "atlas": atlas},
    ) as call:
        inputs = open_inventory(call, given)
        labels = inputs.job.stand_names
        require_documents(workbook, atlas, len(labels), call.run)
        if stock:
            require_trees(inputs.job.trees)
        mapped, grid = call.raster_output("map"), call.raster_output("metric_grid")
        share = 0.8 if atlas else 0.96
        found = run_inventory(
            inputs.job, mapped.path, grid.path, call.run.part(0, share), inputs.maps_all
        )
        areas = inputs.stands or Layer.of("the estate", {"name": ["all"]}, found.stands)
        handover = Handover.of(areas, found.estimates, labels, dbh_class, call.run, found.delivery)
        handover.write_documents(call, atlas_layout, call.run.part(share, 0.98))

        def page() -> Page:
            from ..reports.areas import area_report

            tables = (labels, handover.stock, handover.facts)
            return area_report(found.estimates, *tables, (mapped.path, grid.path))

        result = InventoryResult(
            handover.stands,
            handover.totals,
            handover.stock,
            handover,
            mapped,
            grid,
            ModelOutput(found.model),
            inputs.plots.with_columns(found.plot_metrics, call.run if plot_metrics else Run()),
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

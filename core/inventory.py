"""The whole job: lidar, plots and stands in; a model, a map and the stands' estimates out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .areas.estate import DEFAULT_K, Estate
from .areas.estimates import Estimates, estimate
from .errors import StandwiseError, listing
from .findings import Finding
from .geo.arrays import Array
from .geo.clipping import dissolved, sound_polygons
from .geo.gdal import raising
from .lidar.delivery import Delivery
from .lidar.engine.lidarpass import LidarPass, lidar_pass
from .lidar.engine.mosaic import lattice_for
from .lidar.engine.passplan import widened
from .lidar.metrics.columns import added_predictors, metric_columns
from .lidar.metrics.definitions import MetricSet
from .lidar.metrics.grid import GridJob
from .lidar.metrics.plots import PlotJob
from .lidar.metrics.stands import stand_borders
from .lidar.options import LidarOptions
from .lidar.points import TICKS, USABLE, Lattice, boxes_to_map, boxes_to_ticks
from .models.method import Method
from .models.model import Model
from .models.prediction import write_map
from .models.training import train
from .models.treelists.plottrees import PlotTrees
from .models.treelists.responses import with_tree_responses
from .plotchecks.repeats import refuse_stands_as_plots
from .plotchecks.shift import suggest_shift
from .plotcolumns import PredictorColumns, sampled_columns
from .plotoutlines import refuse_area_as_radius
from .rasters.aligning import write_fields
from .rasters.mask import ForestMask, Mask, MaskSource
from .rasters.reading import Raster, RasterFile
from .rasters.sampling import sample_bands
from .rasters.stack import Stack
from .recipe import require_like_sizes
from .runtime.folders import ScratchFolder
from .runtime.run import Run
from .shapes import Shapes, boxes
from .tables import Table
from .trainingtable import Roles, observed_in, training_set


@dataclass(frozen=True)
class Inventory:
    """What to compute. Only the first four are needed. Without stands, all land is one area."""

    delivery: Delivery
    plot_table: Table
    plots: Shapes
    roles: Roles
    stands: Shapes | None = None
    radii: Array | float | None = None
    method: Method = field(default_factory=Method)
    metrics: MetricSet = field(default_factory=MetricSet)
    options: LidarOptions = field(default_factory=LidarOptions)
    cell_size: float | None = None  # by default about the plots' area
    rasters: Sequence[RasterFile | str | Path] = ()
    mask: MaskSource | None = None
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    probability_sample: bool = False
    not_forest: Array | None = None  # a flag for each stand
    trees: PlotTrees | None = None
    stand_fields: Table | None = None  # to predict from, with a row for each stand
    confidence: float = 95
    stand_names: Sequence[str] = ()


@dataclass(frozen=True)
class InventoryRun:
    delivery: Delivery
    cell_size: float
    stands: Shapes
    model: Model
    estimates: Estimates
    findings: list[Finding]
    plot_metrics: Mapping[str, Sequence[Any]]  # columns for the plots' table


def checked_plots(job: Inventory, run: Run) -> PlotJob:
    """Refuses whatever can be refused before the lidar is read."""
    observed = observed_in(job.plot_table, job.roles, job.plots)
    if job.trees:
        with_tree_responses(
            observed, job.trees, job.plot_table.labels(), Run(on_finding=lambda _: None)
        )
    refuse_area_as_radius(job.radii)
    plot_job = PlotJob(job.delivery, job.plots, job.radii, job.metrics, run)
    refuse_stands_as_plots(job.plots, job.stands, plot_job.areas)
    if (near := int(plot_job.on_tiles.sum())) <= (fewest := job.method.learner().fewest_plots):
        raise StandwiseError(
            f"The method {job.method.name} needs at least {fewest + 1} plots, and only {near} of "
            f"{len(job.plots):,} lie on the lidar."
        )
    Mask(job.mask, plot_job.delivery.crs)
    return plot_job


@raising()
def run_inventory(
    job: Inventory,
    map_path: str | Path | None = None,
    metrics_path: str | Path | None = None,
    run: Run | None = None,
    maps_all: bool = True,
) -> InventoryRun:
    """Unless it `maps_all`, only the lidar under the stands and the plots is read."""
    run = run or Run()
    plot_job = checked_plots(job, run)
    delivery = plot_job.delivery
    stands, polygon_mask = job.stands, job.mask if isinstance(job.mask, Shapes) else None
    if stands is None and polygon_mask is not None:
        stands, polygon_mask = _as_one_area(polygon_mask, delivery.crs, run), None
    borders = None if stands is None else stand_borders(stands, polygon_mask, delivery, run)
    own_fields = list(job.stand_fields.columns) if job.stand_fields else []
    sampled = _sampled(job, job.rasters, own_fields, run.part(0, 0.02))
    lattice = lattice_for(delivery, job.cell_size, None, max(1, round(plot_job.median_area**0.5)))
    require_like_sizes((lattice.cell / TICKS) ** 2, plot_job.median_area)

    with ScratchFolder() as folder:
        metrics_path = metrics_path or Path(folder, "metrics.tif")
        grid_job = GridJob(
            job.metrics,
            borders,
            _blocks_under(land_to_read(job.stands, job.mask, maps_all), plot_job, lattice),
        )
        with lidar_pass(
            delivery, lattice, [grid_job, plot_job], job.options, run.part(0.02, 0.7)
        ) as found:
            columns = metric_columns(plot_job.finish(found, run.part(0.7, 0.72)))
            grid = grid_job.write(found, metrics_path, run.part(0.72, 0.74))
            stands = _land_under_blocks(found, run) if stands is None else stands
        rasters = [metrics_path, *job.rasters]
        if own_fields and job.stand_fields and job.stands:
            rasters.append(fields_path := Path(folder, "stands.tif"))
            write_fields(
                fields_path,
                Raster(metrics_path).grid,
                job.stand_fields,
                job.stands,
                job.roles.categories,
                run.silent(),
            )
            sampled = _sampled(job, rasters[1:], [], run.silent())
        measured = added_predictors(Table("the plots' metrics", columns | sampled, len(job.plots)))
        # A predictor that some cells lack would drop those cells from their stands.
        unfit = [*grid.gaps, *_of_another_density(measured, metrics_path, run)]
        measured = replace(measured, defaults=[n for n in measured.defaults if n not in unfit])
        training = training_set(
            job.plot_table, job.roles, job.plots, measured, run, job.probability_sample, job.trees
        )
        plots = training.plots
        model = train(plots, job.method, None, run.part(0.74, 0.86), training.with_blunders)
        suggest_shift(model, metrics_path, run)
        if map_path:
            write_map(model, rasters, map_path, _map_mask(job), run=run.part(0.86, 0.92))
        k = min(DEFAULT_K, *(len(plots.rows_for(response)) for response in plots.responses))
        mask = polygon_mask if isinstance(job.mask, Shapes) else job.mask
        estate = Estate(
            model,
            rasters,
            stands,
            k,
            job.levels,
            mask,
            run.part(0.92, 0.98),
            grid.parts,
            job.not_forest,
            is_all_land=borders is None,
            fields=job.stand_fields,
        )
    estimates = estimate(
        estate, k, job.probability_sample, run.part(0.98, 1), job.confidence, job.stand_names
    )
    cell_size = lattice.cell / TICKS
    return InventoryRun(
        delivery, cell_size, stands, model, estimates, run.findings, columns | sampled
    )


def _sampled(
    job: Inventory, rasters: Sequence[RasterFile | str | Path], later: list[str], run: Run
) -> dict[str, Sequence[Any]]:
    """The plots' values of these rasters. The stands' fields that come `later` are only checked."""
    coming = {name.casefold() for name in later}
    classes = [name for name in job.roles.categories if name.casefold() not in coming]
    bands = Stack(rasters).every_band(classes) if rasters else []
    names = [*(band.name for band in bands), *later]
    if taken := [name for name in names if name.lower() in job.metrics.names]:
        raise StandwiseError(f"RASTERS has bands named like lidar metrics: {listing(taken)}.")
    return sampled_columns(sample_bands(bands, job.plots, job.radii, run)) if bands else {}


def _as_one_area(shapes: Shapes, crs: str, run: Run) -> Shapes:
    polygons = list(filter(None, sound_polygons(shapes, crs, run)[0]))
    return Shapes([bytes(dissolved(polygons).ExportToWkb())], crs)


def _land_under_blocks(found: LidarPass, run: Run) -> Shapes:
    """Its outline cuts no cell."""
    lattice, delivery = found.settings.lattice, found.delivery
    keys = [key for key, fates in found.counts.fates.items() if fates[USABLE]]
    spans = boxes_to_map(np.array([lattice.box(key) for key in keys]), delivery.unit)
    return _as_one_area(Shapes.of_boxes(spans, delivery.crs), delivery.crs, run)


def _map_mask(job: Inventory) -> MaskSource | ForestMask | None:
    if job.stands is None or job.not_forest is None:
        return job.mask
    others = [job.stands.wkb[row] for row in np.flatnonzero(job.not_forest).tolist()]
    return ForestMask(job.mask, replace(job.stands, wkb=others))


def _of_another_density(measured: PredictorColumns, metrics: str | Path, run: Run) -> list[str]:
    """The canopy's metrics, if the plots lie where the lidar is unlike most of it."""
    names = [
        band.name
        for band in Stack([metrics]).bands
        if band.recipe
        and (own := measured.recipes.get(band.name))
        and own.pulses
        and own.conflict(band.recipe)
    ]
    if names:
        run.info(
            "The lidar's density on the plots is unlike that elsewhere, so the canopy's metrics "
            "are not used."
        )
    return names


def land_to_read(stands: Shapes | None, mask: MaskSource | None, maps_all: bool) -> Shapes | None:
    """Besides the plots. None for all of the lidar."""
    if stands is not None and not maps_all:
        return stands
    return mask if isinstance(mask, Shapes) else None


def _blocks_under(land: Shapes | None, plots: PlotJob, lattice: Lattice) -> Array | None:
    """Whole blocks, so that the cells are those of a full pass."""
    if land is None:
        return None
    spans = boxes_to_ticks(boxes(land.geometries(plots.delivery.crs)), plots.delivery.unit)
    spans, origin = np.vstack([spans, plots.boxes]), np.array([lattice.east, lattice.south] * 2)
    keys = (widened(spans[np.isfinite(spans).all(axis=1)], 1) - origin) // lattice.side
    return widened(origin + np.unique(keys + np.array([0, 0, 1, 1]), axis=0) * lattice.side, -2)

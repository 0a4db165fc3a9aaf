"""The whole job: lidar, plots and stands in; a model, a map and the stands' estimates out."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from .areas.estate import DEFAULT_K, Estate
from .areas.estimates import Estimates, estimate
from .errors import StandwiseError, listing
from .findings import Finding
from .geo import crs as crs_tools
from .geo.arrays import Array, touching
from .lidar.delivery import Delivery
from .lidar.engine.lidarpass import lidar_pass
from .lidar.engine.mosaic import lattice_for
from .lidar.metrics.columns import added_predictors, metric_columns
from .lidar.metrics.definitions import MetricSet
from .lidar.metrics.grid import GridJob
from .lidar.metrics.plots import PlotJob
from .lidar.options import LidarOptions
from .lidar.points import TICKS, boxes_to_ticks
from .models.method import Method
from .models.model import Model
from .models.prediction import write_map
from .models.training import train
from .plotcolumns import sampled_columns
from .rasters.mask import Mask, MaskSource
from .rasters.reading import RasterFile
from .rasters.sampling import sample_bands
from .rasters.stack import Stack
from .runtime.run import Run
from .shapes import Shapes, boxes
from .tables import Table
from .trainingtable import Roles, observed_in, training_table


@dataclass(frozen=True)
class Inventory:
    """What to compute. Only the first five are needed."""

    delivery: Delivery
    plot_table: Table
    plots: Shapes
    roles: Roles
    stands: Shapes
    radii: Array | float | None = None
    method: Method = field(default_factory=Method)
    metrics: MetricSet = field(default_factory=MetricSet)
    options: LidarOptions = field(default_factory=LidarOptions)
    cell_size: float | None = None  # by default about the plots' area
    rasters: Sequence[RasterFile | str | Path] = ()
    mask: MaskSource | None = None
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    probability_sample: bool = False


@dataclass(frozen=True)
class InventoryRun:
    delivery: Delivery
    cell_size: float
    model: Model
    estimates: Estimates
    findings: list[Finding]


def run_inventory(
    job: Inventory,
    map_path: str | Path | None = None,
    metrics_path: str | Path | None = None,
    run: Run | None = None,
) -> InventoryRun:
    run = run or Run()
    # Whatever can be refused is refused before the lidar is read.
    observed_in(job.plot_table, job.roles)
    for name in filter(None, (job.roles.group, job.roles.weight)):
        job.plot_table.field(name)
    plot_job = PlotJob(job.delivery, job.plots, job.radii, job.metrics, run)
    delivery = plot_job.delivery
    _check_stands(job.stands, delivery)
    Mask(job.mask, delivery.crs)
    sampled = {}
    if job.rasters:
        bands = Stack(job.rasters).every_band(job.roles.categories)
        if taken := [band.name for band in bands if band.name.lower() in job.metrics.names]:
            raise StandwiseError(f"RASTERS has bands named like lidar metrics: {listing(taken)}.")
        sampled = sampled_columns(sample_bands(bands, job.plots, job.radii, run.part(0, 0.02)))
    lattice = lattice_for(delivery, job.cell_size, None, max(1, round(plot_job.median_area**0.5)))

    with tempfile.TemporaryDirectory(prefix="standwise-") as folder:
        metrics_path, grid_job = metrics_path or Path(folder, "metrics.tif"), GridJob(job.metrics)
        with lidar_pass(
            delivery, lattice, [grid_job, plot_job], job.options, run.part(0.02, 0.7)
        ) as found:
            columns = metric_columns(plot_job.finish(found, run.part(0.7, 0.72)))
            gaps = grid_job.write(found, metrics_path, run.part(0.72, 0.74))
        measured = added_predictors(Table("the plots' metrics", columns | sampled, len(job.plots)))
        # A predictor that some cells lack would drop those cells from their stands.
        measured = replace(measured, defaults=[n for n in measured.defaults if n not in gaps])
        plots = training_table(job.plot_table, job.roles, job.plots, measured, run)
        model = train(plots, job.method, run=run.part(0.74, 0.86))
        rasters = [metrics_path, *job.rasters]
        if map_path:
            write_map(model, rasters, map_path, job.mask, run=run.part(0.86, 0.92))
        k = min(DEFAULT_K, *(len(plots.rows_for(response)) for response in plots.responses))
        estate = Estate(model, rasters, job.stands, k, job.levels, job.mask, run.part(0.92, 0.98))
    estimates = estimate(estate, k, job.probability_sample, run.part(0.98, 1))
    return InventoryRun(delivery, lattice.cell / TICKS, model, estimates, run.findings)


def _check_stands(stands: Shapes, delivery: Delivery) -> None:
    spans = boxes(stands.geometries(delivery.crs))
    if np.isnan(spans).all():
        raise StandwiseError("No stand has a polygon that can be placed. Check the layer's CRS.")
    in_ticks = boxes_to_ticks(spans, delivery.unit)
    if not any(touching(in_ticks, box).any() for box in delivery.tick_boxes()):
        raise StandwiseError(
            "No stand touches the lidar. "
            + crs_tools.compare_extents(delivery.crs, {"lidar": delivery.boxes, "stands": spans})
        )

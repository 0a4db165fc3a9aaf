"""The checks of an inventory, ahead of its long run. They write nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import counted, listing
from ..geo.arrays import touching_any
from ..geo.gdal import raising
from ..inventory import checked_plots
from ..lidar.delivery import Delivery
from ..lidar.metrics.columns import added_predictors, metric_columns
from ..lidar.metrics.plots import measure_plots
from ..lidar.metrics.stands import stand_borders
from ..lidar.points import boxes_to_ticks
from ..runtime.run import Run
from ..shapes import Shapes, boxes
from ..tables import Table
from ..tables.layer import Layer
from ..trainingtable import training_set
from .start import inventory
from .support.call import Call
from .support.function import with_defaults
from .support.inventoryinputs import open_inventory


@dataclass(frozen=True)
class Precheck:
    tiles: Layer
    plots: Layer


def tile_outlines(delivery: Delivery) -> Layer:
    names = {"file": [tile.name for tile in delivery.tiles]}
    counts = {"points": [tile.count for tile in delivery.tiles]}
    return Layer.of("the lidar", names | counts, Shapes.of_boxes(delivery.boxes, delivery.crs))


@raising()
def precheck(arguments: dict[str, Any], reads_points: bool, run: Run) -> Precheck:
    """With the arguments of `inventory`. Unless it `reads_points`, it reads only headers."""
    with Call(run) as call:
        inputs = open_inventory(call, with_defaults(inventory, arguments))
        job, plot_job = inputs.job, checked_plots(inputs.job, run)
        delivery = plot_job.delivery
        if job.stands:
            stand_borders(job.stands, None, delivery, run)
            _report_stands(job.stand_names, job.stands, delivery, run)
        if reads_points:
            plots = measure_plots(delivery, job.plots, job.radii, job.metrics, job.options, run)
            measured = added_predictors(Table("the metrics", metric_columns(plots), len(job.plots)))
            roles = replace(job.roles, categories=())  # Those are in other rasters.
            training_set(
                job.plot_table, roles, job.plots, measured, run, job.probability_sample, job.trees
            )
        elif len(off := np.array(job.plot_table.labels(job.roles.id))[~plot_job.on_tiles]):
            cause = f"No lidar lies under {counted(len(off), 'plot')}: {listing(off)}."
            run.warn("plots", cause, "They will be left out. Check their coordinates.", off)
        return Precheck(tile_outlines(delivery), inputs.plots)


def _report_stands(labels: Sequence[str], stands: Shapes, delivery: Delivery, run: Run) -> None:
    spans = boxes_to_ticks(boxes(stands.geometries(delivery.crs)), delivery.unit)
    if rows := np.flatnonzero(~touching_any(spans, delivery.tick_boxes())).tolist():
        names = listing(labels[row] for row in rows)
        run.warn(
            "stands",
            f"No lidar lies under {counted(len(rows), 'stand')}: {names}.",
            "They will get no estimate. Add their tiles, or check their polygons.",
            [f"row {row + 1}" for row in rows],
        )

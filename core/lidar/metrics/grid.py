"""Metrics for every cell of a grid."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geo.arrays import Array
from ...rasters.reading import RasterFile
from ...rasters.writing import Band
from ...runtime.run import Run
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Job
from ..engine.lidarpass import LidarPass, lidar_pass
from ..engine.mosaic import Mosaic, cropped, lattice_for
from ..options import LidarOptions
from ..points import TICKS
from .definitions import MetricSet
from .sorting import cells_of

DEFAULT_CELL_SIZE = 20.0


@dataclass(frozen=True)
class GridJob(Job[Block]):
    metrics: MetricSet

    def measure(self, block: Block) -> dict[str, Array]:
        lattice = block.settings.lattice
        side = lattice.cells_per_block
        cells = cells_of(
            block.points, block.counted, lattice.overhang(block.key), lattice.cell, side
        )
        values = self.metrics.compute(block.points, block.heights, cells, side * side)
        gaps = np.isnan(values)
        unknown = (gaps & ~gaps.all(axis=0)).sum(axis=1)
        return {**cropped({"metrics": values.reshape(-1, side, side)}), "unknown": unknown}

    def write(self, found: LidarPass, path: str | Path, run: Run) -> list[str]:
        """Write the raster. Returns the metrics that some cells with lidar lack."""
        area = round((found.settings.lattice.cell / TICKS) ** 2, 1) or None
        bands = [Band(m.name, m.family.unit, m.recipe(area)) for m in self.metrics.metrics]
        # Double precision, so that a cell and a plot with the same points have the same values.
        Mosaic(found).write("metrics", path, bands, run, double=True)
        return self.metrics.explain_gaps(sum(found.results.take_all("unknown")), "cells", run)


def write_grid_metrics(
    delivery: Delivery,
    path: Path,
    metrics: MetricSet,
    cell_size: float | None,
    snap: RasterFile | None,
    options: LidarOptions,
    run: Run,
) -> None:
    """Write a GeoTIFF with a named band per metric. Cells without lidar are nodata."""
    job = GridJob(metrics)
    lattice = lattice_for(delivery, cell_size, snap, DEFAULT_CELL_SIZE)
    with lidar_pass(delivery, lattice, [job], options, run.part(0, 0.97)) as found:
        job.write(found, path, run.part(0.97, 1))

"""Metrics for every cell of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..rasters.reading import RasterFile
from ..rasters.writing import Band
from ..run import Run
from .block import Block
from .delivery import Delivery
from .gridding import Mosaic, cropped, lattice_for
from .metrics import MetricSet
from .points import TICKS
from .sorting import cells_of
from .survey import Survey, survey
from .treatment import Treatment

DEFAULT_CELL_SIZE = 20.0


@dataclass(frozen=True)
class GridJob:
    metrics: MetricSet

    def measure(self, block: Block) -> dict[str, Array]:
        lattice = block.setting.lattice
        side = lattice.cells_per_block
        cells = cells_of(
            block.points, block.counted, lattice.overhang(block.key), lattice.cell, side
        )
        values = self.metrics.compute(block.points, block.heights, cells, side * side)
        gaps = np.isnan(values)
        unknown = (gaps & ~gaps.all(axis=0)).sum(axis=1)
        return {**cropped({"metrics": values.reshape(-1, side, side)}), "unknown": unknown}

    def write(self, found: Survey, path: str | Path, run: Run) -> list[str]:
        """Write the raster. Returns the metrics that some cells with lidar lack."""
        area = round((found.setting.lattice.cell / TICKS) ** 2, 1) or None
        bands = [Band(m.name, m.family.unit, m.recipe(area)) for m in self.metrics.metrics]
        # Double precision, so that a cell and a plot with the same points have the same values.
        Mosaic(found).write("metrics", path, bands, run, double=True)
        return self.metrics.explain_gaps(sum(found.results.take_all("unknown")), "cells", run)


def grid_metrics(
    delivery: Delivery,
    path: str | Path,
    metrics: MetricSet | str | Sequence[str] = "standard",
    cell_size: float | None = None,
    snap: RasterFile | None = None,
    treatment: Treatment | None = None,
    run: Run | None = None,
) -> None:
    """Write a GeoTIFF with a named band per metric. Cells without lidar are nodata."""
    run = run or Run()
    job = GridJob(metrics if isinstance(metrics, MetricSet) else MetricSet(metrics))
    lattice = lattice_for(delivery, cell_size, snap, DEFAULT_CELL_SIZE)
    with survey(delivery, lattice, [job], treatment or Treatment(), run.part(0, 0.97)) as found:
        job.write(found, path, run.part(0.97, 1))

"""Metrics for every cell of a grid."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geo.arrays import Array
from ...rasters.flags import COVERED_BAND, DOUBT_BAND, FLIGHT_BANDS
from ...rasters.parts import CellParts
from ...rasters.reading import RasterFile
from ...rasters.writing import Band
from ...recipe import FLAG, Recipe
from ...runtime.run import Run
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Job
from ..engine.lidarpass import LidarPass, lidar_pass
from ..engine.mosaic import Mosaic, cropped, lattice_for
from ..options import LidarOptions
from ..points import TICKS
from .definitions import MetricSet
from .parts import Borders
from .pulses import pulse_traits
from .sorting import cells_of, grouped_keys

DEFAULT_CELL_SIZE = 20.0


@dataclass(frozen=True)
class MetricGrid:
    gaps: list[str]  # the metrics that some cells with lidar lack
    parts: CellParts | None


@dataclass(frozen=True)
class GridJob(Job[Block]):
    metrics: MetricSet
    borders: Borders | None = None

    def measure(self, block: Block) -> dict[str, Array]:
        lattice, points, coverage = block.settings.lattice, block.points, block.coverage()
        side = lattice.cells_per_block
        cells = cells_of(points, block.counted, lattice.overhang(block.key), lattice.cell, side)
        keys, starts = grouped_keys(points, block.canopy_heights, cells, side * side)
        values = self.metrics.of_keys(points, keys, starts)
        gaps = np.isnan(values)
        results = {"unknown": (gaps & ~gaps.all(axis=0)).sum(axis=1)}
        results["checksum"] = np.array([zlib.crc32(np.nan_to_num(values).tobytes())], np.int64)
        covered = coverage.shares(*lattice.cell_edges(block.key)).ravel()
        if self.borders:
            results["parts"] = self.borders.measure(
                block, keys, starts, coverage, covered, self.metrics
            )
        flags = np.where(np.diff(starts) > 0, [100 * covered, 0 * covered], np.nan)
        offset = lattice.overhang(block.key)
        flight = pulse_traits(
            points, block.canopy_heights, block.counted, offset, lattice.cell, side
        )
        bands = np.vstack([values, flight, flags])
        return results | cropped({"metrics": bands.reshape(-1, side, side)})

    def write(self, found: LidarPass, path: str | Path, run: Run) -> MetricGrid:
        lattice, results = found.settings.lattice, found.results
        area = round((lattice.cell / TICKS) ** 2, 1) or None
        checksum = f"grid-{int(np.sum(list(results.take_all('checksum')))):x}"
        bands = [Band(m.name, m.family.unit, m.recipe(area)) for m in self.metrics.metrics]
        bands += [Band(name, unit, Recipe(name, role=FLAG)) for name, unit in FLIGHT_BANDS.items()]
        bands.append(Band(COVERED_BAND, "%", Recipe(COVERED_BAND, role=FLAG, labels=(checksum,))))
        bands.append(Band(DOUBT_BAND, "", Recipe(DOUBT_BAND, role=FLAG)))
        # Double precision, so that a cell and a plot with the same points have the same values.
        Mosaic(found).write("metrics", path, bands, run, double=True, ends_in_doubts=True)
        gaps = self.metrics.explain_gaps(sum(results.take_all("unknown")), "cells", run)
        if self.borders is None:
            return MetricGrid(gaps, None)
        rows, names = np.concatenate(list(results.take_all("parts"))), self.metrics.names
        parts = self.borders.parts(rows, names, lattice, found.delivery.unit, checksum)
        return MetricGrid(gaps, parts)


def write_grid_metrics(
    delivery: Delivery,
    path: Path,
    metrics: MetricSet,
    cell_size: float | None,
    snap: RasterFile | None,
    borders: Borders | None,
    options: LidarOptions,
    run: Run,
) -> MetricGrid:
    """Write a GeoTIFF with a named band per metric. Cells without lidar are nodata."""
    job = GridJob(metrics, borders)
    lattice = lattice_for(delivery, cell_size, snap, DEFAULT_CELL_SIZE)
    with lidar_pass(delivery, lattice, [job], options, run.part(0, 0.97)) as found:
        return job.write(found, path, run.part(0.97, 1))

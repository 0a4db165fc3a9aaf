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
from ...runtime.cache import key_of
from ...runtime.run import Run
from ..canopy.density import FEWEST_PULSES, PulseDensity
from ..canopy.sums import CanopyPixels
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Box, Job
from ..engine.lidarpass import LidarPass, lidar_pass
from ..engine.mosaic import Mosaic, cropped, lattice_for
from ..options import LidarOptions
from ..points import TICKS
from .definitions import MetricSet
from .parts import Borders
from .pulses import pulse_traits
from .sorting import cells_of, grouped_keys

DEFAULT_CELL_SIZE = 20.0
_NEARLY = 0.8


@dataclass(frozen=True)
class MetricGrid:
    gaps: list[str]  # the metrics that some cells with lidar lack
    parts: CellParts | None


@dataclass(frozen=True)
class GridJob(Job[Block]):
    metrics: MetricSet
    borders: Borders | None = None
    boxes: Array | None = None

    @property
    def margin(self) -> int:  # type: ignore[override]
        return self.metrics.margin

    def cache_key(self, box: Box) -> str:
        outlines = [self.borders.edges[n] for n in self.borders.near(box)] if self.borders else []
        return key_of(self.metrics.key, *outlines)

    def measure(self, block: Block) -> dict[str, Array]:
        lattice, points, coverage = block.settings.lattice, block.points, block.coverage()
        side = lattice.cells_per_block
        cells = cells_of(points, block.counted, lattice.overhang(block.key), lattice.cell, side)
        keys, starts = grouped_keys(points, block.canopy_heights, cells, side * side)
        values = self.metrics.of_keys(points, keys, starts)
        results, pixels = {}, None
        if self.metrics.canopy_rows:
            pixels = CanopyPixels.of(block)
            self.metrics.add_canopy(
                values, pixels.in_cells(*lattice.cell_edges(block.key)), np.diff(starts) > 0
            )
            results["density"] = pixels.canopy.density
        gaps = np.isnan(values)
        results["unknown"] = (gaps & ~gaps.all(axis=0)).sum(axis=1)
        results["checksum"] = np.array([zlib.crc32(np.nan_to_num(values).tobytes())], np.int64)
        covered = coverage.shares(*lattice.cell_edges(block.key)).ravel()
        if self.borders:
            results["parts"] = self.borders.measure(
                block, keys, starts, coverage, covered, self.metrics, pixels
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
        density = PulseDensity.of(results.take_all("density"))
        # A grid keeps them a little below the plots' limit, so that a model from those can use it.
        metrics = self.metrics.for_density(density, run, _NEARLY * FEWEST_PULSES)
        kept, every = self.metrics.rows_of(metrics), len(self.metrics.names)
        bands = [
            Band(m.name, m.family.unit, m.recipe(area, density.typical)) for m in metrics.metrics
        ]
        bands += [Band(name, unit, Recipe(name, role=FLAG)) for name, unit in FLIGHT_BANDS.items()]
        bands.append(Band(COVERED_BAND, "%", Recipe(COVERED_BAND, role=FLAG, labels=(checksum,))))
        bands.append(Band(DOUBT_BAND, "", Recipe(DOUBT_BAND, role=FLAG)))
        # Double precision, so that a cell and a plot with the same points have the same values.
        rows = [*kept, *range(every, every + len(bands) - len(kept))]
        Mosaic(found).write(
            "metrics", path, bands, run, double=True, ends_in_doubts=True, rows=rows
        )
        gaps = metrics.explain_gaps(
            np.sum(list(results.take_all("unknown")), axis=0)[kept], "cells", run
        )
        gaps += [name for name in self.metrics.names if name not in metrics.names]
        if self.borders is None:
            return MetricGrid(gaps, None)
        pieces = [np.empty((0, 5 + every))]
        for key in results.keys_of("parts"):
            pieces.append(own := results.take("parts", key))
            own[:, 0] = self.borders.near(lattice.box(key))[own[:, 0].astype(np.int64)]
        table = np.concatenate(pieces)[:, np.r_[:5, np.add(kept, 5)]]
        parts = self.borders.parts(table, metrics.names, lattice, found.delivery.unit, checksum)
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

"""Terrain, surface and canopy height models, in one pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geo.arrays import Array
from ..rasters.reading import RasterFile
from ..rasters.writing import Band
from ..runtime.cache import key_of
from ..runtime.jit import kernel
from ..runtime.run import Run
from .delivery import Delivery
from .engine.block import Block
from .engine.job import Box, Job
from .engine.lidarpass import lidar_pass
from .engine.mosaic import Mosaic, cropped, lattice_for
from .options import LidarOptions
from .points import TICKS, USABLE
from .terrain.cloud import widened
from .terrain.tin import NO_VALUE, Tin

SURFACES = ("dtm", "dsm", "chm")
_WIDEST_GAP = 5 * TICKS  # that is filled in the surface and the canopy
_PIT_DEPTH = 1 * TICKS
_LARGEST_PIT_CELL = 2.5 * TICKS  # a larger cell that is low is a true gap


@dataclass(frozen=True)
class SurfaceJob(Job[Block]):
    natural: bool
    margin = 15 * TICKS // 2  # enough to fill a gap on the block's edge

    def cache_key(self, box: Box) -> str:
        return key_of(self.natural)

    def measure(self, block: Block) -> dict[str, Array]:
        lattice = block.settings.lattice
        cell, side, rim = lattice.cell, lattice.cells_per_block, int(self.margin / lattice.cell)
        origin = [-rim * cell - overhang for overhang in lattice.overhang(block.key)]
        tops = _tops(
            block.points,
            block.canopy_heights,
            block.fates,
            origin[0],
            origin[1],
            cell,
            side + 2 * rim,
        )
        east, south = np.meshgrid(
            *(np.rint(o + (np.arange(side + 2 * rim) + 0.5) * cell) for o in origin)
        )
        if rim:
            if cell <= _LARGEST_PIT_CELL:
                tops[1] = _without_pits(_without_pits(tops[1]))
            self._fill_gaps(tops, east, south, block.box(self.margin), cell)
        own = (slice(rim, rim + side),) * 2
        east, south, surface, canopy = east[own], south[own], tops[0][own], tops[1][own]
        covered, ground = surface != NO_VALUE, np.empty_like(surface)
        ground[covered] = block.terrain.at(east[covered], south[covered], self.natural)
        ground[~covered] = block.terrain.across_gaps(east[~covered], south[~covered], self.natural)
        models = np.array([ground, surface, canopy])
        metres = np.where(models == NO_VALUE, np.nan, models / TICKS).astype(np.float32)
        metres[2] = np.maximum(metres[2], 0)
        return cropped(dict(zip(SURFACES, metres[:, None], strict=True)))

    def _fill_gaps(
        self, tops: Array, east: Array, south: Array, box: tuple[int, ...], cell: float
    ) -> None:
        empty = tops[0] == NO_VALUE
        shore = (widened(empty.astype(np.float32), 2) > 0) & ~empty
        near = math.ceil(_WIDEST_GAP / cell)
        gaps = empty & (widened(shore.astype(np.float32), near) > 0)
        for values in tops if gaps.any() else ():
            span = max(_WIDEST_GAP, int(2.5 * cell))
            bridge = Tin(east[shore], south[shore], values[shore], box, span, 0)
            values[gaps] = bridge.across_gaps(east[gaps], south[gaps], self.natural)


@kernel
def _tops(
    points: Array, heights: Array, fates: Array, west: float, north: float, cell: float, side: int
) -> Array:
    """Each cell's greatest elevation and greatest height."""
    tops = np.full((2, side, side), NO_VALUE, np.int32)
    for row in range(len(points)):
        x, y = (points[row]["east"] - west) / cell, (points[row]["south"] - north) / cell
        if fates[row] == USABLE and 0 <= x < side and 0 <= y < side:
            tops[0, int(y), int(x)] = max(tops[0, int(y), int(x)], points[row]["z"])
            tops[1, int(y), int(x)] = max(tops[1, int(y), int(x)], heights[row])
    return tops


@kernel
def _without_pits(canopy: Array) -> Array:
    """A pit, where pulses slipped into a crown, is well below three quarters of its neighbours.

    It takes their median. Gaps of 2 × 2 cells stay, and nothing is ever lowered.
    """
    filled, around = canopy.copy(), np.empty(8, np.int32)
    for row in range(1, len(canopy) - 1):
        for column in range(1, len(canopy) - 1):
            own, known, higher = canopy[row, column], 0, 0
            for step in (0, 1, 2, 3, 5, 6, 7, 8):
                around[known] = other = canopy[row + step // 3 - 1, column + step % 3 - 1]
                known, higher = known + (other != NO_VALUE), higher + (other > own + _PIT_DEPTH)
            if own != NO_VALUE and higher >= 3 and 4 * higher >= 3 * known:
                for slot in range(1, known):
                    while slot and around[slot - 1] > around[slot]:
                        around[slot - 1], around[slot] = around[slot], around[slot - 1]
                        slot -= 1
                filled[row, column] = around[(known - 1) // 2]
    return filled


def write_surfaces(
    delivery: Delivery,
    paths: Mapping[str, Path],
    cell_size: float | None,
    interpolation: str,
    snap: RasterFile | None,
    options: LidarOptions,
    run: Run,
) -> None:
    """`paths` says where to write any of "dtm", "dsm" and "chm". Values are metres."""
    lattice = lattice_for(delivery, cell_size, snap, 1.0)
    job = SurfaceJob(interpolation == "natural")
    with lidar_pass(delivery, lattice, [job], options, run.part(0, 0.9)) as found:
        if found.settings.heights == "normalized" and set(paths) != {"chm"}:
            run.warn(
                "lidar",
                "The lidar is normalised, so the terrain is 0 and the surface is the canopy.",
                "For a true terrain model, use the tiles with elevations.",
            )
        mosaic, writing = Mosaic(found), run.part(0.9, 1)
        inner = writing.within_task()
        list(
            writing.map(
                lambda name: mosaic.write(name, paths[name], [Band(name, "m")], inner), list(paths)
            )
        )

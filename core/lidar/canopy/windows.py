"""Cuts squares of the canopy model out around places."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array, touching
from ...runtime.cache import key_of
from ...runtime.run import Run
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Box, Job
from ..engine.lidarpass import lidar_pass
from ..options import LidarOptions
from ..points import TICKS, to_ticks
from .model import METRES, PIXEL, REACH, Canopy


@dataclass(frozen=True)
class Window:
    heights: Array  # north up; NaN without lidar
    pixel: float  # m
    centre: Array  # of the place, in metres east and south of the middle pixel's centre


class _WindowJob(Job[Block]):
    margin = (REACH + 1) * PIXEL
    boxes: Array

    def __init__(self, corners: Array, sides: Array, step: int) -> None:
        """In the canopy's pixels, of which each `step`th is taken."""
        self._corners, self._sides, self._step = corners, sides, step
        self.boxes = np.hstack([corners, corners + sides[:, None] * step]) * float(PIXEL)

    def cache_key(self, box: Box) -> str:
        numbers = np.flatnonzero(touching(self.boxes, box))
        return key_of(numbers, self.boxes[numbers], self._step)

    def measure(self, block: Block) -> dict[str, Array]:
        numbers = np.flatnonzero(touching(self.boxes, block.settings.lattice.box(block.key)))
        if not len(numbers):
            return {}
        canopy, results = Canopy.of(block, self.margin), {}
        first = np.add(block.corner, (canopy.west, canopy.north)) // PIXEL
        for number in numbers.tolist():
            columns, rows = (self._corners[number] - first)[:, None] + self._step * np.arange(
                self._sides[number]
            )
            down = np.flatnonzero((rows >= canopy.own[0]) & (rows < canopy.own[1]))
            across = np.flatnonzero((columns >= canopy.own[2]) & (columns < canopy.own[3]))
            if len(down) and len(across):
                results[f"canopy {number}"] = canopy.heights[np.ix_(rows[down], columns[across])]
                results[f"corner {number}"] = np.array([down[0], across[0]])
        return results


def canopy_windows(
    delivery: Delivery, xy: Array, reaches: Array, step: int, options: LidarOptions, run: Run
) -> list[Window]:
    """Each reaches so many metres from its place, in pixels of `step` times the canopy model's."""
    places = to_ticks(xy, delivery.unit)
    middles = (places // PIXEL).astype(np.int64)
    halves = np.ceil(reaches / (METRES * step)).astype(np.int64)
    job, windows = _WindowJob(middles - halves[:, None] * step, 2 * halves + 1, step), []
    with lidar_pass(delivery, delivery.lattice(20), [job], options, run) as found:
        for number, half in enumerate(halves.tolist()):
            heights = np.full((2 * half + 1,) * 2, np.nan, np.float32)
            pieces = (found.results.take_all(f"{name} {number}") for name in ("canopy", "corner"))
            for piece, (row, column) in zip(*pieces, strict=True):
                heights[row : row + len(piece), column : column + piece.shape[1]] = piece
            heights[heights < 0] = np.nan
            centre = (places[number] - (middles[number] + 0.5) * PIXEL) / TICKS
            windows.append(Window(heights, METRES * step, centre))
    return windows

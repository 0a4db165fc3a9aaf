"""Sums over the canopy's pixels, from which its metrics follow for any piece of land."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import i32, i64, kernel, u64
from ..engine.block import Block
from .model import METRES, PIXEL, REACH, Canopy
from .peaks import offsets_within, peaks

WINDOWS = (1.5, 2.5, 3.5)  # m across
_OFFSETS = offsets_within(WINDOWS[-1] / 2)
_STEPS = np.array([len(offsets_within(window / 2)) for window in WINDOWS], np.int64)
MARGIN = (REACH + int(_OFFSETS[:, 0].max()) + 1) * PIXEL
# The pixels, their heights, those squared, their surface and their roughness; then for each window
# the tops, their heights and those squared
SUMS = 5 + 3 * len(WINDOWS)
_UNIT = 1000  # Whole millimetres add up exactly, in any order.


@dataclass(frozen=True)
class CanopyPixels:
    canopy: Canopy
    windows: Array  # by pixel: in how many of the windows it is the top

    @classmethod
    def of(cls, block: Block) -> "CanopyPixels":
        canopy = Canopy.of(block, MARGIN)
        rows, columns, steps = peaks(canopy.heights, _OFFSETS).T
        windows = np.zeros(canopy.heights.shape, np.uint8)
        windows[rows, columns] = np.searchsorted(_STEPS, steps, "right")
        return cls(canopy, windows)

    def within(self, box: Array) -> tuple[Array, Array]:
        """The rows and the columns of the block's own pixels whose centres are in the box."""
        canopy = self.canopy
        rows, columns = np.arange(*canopy.own[:2]), np.arange(*canopy.own[2:])
        south, east = canopy.south(rows), canopy.east(columns)
        return rows[(south >= box[1]) & (south < box[3])], columns[
            (east >= box[0]) & (east < box[2])
        ]

    def in_cells(self, across: Array, down: Array) -> Array:
        """Of shape (cells, SUMS), for the cells between these edges."""
        canopy = self.canopy
        rows, columns = np.arange(*canopy.own[:2]), np.arange(*canopy.own[2:])
        y, x = (
            np.searchsorted(edges[1:-1], centres, "right").astype(np.int32)
            for edges, centres in ((down, canopy.south(rows)), (across, canopy.east(columns)))
        )
        groups = y[:, None] * np.int32(len(across) - 1) + x
        return self.summed(rows[0], columns[0], groups, (len(down) - 1) * (len(across) - 1))

    def summed(self, top: int, left: int, groups: Array, count: int) -> Array:
        """`groups` numbers the pixels from this row and column on; -1 is none."""
        return _summed(self.canopy.heights, self.windows, int(top), int(left), groups, count)

    def of_chosen(self, box: Array, choose: Callable[[Array, Array], Array]) -> Array:
        """The sums of the pixels in the box that `choose` flags, given their east and south."""
        rows, columns = self.within(box)
        if not len(rows) * len(columns):
            return np.zeros(SUMS, np.int64)
        east = np.tile(self.canopy.east(columns), len(rows))
        chosen = choose(east, self.canopy.south(rows).repeat(len(columns)))
        groups = (chosen.astype(np.int32) - 1).reshape(len(rows), -1)
        return self.summed(rows[0], columns[0], groups, 1)[0]


@kernel
def _summed(
    heights: Array, windows: Array, top: int, left: int, groups: Array, count: int
) -> Array:
    sums, width = np.zeros((count, SUMS), np.int64), groups.shape[1]
    values, unit, one = np.empty((3, width), np.int32), np.float32(_UNIT), np.float32(1)
    per_step, half = np.float32(0.5 / METRES), np.float32(0.5)
    for y in range(len(groups)):
        line = heights[top + y, left - 1 : left + width + 1]
        above, below = heights[top + y - 1, left:], heights[top + y + 1, left:]
        for x in range(u64(0), u64(width)):  # Apart, so that this loop vectorises.
            own = line[x + u64(1)]
            west, east = _or(line[x], own), _or(line[x + u64(2)], own)
            north, south = _or(above[x], own), _or(below[x], own)
            slope = ((east - west) * per_step) ** 2 + ((south - north) * per_step) ** 2
            bump = abs(own - (west + east + north + south) * np.float32(0.25))
            values[0, x] = i32(own * unit + half)
            values[1, x] = i32(np.sqrt(one + slope) * unit + half)
            values[2, x] = i32(bump * unit + half)
        at = 0
        while at < width:
            group, pixels, total, squares, surface, rough = groups[y, at], 0, 0, 0, 0, 0
            while at < width and groups[y, at] == group:
                height = i64(values[0, at])
                if group >= 0 and height >= 0:
                    pixels, total, squares = pixels + 1, total + height, squares + height * height
                    surface, rough = surface + values[1, at], rough + values[2, at]
                    for window in range(windows[top + y, left + at]):
                        sums[group, 5 + 3 * window] += 1
                        sums[group, 6 + 3 * window] += height
                        sums[group, 7 + 3 * window] += height * height
                at += 1
            row = sums[max(group, 0)]
            row[0], row[1], row[2] = row[0] + pixels, row[1] + total, row[2] + squares
            row[3], row[4] = row[3] + surface, row[4] + rough
    return sums


@kernel
def _or(height: float, otherwise: float) -> float:
    return height if height >= 0 else otherwise


def canopy_metrics(sums: Array) -> Array:
    """From shape (places, SUMS) to (metrics, places), in the order of the metrics' table."""
    pixels, total, squares, surface, rough, *tops = sums.T.astype(float)
    pixels = np.maximum(pixels, 1)
    mean, square, hectares = (
        total / pixels / _UNIT,
        squares / pixels / _UNIT**2,
        pixels * METRES**2 / 10_000,
    )
    values = [mean, np.sqrt(square), np.sqrt(np.maximum(square - mean**2, 0))]
    values += [np.maximum(surface / pixels / _UNIT, 1), rough / pixels / _UNIT]
    for count, heights, squared in zip(*[iter(tops)] * 3, strict=True):
        values += [count / hectares, heights / np.maximum(count, 1) / _UNIT]
        values += [heights / _UNIT / hectares, squared / _UNIT**2 / hectares]
    return np.array(values)

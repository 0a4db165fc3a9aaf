"""A block's canopy in pixels of 0.5 m, which lie the same for any tiling and cell size."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel, u32
from ..engine.block import Block
from ..points import TICKS, USABLE

PIXEL = TICKS // 2
METRES = PIXEL / TICKS
NO_DATA = np.float32(-1)
LOWEST_TOP = 5.0  # m
_FILLS = 3  # pixels, from the nearest return
# How far filling reaches, with closing and smoothing or with cutting back, in pixels
REACH = _FILLS + 3
_SIDE_WEIGHT = np.float32(0.1664)  # of a Gaussian with a standard deviation of 0.3 m


@dataclass(frozen=True)
class Canopy:
    heights: Array  # m; negative where there is no lidar
    highest: Array  # the highest return of each pixel, as it was
    west: int  # the first pixel's corner, in ticks from the block's
    north: int
    own: tuple[int, int, int, int]  # the rows and then the columns whose centres are in the block
    pulses: int  # in the block itself

    @classmethod
    def of(cls, block: Block, margin: int) -> "Canopy":
        """Its outer REACH pixels are not sound."""
        west, north = (-margin - (edge - margin) % PIXEL for edge in block.corner)
        spans = [
            (_first_from(0, start), _first_from(size, start), -(-(size + margin - start) // PIXEL))
            for start, size in zip((north, west), block.size[::-1], strict=True)
        ]
        shape = spans[0][2], spans[1][2]
        points = (block.points, block.canopy_heights, block.fates, block.counted)
        highest, pulses = _highest(*points, west, north, shape)
        heights = _cut_back(_smoothed(_filled(highest)))
        return cls(heights, highest, west, north, (*spans[0][:2], *spans[1][:2]), pulses)

    def east(self, columns: Array) -> Array:
        return self.west + (columns + 0.5) * PIXEL

    def south(self, rows: Array) -> Array:
        return self.north + (rows + 0.5) * PIXEL

    @property
    def own_heights(self) -> Array:
        return self.heights[self.own[0] : self.own[1], self.own[2] : self.own[3]]

    @property
    def density(self) -> Array:
        """The block's pulses, and its square metres with lidar."""
        return np.array([self.pulses, np.count_nonzero(self.own_heights >= 0) * METRES**2])


def _first_from(edge: int, start: int) -> int:
    """The first pixel whose centre is at the edge or beyond it."""
    return -(-(edge - start - PIXEL // 2) // PIXEL)


@kernel
def _highest(
    points: Array,
    heights: Array,
    fates: Array,
    counted: Array,
    west: int,
    north: int,
    shape: tuple[int, int],
) -> tuple[Array, int]:
    highest, pulses = np.full(shape, NO_DATA), 0
    for row in range(len(points)):
        x, y = (
            u32(points[row]["east"] - west) // u32(PIXEL),
            u32(points[row]["south"] - north) // u32(PIXEL),
        )
        if (fates[row] == USABLE) & (x < shape[1]) & (y < shape[0]):
            highest[y, x] = max(highest[y, x], np.float32(max(heights[row], 0) * (1 / TICKS)))
        pulses += counted[row] & (points[row]["returns"] & 15 <= 1)
    return highest, pulses


@inline
def _wider(values: Array, across: Array, result: Array, direction: float) -> None:
    """The greatest of 3 × 3, or with the direction −1 the least."""
    sign = np.float32(direction)
    for y in range(len(values)):
        line, out = values[y], across[y]
        for x in range(u32(1), u32(len(line) - 1)):
            out[x] = max(sign * line[x - u32(1)], sign * line[x], sign * line[x + u32(1)])
    for y in range(1, len(values) - 1):
        above, line, below, out = across[y - 1], across[y], across[y + 1], result[y]
        for x in range(u32(1), u32(len(line) - 1)):
            out[x] = sign * max(above[x], line[x], below[x])


@kernel
def _filled(highest: Array) -> Array:
    """Empty pixels take the mean of their neighbours, and then pits are closed."""
    heights, other, zero = highest.copy(), highest.copy(), np.float32(0)
    for _ in range(_FILLS):
        for y in range(1, len(heights) - 1):
            above, line, below, out = heights[y - 1], heights[y], heights[y + 1], other[y]
            for x in range(u32(1), u32(len(line) - 1)):
                a, b, c, d = above[x], below[x], line[x - u32(1)], line[x + u32(1)]
                total = max(a, zero) + max(b, zero) + max(c, zero) + max(d, zero)
                count = (
                    np.float32(a >= 0)
                    + np.float32(b >= 0)
                    + np.float32(c >= 0)
                    + np.float32(d >= 0)
                )
                out[x] = line[x] if (line[x] >= 0) | (count == 0) else total / count
        heights, other = other, heights
    across = heights.copy()
    _wider(heights, across, other, 1.0)
    _wider(other, across, heights, -1.0)
    return heights


@kernel
def _smoothed(heights: Array) -> Array:
    """In place. A pixel without data stays so, and counts as level with its neighbour."""
    across = heights.copy()
    for y in range(len(heights)):
        line, out = heights[y], across[y]
        for x in range(u32(1), u32(len(line) - 1)):
            out[x] = _between(line[x - u32(1)], line[x], line[x + u32(1)])
    for y in range(1, len(heights) - 1):
        above, line, below, out = across[y - 1], across[y], across[y + 1], heights[y]
        for x in range(u32(0), u32(len(line))):
            out[x] = _between(above[x], line[x], below[x])
    return heights


@inline
def _between(before: np.float32, own: np.float32, after: np.float32) -> np.float32:
    change = (before - own if before >= 0 else np.float32(0)) + (
        after - own if after >= 0 else np.float32(0)
    )
    return own + _SIDE_WEIGHT * change if own >= 0 else own


@kernel
def _cut_back(heights: Array) -> Array:
    """In place. Filling has spread the canopy beyond the lidar's edge, and that is undone."""
    for step in range(1, _FILLS + 1):
        bare, cut = np.float32(-step), np.float32(-step - 1)
        for y in range(1, len(heights) - 1):
            line = heights[y]
            if _holds(line, bare):
                for x in range(1, len(line) - 1):
                    if line[x] == bare:
                        for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                            if heights[row, column] >= 0:
                                heights[row, column] = cut
    return heights


@kernel
def _holds(line: Array, value: np.float32) -> bool:
    found = False
    for x in range(u32(1), u32(len(line) - 1)):
        found |= line[x] == value
    return found

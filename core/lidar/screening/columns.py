"""A block and a rim around it as 5 m columns, and how the points in each are spread in height."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel, u32
from ..points import TICKS, USABLE
from .noise import COLUMN, MARGIN

RIM = MARGIN // COLUMN  # columns; a wider margin is not always there, and must change nothing
LAYERS = 160  # of one metre; the last holds all above it
NO_POINT = 2**31 - 1


@dataclass(frozen=True)
class Columns:
    """Counted row by row, from the rim's north-west corner."""

    side: int
    of_points: Array  # -1 beyond the rim

    @classmethod
    def of(cls, points: Array, size: tuple[int, int]) -> "Columns":
        side = _side(size)
        return cls(side, _numbers(points, size, side))


@dataclass(frozen=True)
class Profiles:
    floors: Array  # by column: the lowest Z
    counts: Array  # by column and layer above its floor
    tops: Array  # by column: the highest layer with a point; -1 if there is none

    @classmethod
    def of(cls, points: Array, fates: Array, columns: Columns) -> "Profiles":
        return cls(*_profiles(points, fates, columns.of_points, columns.side**2))


def no_doubts(size: tuple[int, int]) -> Array:
    """For the columns of a block of this size."""
    return np.zeros((_side(size),) * 2, np.uint8)


def _side(size: tuple[int, int]) -> int:
    return -(-max(size) // COLUMN) + 2 * RIM


@kernel
def _numbers(points: Array, size: tuple[int, int], side: int) -> Array:
    numbers = np.empty(len(points), np.int32)
    width, height = u32(size[0] + 2 * MARGIN), u32(size[1] + 2 * MARGIN)
    for row in range(len(points)):
        x, y = u32(points[row]["east"] + MARGIN), u32(points[row]["south"] + MARGIN)
        number = y // u32(COLUMN) * u32(side) + x // u32(COLUMN)
        numbers[row] = np.int32(number) if (x < width) & (y < height) else np.int32(-1)
    return numbers


@kernel
def _profiles(points: Array, fates: Array, numbers: Array, count: int) -> tuple[Array, ...]:
    floors, tops = np.full(count, NO_POINT, np.int32), np.full(count, -1, np.int32)
    counts = np.zeros((count, LAYERS), np.int32)
    for row in range(len(points)):
        if (numbers[row] >= 0) & (fates[row] == USABLE):
            column = u32(numbers[row])
            floors[column] = min(floors[column], points[row]["z"])
    for row in range(len(points)):
        if (numbers[row] >= 0) & (fates[row] == USABLE):
            column = u32(numbers[row])
            layer = min(u32(points[row]["z"] - floors[column]) // u32(TICKS), u32(LAYERS - 1))
            counts[column, layer] += 1
            tops[column] = max(tops[column], layer)
    return floors, counts, tops

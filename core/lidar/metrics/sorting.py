"""Groups points by cell or plot and sorts each group by height, in time linear in the points.

A key holds a point's height, what kind of return it is, and its row.
"""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel
from ..points import GROUND, TICKS

FIRST, LAST, NOT_GROUND, MISNUMBERED = (2**bit for bit in range(32, 36))
ROW_BITS = 2**32 - 1
HEIGHT_SHIFT = 40
# Two digits of 11 bits span the heights that any setting lets through.
LOWEST_HEIGHT, HIGHEST_HEIGHT = -50 * TICKS, 150 * TICKS
_DIGIT = 2**11


@inline
def height_of(key: int) -> int:
    return (key >> HEIGHT_SHIFT) + LOWEST_HEIGHT


@kernel
def cells_of(
    points: Array, chosen: Array, overhang: tuple[float, float], cell: float, side: int
) -> Array:
    """Each chosen point's cell in its block, counted row by row; -1 for the others."""
    cells = np.empty(len(points), np.int32)
    for row in range(len(points)):
        x = min(int((points[row]["east"] + overhang[0]) / cell), side - 1)
        y = min(int((points[row]["south"] + overhang[1]) / cell), side - 1)
        cells[row] = y * side + x if chosen[row] else -1
    return cells


@kernel
def grouped_keys(points: Array, heights: Array, groups: Array, count: int) -> tuple[Array, Array]:
    """Keys of the points whose group is not -1, and where each group starts among them."""
    starts = np.zeros(count + 2, np.int64)
    for group in groups:
        starts[group + 2] += group >= 0
    starts = np.cumsum(starts)
    keys = np.empty(starts[-1], np.int64)
    for row in range(len(points)):
        group = groups[row]
        if group < 0:
            continue
        number, last = points[row]["returns"] & 15, points[row]["returns"] >> 4
        kind = FIRST * (number == 1) + LAST * (number == last)
        kind = kind if 0 < number <= last else MISNUMBERED
        kind += NOT_GROUND * (points[row]["label"] != GROUND)
        keys[starts[group + 1]] = (heights[row] - LOWEST_HEIGHT) << HEIGHT_SHIFT | kind | row
        starts[group + 1] += 1
    return keys, starts[:-1]


@kernel
def sort_by_bits(keys: Array, shift: int, spare: Array) -> None:
    """Sort by the 22 bits from `shift` up, which are the keys' highest."""
    if len(keys) < 96:
        for position in range(1, len(keys)):
            key, slot = keys[position], position
            while slot and keys[slot - 1] > key:
                keys[slot] = keys[slot - 1]
                slot -= 1
            keys[slot] = key
        return
    cursors = np.zeros((2, _DIGIT), np.uint32)
    for key in keys:
        cursors[0, (key >> shift) & (_DIGIT - 1)] += 1
        cursors[1, (key >> shift + 11) & (_DIGIT - 1)] += 1
    low = high = 0
    for digit in range(_DIGIT):
        cursors[0, digit], low = low, low + cursors[0, digit]
        cursors[1, digit], high = high, high + cursors[1, digit]
    for key in keys:
        digit = (key >> shift) & (_DIGIT - 1)
        spare[cursors[0, digit]] = key
        cursors[0, digit] += 1
    for key in spare[: len(keys)]:
        digit = (key >> shift + 11) & (_DIGIT - 1)
        keys[cursors[1, digit]] = key
        cursors[1, digit] += 1

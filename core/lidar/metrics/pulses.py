"""How pulses behave in the crowns, by which one kind of flight is told from another.

Nothing here depends on the pulse density. A pulse is over a crown if another pulse in the same
2 m square hits one, and so pulses are counted in pairs.
"""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel
from ..points import TICKS

_SQUARE, _CROWN_BASE = 2 * TICKS, 2 * TICKS
_FEWEST_PAIRS = 20


def pulse_traits(
    points: Array,
    heights: Array,
    chosen: Array,
    offset: tuple[float, float],
    cell: float,
    side: int,
) -> Array:
    """The values of FLIGHT_BANDS, for side × side cells. NaN without enough pulses on crowns."""
    across = max(1, round(cell / _SQUARE))
    sums = _pulse_sums(points, heights, chosen, offset, cell / across, side, across)
    pulses, on_crowns, pairs, passing, later, later_low = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        stopped = 1 - np.where(pairs >= _FEWEST_PAIRS, passing / pairs, np.nan)
        crowns = np.minimum(100 * on_crowns / pulses / stopped, 100)
        passed = 100 * (1 - stopped * np.maximum(1 - later_low / on_crowns, 0))
        return np.array([crowns, 1 + stopped * later / on_crowns, passed]).round(2)


@kernel
def _pulse_sums(
    points: Array,
    heights: Array,
    chosen: Array,
    offset: tuple[float, float],
    square: float,
    side: int,
    across: int,
) -> Array:
    width, per_tick = side * across, 1 / square
    counts = np.zeros((width * width, 4), np.int32)  # first or later, and high or low
    for row in range(len(points)):
        if chosen[row]:
            x = min(max(int((points[row]["east"] + offset[0]) * per_tick), 0), width - 1)
            y = min(max(int((points[row]["south"] + offset[1]) * per_tick), 0), width - 1)
            kind = 2 * (points[row]["returns"] & 15 > 1) + (heights[row] <= _CROWN_BASE)
            counts[y * width + x, kind] += 1
    sums = np.zeros((6, side * side))
    for y in range(width):
        for x in range(width):
            own, cell = counts[y * width + x], y // across * side + x // across
            high, low = float(own[0]), float(own[1])
            # Each square counts by its pulses, not by their square: overlapping strips are denser.
            weight = high / max(high + low - 1, 1.0)
            sums[0, cell] += high + low
            sums[1, cell] += high
            sums[2, cell] += weight * (high + low - 1)
            sums[3, cell] += weight * low
            sums[4, cell] += own[2] + own[3]
            sums[5, cell] += own[3]
    return sums

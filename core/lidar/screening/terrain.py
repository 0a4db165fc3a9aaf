"""Finds where the heights of a block's points cannot be right, or their canopy is missing."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel, u32
from ..points import GROUND, TICKS, USABLE, VEGETATION
from ..terrain.tin import NO_VALUE
from .columns import Columns, summed_around

_UNDER, _CANOPY = -2 * TICKS, 2 * TICKS
_REACH = 3  # columns; a place is judged with the 35 m square around it


@dataclass(frozen=True)
class HeightCounts:
    """A block's own points, by column."""

    every: Array
    underground: Array
    canopy: Array
    later: Array  # not the first return of their pulse

    @classmethod
    def of(cls, points: Array, chosen: Array, heights: Array, columns: Columns) -> "HeightCounts":
        counts = _count(points, chosen, heights, columns.of_points, columns.side**2)
        return cls(*counts.T.reshape(4, columns.side, columns.side))

    def wrong_ground_class(self) -> Array:
        """Columns where returns lie under the terrain all around, not just along a cliff."""
        if np.count_nonzero(self.underground) < 8:
            return np.zeros(self.every.shape, bool)
        known = summed_around(self.every > 0, _REACH)
        spread = summed_around(self.underground > 0, _REACH) >= np.maximum(0.6 * known, 8)
        under, every = (summed_around(each, _REACH) for each in (self.underground, self.every))
        return summed_around(spread & (under >= 0.03 * every), _REACH) > 0

    def lost_first_returns(self) -> Array:
        """Columns whose pulses hit something on their way down that is no longer there."""
        counts = (self.every, self.canopy, self.later)
        every, canopy, later = (summed_around(each, _REACH) for each in counts)
        lost = (later >= np.maximum(0.3 * every, 30)) & (canopy <= 0.02 * later)
        # Slanting pulses leave a narrow band of later returns along the lidar's own edge.
        lost &= summed_around(self.later > 0, _REACH) >= 24
        return summed_around(lost, _REACH) > 0 if lost.any() else lost


def unseen_ground(
    points: Array, fates: Array, heights: Array, lacking: Array, columns: Columns
) -> Array:
    """Columns where the filter stood in for a missing ground class, and cannot be believed.

    Where no pulse got through, it takes the lowest branches for ground. The vendor may have
    classed those as vegetation. Else they show by being few, with more returns just above them.
    """
    rows = np.flatnonzero(lacking & (fates == USABLE) & (heights != NO_VALUE))
    numbers, above, labels = columns.of_points[rows], heights[rows] / TICKS, points["label"][rows]

    def around(chosen: Array) -> Array:
        counts = np.bincount(numbers[chosen], minlength=columns.side**2)
        return summed_around(counts.reshape(columns.side, -1), _REACH)

    every, near = around(np.ones(len(rows), bool)), around(np.abs(above) <= 0.3)
    tall = around(np.isin(labels, VEGETATION[1:]))
    is_refuted = tall > 0.5 * (every - around(labels == GROUND))
    is_faint = (near < 0.03 * every) & (3 * near < around((above > 0.3) & (above <= 3.3)))
    return (
        summed_around((every >= 100) & (is_refuted & (near < 0.5 * every) | is_faint), 2 * _REACH)
        > 0
    )


def shows_only_the_top(points: Array, counted: Array, heights: Array) -> bool:
    """Whether it is a surface with no ground beneath its trees, as from photographs."""
    if (points["returns"][counted] & 15 > 1).any():
        return False
    east, south, above = points["east"][counted], points["south"][counted], heights[counted]
    if np.count_nonzero(above > _CANOPY) < max(0.05 * len(above), 200):
        return False
    occupied = len(np.unique(south // (5 * TICKS) * 1000 + east // (5 * TICKS)))
    side = int(np.clip(2 * np.sqrt(25 * occupied / len(above)), 1, 5) * TICKS)  # about four points
    squares = south // side * 1000 + east // side
    wooded = np.unique(squares[above > 2 * _CANOPY])
    return bool(np.isin(wooded, squares[above < TICKS // 2]).sum() <= 0.1 * len(wooded))


@kernel
def _count(points: Array, chosen: Array, heights: Array, columns: Array, count: int) -> Array:
    counts = np.zeros((count, 4), np.int32)
    for row in range(len(points)):
        height = heights[row]
        if (height != NO_VALUE) & chosen[row]:
            column = u32(columns[row])
            counts[column, 0] += 1
            counts[column, 1] += height < _UNDER
            counts[column, 2] += height > _CANOPY
            counts[column, 3] += points[row]["returns"] & 15 > 1
    return counts

"""Finds where the heights of a block's points cannot be right, or their canopy is missing."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import summed_around
from ...runtime.jit import kernel, u32
from ..points import GROUND, TICKS, VEGETATION
from ..terrain.tin import NO_VALUE
from .columns import Columns

_UNDER, _CANOPY = -2 * TICKS, 2 * TICKS
_REACH = 3  # columns; a place is judged with the 35 m square around it


@dataclass(frozen=True)
class HeightCounts:
    """A block's own points, by column."""

    every: Array
    underground: Array
    canopy: Array
    later: Array  # not the first return of their pulse
    grounded: Array  # near the terrain, or on a roof

    @classmethod
    def of(cls, points: Array, chosen: Array, heights: Array, columns: Columns) -> "HeightCounts":
        counts = _count(points, chosen, heights, columns.of_points, columns.side**2)
        return cls(*counts.T.reshape(5, columns.side, columns.side))

    def wrong_ground_class(self) -> Array:
        """Columns where returns lie under the terrain all around, not just along a cliff."""
        if np.count_nonzero(self.underground) < 8:
            return np.zeros(self.every.shape, bool)
        known = summed_around(self.every > 0, _REACH)
        spread = summed_around(self.underground > 0, _REACH) >= np.maximum(0.6 * known, 8)
        under, every = (summed_around(each, _REACH) for each in (self.underground, self.every))
        return summed_around(spread & (under >= 0.03 * every), _REACH) > 0

    def far_from_any_ground(self) -> Array:
        """Columns whose terrain only bridges a wide gap, or goes on beyond the last ground."""
        if np.count_nonzero((self.every > 0) & (self.grounded == 0)) < 45:
            return np.zeros(self.every.shape, bool)
        known, every, grounded = (
            summed_around(each, _REACH + 1) for each in (self.every > 0, self.every, self.grounded)
        )
        return summed_around((known >= 60) & (every >= 1000) & (grounded == 0), _REACH + 1) > 0

    def lost_first_returns(self) -> Array:
        """Columns whose pulses hit something on their way down that is no longer there."""
        if np.count_nonzero((self.later > 0) & (self.canopy == 0)) < 12:
            return np.zeros(self.every.shape, bool)
        counts = (self.every, self.canopy, self.later)
        every, canopy, later = (summed_around(each, _REACH) for each in counts)
        lost = (later >= np.maximum(0.3 * every, 30)) & (canopy <= 0.02 * later)
        # Slanting pulses leave a narrow band of later returns along the lidar's own edge.
        lost &= summed_around(self.later > 0, _REACH) >= 24
        return summed_around(lost, _REACH) > 0 if lost.any() else lost


def unseen_ground(labels: Array, lacking: Array, heights: Array, columns: Columns) -> Array:
    """Columns where the filter stood in for a missing ground class, and cannot be believed.

    Where no pulse got through, it takes the lowest branches for ground. Those have more returns
    just above them than among them, and they are few, or the vendor's `labels` call them trees.
    """
    rows = np.flatnonzero(lacking)
    numbers, above = columns.of_points[rows], heights[rows] / TICKS

    def by_column(chosen: Array) -> Array:
        return np.bincount(numbers[chosen], minlength=columns.side**2).reshape(columns.side, -1)

    counts = by_column(above > -np.inf)
    is_ground, is_low = np.abs(above) <= 0.3, (above > 0.3) & (above <= 3.3)
    kinds = (is_ground, is_low, is_ground & np.isin(labels[rows], VEGETATION[1:]))
    every, known, near, low, in_trees = (
        summed_around(each, _REACH) for each in (counts, counts > 0, *map(by_column, kinds))
    )
    is_refuted = (in_trees > 0.5 * near) & (near < low)
    # Beside a vendor's ground class, its absence says more than in lidar that has no classes.
    few = 0.06 if (labels[columns.of_points >= 0] == GROUND).any() else 0.035
    is_faint = (near < few * every) & (3 * near < low)
    doubtful = (known >= 12) & (every >= 100) & (is_refuted | is_faint)
    # Heights are wrong all the way out to the true ground.
    return summed_around(doubtful, 2 * _REACH) > 0


@kernel
def _count(points: Array, chosen: Array, heights: Array, columns: Array, count: int) -> Array:
    counts = np.zeros((count, 5), np.int32)
    for row in range(len(points)):
        height = heights[row]
        if (height != NO_VALUE) & chosen[row]:
            column = u32(columns[row])
            counts[column, 0] += 1
            counts[column, 1] += height < _UNDER
            counts[column, 2] += height > _CANOPY
            counts[column, 3] += points[row]["returns"] & 15 > 1
            counts[column, 4] += abs(height) < TICKS
    return counts

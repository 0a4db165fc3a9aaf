"""Tells a cloud that shows only the top of the canopy, as one from photographs does."""

import numpy as np

from ...geo.arrays import Array
from ..points import TICKS

_FEWEST_POINTS, _SAMPLED = 1_000, 3_000
_ROUGHEST_GROUND = 0.2  # metres around a plane through 6 × 6 m; crowns are rougher
_CLOSED, _LEAST_THROUGH = 0.6, 0.07  # of all points in crowns; of those amid crowns on the ground


def shows_only_the_top(points: Array, counted: Array, heights: Array) -> bool:
    """For a block whose ground was found by the filter, which finds some in any cloud."""
    if np.count_nonzero(counted) < _FEWEST_POINTS or (points["returns"][counted] & 15 > 1).any():
        return False
    columns = [points[axis][counted] for axis in ("east", "south", "z")]
    order = np.lexsort(columns)  # The files' order must not matter.
    xyz, above = np.column_stack(columns)[order] / TICKS, heights[counted][order] / TICKS
    return _is_rough(xyz[above < 0.3]) or _is_opaque(xyz, above)


def _nearest(xyz: Array) -> Array:
    """For some of the points, the rows of each and of the eight nearest to it."""
    from scipy.spatial import cKDTree

    some = xyz[:: len(xyz) // _SAMPLED + 1, :2]
    return np.asarray(cKDTree(xyz[:, :2], balanced_tree=False).query(some, 9)[1])


def _is_rough(ground: Array) -> bool:
    """`ground` is in the order of Z, so the lowest point in each 2 m square stands for it."""
    ground = ground[np.unique(ground[:, :2] // 2 @ [1, 1000], return_index=True)[1]]
    if len(ground) < 50:
        return False
    around = ground[_nearest(ground)]
    around -= around.mean(axis=1, keepdims=True)
    places, levels = around[..., :2], around[..., 2:]
    residuals = levels - places @ (np.linalg.pinv(places) @ levels)
    return bool(np.percentile(residuals.std(axis=1), 75) > _ROUGHEST_GROUND)


def _is_opaque(xyz: Array, above: Array) -> bool:
    if np.mean(above > 2) < _CLOSED:
        return False
    around = above[_nearest(xyz)]
    amid_crowns = around[(around[:, 1:] > 3).sum(axis=1) >= 7, 0]
    return bool(np.sum(amid_crowns < 0.5) <= _LEAST_THROUGH * len(amid_crowns))

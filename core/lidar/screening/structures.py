"""Returns that their class tells from vegetation: roofs, bridges, wires and the like."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel
from ..options import LidarOptions
from ..points import BRIDGE, BUILDING, GROUND, STRUCTURE, TICKS, USABLE

# These hide the ground, so their returns count as land without canopy. The others are left out.
_SOLID = np.isin(np.arange(256), [BUILDING, BRIDGE])
_NATIONAL = 64  # and up. These may be anything, and are solid where they stopped the pulse.
# LAS gave these a meaning only in 2011, and older deliveries use them for vegetation too.
_ONCE_FREE = range(13, 20)
_VOXEL = 2 * TICKS


def mark_structures(
    points: Array, fates: Array, near: Array, options: LidarOptions
) -> tuple[Array, list[int]]:
    """Returns the rows on solid structures, and the classes that turned out to be vegetation.

    Only the points that are `near` the block tell the latter.
    """
    dropped = np.zeros(256, bool)
    dropped[list(options.dropped_classes())] = True
    rows = _in_classes(points, fates, dropped)
    labels, vegetation = points["label"][rows], []
    if options.drop_classes is None and len(rows):
        counts = np.bincount(labels[near[rows]], minlength=256)
        least = 0.02 * np.count_nonzero(near & (fates == USABLE))
        common = [label for label in _ONCE_FREE if counts[label] > least]
        for label in common:
            others = (fates == USABLE) & ~dropped[points["label"]] & (points["label"] != GROUND)
            if _mingle(points[rows[(labels == label) & near[rows]]], points[others & near]):
                vegetation.append(label)
        rows = rows[~np.isin(labels, vegetation)]
    labels, returns = points["label"][rows], points["returns"][rows]
    is_solid = _SOLID[labels] | ((labels >= _NATIONAL) & (returns & 15 >= returns >> 4))
    fates[rows[~is_solid]] = STRUCTURE
    return rows[is_solid], vegetation


def _mingle(first: Array, second: Array) -> bool:
    """Whether most of the first points share a voxel with one of the second."""

    def voxels(points: Array) -> Array:
        x, y, z = (points[axis].astype(np.int64) // _VOXEL for axis in ("east", "south", "z"))
        return (z * 2**12 + y) * 2**12 + x

    return bool(np.isin(voxels(first), voxels(second)).mean() > 0.6)


@kernel
def _in_classes(points: Array, fates: Array, chosen: Array) -> Array:
    rows, count = np.empty(len(points) + 1, np.int32), 0
    for row in range(len(points)):
        rows[count] = row
        count += chosen[points[row]["label"]] & (fates[row] == USABLE)
    return rows[:count]

"""Tells from a block's points whether they hold heights, and where they lack a ground class."""

import numpy as np

from ....geo.arrays import Array
from ....runtime.jit import kernel, u32
from ...points import GROUND, TICKS, USABLE

UNKNOWN, HEIGHTS, ELEVATIONS = range(3)
_ENOUGH_GROUND, _ENOUGH_POINTS = 20, 200
_NEAR_ZERO, _FAR_FROM_ZERO = TICKS // 2, 3 * TICKS
_FLOOR_COLUMN = 20 * TICKS
_GROUND_COLUMN = 10 * TICKS
_PADDING = 10  # columns; more than any margin


@kernel
def judge_z(points: Array, fates: Array, own: Array, size: tuple[int, int]) -> tuple[int, bool]:
    """What the Zs are, and whether they are so far from zero that they cannot be heights."""
    usable = ground = off = far = 0
    for row in range(len(points)):
        counts = own[row] & (fates[row] == USABLE)
        usable += counts
        if counts & (points[row]["label"] == GROUND):
            ground += 1
            off += abs(points[row]["z"]) > _NEAR_ZERO
            far += abs(points[row]["z"]) > _FAR_FROM_ZERO
    if ground >= _ENOUGH_GROUND:
        return ELEVATIONS if 4 * off > ground else HEIGHTS, 4 * far > ground
    if usable < _ENOUGH_POINTS:
        return UNKNOWN, False
    # Without a ground class, the lowest returns stand in. Some of those are on low vegetation.
    floors = np.full((size[1] // _FLOOR_COLUMN + 1, size[0] // _FLOOR_COLUMN + 1), np.inf)
    for row in range(len(points)):
        if own[row] and fates[row] == USABLE:
            y, x = points[row]["south"] // _FLOOR_COLUMN, points[row]["east"] // _FLOOR_COLUMN
            floors[y, x] = min(floors[y, x], points[row]["z"])
    columns = off = far = 0
    for floor in floors.ravel():
        if floor < np.inf:
            columns += 1
            off += abs(floor) > 2 * _NEAR_ZERO
            far += abs(floor) > _FAR_FROM_ZERO
    if columns < 4 and usable < 10 * _ENOUGH_POINTS:  # perhaps a sliver of canopy
        return UNKNOWN, False
    return ELEVATIONS if 2 * off > columns else HEIGHTS, 4 * far > 3 * columns


@kernel
def far_from_ground(points: Array, fates: Array, ground: Array, size: tuple[int, int]) -> Array:
    """The usable points with none of the `ground` points in the 50 m square around them."""
    side, shift = max(size) // _GROUND_COLUMN + 2 * _PADDING + 1, _PADDING * _GROUND_COLUMN
    grounded, near = np.zeros((side, side), np.bool_), np.zeros((side, side), np.bool_)
    for point in ground:
        grounded[
            (point["south"] + shift) // _GROUND_COLUMN, (point["east"] + shift) // _GROUND_COLUMN
        ] = True
    for y in range(side):
        for x in range(side):
            if grounded[y, x]:
                near[y - 2 : y + 3, x - 2 : x + 3] = True
    far = np.zeros(len(points), np.bool_)
    if not near[_PADDING : 1 - _PADDING, _PADDING : 1 - _PADDING].all():
        for row in range(len(points)):
            y = u32(points[row]["south"] + shift) // u32(_GROUND_COLUMN)
            x = u32(points[row]["east"] + shift) // u32(_GROUND_COLUMN)
            far[row] = (fates[row] == USABLE) & (not near[y, x])
    return far

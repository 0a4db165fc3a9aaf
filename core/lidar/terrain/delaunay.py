"""Delaunay triangulation of whole-number points, exact and the same in any insertion order.

scipy's Qhull takes many times as long as decoding the points does.
Coordinates must differ by less than 2**26.
"""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import i64, inline, kernel, u32, u64

_HALF_BITS = 27
_LOW_HALF = 2**_HALF_BITS - 1


@inline
def first_edge(edge: int) -> int:
    return i64(u32(edge) // u32(3)) * 3


@inline
def corners_of(corners: Array, first: int) -> tuple[int, int, int]:
    return corners[u64(first)], corners[u64(first + 1)], corners[u64(first + 2)]


@inline
def following(edge: int) -> int:
    """Triangle t has the edges 3t, 3t + 1 and 3t + 2, and edge e starts at corners[e]."""
    return edge + 1 - 3 * (edge - first_edge(edge) == 2)


@inline
def turn(xy: Array, a: int, b: int, x: int, y: int) -> int:
    """Twice the signed area of a, b and (x, y): positive inside a triangle's edge a → b."""
    return (xy[a, 0] - x) * (xy[b, 1] - y) - (xy[a, 1] - y) * (xy[b, 0] - x)


@inline
def in_circle(xy: Array, a: int, b: int, c: int, x: int, y: int) -> float:
    """Positive if (x, y) lies inside the circle through a, b and c. The sign is exact."""
    ax, ay, bx, by = xy[a, 0] - x, xy[a, 1] - y, xy[b, 0] - x, xy[b, 1] - y
    cx, cy = xy[c, 0] - x, xy[c, 1] - y
    lifts = (ax * ax + ay * ay, bx * bx + by * by, cx * cx + cy * cy)
    areas = (bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx)
    first, second = float(lifts[0]) * areas[0], float(lifts[1]) * areas[1]
    third = float(lifts[2]) * areas[2]
    estimate = first + second + third
    if abs(estimate) > 1e-14 * (abs(first) + abs(second) + abs(third)):
        return estimate
    # So near zero, the sum is exact when taken in halves that cannot overflow.
    high = middle = low = 0
    for term in range(3):
        lift_high, lift_low = lifts[term] >> _HALF_BITS, lifts[term] & _LOW_HALF
        area_high, area_low = areas[term] >> _HALF_BITS, areas[term] & _LOW_HALF
        high += lift_high * area_high
        middle += lift_high * area_low + lift_low * area_high
        low += lift_low * area_low
    upper = (high << _HALF_BITS) + middle + (low >> _HALF_BITS)
    return float(upper) if upper else float(low & _LOW_HALF)


@kernel
def _breaks_tie(xy: Array, a: int, b: int, c: int, new: int) -> bool:
    """Of four points on a circle, the last by x and y counts as lying just outside it."""
    last = new
    for point in (a, b, c):
        if (xy[point, 0], xy[point, 1]) > (xy[last, 0], xy[last, 1]):
            last = point
    if last == new:
        return False
    start, end = (b, c) if last == a else (c, a) if last == b else (a, b)
    return turn(xy, start, end, xy[new, 0], xy[new, 1]) > 0


@inline
def locate(xy: Array, corners: Array, twins: Array, first: int, x: int, y: int) -> int:
    """Walk from the triangle whose first edge is `first` to the one that holds (x, y)."""
    while True:
        a, b, c = corners_of(corners, first)
        past_first, past_second = turn(xy, a, b, x, y) < 0, turn(xy, b, c, x, y) < 0
        if not (past_first | past_second | (turn(xy, c, a, x, y) < 0)):
            return first
        first = first_edge(twins[u64(first + (1 - past_first) * (2 - past_second))])


@inline
def _join(twins: Array, edge: int, twin: int) -> None:
    twins[edge] = twin
    if twin >= 0:
        twins[twin] = edge


@kernel
def triangulate(xy: Array) -> tuple[Array, Array]:
    """The corner and the twin of each edge.

    The first four points are the corners of a box around the rest, in turning order. The rest
    are distinct, and quickest when each lies near the one before.
    """
    corners = np.empty(6 * len(xy), np.uint32)
    twins = np.full(6 * len(xy), -1, np.int32)
    for edge, corner in enumerate((0, 1, 2, 0, 2, 3)):
        corners[edge] = corner
    _join(twins, 2, 3)
    doubtful = np.empty(len(xy) + 3, np.int32)
    used, first = 6, 0
    for new in range(4, len(xy)):
        x, y = xy[new, 0], xy[new, 1]
        first = locate(xy, corners, twins, first, x, y)
        # Split in three. In each part the first edge faces the new point, which is its last corner.
        a, b, c = corners_of(corners, first)
        second, third = used, used + 3
        used += 6
        corners[first + 2] = new
        corners[second], corners[second + 1], corners[second + 2] = b, c, new
        corners[third], corners[third + 1], corners[third + 2] = c, a, new
        _join(twins, second, twins[first + 1])
        _join(twins, third, twins[first + 2])
        _join(twins, first + 1, second + 2)
        _join(twins, second + 1, third + 2)
        _join(twins, third + 1, first + 2)
        doubtful[0], doubtful[1], doubtful[2] = first, second, third
        waiting = 3
        while waiting:
            waiting -= 1
            edge = doubtful[waiting]
            twin = twins[edge]
            if twin < 0:
                continue
            after = following(twin)
            before = following(after)
            start, end, far = corners[edge], corners[edge + 1], corners[before]
            inside = in_circle(xy, end, start, far, x, y)
            if inside < 0 or (inside == 0 and not _breaks_tie(xy, end, start, far, u32(new))):
                continue
            other = first_edge(twin)
            beyond_start, beyond_end, beside_new = twins[after], twins[before], twins[edge + 1]
            corners[edge + 1] = far
            corners[other], corners[other + 1], corners[other + 2] = far, end, new
            _join(twins, edge, beyond_start)
            _join(twins, other, beyond_end)
            _join(twins, other + 1, beside_new)
            _join(twins, edge + 1, other + 2)
            doubtful[waiting], doubtful[waiting + 1] = edge, other
            waiting += 2
    return corners[:used], twins[:used]


@inline
def _spread(value: int) -> int:
    value = (value | value << 16) & 0x0000FFFF0000FFFF
    value = (value | value << 8) & 0x00FF00FF00FF00FF
    value = (value | value << 4) & 0x0F0F0F0F0F0F0F0F
    value = (value | value << 2) & 0x3333333333333333
    return (value | value << 1) & 0x5555555555555555


@kernel
def insertion_keys(x: Array, y: Array) -> Array:
    """Sort keys, equal only for equal places, for positions from 0 to 2**26.

    A thin sample goes first and denser ones follow, each along a space-filling curve. That keeps
    both the walks and the runs of flips short, however regular the points are.
    """
    keys = np.empty(len(x), np.int64)
    for row in range(len(x)):
        curve = _spread(x[row]) | _spread(y[row]) << 1
        mixed = (curve ^ curve >> 23) * 0x2545F4914F6CDD1D
        draw = ((mixed ^ mixed >> 29) * 0x2545F4914F6CDD1D >> 40) & 0xFFF
        keys[row] = curve | (int(draw >= 8) + int(draw >= 64) + int(draw >= 512)) << 54
    return keys

"""A surface through parts points, whose value anywhere depends only on the points nearby."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel
from ..points import TICKS
from .delaunay import corners_of, following, in_circle, insertion_keys, locate, triangulate, turn
from .planes import fit_plane

NO_VALUE = -(2**31)
_FEWEST_FITTED, _MOST_FITTED = 12, 64
_MAX_NATURAL_NEIGHBOURS = 256
_SLOPE_RIDGE = 0.02  # m²
# Exact halves are common with whole-number data. This rounds them all up.
_ROUNDING = 0.5001414


class Tin:
    """Triangles up to `span` across, and a fitted plane up to `reach` beyond them.

    Everything is in ticks. Places to be asked for must lie within `box`. Of points that share a
    place, the lowest is used.
    """

    def __init__(
        self, x: Array, y: Array, z: Array, box: tuple[int, ...], span: int, reach: int
    ) -> None:
        # The frame is too far out to touch any triangle that is small enough to be used.
        west, north, east, south = (int(edge) for edge in np.add(box, [-span, -span, span, span]))
        self._corner, self._reach = (west, north), reach
        x, y = x.astype(np.int64) - west, y.astype(np.int64) - north
        keys = insertion_keys(x, y)
        size = (east - west, south - north)
        order = np.argsort(keys, kind="quicksort")  # Equal keys are one place, and get merged.
        xy, z = _distinct(x, y, z.astype(np.int64), keys, order, size)
        corners, twins = triangulate(xy)
        self._mesh = (xy, z, corners, twins, _small_triangles(xy, corners, span / 2))
        self._hint_bits = max(8, round(np.log2(1.5 * size[0] * size[1] / len(z)) / 2))
        self._hints = _hints(xy, corners, twins, size, self._hint_bits)

    def across_gaps(self, x: Array, y: Array, natural: bool) -> Array:
        """Whole-number values inside the triangles, and NO_VALUE elsewhere."""
        x, y = np.ascontiguousarray(x, np.int32), np.ascontiguousarray(y, np.int32)
        values, firsts = _linear(
            self._mesh, self._hints, self._hint_bits, self._corner, x, y, natural
        )
        if natural:
            _natural(self._mesh, self._corner, x, y, firsts, values)
        return values

    def at(self, x: Array, y: Array, natural: bool = False) -> Array:
        """Also beyond the triangles, where a point is within reach."""
        x, y = np.ascontiguousarray(x, np.int32), np.ascontiguousarray(y, np.int32)
        values = self.across_gaps(x, y, natural)
        if len(self._mesh[0]) > 4 and (values == NO_VALUE).any():
            _fitted(
                self._mesh, self._hints, self._hint_bits, self._corner, x, y, self._reach, values
            )
        return values


@kernel
def _distinct(
    x: Array, y: Array, z: Array, keys: Array, order: Array, size: tuple[int, int]
) -> tuple[Array, Array]:
    xy, levels = np.zeros((len(x) + 4, 2), np.int64), np.zeros(len(x) + 4, np.int64)
    xy[1, 0], xy[2, 0], xy[2, 1], xy[3, 1] = size[0], size[0], size[1], size[1]
    count, last_key = 4, -1
    for row in order:
        if not (0 < x[row] < size[0] and 0 < y[row] < size[1]):
            continue
        if keys[row] == last_key:
            levels[count - 1] = min(levels[count - 1], z[row])
        else:
            xy[count, 0], xy[count, 1], levels[count] = x[row], y[row], z[row]
            count, last_key = count + 1, keys[row]
    return xy[:count], levels[:count]


@inline
def _circumcentre(ax: float, ay: float, bx: float, by: float) -> tuple[float, float]:
    """Of the triangle (0, 0), a, b."""
    a2, b2, double_area = ax * ax + ay * ay, bx * bx + by * by, 2 * (ax * by - ay * bx)
    return (by * a2 - ay * b2) / double_area, (ax * b2 - bx * a2) / double_area


@inline
def _centre_of(xy: Array, a: int, b: int, x: int, y: int) -> tuple[float, float]:
    """The centre of the circle through a, b and (x, y), as seen from (x, y)."""
    ax, ay, bx, by = xy[a, 0] - x, xy[a, 1] - y, xy[b, 0] - x, xy[b, 1] - y
    return _circumcentre(float(ax), float(ay), float(bx), float(by))


@kernel
def _small_triangles(xy: Array, corners: Array, radius: float) -> Array:
    usable = np.zeros(len(corners) // 3, np.bool_)
    for triangle in range(len(usable)):
        a, b, c = corners[3 * triangle], corners[3 * triangle + 1], corners[3 * triangle + 2]
        if min(a, b, c) >= 4:
            x, y = _centre_of(xy, a, b, xy[c, 0], xy[c, 1])
            usable[triangle] = x * x + y * y <= radius * radius
    return usable


@kernel
def _hints(xy: Array, corners: Array, twins: Array, size: tuple[int, int], bits: int) -> Array:
    """For each square of a fine grid, a triangle from which the walk is short."""
    hints = np.empty(((size[1] >> bits) + 1, (size[0] >> bits) + 1), np.int32)
    first = 0
    for row in range(hints.shape[0]):
        for column in range(hints.shape[1]):
            x = min((2 * column + 1) << (bits - 1), size[0])
            y = min((2 * row + 1) << (bits - 1), size[1])
            hints[row, column] = first = locate(xy, corners, twins, first, x, y)
        first = hints[row, 0]
    return hints


@kernel
def _linear(
    mesh: tuple[Array, ...],
    hints: Array,
    bits: int,
    corner: tuple[int, int],
    xs: Array,
    ys: Array,
    keep_triangles: bool,
) -> tuple[Array, Array]:
    xy, z, corners, twins, usable = mesh
    values = np.full(len(xs), NO_VALUE, np.int32)
    firsts = np.empty(len(xs) if keep_triangles else 0, np.int32)
    for row in range(len(xs)):
        x, y = xs[row] - corner[0], ys[row] - corner[1]
        if not (0 < x < xy[2, 0] and 0 < y < xy[2, 1]):
            continue
        first = locate(xy, corners, twins, hints[y >> bits, x >> bits], x, y)
        if not usable[first // 3]:
            # On an edge, either triangle may have been found.
            for edge in range(first, first + 3):
                start = corners[edge]
                if xy[start, 0] == x and xy[start, 1] == y:
                    values[row] = z[start]
                if turn(xy, start, corners[following(edge)], x, y) == 0:
                    if twins[edge] >= 0 and usable[twins[edge] // 3]:
                        first = twins[edge] // 3 * 3
                        break
        if keep_triangles:
            firsts[row] = first
        if usable[first // 3]:
            a, b, c = corners_of(corners, first)
            to_a, to_b, to_c = turn(xy, b, c, x, y), turn(xy, c, a, x, y), turn(xy, a, b, x, y)
            rise = (float(to_b) * (z[b] - z[a]) + float(to_c) * (z[c] - z[a])) / (
                to_a + to_b + to_c
            )
            values[row] = z[a] + int(np.floor(rise + _ROUNDING))
    return values, firsts


@kernel
def _natural(
    mesh: tuple[Array, ...],
    corner: tuple[int, int],
    xs: Array,
    ys: Array,
    firsts: Array,
    values: Array,
) -> None:
    """Sibson's interpolation, where all natural neighbours are known; elsewhere `values` stay.

    Each neighbour weighs as much as the area that its Voronoi cell would lose to the place. Those
    areas are summed piece by piece, over the edges of the triangles whose circles hold the place.
    """
    xy, z, corners, twins, usable = mesh
    entries = np.empty(_MAX_NATURAL_NEIGHBOURS + 3, np.int32)
    for row in range(len(xs)):
        if values[row] == NO_VALUE or not usable[firsts[row] // 3]:
            continue
        x, y = xs[row] - corner[0], ys[row] - corner[1]
        first, level = firsts[row], values[row]
        a, b, c = corners_of(corners, first)
        if in_circle(xy, a, b, c, x, y) <= 0:  # on a point
            continue
        entries[0], entries[1], entries[2] = first, first + 1, first + 2
        waiting, total, weighted = 3, 0.0, 0.0
        while 0 < waiting <= _MAX_NATURAL_NEIGHBOURS:
            waiting -= 1
            edge = entries[waiting]
            start, end = corners[edge], corners[following(edge)]
            twin = twins[edge]
            after = following(twin)
            far = corners[following(after)]
            inner = in_circle(xy, end, start, far, x, y) > 0
            if inner and not usable[twin // 3]:
                total = 0.0
                break
            # The Voronoi edge between start and end runs from our triangle's centre to the next
            # triangle's, or to that of the new triangle with the place.
            third = corners[following(following(edge))]
            here_x, here_y = _centre_of(xy, start, end, xy[third, 0], xy[third, 1])
            here_x, here_y = here_x + xy[third, 0] - x, here_y + xy[third, 1] - y
            if inner:
                there_x, there_y = _centre_of(xy, start, end, xy[far, 0], xy[far, 1])
                there_x, there_y = there_x + xy[far, 0] - x, there_y + xy[far, 1] - y
                entries[waiting], entries[waiting + 1] = after, following(after)
                waiting += 2
            else:
                there_x, there_y = _centre_of(xy, start, end, x, y)
            # Seen from the midpoint between a neighbour and the place, the new edge has no area.
            for neighbour, sign in ((start, -1.0), (end, 1.0)):
                middle_x, middle_y = (xy[neighbour, 0] - x) / 2, (xy[neighbour, 1] - y) / 2
                area = sign * (
                    (here_x - middle_x) * (there_y - middle_y)
                    - (here_y - middle_y) * (there_x - middle_x)
                )
                total += area
                weighted += area * (z[neighbour] - level)
        if waiting == 0 and total != 0:
            values[row] = level + int(np.floor(weighted / total + _ROUNDING))


@kernel
def _fitted(
    mesh: tuple[Array, ...],
    hints: Array,
    bits: int,
    corner: tuple[int, int],
    xs: Array,
    ys: Array,
    reach: int,
    values: Array,
) -> None:
    """Fill gaps from a plane through the nearest points, with weights that fade to nothing."""
    xy, z, corners, twins, _ = mesh
    seen_by = np.full(len(z), -1, np.int32)
    edges, distances = np.empty(len(z), np.int32), np.empty(len(z))
    near, near_distances = np.empty(len(z), np.int32), np.empty(len(z))
    for row in range(len(xs)):
        x, y = xs[row] - corner[0], ys[row] - corner[1]
        if values[row] != NO_VALUE or not (0 < x < xy[2, 0] and 0 < y < xy[2, 1]):
            continue
        first = hints[y >> bits, x >> bits]
        edge = first + np.argmax(corners[first : first + 3])  # not a corner of the frame
        # In a Delaunay mesh, the next nearest point always adjoins a nearer one. So the search
        # first descends to the nearest point, and from there finds the others in order.
        point = corners[edge]
        seen_by[point] = row
        edges[0], distances[0] = edge, np.hypot(xy[point, 0] - x, xy[point, 1] - y)
        waiting, found, limit = 1, 0, 1.5 * reach
        while waiting:
            best = np.argmin(distances[:waiting])
            edge, distance = edges[best], distances[best]
            if found and distance >= limit and distance >= near_distances[0]:
                break
            waiting -= 1
            edges[best], distances[best] = edges[waiting], distances[waiting]
            slot = found
            while slot and near_distances[slot - 1] > distance:
                near[slot], near_distances[slot] = near[slot - 1], near_distances[slot - 1]
                slot -= 1
            near[slot], near_distances[slot] = corners[edge], distance
            found += 1
            if found > _FEWEST_FITTED:  # The further a plane must reach, the wider its base.
                limit = min(limit, max(near_distances[_FEWEST_FITTED], 1.5 * near_distances[0]))
            if found > _MOST_FITTED:
                limit = min(limit, near_distances[_MOST_FITTED])
            spoke = edge
            while True:
                outer = following(spoke)
                point = corners[outer]
                if point >= 4 and seen_by[point] != row:
                    seen_by[point] = row
                    edges[waiting] = outer
                    distances[waiting] = np.hypot(xy[point, 0] - x, xy[point, 1] - y)
                    waiting += 1
                spoke = twins[following(outer)]
                if spoke == edge:
                    break
        if near_distances[0] <= reach:
            values[row] = _plane_at(xy, z, near, near_distances[:found], limit, x, y)


@kernel
def _plane_at(
    xy: Array, z: Array, near: Array, distances: Array, limit: float, x: int, y: int
) -> int:
    level = z[near[0]]
    total = sx = sy = sz = xx = sxy = yy = xz = yz = 0.0
    for slot in range(len(distances)):
        if distances[slot] >= limit and slot:
            break
        point = near[slot]
        weight = (limit * 1.000001 - distances[slot]) / (distances[slot] + TICKS)
        east, south = (xy[point, 0] - x) / TICKS, (xy[point, 1] - y) / TICKS
        rise = z[point] - level
        total += weight
        sx, sy, sz = sx + weight * east, sy + weight * south, sz + weight * rise
        xx, yy = xx + weight * east * east, yy + weight * south * south
        sxy += weight * east * south
        xz, yz = xz + weight * east * rise, yz + weight * south * rise
    mean_x, mean_y, mean_z, slope_x, slope_y = fit_plane(
        total, (sx, sy, sz), (xx, sxy, yy, xz, yz), _SLOPE_RIDGE
    )
    return level + int(np.floor(mean_z - slope_x * mean_x - slope_y * mean_y + _ROUNDING))

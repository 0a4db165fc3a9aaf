"""Ordinary kriging from the nearest points, for many targets at once.

Nearby targets share most of their neighbours. Those are eliminated once for the whole group, by
Cholesky's method, and each target then solves only for the few neighbours that are its own.
The result is exact, and no error carries over from one group to the next.
"""

from collections.abc import Callable

import numpy as np

from ..geo.arrays import Array
from ..runtime.jit import fused, inline, kernel, u64

# The covariance is tabulated as cubics in (distance / range)², found by that number's leading bits.
_LOWEST_POWER, _HIGHEST_POWER, _BITS = -80, 40, 7
_FIRST_PIECE = (1023 + _LOWEST_POWER) << _BITS
_SHIFT = 52 - _BITS
_LARGEST_GROUP = 96


def covariance_table(covariance: Callable[[Array], Array]) -> Array:
    """For a function of distance / range. The cubics are within about 1e-12 of it."""
    pieces = np.arange((_HIGHEST_POWER - _LOWEST_POWER << _BITS) + 1, dtype=np.int64) + _FIRST_PIECE
    edges = (pieces << _SHIFT).view(float)
    nodes = (1 - np.cos((np.arange(4) + 0.5) * np.pi / 4)) / 2
    values = covariance(np.sqrt(edges[:-1, None] + np.diff(edges)[:, None] * nodes))
    return np.ascontiguousarray(np.linalg.solve(np.vander(nodes, increasing=True), values.T).T)


@inline
def _covariance(table: Array, squared: float) -> float:
    bits = np.float64(squared).view(np.int64)
    piece = u64(min(max((bits >> _SHIFT) - _FIRST_PIECE, 0), len(table) - 1))
    t = (bits & (2**_SHIFT - 1)) * 2.0**-_SHIFT
    return table[piece, 0] + t * (table[piece, 1] + t * (table[piece, 2] + t * table[piece, 3]))


@inline
def _apart(first: Array, row: int, second: Array, other: int) -> float:
    i, j = u64(row), u64(other)
    x, y, z = first[i, 0] - second[j, 0], first[i, 1] - second[j, 1], first[i, 2] - second[j, 2]
    return x * x + y * y + z * z


@kernel
def krige(
    points: Array,
    clusters: Array,
    values: Array,
    targets: Array,
    barred: Array,
    k: int,
    table: Array,
    sill: float,
) -> tuple[Array, Array]:
    """Predictions and variances. Places have three axes, and are in units of the range.

    Target t may not use the points of the cluster barred[t]; -1 bars none.
    There must be k points left.
    """
    results = np.empty((2, len(targets)))
    reach = k + (np.bincount(clusters).max() if len(targets) and barred.max() >= 0 else 0)
    most = 2 * min(reach, 2 * k) + 16
    system, small = np.empty((most, most + 2 + _LARGEST_GROUP)), np.empty((k, k + 3))
    waiting = [(np.arange(len(targets)), np.arange(len(points)))]
    while len(targets) and waiting:
        group, candidates = waiting.pop()
        centre, widest, radius = _bounds(targets, group)
        distances = np.empty(len(candidates))
        for slot, point in enumerate(candidates):
            distances[slot] = np.sqrt(_apart(points, int(point), centre, 0))
        last = np.partition(distances, reach - 1)[reach - 1]
        near = distances <= (last + 2 * radius) * (1 + 1e-12)
        candidates = candidates[near]
        if len(group) == 1 or (len(candidates) <= most and len(group) <= _LARGEST_GROUP):
            # A point so near the centre is among the nearest of every target.
            last = np.partition(distances, k - 1)[k - 1] if reach > k else last
            certain = distances[near] < (last - 2 * radius) * (1 - 1e-12)
            chosen = _neighbours(points, clusters, targets, barred, group, candidates, certain, k)
            _solve(
                points,
                values,
                targets,
                group,
                candidates,
                chosen,
                table,
                sill,
                system,
                small,
                results,
            )
        else:
            group = group[np.argsort(targets[:, widest][group], kind="mergesort")]
            waiting.append((group[len(group) // 2 :], candidates))
            waiting.append((group[: len(group) // 2], candidates))
    return results[0], results[1]


@kernel
def _bounds(targets: Array, group: Array) -> tuple[Array, int, float]:
    """The middle of the group's box, its widest axis, and half its diagonal."""
    centre, widths = np.empty((1, 3)), np.empty(3)
    for axis in range(3):
        low, high = np.inf, -np.inf
        for target in group:
            low, high = min(low, targets[target, axis]), max(high, targets[target, axis])
        centre[0, axis], widths[axis] = (low + high) / 2, high - low
    return centre, int(np.argmax(widths)), np.sqrt((widths * widths).sum()) / 2


@kernel
def _neighbours(
    points: Array,
    clusters: Array,
    targets: Array,
    barred: Array,
    group: Array,
    candidates: Array,
    certain: Array,
    k: int,
) -> Array:
    """Flags of shape (targets, candidates) for each one's k nearest. Ties go to the first."""
    chosen = np.zeros((len(group), len(candidates)), np.bool_)
    doubtful, sure = np.flatnonzero(~certain), np.flatnonzero(certain)
    squares, spare = np.empty(len(doubtful)), np.empty((2, len(doubtful)))
    for row, target in enumerate(group):
        left = k
        for slot in sure:
            chosen[row, slot] = clusters[candidates[slot]] != barred[target]
            left -= chosen[row, slot]
        for position, slot in enumerate(doubtful):
            point = candidates[slot]
            squares[position] = (
                np.inf
                if clusters[point] == barred[target]
                else _apart(points, point, targets, target)
            )
        if left:
            limit, ties = _select(squares, left, spare)
            for position, slot in enumerate(doubtful):
                is_tie = (squares[position] == limit) & (ties > 0)
                chosen[row, slot] = (squares[position] < limit) | is_tie
                ties -= is_tie
    return chosen


@inline
def _select(values: Array, rank: int, spare: Array) -> tuple[float, int]:
    """The rank-th smallest value, and how many equal to it are needed to make up `rank`."""
    size, side = len(values), 0
    for position in range(size):
        spare[0, position] = values[position]
    while True:
        pivot, below, above = spare[side, size // 2], 0, 0
        # Without branches, which would be guessed wrong half the time.
        for position in range(size):
            value = spare[side, position]
            spare[side, u64(below)] = spare[1 - side, u64(above)] = value
            below, above = below + (value < pivot), above + (value > pivot)
        if rank <= below:
            size = below
        elif rank <= size - above:
            return pivot, rank - below
        else:
            rank, size, side = rank - (size - above), above, 1 - side


@fused
def _eliminate(matrix: Array, pivots: int, rows: int, columns: int, floor: float) -> None:
    """Factor the first `pivots` rows of an upper triangle, and reduce the other rows by them."""
    for row in range(rows):
        done, i = min(row, pivots), u64(row)
        for pivot in range(0, done - 3, 4):
            p = u64(pivot)
            q = u64(pivot + 1)
            r = u64(pivot + 2)
            s = u64(pivot + 3)
            a, b, c, d = matrix[p, i], matrix[q, i], matrix[r, i], matrix[s, i]
            for j in range(i, u64(columns)):
                matrix[i, j] -= (
                    a * matrix[p, j] + b * matrix[q, j] + c * matrix[r, j] + d * matrix[s, j]
                )
        for p in range(u64(done - done % 4), u64(done)):
            a = matrix[p, i]
            for j in range(i, u64(columns)):
                matrix[i, j] -= a * matrix[p, j]
        if row < pivots:
            # A point that those before it already determine adds nothing.
            scale = 1 / np.sqrt(matrix[i, i]) if matrix[i, i] > floor else 0.0
            for j in range(i, u64(columns)):
                matrix[i, j] *= scale


@fused
def _solve(
    points: Array,
    values: Array,
    targets: Array,
    group: Array,
    candidates: Array,
    chosen: Array,
    table: Array,
    sill: float,
    system: Array,
    small: Array,
    results: Array,
) -> None:
    """The columns after the points' covariances are ones, the values, and then the targets."""
    users = chosen.sum(axis=0)
    common = np.flatnonzero(users == len(group))
    slots = np.concatenate((common, np.flatnonzero((users > 0) & (users < len(group)))))
    shared, size, places = len(common), len(slots), points[candidates[slots]]
    for row in range(size):
        system[row, row] = sill
        for column in range(row + 1, size):
            system[row, u64(column)] = _covariance(table, _apart(places, row, places, column))
        system[row, size], system[row, size + 1] = 1.0, values[candidates[slots[row]]]
        for column, target in enumerate(group):
            squared = _apart(places, row, targets, target)
            system[row, u64(size + 2 + column)] = _covariance(table, squared) if squared else sill
    floor = 1e-13 * sill
    _eliminate(system, shared, size, size + 2 + len(group), floor)

    # Products, through the inverse covariance, of ones (o), values (v) and a target's column (t)
    ones = ones_values = 0.0
    with_target = np.zeros((3, len(group)))
    for row in range(shared):
        one, value = system[row, size], system[row, size + 1]
        ones, ones_values = ones + one * one, ones_values + one * value
        for column in range(len(group)):
            entry = system[row, u64(size + 2 + column)]
            with_target[0, column] += entry * one
            with_target[1, column] += entry * value
            with_target[2, column] += entry * entry
    own = np.empty(size + 1, np.uint64)
    for column, target in enumerate(group):
        count = 0
        for row in range(shared, size):
            own[count] = row
            count += chosen[column, slots[row]]
        for row in range(count):
            for other in range(row, count):
                small[row, u64(other)] = system[own[row], own[other]]
            small[row, count] = system[own[row], size]
            small[row, count + 1] = system[own[row], size + 1]
            small[row, count + 2] = system[own[row], size + 2 + column]
        _eliminate(small, count, count, count + 3, floor)
        oo, ov = ones, ones_values
        to, tv, tt = with_target[0, column], with_target[1, column], with_target[2, column]
        for row in range(count):
            o, v, t = small[row, count], small[row, count + 1], small[row, count + 2]
            oo, ov, to, tv, tt = oo + o * o, ov + o * v, to + t * o, tv + t * v, tt + t * t
        results[0, target] = tv + (1 - to) * ov / oo
        results[1, target] = max(sill - tt + (1 - to) ** 2 / oo, 0.0)

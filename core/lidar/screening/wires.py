"""Finds power lines that have no class: long, thin, nearly level rows of points in the air."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel
from ..points import GROUND, TICKS, USABLE, WIRE
from .columns import LAYERS, NO_POINT, Columns, Profiles, summed_around
from .noise import COLUMN, MARGIN

# Metres
_THICKEST, _CLEAR_BELOW = 7, 2  # for the layers of a column that may hold wires
_LONGEST_STEP, _SHORTEST_WIRE = 4.5, 14.0
_OFF_LINE, _BUNDLE = 0.15, 0.6
_STEEPEST = 0.7
_FEWEST_POINTS, _MOST_IN_COLUMN, _SEEDS = 8, 600, 3
_SIDE, _SHIFT = COLUMN / TICKS, MARGIN / TICKS


def mark_wires(points: Array, fates: Array, columns: Columns, profiles: Profiles) -> Array:
    """Returns the columns in which wires meet something else, such as a pylon."""
    shape = (columns.side, columns.side)
    rows = _hanging(points, fates, columns.of_points, *vars(profiles).values())
    if len(rows) < _FEWEST_POINTS:
        return np.zeros(shape, bool)
    xyz = np.column_stack([points[axis][rows] for axis in ("east", "south", "z")]) / TICKS
    order = np.lexsort([*xyz.T, columns.of_points[rows]])  # The files' order must not matter.
    rows, numbers = rows[order], columns.of_points[rows[order]]
    starts = np.searchsorted(numbers, np.arange(columns.side**2 + 1))
    is_wire = _follow_all(xyz[order], starts, columns.side)
    if not is_wire.any():
        return np.zeros(shape, bool)
    fates[rows[is_wire]] = WIRE
    lowest, highest = np.full(shape, NO_POINT), np.full(shape, -NO_POINT)
    np.minimum.at(lowest.ravel(), numbers[is_wire], points["z"][rows[is_wire]])
    rest = np.flatnonzero((fates == USABLE) & (columns.of_points >= 0))
    np.maximum.at(highest.ravel(), columns.of_points[rest], points["z"][rest])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(lowest, 1, "edge"), (3, 3))
    return summed_around(highest > windows.min(axis=(2, 3)) - TICKS, 1) > 0


@kernel
def _hanging(
    points: Array, fates: Array, numbers: Array, floors: Array, counts: Array, tops: Array
) -> Array:
    """The rows in each column's topmost thin layers that have clear air below them."""
    lowest = np.full(len(tops), NO_POINT, np.int64)
    for column, top in enumerate(tops):
        own, above, run_top, clear = counts[column], 0, top, 0
        most = min(own[: top + 1].sum() // 2, _MOST_IN_COLUMN)
        for layer in range(min(top, LAYERS - 2), 0, -1):
            if own[layer]:
                run_top = layer if clear >= _CLEAR_BELOW else run_top
                above, clear = above + own[layer], 0
                if above > most or run_top - layer >= _THICKEST:
                    break
            else:
                clear += 1
                if clear == _CLEAR_BELOW:
                    lowest[column] = floors[column] + layer * TICKS
    rows, count = np.empty(len(points) + 1, np.int32), 0
    for row in range(len(points)):
        if numbers[row] >= 0 and points[row]["z"] >= lowest[numbers[row]]:
            rows[count] = row
            count += (fates[row] == USABLE) & (points[row]["label"] != GROUND)
    return rows[:count]


@kernel
def _near(xyz: Array, starts: Array, side: int, point: int, found: Array) -> int:
    """Puts the points of the 3 × 3 columns around one into `found`, and returns their number."""
    x, y = int((xyz[point, 0] + _SHIFT) / _SIDE), int((xyz[point, 1] + _SHIFT) / _SIDE)
    count = 0
    for row in range(max(y - 1, 0), min(y + 2, side)):
        for other in range(
            starts[row * side + max(x - 1, 0)], starts[row * side + min(x + 2, side)]
        ):
            found[count], count = other, count + 1
    return count


@inline
def _between(xyz: Array, first: int, second: int) -> tuple[float, float, float]:
    return (
        xyz[second, 0] - xyz[first, 0],
        xyz[second, 1] - xyz[first, 1],
        xyz[second, 2] - xyz[first, 2],
    )


@inline
def _length(xyz: Array, first: int, second: int) -> float:
    """Seen from above."""
    x, y, _ = _between(xyz, first, second)
    return np.sqrt(x * x + y * y)


@inline
def _offsets(xyz: Array, first: int, last: int, point: int) -> tuple[float, float, float]:
    """How far a point lies beyond the last of two, beside their line, and above it."""
    (dx, dy, dz), (x, y, z) = _between(xyz, first, last), _between(xyz, last, point)
    length = np.sqrt(dx * dx + dy * dy)
    along = (x * dx + y * dy) / length
    return along, (x * dy - y * dx) / length, z - along * dz / length


@kernel
def _extend(xyz: Array, starts: Array, side: int, chain: Array, count: int, near: Array) -> int:
    """Adds points to the chain's end for as long as they go on in its line. Returns its size."""
    back = 0
    while count < len(chain):
        last = chain[count - 1]
        while back < count - 2 and _length(xyz, chain[back + 1], last) > 8:  # Wires sag.
            back += 1
        base, best, least = _length(xyz, chain[back], last), -1, np.inf
        for other in near[: _near(xyz, starts, side, last, near)]:
            along, beside, above = _offsets(xyz, chain[back], last, other)
            if 0.3 < along < _LONGEST_STEP:
                miss = max(abs(beside), abs(above)) / (1 + min(along / base, 1.0))
                if miss < _OFF_LINE and miss + 0.02 * along < least:
                    best, least = other, miss + 0.02 * along
        if best < 0:
            break
        chain[count], count = best, count + 1
    return count


@kernel
def _claim(xyz: Array, starts: Array, side: int, chain: Array, near: Array, is_wire: Array) -> None:
    """Marks the points along a chain, if there is clear air above, below and on both sides."""
    inside, over_or_under, bands = [chain[0]], 0, np.zeros((2, 3), np.int64)
    for link in range(1, len(chain)):
        first, last = chain[max(link - 4, 0)], chain[link]
        step = _length(xyz, chain[link - 1], last)
        for other in near[: _near(xyz, starts, side, last, near)]:
            along, beside, above = _offsets(xyz, first, last, other)
            band = int(abs(beside) / _BUNDLE)
            if not -step < along <= 1e-9 or band > 3:
                continue
            if abs(above) <= _BUNDLE and band:
                bands[int(beside > 0), band - 1] += 1
            elif abs(above) <= _BUNDLE:
                inside.append(other)
            elif abs(above) <= 2 * _BUNDLE and not band:
                over_or_under += 1
    if 4 * over_or_under <= len(inside) and 10 * max(bands[0].min(), bands[1].min()) <= len(inside):
        for point in inside:
            is_wire[point] = True


@kernel
def _follow_all(xyz: Array, starts: Array, side: int) -> Array:
    is_wire, tried = np.zeros(len(xyz), np.bool_), np.zeros(len(xyz), np.bool_)
    near, chain = np.empty(len(xyz), np.int64), np.empty(len(xyz), np.int64)
    for column in range(side * side):
        start, end = starts[column], starts[column + 1]
        stride = max((end - start) // _SEEDS, 1)
        for seed in range(start, end, stride):
            while seed < end and (is_wire[seed] or tried[seed]):
                seed += 1
            if seed == end:
                break
            for partner in _partners(xyz, seed, near[: _near(xyz, starts, side, seed, near)]):
                if partner < 0 or is_wire[seed]:
                    break
                chain[0], chain[1] = seed, partner
                count = _extend(xyz, starts, side, chain, 2, near)
                for slot in range(count // 2):
                    chain[slot], chain[count - 1 - slot] = chain[count - 1 - slot], chain[slot]
                count = _extend(xyz, starts, side, chain, count, near)
                length = _length(xyz, chain[0], chain[count - 1])
                if count >= _FEWEST_POINTS and length >= _SHORTEST_WIRE:
                    _claim(xyz, starts, side, chain[:count], near, is_wire)
                    for point in chain[:count]:
                        tried[point] = True
    return is_wire


@kernel
def _partners(xyz: Array, seed: int, near: Array) -> Array:
    """The three nearest points that give a direction in which a wire could hang; else -1."""
    found, distances = np.full(3, -1), np.full(3, _LONGEST_STEP)
    for other in near:
        length, worst = _length(xyz, seed, other), distances.argmax()
        if (
            1 <= length < distances[worst]
            and abs(xyz[other, 2] - xyz[seed, 2]) < _STEEPEST * length
        ):
            found[worst], distances[worst] = other, length
    return found[np.argsort(distances, kind="mergesort")]

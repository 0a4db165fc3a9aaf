"""Finds power lines that have no class: long, thin, nearly level rows of points in the air."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geo.arrays import Array
from ...geo.statistics import summed_around
from ...runtime.jit import inline, kernel
from ..points import BRIDGE, BUILDING, GROUND, TICKS, USABLE, WIRE
from .columns import LAYERS, NO_POINT, Columns, Profiles
from .noise import COLUMN, MARGIN

# Metres
_THICKEST, _CLEAR_BELOW = 7, 2  # for the layers of a column that may hold wires
_LONGEST_STEP, _SHORTEST_WIRE, _PLAINLY_A_WIRE = 4.5, 9.0, 30.0
_OFF_LINE, _BUNDLE = 0.15, 0.6
_BANDS = 8  # beside a line, each as wide as a bundle
_STEEPEST = 0.7
_FEWEST_POINTS, _MOST_IN_COLUMN, _SEEDS, _MOST_STRAYS = 7, 600, 3, 8
_SIDE, _SHIFT = COLUMN / TICKS, MARGIN / TICKS


def mark_wires(points: Array, fates: Array, columns: Columns, profiles: Profiles) -> Array:
    """Returns the columns in which wires meet something else, such as a pylon."""
    shape = (columns.side, columns.side)
    lowest = _hanging_from(profiles.floors, profiles.counts, profiles.tops).reshape(shape)
    # What hangs over nearly every column is a canopy.
    known = summed_around(profiles.tops.reshape(shape) >= 0, 3)
    lowest[summed_around(lowest < NO_POINT, 3) > 0.85 * known] = NO_POINT
    rows = _rows_above(points, fates, columns.of_points, lowest.ravel())
    wires = _on_lines(points, rows, columns)
    if not len(wires):
        return np.zeros(shape, bool)
    lowest[:] = NO_POINT
    np.minimum.at(lowest.ravel(), columns.of_points[wires], points["z"][wires] - TICKS)
    levels = sliding_window_view(np.pad(lowest, 1, "edge"), (3, 3)).min(axis=(2, 3))
    others = _rows_above(points, fates, columns.of_points, levels.ravel())
    # Seen among all that is around it, a line may be just the edge of a roof or a canopy.
    wires = np.intersect1d(wires, _on_lines(points, np.union1d(rows, others), columns))
    if not len(wires):
        return np.zeros(shape, bool)
    fates[wires] = WIRE
    others = others[fates[others] == USABLE]
    counts = np.bincount(columns.of_points[others], minlength=levels.size).reshape(shape)
    # A few more points in the air beside a wire are its own strays.
    is_crowded = summed_around(counts, 1) > _MOST_STRAYS
    fates[np.intersect1d(others[~is_crowded.ravel()[columns.of_points[others]]], rows)] = WIRE
    left = columns.of_points[others[fates[others] == USABLE]]
    return summed_around(np.bincount(left, minlength=levels.size).reshape(shape), 2) > 0


def _on_lines(points: Array, rows: Array, columns: Columns) -> Array:
    if len(rows) < _FEWEST_POINTS:
        return rows[:0]
    xyz = np.column_stack([points[axis][rows] for axis in ("east", "south", "z")]) / TICKS
    order = np.lexsort([*xyz.T, columns.of_points[rows]])  # The files' order must not matter.
    starts = np.searchsorted(columns.of_points[rows[order]], np.arange(columns.side**2 + 1))
    return rows[order][_follow_all(xyz[order], starts, columns.side)]


@kernel
def _hanging_from(floors: Array, counts: Array, tops: Array) -> Array:
    """By column, the Z above which there are only thin layers with clear air below them."""
    lowest = np.full(len(tops), NO_POINT, np.int64)
    for column, top in enumerate(tops):
        own, above, run_top, clear, is_flat = counts[column], 0, top, 0, True
        total = own[: top + 1].sum()
        for layer in range(min(top, LAYERS - 2), 0, -1):
            if own[layer]:
                run_top = layer if clear >= _CLEAR_BELOW else run_top
                above, clear, is_flat = above + own[layer], 0, is_flat and run_top - layer < 3
                most = min((0.85 if is_flat else 0.5) * total, _MOST_IN_COLUMN)
                if above > most or run_top - layer >= _THICKEST:
                    break
            else:
                clear += 1
                if clear == _CLEAR_BELOW:
                    lowest[column] = floors[column] + layer * TICKS
    return lowest


@kernel
def _rows_above(points: Array, fates: Array, numbers: Array, lowest: Array) -> Array:
    rows, count = np.empty(len(points) + 1, np.int32), 0
    for row in range(len(points)):
        if numbers[row] >= 0 and points[row]["z"] >= lowest[numbers[row]]:
            rows[count] = row
            count += (fates[row] == USABLE) & (
                points[row]["label"] not in (GROUND, BUILDING, BRIDGE)
            )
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
    """Marks the points along a chain, unless it merely runs through crowns or over a surface."""
    inside, steps, bands = [chain[0]], np.empty(len(chain) - 1), np.zeros((2, _BANDS), np.int64)
    over_or_under = off_level = 0
    for link in range(1, len(chain)):
        first, last = chain[max(link - 4, 0)], chain[link]
        steps[link - 1] = _length(xyz, chain[link - 1], last)
        for other in near[: _near(xyz, starts, side, last, near)]:
            along, beside, above = _offsets(xyz, first, last, other)
            band = int(abs(beside) / _BUNDLE)
            if not -steps[link - 1] < along <= 1e-9 or band >= _BANDS or abs(above) > 2 * _BUNDLE:
                continue
            off_level += abs(above) > 2 * _OFF_LINE and band < 4 and not is_wire[other]
            if abs(above) > _BUNDLE:
                over_or_under += band == 0
            elif band:
                bands[int(beside > 0), band] += 1
            else:
                inside.append(other)
    count, beside = len(inside), float(bands.sum())
    is_clear: Any = (
        4 * over_or_under <= count and 10 * max(bands[0, 1:4].min(), bands[1, 1:4].min()) <= count
    )
    is_regular = steps.std() < 0.1 * steps.mean()
    if steps.sum() < _PLAINLY_A_WIRE:
        ends = xyz[chain[:: len(chain) - 1]][:, :2]
        is_cut_short = ends.min() < 0 or ends.max() > side * _SIDE - 2 * _SHIFT
        is_clear &= 10 * off_level <= count and (is_cut_short or steps.sum() >= 2 * _SHORTEST_WIRE)
        is_clear &= not (is_regular and off_level)
    # A surface that was sampled on a grid has rows too, as far apart as their points.
    next_row = bands[:, : int(1.5 * steps.mean() / _BUNDLE) + 1].sum()
    is_grid = is_regular and 2 * next_row > count
    if is_clear and not is_grid and beside < 3.5 * count:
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

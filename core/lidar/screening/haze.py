"""Finds haze: returns that are spread thinly and evenly through the air, high above the rest.

Crowns differ in three ways. They stop much of the light, they come in clumps, and few begin high
up. Each column is judged with the 5 × 5 around it.
"""

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import summed_around
from ...runtime.jit import kernel
from ..points import GROUND, HAZE, TICKS, USABLE, WATER
from .columns import LAYERS, Columns, Profiles

_REACH = 2  # columns
_GAP = 5  # metres of clear air below it
_LOWEST_BASE, _ABOVE_MOST_TREES, _DEEPER_THAN_CROWNS = 15, 45, 15  # metres
_MOST_SHARE = 0.3  # of the returns
_FEWEST_COLUMNS = 12


def mark_haze(points: Array, fates: Array, columns: Columns, profiles: Profiles) -> Array:
    """Returns the columns in which haze cannot be parted from the crowns."""
    shape = (columns.side, columns.side)
    airy = _thin_at_the_top(profiles.counts, profiles.tops).reshape(shape)
    if np.count_nonzero(airy) < _FEWEST_COLUMNS // 2:
        return np.zeros(shape, bool)
    known = summed_around((profiles.tops >= 0).reshape(shape), _REACH)
    asked = (known >= _FEWEST_COLUMNS) & (2 * summed_around(airy, _REACH) >= known)
    bases, mingled = _judge(profiles.counts.reshape(*shape, LAYERS), asked)
    bases[summed_around(bases < LAYERS, _REACH) < 4] = LAYERS  # A few pass by chance.
    if (bases < LAYERS).any():
        starts = _starts(profiles.counts.reshape(*shape, LAYERS), bases).ravel()
        rows = np.flatnonzero((columns.of_points >= 0) & (fates == USABLE))
        numbers = columns.of_points[rows]
        layers = np.minimum((points["z"][rows] - profiles.floors[numbers]) // TICKS, LAYERS - 1)
        fates[rows[(layers >= starts[numbers]) & (points["label"][rows] != GROUND)]] = HAZE
        _mark_over_gaps(points, fates, rows, numbers, profiles)
    return summed_around(summed_around(mingled, _REACH) >= 6, _REACH + 1) > 0


def _mark_over_gaps(
    points: Array, fates: Array, rows: Array, numbers: Array, profiles: Profiles
) -> None:
    """Over water that gave few returns, haze has nothing below it, but is level with the rest."""
    z, totals = points["z"][rows], profiles.counts.sum(axis=1)
    if len(found := z[fates[rows] == HAZE]):
        low, high = found.min() - _GAP * TICKS, found.max() + 2 * _GAP * TICKS
        in_column = len(found) / len(np.unique(numbers[fates[rows] == HAZE]))
        is_gap = totals <= 2 * in_column + 4
        floors = profiles.floors[numbers]
        is_aloft = (floors >= low) | (z - floors > _ABOVE_MOST_TREES * TICKS)
        is_haze = is_gap[numbers] & is_aloft & (low <= z) & (z <= high)
        fates[rows[is_haze & ~np.isin(points["label"][rows], (GROUND, WATER))]] = HAZE


@kernel
def _thin_at_the_top(counts: Array, tops: Array) -> Array:
    thin = np.zeros(len(tops), np.bool_)
    for column, top in enumerate(tops):
        if top >= _LOWEST_BASE + 10:
            thin[column] = counts[column, top - 9 : top + 1].sum() <= 0.4 * counts[column].sum()
    return thin


@kernel
def _spread(window: Array, low: int, high: int) -> tuple[float, bool]:
    """The share of columns that have returns in these layers, and whether those form clumps."""
    parts, wholes = (
        np.zeros(window.shape[0] * window.shape[1]),
        np.zeros(window.shape[0] * window.shape[1]),
    )
    known = 0
    for y in range(window.shape[0]):
        for x in range(window.shape[1]):
            parts[known], wholes[known] = window[y, x, low:high].sum(), window[y, x].sum()
            known += window[y, x, 0] > 0
    share = parts[:known].sum() / wholes[:known].sum()
    occupied = unevenness = 0.0
    stops_much = False
    for part, whole in zip(parts[:known], wholes[:known]):  # noqa: B905  # numba has no `strict`.
        occupied += (part > 0) / known
        unevenness += (part - share * whole) ** 2 / (share * (1 - share) * whole + 1e-9) / known
        stops_much |= part > max(0.25 * whole, 4)
    # Even scatter gives an unevenness of 1. Thin haze may be patchy, or end inside the window.
    mean: float = parts[:known].mean()
    return occupied, unevenness > (1.8 + 0.03 * mean if stops_much else 2.5 + 0.6 * mean)


@kernel
def _judge(counts: Array, asked: Array) -> tuple[Array, Array]:
    """By column: the layer at which haze begins, and whether haze meets the canopy."""
    bases, mingled = np.full(asked.shape, LAYERS), np.zeros(asked.shape, np.bool_)
    for y in range(len(asked)):
        for x in range(len(asked)):
            if not asked[y, x]:
                continue
            window = counts[
                max(y - _REACH, 0) : y + _REACH + 1, max(x - _REACH, 0) : x + _REACH + 1
            ]
            below = np.zeros(LAYERS + 1, np.int64)  # returns under each layer
            for down in range(window.shape[0]):
                for across in range(window.shape[1]):
                    for layer in range(LAYERS):
                        below[layer + 1] += window[down, across, layer]
            below = np.cumsum(below)
            bases[y, x] = _base(window, below)
            mingled[y, x] = bases[y, x] == LAYERS and _meets_canopy(window, below)
    return bases, mingled


@kernel
def _base(window: Array, below: Array) -> int:
    """Goes down from gap to gap, for as long as what lies between them is haze."""
    base, total = LAYERS, below[-1]
    for layer in range(LAYERS - 1, _LOWEST_BASE - 1, -1):
        above, slab = total - below[layer], below[base] - below[layer]
        if above > _MOST_SHARE * total:
            break
        if below[layer + 1] == below[layer] or below[layer] - below[layer - _GAP] > 0.01 * slab:
            continue
        occupied, is_clumped = _spread(window, layer, base)
        if is_clumped:
            break
        low = np.searchsorted(below, below[layer] + 0.1 * slab)
        middle = np.searchsorted(below, below[layer] + 0.5 * slab)
        high = np.searchsorted(below, below[layer] + 0.9 * slab)
        is_deep = high - low >= _DEEPER_THAN_CROWNS and above <= 0.25 * total
        if occupied >= 0.5 and (middle > _ABOVE_MOST_TREES or is_deep):
            base = layer
    return base


@kernel
def _meets_canopy(window: Array, below: Array) -> bool:
    top = np.searchsorted(below, below[-1])
    if top < _ABOVE_MOST_TREES + 10:
        return False
    occupied, is_clumped = _spread(window, top - 12, top)
    slabs = below[_GAP:] - below[:-_GAP]
    is_thin = slabs[10:].max() >= 5 * slabs[top - 25 :].max()
    return occupied >= 0.75 and is_thin and not is_clumped


@kernel
def _starts(counts: Array, bases: Array) -> Array:
    """Haze goes on a little beyond where it was recognised, but spares a crown that reaches it."""
    starts, reach = np.full(bases.shape, LAYERS), _REACH + 3
    for y in range(len(bases)):
        for x in range(len(bases)):
            near = bases[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
            own, start = counts[y, x], near.min()
            if start == LAYERS:
                continue
            start -= 2
            while start < LAYERS and (
                own[start - 2 : start].any() or own[start:].sum() > 0.45 * own.sum()
            ):
                start += 1
            starts[y, x] = start
    return starts

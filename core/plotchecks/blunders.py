"""Single plots whose total cannot belong to their place. One that merely fits badly is none."""

import numpy as np

from ..geo.arrays import Array
from ..geo.statistics import rank_correlation, robust_sd
from ..models.learners.ridge import ridge
from ..models.sample import Sample
from .canopy import CLOSED, TALL, Canopy

_FEWEST = 15
_LEAST_CORRELATION = 0.4  # for the other plots to tell what a plot should hold
_TIMES = 4.0  # what the lidar suggests
_HIGH_SPREADS, _ZERO_SPREADS, _ZERO_SPREADS_UNSEEN = 6.0, 2.5, 3.7
_NEIGHBOURS = 25
_BARE = 0.5  # m of canopy height × cover


def blunders(
    name: str, y: Array, x: Array, canopy: Canopy | None, was_measured: Array
) -> dict[int, str]:
    """Reasons by row.

    `x` are numeric predictors. The zero of a plot that `was_measured` is true.
    """
    stocked = y > 0
    wooded = stocked & (canopy.bulk > _BARE) if canopy else stocked
    if wooded.sum() < _FEWEST or not x.shape[1]:
        return {}
    guide = canopy.bulk if canopy else _best_predictor(x, y, wooded)
    if rank_correlation(guide[wooded], y[wooded]) < _LEAST_CORRELATION:
        return {}
    if canopy:
        least = most = _power_curve(guide, y, wooded)
    else:
        least, most = np.sort(_from_predictors(guide, x, y, wooded), axis=0)
    expected, usual = (least + most) / 2, np.median(y[wooded])
    spread = _local_spread(expected, y, wooded)

    # A whole group that holds more than the rest is another forest.
    ratios = y[wooded] / np.maximum(most[wooded], 1e-9 * usual)
    times = max(_TIMES, 2 * np.percentile(ratios, 85))
    too_much = (y > times * most) & (y - most > np.maximum(_HIGH_SPREADS * spread, 0.25 * usual))
    if canopy:
        too_much |= (canopy.bulk <= _BARE / 2) & (y > 0.12 * usual) & (y > 2 * times * most)
        # Young stands may have no tree above the smallest diameter that is counted.
        is_grown = canopy.height >= min(TALL, 0.8 * np.sort(canopy.height[wooded])[1])
        is_closed = canopy.cover >= min(CLOSED, 0.85 * np.percentile(canopy.cover[wooded], 10))
        is_forest = is_grown & is_closed & (canopy.cover > 0.5) & (least > _ZERO_SPREADS * spread)
    else:
        is_forest = (least > _ZERO_SPREADS_UNSEEN * spread) & (guide > np.sort(guide[wooded])[2])

    def seen(row: int) -> str:
        if canopy is None:
            return f"its predictors suggest {expected[row]:,.0f}"
        if canopy.bulk[row] <= _BARE / 2:
            return "the lidar shows open ground"
        return (
            f"a canopy of {canopy.top[row]:.0f} m with {canopy.cover[row]:.0%} cover suggests "
            f"{expected[row]:,.0f}"
        )

    rows = np.flatnonzero(too_much | ((y == 0) & is_forest & ~was_measured)).tolist()
    return {row: f"{name} is {y[row]:,.5g}, but {seen(row)}" for row in rows}


def _best_predictor(x: Array, y: Array, rows: Array) -> Array:
    """Turned so that it rises with y."""
    some = np.flatnonzero(rows)[:: 1 + rows.sum() // 5_000]
    merits = np.array([rank_correlation(values, y[some]) for values in x[some].T])
    best = int(np.abs(merits).argmax())
    return x[:, best] * np.sign(merits[best])


def _power_curve(guide: Array, y: Array, rows: Array) -> Array:
    """Through the medians of the lowest and the highest third, which blunders do not move."""
    across, up = np.log(guide[rows]), np.log(y[rows])
    low, _, high = np.array_split(np.argsort(across, kind="stable"), 3)
    rise, run = (np.median(values[high]) - np.median(values[low]) for values in (up, across))
    power = float(np.clip(rise / (run or 1), 0.5, 2))
    return np.exp(np.median(up - power * across)) * guide**power


def _nearest(values: Array, rows: Array, count: int) -> Array:
    """For every row, about so many of `rows` with the nearest values."""
    ordered = np.flatnonzero(rows)[np.argsort(values[rows], kind="stable")]
    count = min(count, len(ordered))
    first = np.clip(np.searchsorted(values[ordered], values) - count // 2, 0, len(ordered) - count)
    return ordered[first[:, None] + np.arange(count)]


def _from_predictors(guide: Array, x: Array, y: Array, rows: Array) -> Array:
    """Two opinions: the median of like plots, and a regression on the plots that are near that."""
    median = np.median(y[_nearest(guide, rows, 11)], axis=1)
    line, _ = ridge(Sample.of(x, np.sqrt(np.abs(y))).rows(rows & (y < 3 * median)))
    return np.array([median, np.maximum(line.predict(np.ascontiguousarray(x)), 0) ** 2])


def _local_spread(expected: Array, y: Array, rows: Array) -> Array:
    """The standard deviation of plots that should hold about as much."""
    local = robust_sd((y - expected)[_nearest(expected, rows, _NEIGHBOURS)], axis=1)
    return np.maximum(local, 0.05 * expected)

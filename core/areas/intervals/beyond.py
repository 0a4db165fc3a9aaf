"""What the residuals cannot show: errors beyond the plots' range, and on another flight.

A model errs there in the same way in every cell, so these errors do not average out.
"""

import numpy as np

from ...geo.arrays import Array
from ...models.validity.flight import FEWEST_FOR_ALL, is_other_flight
from ..estate import Estate

_BEYOND_ERROR = 0.6  # of the response's range, for a cell that lies a whole range beyond the plots
_END = 0.1  # the share of the plots that is an end of their range
_CHANCE, _CERTAIN = 2.0, 3.2  # standard errors, by which the land's share there exceeds that
_MOST_LACK = 2.5
_AT_END = 1.3  # standard deviations of error at the very end
_FADING = 0.4  # and how many fewer for each that a cell lies inside
_AT_POOR_END = 1.5  # times as much: poor forest is poor in more ways than the predictors show
_PER_PASSED = 0.013  # of an estimate, for each pulse in a hundred more that reaches the ground


def error_beyond(estate: Estate, number: int) -> Array:
    """By cell."""
    reference, predictions = estate.references[number], estate.predictions
    y, predicted = reference.y[reference.wooded], predictions.predicted[number]
    errors = _BEYOND_ERROR * np.ptp(y) * predictions.distance
    if not reference.response.is_size and y.min() >= 0:
        # A gap in the canopy is far from the plots, but holds little.
        errors = np.where(predicted < np.median(y), np.minimum(errors, predicted), errors)
        # And a model that levels off can be wrong there by all that it predicts.
        errors = np.maximum(errors, predicted * predictions.shortfall / 2)
    if reference.response.is_added:
        return errors * ~predictions.is_open
    # Where crews passed over the richest or the poorest forest, the plots near that end are the
    # least extreme of their kind, and the model is biased even among them.
    trend, land = estate.model.plots.spanned.trends[number], predictions.land[number]
    clusters = len(set(reference.sample.groups[reference.wooded].tolist()))
    for end, sign in ((y.max(), 1), (y.min(), -1)) if len(land) and np.ptp(y) else ():
        excess = np.mean(sign * land > np.quantile(sign * trend.on_plots, 1 - _END)) - _END
        sureness = np.interp(
            excess / np.sqrt(_END * (1 - _END) / clusters), [_CHANCE, _CERTAIN], [0, 1]
        )
        if sureness:
            spread = max(*reference.spread(np.array([end, np.median(y)])), 0.08 * np.ptp(y))
            near = np.clip(_AT_END - _FADING * sign * (end - predicted) / spread, 0, _AT_END)
            lack = sureness * min(excess / _END, _MOST_LACK) * spread * near
            # Plots that reach down to nothing have passed over no poorer forest.
            errors = errors + (np.minimum(_AT_POOR_END * lack, end) if sign < 0 <= end else lack)
    return errors * ~predictions.is_open


def flight_error(estate: Estate) -> float:
    """As a share of every estimate, from a difference of flights that is too small to flag."""
    passed = estate.predictions.flight[1]
    compared = passed[np.isfinite(passed)]
    if estate.flight is None or len(compared) < FEWEST_FOR_ALL:
        return 0.0
    departure = abs(float(compared.mean(dtype=float))) * estate.flight.tolerances[1]
    return _PER_PASSED * max(departure - estate.flight.chance, 0)


def other_flight(estate: Estate) -> tuple[Array, Array]:
    """A flag by row, and the mean departures of the flagged land."""
    departures, cells, polygons = (
        estate.predictions.flight,
        estate.area_cells,
        len(estate.land.polygons),
    )
    if estate.flight is None:
        return np.zeros(len(cells), bool), np.zeros(2)
    weights = cells.shares * np.isfinite(departures[0])[cells.cells]
    counts = cells.total(weights)
    sums = np.array([cells.total(weights * np.nan_to_num(own)[cells.cells]) for own in departures])
    means = sums / np.where(counts > 0, counts, np.inf)
    if is_other_flight(means[:, -1], counts[-1], True):
        # Land that is like the plots' flight by itself is spared: a delivery may hold two.
        is_alike = (np.abs(means) < 0.5).all(axis=0) & (counts >= 5)
        flags = (estate.on_canopy.totals > 0.05 * estate.everywhere.totals) & ~is_alike
    else:
        flags = is_other_flight(means, counts, False) & (counts > 0.1 * estate.on_canopy.totals)
    flags = flags[np.r_[estate.land.owners, polygons : len(flags)]]
    flags[polygons:] = False
    return flags, sums[:, flags].sum(axis=1) / (counts[flags].sum() or 1)

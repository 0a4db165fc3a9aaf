"""How nearby plots correct an area's mean, and the error that is left."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from ...geo.arrays import Array
from ...runtime.run import Run
from ..estate import DEFAULT_K, Estate
from .beyond import error_beyond, flight_error
from .nearplots import near_plots
from .residuals import Correlation
from .sums import DISTANCES

# A polygon larger than this (m²) is taken to hold several stands, each with an effect of its own.
LARGEST_STAND = 300_000.0
_SPREAD_PRIOR = 5  # plots' worth
# Of the border's effect, where parts are measured by themselves: crowns still lean across it.
_OWN_PARTS_ERROR = 0.5
_LEAST_LEFT = 0.02  # of an area's own variance, however many plots it has
# A species that the predictors cannot see is taken to come in whole stands and districts.
_UNSEEN = Correlation(0.7, np.array([0, 0, 0, 0, 0.3]))


@dataclass(frozen=True)
class Interval:
    """By row of the estate: the correction to the map's mean, and variances by source."""

    shift: Array
    model: Array  # what other plots would have changed, and what the model is seen to miss
    own: Array  # the area's own departure from the model
    edge: Array  # from the cells on its border
    lasting: Array  # the part of `model` and `own` that no plot in the area would remove
    of_plot: Array  # how one plot would vary about the area's mean
    correlation: Correlation
    freedom: float

    @property
    def se(self) -> Array:
        return np.sqrt(self.model + self.own + self.edge)

    def multiplier(self, confidence: float) -> float:
        return float(stdtrit(self.freedom, 0.5 + confidence / 200))

    def off_by(self, gap: Array) -> "Interval":
        """For an estimate that differs so much from the corrected mean of the cells."""
        return replace(self, model=self.model + gap**2)


def interval(estate: Estate, number: int, run: Run) -> Interval:
    reference, predictions, weighted = (
        estate.references[number],
        estate.predictions,
        estate.weighted(number),
    )
    holders = [estate.areas_of_plots[row] for row in reference.rows]
    # Plots in a polygon that is a whole forest are not in one stand.
    small = estate.land.square_metres <= 2 * LARGEST_STAND
    stands = np.array([next((area for area in areas if small[area]), -1) for areas in holders])
    wooded, standardised = reference.wooded, reference.standardised
    correlation = Correlation.of(standardised[wooded], reference.places[wooded], stands[wooded])
    if reference.response.is_added_part and estate.model.is_weak[number]:
        correlation = replace(_UNSEEN, support=correlation.support)

    predicted = predictions.predicted[number]
    sigmas = reference.spread(predicted)
    sigmas[predictions.is_open] = 0
    usual_sigma = weighted.mean(sigmas)
    k = min(DEFAULT_K, len(reference.y))
    # Errors are larger in some kinds of forest than the prediction alone tells.
    nearby = sum((standardised**2)[plots] for plots in predictions.neighbours[number].T[:k])
    sigmas *= np.sqrt((nearby + _SPREAD_PRIOR) / (k + _SPREAD_PRIOR))
    between_plots = correlation.at(DISTANCES)
    if np.isnan(reference.places).all():  # Plots of one cluster are all that is known to be close.
        stands, between_plots = reference.sample.groups, np.zeros(len(DISTANCES))
    model = estate.shared_plot_variance(number, sigmas, k, between_plots, stands, correlation.stand)
    model += weighted.mean(predictions.drift[number]) ** 2
    model += weighted.mean(error_beyond(estate, number)) ** 2
    of_flight = (flight_error(estate) * weighted.mean(predicted)) ** 2

    sigma, canopy = weighted.mean(sigmas), estate.on_canopy.totals * estate.cell_areas
    support = np.maximum(estate.cell_areas, estate.model.plots.area)
    shares = estate.mean_correlations @ correlation.spatial
    of_area = support / np.maximum(canopy, support)
    shares += correlation.independent * of_area
    polygons, one_stand = (
        len(estate.land.polygons),
        LARGEST_STAND / np.maximum(canopy, LARGEST_STAND),
    )
    in_group = estate.shares_in_groups(weighted)
    of_stands = np.nan_to_num(sigma**2 * one_stand)[:polygons]
    own = sigma**2 * shares + correlation.stand * np.append(
        of_stands, in_group.power(2) @ of_stands
    )
    of_plot = np.maximum(sigma**2 - own, 0)

    shared = (one_stand[:polygons] * small)[: estate.land.count]
    near = near_plots(estate, number, stands, shared, of_area, correlation, run)
    shift = np.nan_to_num(near.shift * usual_sigma[:polygons])
    before = np.nan_to_num(own[:polygons])
    after = np.clip(
        before - np.nan_to_num(near.gain * sigma[:polygons] ** 2), _LEAST_LEFT * before, before
    )
    # A group keeps as much of its variance as its areas do of theirs.
    left, whole = (np.append(each, in_group.power(2) @ each) for each in (after, before))
    own *= np.divide(left, whole, out=np.ones(len(own)), where=whole > 0)
    seen = near.own_weight.clip(0, 1)
    model *= (1 - np.append(seen, in_group @ seen)) ** 2

    # The shares are as uncertain as a variance from ten plots, and real errors have long tails.
    freedom = 1 / (1 / max(len(set(reference.sample.groups[wooded].tolist())) - 1, 1) + 1 / 9)
    is_blended = estate.with_groups(predictions.is_blended) > 0
    border = weighted.mean(predicted) - _interior_mean(estate, number)
    edge = (border * np.where(is_blended, 1, _OWN_PARTS_ERROR)) ** 2
    # A little land in doubt leaves the status as it is, but may be wrong by a whole forest.
    doubtful = estate.in_doubt / np.where(estate.covered > 0, estate.covered, np.nan)
    of_doubt = (doubtful * np.abs(reference.y).mean() / 2) ** 2
    return Interval(
        np.append(shift, in_group @ shift),
        model + of_flight,
        own + of_doubt,
        edge,
        of_flight + of_doubt,
        of_plot,
        correlation,
        freedom,
    )


def _interior_mean(estate: Estate, number: int) -> Array:
    """The mean of the cells that lie most nearly inside.

    A cell on the border shows both sides: beside a road it is too low, and it lends a clear-cut
    its neighbour's timber. How far this mean is from the plain one tells how much that matters.
    """
    area_cells, weights = estate.area_cells, estate.weighted(number).weights
    inner = area_cells.shares**4 * weights
    totals = area_cells.total(inner)
    sums = area_cells.total(inner * estate.predictions.predicted[number][area_cells.cells])
    return sums / np.where(totals > 0, totals, np.nan)

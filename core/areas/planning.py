"""How many more plots an area needs for an interval of a wanted width."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ..basics import allowed
from ..geo.arrays import Array
from .estimates import Estimates

# The width that comes out is itself uncertain, so the plan aims lower than the target.
_AIM = 0.8
_MAY_FALL = 0.7  # standard errors, by which the new plots may lower a mean and so widen its percent
_MOST_OF_LAND = 0.25  # that plots can take without overlapping
_FEWEST_IN_STAND, FEWEST_FOR_MODEL = 2, 30
MOST_PLOTS = int(allowed.NEW_PLOTS.high)


@dataclass(frozen=True)
class Plan:
    """By area."""

    needed: Array  # NaN where no number of plots would do
    now: Array  # ± percent
    expected: Array
    of_estate: tuple[float, float] | None = None  # ± percent now, and expected


def _sides(found: Estimates, number: int, target: float) -> tuple[Array, Array, Array, Array]:
    """By row: ± percent for one standard error, and variances that plots reduce, leave, and may."""
    errors, mean = found.intervals[number], np.abs(found.means[number])
    percent = 100 * errors.multiplier(found.confidence) / np.where(mean > 0, mean, np.nan)
    lasting = errors.lasting + errors.edge
    return percent, errors.se**2 - lasting, lasting, (target / percent) ** 2


def plan_for_stands(found: Estimates, number: int, target: float, plot_area: float) -> Plan:
    """A stand's new plots are a second, independent estimate of what the map misses there."""
    estate, count = found.estate, found.estate.land.count
    percent, reducible, lasting, allowed = (each[:count] for each in _sides(found, number, target))
    of_plot = found.intervals[number].of_plot[:count]
    canopy = (estate.on_canopy.totals * estate.cell_areas)[:count]
    most = np.floor(_MOST_OF_LAND * canopy / plot_area)

    def plots_for(variance: Array) -> Array:
        room = np.where(variance > lasting, variance - lasting, np.nan)
        return np.maximum(np.ceil(of_plot * (1 / room - 1 / reducible)), _FEWEST_IN_STAND)

    with np.errstate(divide="ignore", invalid="ignore"):
        lower = np.maximum(
            1 - _MAY_FALL * np.sqrt(reducible) / np.abs(found.means[number, :count]), 0.5
        )
        needed = plots_for((_AIM * lower) ** 2 * allowed)
        needed = np.where(
            needed <= most, needed, np.where(plots_for(allowed) <= most, most, np.nan)
        )
        has_interval = np.isfinite(found.areas[f"{estate.model.responses[number].name}_se"])
        is_done = (reducible + lasting <= allowed) & has_interval
        needed = np.where(is_done | _is_bare(found)[:count], 0, needed)
        left = np.where(needed > 0, 1 / (1 / reducible + needed / of_plot), reducible)
    now = np.where(has_interval, percent * np.sqrt(reducible + lasting), np.nan)
    return Plan(needed, now, np.where(np.isnan(needed), np.nan, percent * np.sqrt(left + lasting)))


def _is_bare(found: Estimates) -> Array:
    """A percentage of next to nothing is no target."""
    return ~(found.estate.with_sizes.totals > 0)


def plan_for_estate(found: Estimates, number: int, target: float) -> Plan:
    """Its variance falls with the number of plots. Larger and more variable stands get more."""
    estate, count = found.estate, found.estate.land.count
    percent, reducible, lasting, allowed = (each[-1] for each in _sides(found, number, target))
    have, now = len(estate.references[number].y), percent * np.sqrt(reducible + lasting)
    room = _AIM**2 * allowed - lasting
    more = 0 if now <= target else np.ceil(have * (reducible / room - 1)) if room > 0 else np.inf
    name = estate.model.responses[number].name
    before, unknown = found.areas[f"{name}_pm_pct"], np.full(count, np.nan)
    if not more <= MOST_PLOTS:
        return Plan(unknown, before, unknown, (now, np.nan))
    spread = (
        np.sqrt(np.nan_to_num(found.intervals[number].of_plot)) * estate.covered * ~_is_bare(found)
    )
    expected = percent * np.sqrt(reducible * have / (have + more) + lasting)
    return Plan(shared_out(int(more), spread[:count]), before, unknown, (now, expected))


def first_campaign(cv: float, r2: float, target: float, confidence: float) -> int:
    """Plots for a model-assisted mean, whose variance is CV² (1 − R²) over their number.

    >>> first_campaign(cv=50, r2=0.75, target=5, confidence=95)
    99
    """
    counts = np.arange(FEWEST_FOR_MODEL, 50 * MOST_PLOTS)
    wanted = (cv / target) ** 2 * (1 - r2)
    counts = counts[counts >= wanted * stdtrit(1e9, 0.5 + confidence / 200) ** 2][:20]
    enough = counts[counts >= wanted * stdtrit(counts - 2, 0.5 + confidence / 200) ** 2]
    return int(enough[0]) if len(enough) else 50 * MOST_PLOTS


def shared_out(count: int, weights: Array) -> Array:
    """Whole numbers in proportion, rounded along their running sum so that small areas get some.

    >>> shared_out(4, np.array([1.0, 1, 1, 1, 4])).tolist()
    [1.0, 0.0, 1.0, 0.0, 2.0]
    """
    return np.diff(np.floor(np.append(0, np.cumsum(weights)) * count / (weights.sum() or 1) + 0.5))

"""Finds the sizes that follow from two amounts, and those that are means over trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ...geo.arrays import Array
from ...tables.names import words_of
from ...tables.numbers import rounding_of
from ...tables.quantities import total_dimension
from ...tables.units import AREA, MASS, STEMS, VOLUME
from ..plots import Observed
from .kinds import Ratio, Relations, TreeMean
from .sums import FEWEST_PLOTS, LEAST_SPREAD

# For QMD in cm, mm, m or inches; and for a plain quotient
_EXACT_FACTORS = (4e4 / np.pi, 4e6 / np.pi, 4 / np.pi, 576 / np.pi, 1.0)
# The amounts are unbiased as predicted, so those that leave them most alone come first.
_SHARES = sorted(
    ((a / 8, b / 8) for a, b in product(range(9), repeat=2) if a + b <= 8),
    key=lambda shares: 2 * shares[0] + shares[1],
)
_HARMLESS = 1.02  # times the held-out RMSE
_QMD_WORDS = {"qmd", "qmdbh", "dg", "dq", "quadratic"}
_NEUTRAL_WORDS = {"cm", "mm", "in", "m", "ft", "mean", "diameter", "dbh", "height", "h", "s"}
# Stems go with an amount over a power of QMD. Heights grow with about QMD^0.7.
_STEMS_FROM = {STEMS: 0.0, AREA: 2.0, VOLUME: 2.7, MASS: 2.5}
_REINEKE = 1.605
_BASAL_AREA_FROM = {AREA: 0.0, VOLUME: 1.0, MASS: 1.0}  # over a power of height


def find_ratios(responses: Sequence[Observed], held_out: Array) -> tuple[Ratio, ...]:
    values = np.array([response.values for response in responses])
    amounts = [n for n, r in enumerate(responses) if not r.is_size and np.nanmin(r.values) >= 0]
    found = (
        next(_ratios_of(size, amounts, values), None)
        for size, response in enumerate(responses)
        if response.is_size and np.nanmin(response.values) >= 0
    )
    return tuple(_shared_out(ratio, values, held_out) for ratio in found if ratio)


def _ratios_of(size: int, amounts: list[int], values: Array) -> Iterator[Ratio]:
    has_size = values[size] > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(values[:, has_size])
        errors = np.array([rounding_of(row) / row[has_size] for row in values])
    # An amount that was rounded to zero says nothing, but one that is often zero is another's.
    amounts = [n for n in amounts if np.mean(values[n, has_size] == 0) < 0.1]
    for power, above, below in product((2, 1), amounts, amounts):
        rows = np.isfinite(logs[above] + logs[below])
        if above == below or len(np.unique(logs[size, rows])) < FEWEST_PLOTS:
            continue
        factors = (power * logs[size] - logs[above] + logs[below])[rows]
        slack = 1.1 * (power * errors[size] + errors[above] + errors[below])[rows]
        if power * logs[size, rows].std() < LEAST_SPREAD / 3 * np.median(slack):
            continue
        low, high = (factors - slack).max(), (factors + slack).min()
        if low <= high:
            exact = (factor for factor in _EXACT_FACTORS if low <= np.log(factor) <= high)
            yield Ratio(size, above, below, power, next(exact, float(np.exp((low + high) / 2))))


def _shared_out(ratio: Ratio, observed: Array, held_out: Array) -> Ratio:
    """So that no response's held-out error rises much."""
    own = [ratio.size, ratio.numerator, ratio.denominator]

    def errors(predicted: Array) -> Array:
        return np.sqrt(np.nanmean((predicted[own] - observed[own]) ** 2, axis=1))

    trials, before = [], errors(held_out) + 1e-300
    for above, below in _SHARES:
        trial = replace(ratio, on_numerator=above, on_denominator=below)
        worst = (errors(Relations(ratios=(trial,)).impose(held_out.copy())) / before).max()
        trials.append((max(worst, _HARMLESS), trial))
    return min(trials, key=lambda trial: trial[0])[1]


def find_tree_means(responses: Sequence[Observed], ratios: Sequence[Ratio]) -> tuple[TreeMean, ...]:
    """Without its two amounts, a QMD or a Lorey's height is known by its name."""
    found = [TreeMean(r.size, r.denominator, r.power, 0.0) for r in ratios]
    totals = {total_dimension(r.name): n for n, r in enumerate(responses) if not r.is_size}
    for size, response in enumerate(responses):
        if not response.is_size or any(ratio.size == size for ratio in ratios):
            continue
        words = {word for text in words_of(response.name) for word in text.split("'")}
        words -= _NEUTRAL_WORDS
        if words and words <= _QMD_WORDS:
            options = (
                TreeMean(size, totals[d], 2, e) for d, e in _STEMS_FROM.items() if d in totals
            )
            found.append(next(options, TreeMean(size, -1, 2, _REINEKE)))
        elif words and words <= {"lorey", "loreys", "lor"}:
            options = (
                TreeMean(size, totals[d], 1, e) for d, e in _BASAL_AREA_FROM.items() if d in totals
            )
            found += list(options)[:1]
    return tuple(found)

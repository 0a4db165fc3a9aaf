"""Finds the amounts that are sums or multiples of others in every plot."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...geo.arrays import Array
from ...tables.numbers import rounding_of
from ..plots import Observed
from .kinds import Sum

FEWEST_PLOTS = 8  # with different values; in fewer, an equality could be chance
LEAST_SPREAD = 10  # times the rounding, for the same reason
_MOST_STEPS = 20_000


def find_sums(responses: Sequence[Observed]) -> tuple[Sum, ...]:
    numbers = [
        number
        for number, response in enumerate(responses)
        if not response.is_size and np.nanmin(response.values) >= 0 and np.nanmax(response.values)
    ]
    values = np.array([response.values for response in responses])
    rounding = np.array([rounding_of(row) for row in values])
    found = list(_multiples(numbers, values, rounding))
    for total in numbers:
        for parts in _partitions(total, numbers, values, rounding):
            found.append(_sum(total, parts, 1.0, values))
    found += _known_parts(numbers, responses, values, rounding, found)
    return tuple(sorted(found, key=lambda each: -np.nanmean(values[each.total]) / each.factor))


def _sum(total: int, parts: list[int], factor: float, values: Array, is_whole: bool = True) -> Sum:
    means = np.nanmean(values[parts], axis=1)
    return Sum(total, np.array(parts, np.int64), factor, means / means.sum(), is_whole)


def _is_telling(total: Array, slack: float) -> bool:
    return len(np.unique(total)) >= FEWEST_PLOTS and float(total.std()) > LEAST_SPREAD * slack


def _multiples(numbers: list[int], values: Array, rounding: Array) -> Iterator[Sum]:
    """Such as carbon of biomass. The later response follows the earlier."""
    followers: set[int] = set()
    for position, first in enumerate(numbers):
        for second in [] if first in followers else numbers[position + 1 :]:
            a, b = values[[first, second]][:, np.isfinite(values[[first, second]]).all(axis=0)]
            factor = float(a.sum() / b.sum()) if a.any() and b.any() else 0.0
            slack = rounding[first] + factor * rounding[second]
            # The factor is itself rounded, so twice the slack.
            if factor and np.abs(a - factor * b).max() <= 2 * slack and _is_telling(a, slack):
                followers.add(second)
                is_same = np.abs(a - b).max() <= slack
                yield _sum(first, [second], 1.0 if is_same else factor, values)


def _partitions(total: int, numbers: list[int], values: Array, rounding: Array) -> list[list[int]]:
    """Every set of two or more others that adds up to the total."""
    whole, own = values[total], rounding[total]
    smaller = [
        n for n in numbers if n != total and not (values[n] > whole + own + rounding[n]).any()
    ]
    # One that was measured on few plots must not hide what holds in all.
    smaller = [n for n in smaller if np.isfinite(values[n] + whole).sum() >= FEWEST_PLOTS]
    smaller.sort(key=lambda number: -np.nanmean(values[number]))
    slack, parts = own + rounding[smaller].sum(), values[smaller]
    # The most that the parts from each one on can add; NaN where that is unknown
    at_most = np.vstack([np.cumsum(parts[::-1], axis=0)[::-1], np.zeros(len(whole))])
    waiting: list[tuple[list[int], int, Array]] = [([], 0, whole)]
    candidates = []
    for _ in range(_MOST_STEPS):
        if not waiting:
            break
        chosen, position, rest = waiting.pop()
        if (rest < -slack).any() or (rest > at_most[position] + slack).any():
            continue
        if position < len(smaller):
            waiting.append((chosen, position + 1, rest))
            waiting.append(([*chosen, smaller[position]], position + 1, rest - parts[position]))
            continue
        known, allowed = np.isfinite(rest), own + rounding[chosen].sum()
        if len(chosen) > 1 and known.any() and np.abs(rest[known]).max() <= allowed:
            is_exact = np.abs(rest[known]).max() <= 1e-9 * whole[known].max()
            if _is_telling(whole[known], 0 if is_exact else allowed):
                candidates.append((float(np.std(rest[known])), sorted(chosen)))
    # Rounding also lets a set pass that lacks a tiny part, or has a tiny stranger.
    kept: list[list[int]] = []
    for _, chosen in sorted(candidates):
        differences = (np.nansum(values[list({*chosen} ^ {*other})], axis=0) for other in kept)
        if all(difference.max() > 2 * slack for difference in differences):
            kept.append(chosen)
    return kept


def _known_parts(
    numbers: list[int],
    responses: Sequence[Observed],
    values: Array,
    rounding: Array,
    sums: list[Sum],
) -> list[Sum]:
    """Values alone would also find that basal area is below volume, so this goes by our labels."""
    found = []
    for total in numbers:
        whole = responses[total]
        bound = {n for each in sums if each.total == total for n in each.parts.tolist()}
        parts = [
            n
            for n in numbers
            if responses[n].label.startswith(f"{whole.label} of ")
            and responses[n].unit == whole.unit
            and n not in bound
        ]
        for some in [parts, *([part] for part in parts)] if whole.label and parts else []:
            slack = rounding[[total, *some]].sum()
            if not (values[some].sum(axis=0) > values[total] + slack).any():
                found.append(_sum(total, some, 1.0, values, is_whole=False))
                if some is parts:
                    break
    return found

"""The kinds of relation. Responses are named by their numbers.

Stored models must give the same numbers in every release, so this arithmetic never changes.
"""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array

_MOST_CHANGE = np.log(1.3)  # of a size, which amounts near zero could else make absurd
_TRACE = 1e-9
_DOWNWARD_PASSES, _MOST_PASSES = 30, 2_000


@dataclass(frozen=True)
class Sum:
    """total = factor × the sum of the parts. Unless `is_whole`, the parts only cannot exceed it."""

    total: int
    parts: Array
    factor: float
    shares: Array  # of the parts in the plots, for where none is predicted
    is_whole: bool

    def impose(self, values: Array, on_parts: float) -> Array:
        """Move the parts by this share of the gap and the total by the rest. Returns the gaps."""
        total = values[self.total] / self.factor
        if self.is_whole:
            values[self.parts] += self.shares[:, None] * np.where(
                values[self.parts].sum(axis=0) > 0, 0, np.nan_to_num(_TRACE * total)
            )
        summed = values[self.parts].sum(axis=0)
        is_off = (summed > 0) & np.isfinite(total) & (self.is_whole | (summed > total))
        ratio = np.divide(total, summed, out=np.ones(len(total)), where=is_off)
        values[self.parts] *= ratio**on_parts
        values[self.total] /= np.where(ratio > 0, ratio, 1) ** (1 - on_parts)
        return np.abs(ratio - 1)


@dataclass(frozen=True)
class Ratio:
    """size^power = factor × numerator / denominator, as QMD is of basal area and stems."""

    size: int
    numerator: int
    denominator: int
    power: int
    factor: float
    # The shares of a disagreement that the amounts take up. The size takes the rest.
    on_numerator: float = 0.0
    on_denominator: float = 0.0

    def adjust_amounts(self, values: Array) -> None:
        above, below = values[self.numerator], values[self.denominator]
        with np.errstate(all="ignore"):
            each = values[self.size] ** self.power / self.factor
            known = (each > 0) & np.isfinite(above + below)
            np.copyto(above, below * each, where=known & (above == 0))
            np.copyto(below, above / each, where=known & (below == 0))
            gap = np.where(known & (below > 0), np.log(above / below / each), 0)
        left, most = gap * (1 - self.on_numerator - self.on_denominator), self.power * _MOST_CHANGE
        above *= np.exp(-self.on_numerator * gap)
        below *= np.exp(self.on_denominator * gap + left - left.clip(-most, most))

    def derive_size(self, values: Array) -> None:
        above, below, size = values[self.numerator], values[self.denominator], values[self.size]
        rows = (above > 0) & (below > 0) & np.isfinite(size)
        size[rows] = (self.factor * above[rows] / below[rows]) ** (1 / self.power)


@dataclass(frozen=True)
class TreeMean:
    """An area's size is the power mean of its cells', weighted by amount / size^exponent."""

    size: int
    amount: int  # -1 if there is none
    power: int
    exponent: float

    def weights(self, values: Array) -> Array:
        size = values[self.size]
        amount = np.ones(len(size)) if self.amount < 0 else values[self.amount]
        return np.divide(amount, size**self.exponent, out=np.zeros(len(size)), where=size > 0)


@dataclass(frozen=True)
class Relations:
    sums: tuple[Sum, ...] = ()  # larger totals first
    ratios: tuple[Ratio, ...] = ()
    tree_means: tuple[TreeMean, ...] = ()

    def impose(self, values: Array) -> Array:
        """On predictions of shape (responses, rows), in place. None that takes part is negative."""
        for ratio in self.ratios:
            ratio.adjust_amounts(values)
        return self.impose_on_means(values)

    def impose_on_means(self, values: Array) -> Array:
        """Totals stay as they are, unless relations cross so that only a compromise meets all."""
        rows = np.arange(values.shape[1] if self.sums else 0)
        for number in range(_MOST_PASSES):
            if not len(rows):
                break
            own = values[:, rows]
            gaps = [each.impose(own, 1 if number < _DOWNWARD_PASSES else 0.5) for each in self.sums]
            values[:, rows] = own
            rows = rows[np.max(gaps, axis=0) > 1e-9]
        for ratio in self.ratios:
            ratio.derive_size(values)
        return values

    def check(self, count: int) -> None:
        """Raise ValueError unless all fit a model with so many responses."""
        numbers = [n for each in self.sums for n in (each.total, *each.parts.tolist())]
        numbers += [n for r in self.ratios for n in (r.size, r.numerator, r.denominator)]
        numbers += [n for mean in self.tree_means for n in (mean.size, max(mean.amount, 0))]
        if not (
            all(isinstance(number, int) and 0 <= number < count for number in numbers)
            and all(s.parts.shape == s.shares.shape and s.factor > 0 for s in self.sums)
            and {r.power for r in self.ratios} | {mean.power for mean in self.tree_means} <= {1, 2}
            and all(
                r.factor > 0 and 0 <= r.on_numerator <= 1 - r.on_denominator <= 1
                for r in self.ratios
            )
            and all(0 <= mean.exponent <= 3 for mean in self.tree_means)
        ):
            raise ValueError("its relations do not fit its responses")

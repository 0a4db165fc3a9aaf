"""Trees that cannot be: against nature, and against the other trees."""

from dataclasses import dataclass

import numpy as np

from ..errors import StandwiseError, counted, listing
from ..geo.arrays import Array
from ..tables.names import text_of, words_of
from .treelist import TreeList

_THICKEST, _TALLEST = 1_200, 130  # cm and m; beyond any tree
_FEWEST_PER_SPECIES, _FEWEST = 30, 10
_NO_CHANCE = 1e-7
_VISIT_FIELDS = {"year", "yr", "invyr", "measyear", "visit", "cycle", "jahr", "année", "annee"}
_IF_REAL = "If that is real, name {} in KEEP."


@dataclass(frozen=True)
class CountedTrees:
    """The trees that count, in the order of their rows."""

    source: TreeList
    rows: Array
    plot: Array
    species: Array  # numbered
    dbh: Array  # cm
    height: Array  # m; NaN where it was not measured
    ids: Array  # by plot
    vouched: Array  # by plot: whether the user has named it in KEEP

    def refuse(self, flags: Array, problem: str, may_be_real: bool = True) -> None:
        flags = flags & ~self.vouched[self.plot] if may_be_real else flags
        if flags.any():
            first, table = int(flags.argmax()), self.source.table
            height = f" and {self.height[first]:.4g} m" * bool(np.isfinite(self.height[first]))
            plots = listing(self.ids[np.unique(self.plot[flags])])
            raise StandwiseError(
                f"In {table.name}, {problem}: {table.where(self.rows[flags].tolist())}. The first "
                f"is {self.dbh[first]:.5g} cm{height}, in the plot {self.ids[self.plot[first]]}. "
                f"Correct it. {_IF_REAL.format(plots) * may_be_real}".strip()
            )


def check_trees(trees: CountedTrees) -> None:
    check_units(trees)
    source, dbh, height = trees.source, trees.dbh, trees.height
    trees.refuse(dbh > _THICKEST, f"{source.dbh_as_read}, is impossible", False)
    impossible = (height < 0) | (height > _TALLEST)
    trees.refuse(impossible, f"{source.height_as_read}, is impossible", False)
    trees.refuse((height > 10) & (height > 4 * dbh), "a tree is too thin for its height")
    _check_far_out(trees)
    _check_repeats(trees)
    _check_visits(trees)


def check_units(trees: CountedTrees) -> None:
    source, dbh, height = trees.source, trees.dbh, trees.height
    if trees.vouched.all():
        return
    if not 1.5 <= (typical := np.median(dbh)) <= 130:
        raise StandwiseError(
            f"{source.dbh_as_read}, has a median of {typical:.3g} cm. Check the unit. If the trees "
            "are right, set KEEP to *."
        )
    both = (height > 0) & (height <= _TALLEST)
    if 2 * both.sum() > np.isfinite(height).sum():
        slenderness = np.median(height[both] / dbh[both])
        if not 0.15 <= slenderness <= (1.85 if np.median(height[both]) > 12 else 2.5):
            raise StandwiseError(
                f"The trees would be {100 * slenderness:.0f} times as tall as they are thick, with "
                f"{source.dbh_as_read}, and {source.height_as_read}. Check the units: the "
                "diameters may be in inches or mm, or the heights in feet. If they are right, set "
                "KEEP to *."
            )


def _usual_tops(values: Array, species: Array) -> Array:
    """For each tree, about the largest of its species, passing over the few that may be slips."""

    def top(own: Array) -> float:
        return float(np.sort(own)[-1 - max(3, len(own) // 50)]) if len(own) >= _FEWEST else np.nan

    known = np.isfinite(values)
    tops = np.full(species.max() + 1, top(values[known]))
    for code in np.flatnonzero(np.bincount(species[known]) >= _FEWEST_PER_SPECIES):
        tops[code] = top(values[known & (species == code)])
    return tops[species]


def _check_far_out(trees: CountedTrees) -> None:
    """A giant is thick and tall, and a broken tree is no thicker than others."""
    dbh, height, plot = trees.dbh, trees.height, trees.plot
    tallest = np.full(len(trees.ids), np.nan)
    np.fmax.at(tallest, plot, height)
    # A giant without a height would stand above the plot's sample trees.
    likely = np.where(
        np.isnan(height), np.fmin(1.3 * tallest[plot], np.fmax.reduce(height)), height
    )
    times = dbh / _usual_tops(dbh, trees.species)
    is_stout = np.where(np.isnan(likely), times > 3, likely < 0.22 * dbh)
    too_thick = (times > 2) & (dbh > 70) & is_stout
    too_thick |= np.isnan(times) & (dbh > 150) & (likely < 0.15 * dbh)
    trees.refuse(too_thick, f"{trees.source.dbh} is far beyond the other trees, and their heights")
    too_tall = (height > 1.5 * _usual_tops(height, trees.species)) & (height > 1.3 * dbh)
    trees.refuse(
        too_tall & (height > 20),
        f"{trees.source.height} is far beyond the other trees, and too much for the diameter",
    )


def _check_repeats(trees: CountedTrees) -> None:
    """Equal trees happen, above all in diameter classes. Whole runs of them do not."""
    order = np.argsort(trees.plot, kind="stable")
    plot, dbh, count = trees.plot[order], trees.dbh[order], len(trees.ids)
    kinds = plot
    for values in (trees.species[order], dbh, np.nan_to_num(trees.height[order])):
        own = np.unique(values, return_inverse=True)[1]
        _, first, kinds, copies = np.unique(kinds * (own.max() + 1) + own, True, True, True)
    rows = np.bincount(plot, minlength=count)
    repeated = _all_in_multiples(plot[first], dbh[first], copies, rows)
    # The chance that two of a plot's trees are equal
    equal = np.bincount(plot[first], copies**2.0, count) / np.maximum(rows, 1) ** 2
    hashes, length = (kinds.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15), 1
    while length < 32 and len(hashes) > length:
        hashes = (hashes[:-length] ^ (hashes[:-length] >> np.uint64(29))) * np.uint64(
            0xBF58476D1CE4E5B9
        ) + hashes[length:]
        length *= 2
        starts = np.flatnonzero(plot[: len(hashes)] == plot[length - 1 :])
        starts = starts[(rows**2 * equal**length < _NO_CHANCE)[plot[starts]]]
        _, earliest, runs = np.unique(hashes[starts], True, True)
        # In a sorted list, equal trees stand together.
        is_mixed = np.cumsum(np.diff(kinds, prepend=-1) != 0)
        is_mixed = is_mixed[starts + length - 1] - is_mixed[starts] >= length // 2
        repeated[plot[starts[is_mixed & (starts - starts[earliest][runs] >= length)]]] = True
    if (repeated := repeated & ~trees.vouched).any():
        by_kind, again = np.argsort(kinds, kind="stable"), np.empty(len(plot), bool)
        earlier = np.arange(len(plot)) - np.repeat(np.cumsum(copies) - copies, copies)
        again[by_kind] = 2 * earlier >= np.repeat(copies, copies)
        where = trees.source.table.where(trees.rows[order][again & repeated[plot]].tolist())
        raise StandwiseError(
            f"In {trees.source.table.name}, the trees of {counted(int(repeated.sum()), 'plot')} "
            "stand "
            f"twice, as if pasted in again: {listing(trees.ids[repeated])}. Remove the repeated "
            f"{where}. " + _IF_REAL.format("the plots")
        )


def _all_in_multiples(plot: Array, dbh: Array, copies: Array, rows: Array) -> Array:
    """The plots in which every kind of tree stands two or more times over, beyond chance."""
    count, (distinct, starts) = len(rows), np.unique(plot, return_index=True)
    multiple, spans = np.ones(count, np.int64), np.zeros(count)
    multiple[distinct] = np.gcd.reduceat(copies, starts)
    spans[distinct] = np.maximum.reduceat(dbh, starts) - np.minimum.reduceat(dbh, starts)
    gaps = np.diff(np.unique(dbh))
    step = np.median(gaps) if len(gaps) else 1.0
    # Of one kind's count being even
    chance = np.minimum(0.5, rows * step / (spans + step))
    logs = np.bincount(plot, minlength=count) * np.log(np.where(multiple > 1, chance, 1))
    is_general = 2 * (multiple > 1).sum() > len(distinct) and logs.sum() < np.log(_NO_CHANCE)
    return multiple > 1 if is_general else logs < np.log(_NO_CHANCE)


def _check_visits(trees: CountedTrees) -> None:
    table = trees.source.table
    for field, cells in table.columns.items():
        words = set(words_of(field)) - {"meas", "measurement", "inventory", "survey"}
        if len(words) != 1 or not words <= _VISIT_FIELDS:
            continue
        visits, each = np.unique([text_of(cells[row]) for row in trees.rows], return_inverse=True)
        pairs = np.unique((trees.plot * len(visits) + each)[visits[each] != ""])
        revisited = (
            np.bincount(pairs // len(visits), minlength=len(trees.ids)) > 1
        ) & ~trees.vouched
        if revisited.any():
            raise StandwiseError(
                f"In {table.name}, {revisited.sum()} plots have trees of several visits ({field} "
                f"{listing(visits)}), which would be added up: {listing(trees.ids[revisited])}. "
                "Choose one visit with FILTER. If each tree stands once, name the plots in KEEP."
            )

"""For each area, the mix of plots whose trees add up to its stems, basal area and volume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, vstack

from ...errors import counted, listing
from ...geo.arrays import Array
from ...models.plots import PART
from ...models.treelists.raking import Raking, widened
from ...runtime.run import Run
from ..estate import Estate

_BATCH = 250_000  # weights at a time
_TRACE = 0.01  # of the heaviest plot's weight
_NEARLY_NONE = 0.02  # of the plots' mean


@dataclass(frozen=True)
class Mixes:
    """By row of the estate."""

    weights: Any  # sparse, of shape (rows, plots); empty where there is no mix
    is_out_of_reach: Array
    means: Array  # of shape (responses, rows), with the parts as the mixes give them


def plot_mixes(estate: Estate, means: Array, run: Run) -> Mixes:
    """A level's mix is the sum of its stands', so the stock table adds up."""
    raking, land, means = Raking.of(estate.model), estate.land, means.copy()
    polygons, numbers = len(land.polygons), raking.numbers
    own = np.nan_to_num(means[numbers, :polygons].T)
    step = max(1, _BATCH // len(raking.on_plots))

    def of_batch(start: int) -> tuple[Any, Array]:
        rows = slice(start, start + step)
        return _mixed(raking, widened(estate.predictions.likeness[rows].toarray()), own[rows])

    batches = list(run.map(of_batch, range(0, polygons, step)))
    weights = vstack([each for each, _ in batches], "csr")
    is_reached = np.concatenate([each for _, each in batches])
    is_part = np.array([estate.model.responses[number].of_trees == PART for number in numbers])
    parts = numbers[is_part]
    given = (weights @ raking.on_plots[:, is_part]).T
    means[parts, :polygons] = np.where(is_reached, given, means[parts, :polygons])
    means = estate.agreeing(means)

    # Where a stand has no mix, its level still has all of its timber.
    of_groups = (estate.group_shares @ weights).toarray()
    targets = np.nan_to_num(means[numbers, polygons:].T)
    is_whole = np.ones(len(targets), bool)
    short = np.flatnonzero(estate.group_shares @ (own.any(axis=1) & ~is_reached))
    for give in (0 * raking.give, raking.give):  # If need be, its parts only come near.
        found, is_whole[short] = raking.weights(widened(of_groups[short]), targets[short], give)
        of_groups[short], short = found, short[~is_whole[short]]
    is_reached = np.append(is_reached, is_whole)
    weights = vstack([weights, csr_matrix(of_groups)], "csr").multiply(is_reached[:, None]).tocsr()
    weights.eliminate_zeros()
    return Mixes(weights, np.vstack([own, targets]).any(axis=1) & ~is_reached, means)


def _mixed(raking: Raking, start: Array, targets: Array) -> tuple[Any, Array]:
    """Without the plots that hardly count, whose trees would fill the table with traces."""
    weights, is_reached = raking.weights(start, targets)
    kept = weights >= _TRACE * weights.max(axis=1, keepdims=True)
    fewer, suffices = raking.weights(start * kept, targets)
    weights[suffices] = fewer[suffices]
    return csr_matrix(weights), is_reached


def report_out_of_reach(estate: Estate, mixes: Mixes, labels: Sequence[str], run: Run) -> None:
    land, responses = estate.land, estate.model.responses
    number = next(n for n, response in enumerate(responses) if response.of_trees == "basal_area")
    is_bare = mixes.means[number] < _NEARLY_NONE * np.nanmean(responses[number].values)
    names = [f"row {row + 1}" for row in range(land.count)]
    names += [""] * (len(land.polygons) - land.count) + [f"{g.level} {g.name}" for g in land.groups]
    totals = listing(r.name for r in responses if r.of_trees not in ("", PART))
    for bare in (False, True):
        rows = np.flatnonzero(mixes.is_out_of_reach & (is_bare == bare))
        if not (items := [names[row] for row in rows if names[row]]):
            continue
        shown = listing(
            labels[row] if row < land.count else names[row] for row in rows.tolist() if names[row]
        )
        cause = f"The stock table has no rows for {counted(len(items), 'area')}: {shown}."
        if bare:
            run.note(
                "stands", f"{cause} They are almost bare, and unlike any mix of plots.", "", items
            )
        else:
            run.warn(
                "stands",
                f"{cause} No mix of the plots' trees matches all these estimates at once: "
                f"{totals}. The trees "
                "are thicker, thinner, taller or shorter than those of any plot.",
                "Measure plots in such stands.",
                items,
            )

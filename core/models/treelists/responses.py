"""The responses that a stock table must agree with: the user's own, and those that it adds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...runtime.run import Run
from ...tables.names import ending_of
from ...tables.numbers import rounding_of
from ...tables.quantities import (
    QUANTITIES,
    main_amount,
    part_label,
    products_among,
    total_dimension,
)
from ...tables.units import Unit
from ..plots import PART, Observed
from .plottrees import PlotTrees
from .treetable import TOTALS

_MOST_GROUPS, _FEWEST_PLOTS = 8, 8
_NEAR, _MOSTLY = 0.1, 0.8  # a share of the value, and of the plots
_OTHER = "other"


def with_tree_responses(
    responses: Sequence[Observed], trees: PlotTrees, labels: Sequence[str], run: Run
) -> tuple[Observed, ...]:
    count, found = len(labels), list(responses)
    for quantity in (name for name in TOTALS if name in trees.quantities):
        sums = trees.by_plot(trees.of(quantity), count)
        number = _standing_for(quantity, sums, found, labels, run)
        if number is None:
            found.append(_added(quantity, "", sums, quantity))
        else:
            found[number] = replace(found[number], of_trees=quantity)
    every = np.array(list(_every_sum(trees, count)))
    for number, response in enumerate(found):
        if not (response.is_size or response.of_trees):
            slack = rounding_of(response.values)
            if (np.abs(every - response.values).max(axis=1) <= 1.01 * slack).any():
                found[number] = replace(response, of_trees=PART)
    names = {response.name.casefold() for response in found}
    parts = [part for part in _parts(trees, count) if part.name not in names]
    # In their total's unit, so that they sum to it
    units = {response.of_trees: response.unit for response in found}
    if unit := units.get("volume", units["basal_area"]):
        parts = [replace(p, values=p.values / Unit.of(unit).factor, unit=unit) for p in parts]
    return (*found, *parts)


def _standing_for(
    quantity: str, sums: Array, responses: Sequence[Observed], labels: Sequence[str], run: Run
) -> int | None:
    """The response that holds this sum of the trees, in whatever unit."""
    options = []
    for number, response in enumerate(responses):
        is_named = response.name.casefold() == quantity
        is_total = total_dimension(response.name) == TOTALS[quantity]
        if response.is_size or response.of_trees:
            continue
        values, known = (
            response.values * Unit.of(response.unit).factor,
            np.isfinite(response.values),
        )
        gaps = np.abs(values - sums) / np.maximum(sums, 0.1 * sums.mean())
        if np.mean(gaps[known] <= (_NEAR if is_total else 0.01)) >= _MOSTLY:
            options.append((not is_named, not is_total, np.mean(gaps[known]), number, gaps))
        elif is_named:
            raise StandwiseError(
                f"The plots' {response.name} averages {np.mean(values[known]):,.4g}, and their "
                f"trees in TREES add up to {sums[known].mean():,.4g}. They differ in "
                f"{np.sum(gaps > _NEAR)} of {known.sum()} plots, so these are other trees, or "
                "another equation. Give the tree table and the plots from one run of Compile plots."
            )
    if not options:
        return None
    *_, number, gaps = min(options, key=lambda option: option[:4])
    if len(unlike := np.array(labels)[gaps > 2 * _NEAR]):
        run.warn(
            "trees",
            f"On these plots, {responses[number].name} is not the sum of the trees in TREES: "
            f"{listing(unlike)}.",
            "Check that both are from one run of Compile plots.",
            unlike,
        )
    return number


def _added(quantity: str, part: str, values: Array, of_trees: str) -> Observed:
    known = QUANTITIES[quantity]
    name = f"{quantity}_{part}" if part else quantity
    label = part_label(known.label, part) if part else known.label
    return Observed(name, False, values, str(known.unit), label, of_trees, True)


def _every_sum(trees: PlotTrees, count: int) -> Iterator[Array]:
    """Of each quantity: in all, by species and by group."""
    groups = np.unique(trees.groups or trees.names, return_inverse=True)[1][trees.species]
    for values in trees.amounts.T:
        yield trees.by_plot(values, count)
        for kinds in (trees.species, groups):
            yield from trees.by_plot(values, count, kinds).T


def products_of(trees: PlotTrees) -> list[str]:
    return products_among(trees.quantities)


def _parts(trees: PlotTrees, count: int) -> Iterator[Observed]:
    for name in products_of(trees):
        if (sums := trees.by_plot(trees.of(name), count)).any():
            yield _added("volume", name.removeprefix("volume_"), sums, PART)
    quantity = main_amount(trees.quantities)
    endings = [ending_of(name) or "unknown" for name in trees.groups or trees.names]
    keys, kinds = np.unique(endings, return_inverse=True)
    sums = trees.by_plot(trees.of(quantity), count, kinds[trees.species]).T
    order = [n for n in np.argsort(-sums.sum(axis=1), kind="stable").tolist() if sums[n].any()]
    # Too little is known of a rare species for a model of its own. The stock table still has it.
    own = [n for n in order if trees.groups or np.count_nonzero(sums[n]) >= _FEWEST_PLOTS]
    if not trees.groups and len(order) > _MOST_GROUPS:
        own = own[: _MOST_GROUPS - 1]
    if len(rest := [n for n in order if n not in own]) == 1:
        own, rest = order, []
    parts = {str(keys[n]): sums[n] for n in own}
    if rest:
        parts[_OTHER] = sums[rest].sum(axis=0) + parts.get(_OTHER, 0)
    if len(parts) > 1:
        yield from (_added(quantity, key, values, PART) for key, values in parts.items())

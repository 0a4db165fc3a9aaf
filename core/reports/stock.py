"""Report sections on diameters, species and products, and on how far to trust them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..areas.estimates import Estimates
from ..areas.stocktable import species_names
from ..choices import PALETTE
from ..geo.arrays import Array
from ..models.model import Model
from ..models.plots import PART, Observed
from ..models.scores import score
from ..models.treelists.heldout import error_index, held_out_sums
from ..models.treelists.plottrees import PlotTrees
from ..runtime.run import Run
from ..tables.quantities import QUANTITIES, titled
from . import figures
from .page import Page

_MOST_COLOURS, _MOST_STANDS = 7, 6
# The R² of a part's share, and what it means
_SKILLS = (
    (0.7, "Well told from the rest"),
    (0.4, "Fairly well told from the rest"),
    (0.15, "Poorly told from the rest"),
    (-np.inf, "Not told from the rest: its share is about the plots' average"),
)


def distribution(axes: Any, trees: PlotTrees, weights: Array, quantity: str, width: float) -> None:
    """Stacked bars for a mix of plots."""
    names = np.array(trees.groups or species_names(trees), object)[trees.species]
    labels, kinds = np.unique(names, return_inverse=True)
    order = np.argsort(-np.bincount(kinds, trees.of("basal_area")), kind="stable")
    shown = order if len(order) <= _MOST_COLOURS else order[: _MOST_COLOURS - 1]
    parts = {labels[kind]: kinds == kind for kind in shown.tolist()}
    parts |= {"Other species": ~np.isin(kinds, shown)} if len(shown) < len(order) else {}
    classes, amounts = trees.classes(width), weights[trees.plot] * trees.of(quantity)
    count = int(classes[amounts > 0].max(initial=0)) + 1
    below = np.zeros(count)
    for colour, (label, own) in zip(PALETTE, parts.items(), strict=False):
        sums = np.bincount(classes[own], amounts[own], count)[:count]
        middles = (np.arange(count) + 0.5) * width
        axes.bar(middles, sums, 0.88 * width, below, color=colour, label=figures.plain(label))
        below += sums
    known = QUANTITIES[quantity]
    axes.set(
        xlabel="Diameter (cm)",
        ylabel=titled(known.label, known.unit),
        xlim=(0, (count + 0.5) * width),
    )


def _legend(figure: Any, axes: Any) -> None:
    bars = axes.containers
    if len(bars) > 1:
        labels = [each.get_label() for each in bars]
        figure.legend(
            bars,
            labels,
            loc="lower center",
            bbox_to_anchor=(0.5, 0),
            ncol=len(bars),
            fontsize=8,
            frameon=False,
        )
        figure.get_layout_engine().set(
            rect=(0, 0.25 / figure.get_figheight(), 1, 1 - 0.25 / figure.get_figheight())
        )


def stock_section(page: Page, found: Estimates, labels: Sequence[str], width: float) -> None:
    trees, mixes = found.estate.model.plots.trees, found.mixes
    if trees is None or mixes is None:
        return
    page.heading("Diameters and species")
    page.text(
        "Each stand gets the trees of the plots that are most like it, mixed so that they add up "
        "to its own totals. The stock table has the figures for every stand."
    )
    amount = "volume" if "volume" in trees.quantities else "basal_area"
    if (estate := mixes.weights[-1].toarray()[0]).any():
        figure, every = figures.panels(2, width=4.8)
        for axes, quantity in zip(every, ("stems", amount), strict=True):
            distribution(axes, trees, estate, quantity, width)
        _legend(figure, every[0])
        page.figure(figure, f"The whole estate, in classes of {width:g} cm.")
    stands = mixes.weights[: len(labels)]
    totals = stands @ trees.by_plot(trees.of(amount), stands.shape[1]) * found.areas["net_ha"]
    largest = [
        n for n in np.argsort(-totals, kind="stable")[:_MOST_STANDS].tolist() if totals[n] > 0
    ]
    if len(labels) > 1 and largest:
        figure, every = figures.panels(len(largest), height=2.4)
        for axes, stand in zip(every, largest, strict=True):
            distribution(axes, trees, stands[stand].toarray()[0], "stems", width)
            figures.title(axes, labels[stand])
        _legend(figure, every[0])
        page.figure(figure, f"The stands that hold the most {amount.replace('_', ' ')}.")
    tree_skill(page, found.estate.model, width)


def tree_skill(page: Page, model: Model, width: float = 5) -> None:
    if (trees := model.plots.trees) is None:
        return
    plots = model.plots
    observed = trees.by_plot(trees.of("stems"), len(plots), trees.classes(width))
    predicted = held_out_sums(model, observed, Run())
    average = np.broadcast_to(observed.mean(axis=0), observed.shape)
    own, plain = (np.nanmean(error_index(observed, each)) for each in (predicted, average))
    page.text(
        f"On plots that the model had not seen, the error index of the diameters is {own:.2f}: "
        f"{own:.0%} of a plot's stems are put in the wrong {width:g} cm class. Giving every plot "
        f"the average of all plots would misplace {plain:.0%}. Much of that is chance in a small "
        "plot, so a whole stand is closer."
    )
    rows = [
        _part_row(model, response, fit.held_out)
        for response, fit in zip(model.responses, model.fits, strict=True)
        if response.of_trees == PART
    ]
    if rows:
        titles = (
            "Part",
            "Typical error on a plot (%)",
            "R² of its amount",
            "R² of its share",
            "In words",
        )
        columns = dict(zip(titles, zip(*rows, strict=True), strict=True))
        page.table(columns, "Products and species, on plots that the model had not seen")


def _part_row(model: Model, part: Observed, held_out: Array) -> tuple[Any, ...]:
    """An amount can look well predicted merely because its total is. Its share tells the truth."""
    scores, number = (
        score(part.values, held_out),
        [r.name for r in model.responses].index(part.name),
    )
    total = next(
        (s.total for s in model.relations.sums if number in s.parts and len(s.parts) > 1), None
    )
    if total is None:
        return part.title, scores.rmse_pct, f"{scores.r2:.2f}", "–", ""
    whole, predicted = model.responses[total].values, model.fits[total].held_out
    known = (whole > 0) & (predicted > 0)
    shares, weights = part.values[known] / whole[known], whole[known]
    misses, spread = (
        weights @ (shares - guess) ** 2
        for guess in (held_out[known] / predicted[known], np.average(shares, weights=weights))
    )
    r2 = 1 - misses / spread if spread else 0.0
    words = next(text for least, text in _SKILLS if r2 >= least)
    return part.title, scores.rmse_pct, f"{scores.r2:.2f}", f"{r2:.2f}", words

"""Report sections on diameters, species and products, and on how far to trust them."""

from collections.abc import Sequence

import numpy as np

from ..areas.estimates import Estimates
from ..areas.stock.table import species_names
from ..client.charts import diameter_chart
from ..client.standsheets import StockRows
from ..geo.arrays import Array
from ..models.model import Model
from ..models.scores import score
from ..models.treelists.heldout import error_index, held_out_sums
from ..models.treelists.plottrees import PlotTrees
from ..models.treelists.responses import products_of
from ..runtime.run import Run
from ..tables.layer import Layer
from ..tables.quantities import main_amount
from .page import Page

_MOST_STANDS = 6
# The R² of a part's share, and what it means
_SKILLS = (
    (0.7, "Well told from the rest"),
    (0.4, "Fairly well told from the rest"),
    (0.15, "Poorly told from the rest"),
    (-np.inf, "Not told from the rest: its share is about the plots' average"),
)


def stock_section(page: Page, found: Estimates, labels: Sequence[str], table: Layer | None) -> None:
    if table is None or not len(table):
        return
    page.heading("Diameters and species")
    page.text(
        "Each stand gets the trees of the plots that are most like it, mixed so that they add up "
        "to its own totals. The stock table has the figures for every stand."
    )
    stock, width = StockRows(table), round(table["dbh_to"][0] - table["dbh_from"][0], 6)
    if estate := stock.of(found.totals["name"][-1], found.totals["level"][-1]):
        charts = [
            diameter_chart(estate, each, stock.colours, "") for each in ("stems", stock.amount)
        ]
        page.charts(charts, f"The whole estate, in classes of {width:g} cm.")
    stands = [stock.of(label) for label in labels]
    totals = [rows[stock.amount].sum() if rows else 0 for rows in stands] * found.areas["net_ha"]
    largest = [n for n in np.argsort(-totals, kind="stable")[:_MOST_STANDS].tolist() if stands[n]]
    if len(labels) > 1 and largest:
        charts = [diameter_chart(stands[n], "stems", stock.colours, labels[n]) for n in largest]
        page.charts(
            charts, f"The stands that hold the most {stock.amount.replace('_', ' ')}.", 0.78
        )
    tree_skill(page, found.estate.model, width)


def tree_skill(page: Page, model: Model, width: float = 5) -> None:
    if (trees := model.plots.trees) is None:
        return
    count, amount = len(model.plots), main_amount(trees.quantities)
    stems = trees.by_plot(trees.of("stems"), count, trees.classes(width))
    parts = {name: trees.by_plot(each, count) for name, each in _parts(trees, amount).items()}
    observed = np.column_stack([stems, trees.by_plot(trees.of(amount), count), *parts.values()])
    predicted, classes = held_out_sums(model, observed, Run()), stems.shape[1]
    average = np.broadcast_to(stems.mean(axis=0), stems.shape)
    own, plain = (
        np.nanmean(error_index(stems, each)) for each in (predicted[:, :classes], average)
    )
    page.text(
        f"On plots that the model had not seen, the error index of the diameters is {own:.2f}: "
        f"{own:.0%} of a plot's stems are put in the wrong {width:g} cm class. Giving every plot "
        f"the average of all plots would misplace {plain:.0%}. Some of that is chance in a small "
        "plot, so a whole stand is closer."
    )
    total, *pairs = zip(observed.T[classes:], predicted.T[classes:], strict=True)
    if rows := [(name, *_skill(pair, total)) for name, pair in zip(parts, pairs, strict=True)]:
        titles = ("Part", "Share (%)", "Typical error on a plot (%)", "R² of its share", "In words")
        columns = dict(zip(titles, zip(*rows, strict=True), strict=True))
        page.table(
            columns,
            f"Parts of the {amount.replace('_', ' ')}, on plots that the model had not seen",
        )


def _parts(trees: PlotTrees, amount: str) -> dict[str, Array]:
    """By tree, for each product, group and species that is only a part of the whole."""
    values = trees.of(amount)
    parts = {f"Product: {n.removeprefix('volume_')}": trees.of(n) for n in products_of(trees)}
    for kind, names in (("Group", trees.groups), ("Species", species_names(trees))):
        own = np.array(names, object)[trees.species] if names else np.empty(0)
        parts |= {f"{kind}: {name}": values * (own == name) for name in sorted(set(own))}
    return {name: each for name, each in parts.items() if 0 < each.sum() < values.sum()}


def _skill(part: tuple[Array, Array], total: tuple[Array, Array]) -> tuple[str, str, str, str]:
    """Each is observed and predicted. An amount can look well predicted because its total is."""
    known = (total[0] > 0) & (total[1] > 0)
    shares, guesses = (own[known] / whole[known] for own, whole in zip(part, total, strict=True))
    mean = part[0].sum() / total[0].sum()
    misses, spread = (total[0][known] @ (shares - guess) ** 2 for guess in (guesses, mean))
    r2 = 1 - misses / spread if spread else 0.0
    words = next(text for least, text in _SKILLS if r2 >= least)
    return f"{100 * mean:.1f}", f"{score(*part).rmse_pct:.0f}", f"{r2:.2f}", words

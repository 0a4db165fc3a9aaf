"""Stacked bar charts, as SVG. An atlas has thousands, for which matplotlib is too slow."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..basics.colours import GREY, PALETTE
from ..geo.arrays import Array
from ..tables.quantities import QUANTITIES, TREE_SPECIES, titled
from .rounding import round_limits
from .templates import template

WIDTH, HEIGHT = 420, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 408, 28, 190
_MOST_SPECIES, _LONGEST_NAME = 6, 22
_OTHERS = "Other species"


def _bar_chart(
    edges: Array, series: Mapping[str, Array], colours: Mapping[str, str], titles: Sequence[str]
) -> str:
    """`titles` are those of the chart, and of its axes across and up."""
    tops = np.cumsum(list(series.values()), axis=0)
    levels = round_limits(0, tops.max() or 1, 5)

    def x(value: Any) -> Any:
        return np.interp(value, edges[[0, -1]], (_LEFT, _RIGHT)).round(1)

    def y(value: Any) -> Any:
        return np.interp(value, (0, levels[-1]), (_BOTTOM, _TOP)).round(1)

    lefts, width = x(edges[:-1] + 0.06 * np.diff(edges)), 0.88 * (_RIGHT - _LEFT) / (len(edges) - 1)
    bars = [
        (left, top, round(bottom - top, 1), colours[name])
        for (name, values), upto in zip(series.items(), tops, strict=True)
        for left, top, bottom in zip(lefts, y(upto), y(upto - values), strict=True)
        if bottom > top
    ]
    ticks = edges[:: -(-len(edges) // 10)]
    return template(Path(__file__).with_name("chart.svg")).render(
        size=(WIDTH, HEIGHT),
        frame=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        titles=[_fitted(title, 55) for title in titles],
        bars=bars,
        width=round(width, 1),
        across=[(x(value), f"{value:,.10g}") for value in ticks],
        up=[(y(value), f"{value:,.10g}") for value in levels],
        legend=[(_fitted(name, _LONGEST_NAME), colours[name]) for name in series],
    )


def _fitted(text: str, most: int) -> str:
    text = re.sub(r"[\x00-\x1f]", " ", text)  # XML allows none of these.
    return text if len(text) <= most else text[: most - 1] + "…"


def species_colours(stock: Mapping[str, Array]) -> dict[str, str]:
    """For the commonest in a whole stock table, so that each has one colour in every chart."""
    names, kinds = np.unique(stock[TREE_SPECIES].astype(str), return_inverse=True)
    order = names[np.argsort(-np.bincount(kinds, stock["basal_area"]), kind="stable")].tolist()
    shown = order if len(order) <= _MOST_SPECIES else order[: _MOST_SPECIES - 1]
    return dict(zip(shown, PALETTE, strict=False))


def diameter_chart(
    rows: Mapping[str, Array], quantity: str, colours: Mapping[str, str], title: str
) -> str:
    """From one area's rows of the stock table."""
    width = float(rows["dbh_to"][0] - rows["dbh_from"][0])
    classes, amounts = np.rint(rows["dbh_from"] / width).astype(np.int64), rows[quantity]
    names = np.array([name if name in colours else _OTHERS for name in rows[TREE_SPECIES]])
    series = {
        name: np.bincount(classes, amounts * (names == name))
        for name in (*colours, _OTHERS)
        if name in names
    }
    edges, known = (np.arange(classes.max() + 2) * width).round(6), QUANTITIES[quantity]
    titles = (title, "Diameter (cm)", titled(known.label, known.unit))
    return _bar_chart(edges, series, {**colours, _OTHERS: GREY}, titles)


def rank_chart(means: Array, own: float, label: str) -> str:
    """Where one stand's mean lies among those of all."""
    known = means[np.isfinite(means)]
    edges = np.array(round_limits(known.min(), known.max(), 18))
    counts = np.histogram(known, edges)[0]
    is_own = np.histogram([own], edges)[0] > 0
    series = {"Stands like this one": counts * is_own, "Other stands": counts * ~is_own}
    colours = dict(zip(series, (PALETTE[5], GREY), strict=True))
    return _bar_chart(edges, series, colours, ("Among all stands", label, "Number of stands"))

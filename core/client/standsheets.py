"""One stand's figures, for the atlas and the inspector. They come from the saved tables alone."""

import base64
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..areas.columns import LIKE_PLOTS, OWN_PLOTS, STAND_KEY, STOCK_FIELDS, Estimated, estimated_in
from ..areas.statuswords import GRAVE, MEANINGS, statuses_in
from ..geo.arrays import Array
from ..tables.layer import Layer
from ..tables.quantities import QUANTITIES, TREE_SPECIES, main_amount
from ..tables.units import Unit
from .charts import diameter_chart, rank_chart, species_colours
from .rounding import number, with_unit
from .templates import macros

_MOST_SPECIES = 7
BLOCKS = Path(__file__).with_name("standsheet.html")


@dataclass(frozen=True)
class StandSheet:
    """All but the name and the chart are HTML, of the kind that Qt can show."""

    name: str
    status: str
    figures: str
    species: str
    plots: str
    chart: str  # an SVG in base 64; empty for a stand without an estimate


class StockRows:
    """A stock table's rows by area."""

    def __init__(self, stock: Layer) -> None:
        names = [name for name in (*STOCK_FIELDS[3:], "volume") if name in stock.columns]
        self._columns = {name: stock.table.numbers(name) for name in names}
        self._columns[TREE_SPECIES] = np.array(stock.table.texts(TREE_SPECIES), object)
        self.amount = main_amount(names)
        self.colours = species_colours(self._columns)
        self._rows: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, area in enumerate(zip(*map(stock.table.texts, STOCK_FIELDS[:2]), strict=True)):
            self._rows[area].append(row)

    def of(self, name: str, level: str = "stand") -> dict[str, Array]:
        """Empty for an area that has none."""
        rows = self._rows.get((level, name))
        return {key: cells[rows] for key, cells in self._columns.items()} if rows else {}


class StandSheets:
    def __init__(self, stands: Layer, stocks: Sequence[Layer] = ()) -> None:
        """Of several stock tables, a stand takes the one that adds up to its own figures."""
        self._table, self._stocks = stands.table, list(map(StockRows, stocks))
        self.responses = estimated_in(stands.columns, stands.aliases)
        ours = stands.columns[stands.columns.index("area_ha") :]
        self._numbers = {n: v for n in ours if (v := stands.table.numbers_if_any(n)) is not None}
        self._texts = {
            n: stands.table.texts(n)
            for n in ours
            if n in (STAND_KEY, OWN_PLOTS, LIKE_PLOTS, "status")
        }
        self._names = self._texts.get(STAND_KEY) or stands.table.distinct_labels()

    def of(self, row: int, most_figures: int | None = None) -> StandSheet:
        blocks, first = macros(BLOCKS), self.responses[0]
        area, net = (self._numbers[name][row] for name in ("area_ha", "net_ha"))
        statuses = [(s, s in GRAVE, MEANINGS[s]) for s in statuses_in(self._texts["status"][row])]
        figures = [self._figures(response, row) for response in self.responses[:most_figures]]
        plots = [self._texts[name][row] for name in (OWN_PLOTS, LIKE_PLOTS) if name in self._texts]
        means, chart, species = self._numbers[f"{first.name}_mean"], "", ""
        if found := next(self._stock_of(row), None):
            stock, rows = found
            chart = diameter_chart(rows, "stems", stock.colours, "Diameters")
            species = blocks.species(*_by_species(rows))
        elif np.isfinite(means[row]) and net > 0:
            chart = rank_chart(
                np.where(self._numbers["net_ha"] > 0, means, np.nan), means[row], first.title
            )
        return StandSheet(
            self._names[row],
            str(blocks.status(number(area, max(area, 1)), number(net, max(net, 1)), statuses)),
            str(blocks.figures(first.interval, figures, len(self.responses) - len(figures)))
            if net > 0
            else "",
            str(species),
            str(blocks.plots(*plots)) if plots and net > 0 else "",
            base64.b64encode(chart.encode()).decode(),
        )

    def _figures(self, response: Estimated, row: int) -> list[str]:
        mean, low, high, percent, total = (
            values[row]
            if (values := self._numbers.get(f"{response.name}_{end}")) is not None
            else np.nan
            for end in ("mean", "lo", "hi", "pm_pct", "total")
        )
        largest = np.nanmax(np.abs(self._numbers[f"{response.name}_mean"]), initial=0)
        like = np.nanmax([abs(mean), high / 2, largest / 3])
        return [
            response.title,
            number(mean, like),
            f"{number(low, like)} to {number(high, like)}" if np.isfinite(high) else "–",
            "–"
            if not np.isfinite(percent)
            else f"± {percent:.0f}%"
            if percent <= 100
            else "> ± 100%",
            with_unit(total, response.total_unit, max(total, 10)) if np.isfinite(total) else "",
        ]

    def _stock_of(self, row: int) -> Iterator[tuple[StockRows, dict[str, Array]]]:
        means = [
            self._numbers[f"{r.name}_mean"][row] * Unit.of(r.unit).factor for r in self.responses
        ]
        for stock in self._stocks:
            rows = stock.of(self._names[row])
            sums = [rows[name].sum() for name in ("basal_area", stock.amount)] if rows else [np.nan]
            if all(np.isclose(means, each, rtol=1e-3).any() for each in sums):
                yield stock, rows


def _by_species(rows: Mapping[str, Array]) -> tuple[list[str], list[list[str]]]:
    """The headings and the rows."""
    names, kinds = np.unique(rows[TREE_SPECIES].astype(str), return_inverse=True)
    shown = [name for name in ("stems", "basal_area", "volume") if name in rows]
    sums = np.column_stack([np.bincount(kinds, rows[name]) for name in shown])
    order = np.argsort(-sums[:, 1], kind="stable")
    labels, sums = names[order].tolist(), sums[order]
    if len(labels) > _MOST_SPECIES:
        last = _MOST_SPECIES - 1
        labels[last:], sums = ["Other species"], np.vstack([sums[:last], sums[last:].sum(axis=0)])
    sizes = np.maximum(sums.sum(axis=0), 1)
    headings = [f"{QUANTITIES[name].label}\n({QUANTITIES[name].unit})" for name in shown]
    return headings, [
        [label, *map(number, own, sizes)] for label, own in zip(labels, sums, strict=True)
    ]

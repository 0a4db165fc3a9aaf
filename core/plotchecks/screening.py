"""Judges the training plots against the lidar: all together, and then each by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import StandwiseError, counted, listing
from ..geo.arrays import Array
from ..models.plots import Plots
from ..plotcolumns import PredictorColumns
from ..runtime.run import Run
from ..tables import Table
from ..tables.quantities import QUANTITIES, TREE_ROWS, TREES_COUNTED, total_dimension
from ..tables.units import STEMS, Unit
from .blunders import blunders
from .canopy import Canopy, check_amount, check_sizes
from .responses import totals_in, unit_of

_MOST_LEFT_OUT = 0.1
_CAUSES = (
    "The usual causes are a typing error, trees missing from the tree list, a wrong position, or a "
    "felling between the flight and the field work."
)


@dataclass(frozen=True)
class Screening:
    table: Table
    rows: Array  # of the table, that are the plots
    measured: PredictorColumns
    units: Mapping[str, str]
    vouched: Array  # by plot
    is_probability_sample: bool

    def without_blunders(self, plots: Plots, run: Run) -> Plots:
        canopy, totals = Canopy.of(self.measured, self.rows), self._totals(plots)
        if canopy and not self.vouched.all():
            self._check_scale(totals, [r.name for r in plots.responses], canopy)
        counts = self.table.find(TREE_ROWS) or self.table.find(TREES_COUNTED)
        trees = self.table.numbers_if_any(counts) if counts else None
        was_measured = np.zeros(len(plots), bool) if trees is None else trees[self.rows] > 0
        x = plots.x[:, [not p.classes for p in plots.predictors]]
        reasons: dict[int, str] = {}
        for name, values in totals.items():
            reasons = blunders(name, values, x, canopy, was_measured) | reasons
        reasons = {row: reasons[row] for row in sorted(reasons) if not self.vouched[row]}
        if not reasons:
            return plots
        found = {plots.labels[row]: reason for row, reason in reasons.items()}
        self._report(found, len(plots), run)
        kept = plots.rows(np.delete(np.arange(len(plots)), list(reasons)))
        return replace(kept, left_out=plots.left_out | found, blunders=tuple(found))

    @property
    def _is_metric(self) -> bool:
        return not any(Unit.of(unit).factor != 1 or not name for name, unit in self.units.items())

    def _totals(self, plots: Plots) -> dict[str, Array]:
        """Those among the responses, or else one that the table has beside them."""
        every = {
            name: values[self.rows]
            for name, values in totals_in(self.table).items()
            if total_dimension(name) != STEMS and name not in self.measured.recipes
        }
        asked = {r.name: r.values for r in plots.responses if r.name in every}
        predictors = {predictor.name for predictor in plots.predictors}
        fields = map(self.table.find, QUANTITIES)
        ours = [name for name in fields if name and name in every and name not in predictors]
        return asked or {name: every[name] for name in ours[:1]}

    def _check_scale(self, totals: dict[str, Array], asked: list[str], canopy: Canopy) -> None:
        table, fields = self.table, {name: self.table.find(name) for name in QUANTITIES}
        ours = {
            name: (numbers[self.rows], unit_of(field, table, self.units))
            for name, field in fields.items()
            # Beside a response in other units, what was not asked for has unknown ones.
            if field
            and (field in asked or self._is_metric)
            and (numbers := table.numbers_if_any(field)) is not None
        }
        for name, values in totals.items():
            unit = unit_of(name, table, self.units)
            dimension = unit.dimension or total_dimension(name)
            check_amount(name, values, unit, dimension, canopy)
        check_sizes(ours, canopy)

    def _report(self, found: dict[str, str], count: int, run: Run) -> None:
        named = "; ".join(f"{label}: {reason}" for label, reason in list(found.items())[:30])
        named += f"; and {listing(list(found)[30:], 100)}" * (len(found) > 30)
        is_many = len(found) > _MOST_LEFT_OUT * count
        if is_many or self.is_probability_sample:
            why = "they are over a tenth" if is_many else "they are part of a probability sample"
            raise StandwiseError(
                f"{len(found)} of {count:,} plots contradict the lidar. They are not left out "
                f"unasked, because {why}. {named}. {_CAUSES} Correct them, or name them in EXCLUDE "
                "if they are wrong, or in KEEP if they are true."
            )
        run.warn(
            "plots",
            f"Left out {counted(len(found), 'plot')} that the lidar contradicts. {named}.",
            f"{_CAUSES} Leaving out a true plot biases the total: name such a plot in KEEP.",
            found,
        )

"""A tree list's measurements, and which of its rows count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..choices import DBH_UNITS, HEIGHT_UNITS
from ..errors import StandwiseError, counted, listing
from ..geo.arrays import Array
from ..runtime.run import Run
from ..tables import Table
from ..tables.names import text_of
from ..tables.units import Unit

_LIVING = {"l", "live", "alive", "living", "lebend", "vivant", "vivo", "viva", "levande", "elävä"}
_MOST_VALUES = 12  # in a field of codes


@dataclass(frozen=True)
class TreeList:
    """The table of trees, and which of its fields hold what."""

    table: Table
    plot: str
    dbh: str
    height: str | None = None
    species: str | None = None
    count: str | None = None  # how many trees a row stands for
    dbh_unit: str = "cm"
    height_unit: str = "m"
    min_dbh: float = 0.0  # cm
    wanted: Array | None = None  # by row, such as the living trees
    filter_fields: Sequence[str] = ()  # on which `wanted` rests

    @property
    def dbh_as_read(self) -> str:
        return f"{self.dbh}, read as {self.dbh_unit} (DBH_UNIT)"

    @property
    def height_as_read(self) -> str:
        return f"{self.height}, read as {self.height_unit} (HEIGHT_UNIT)"

    def measurements(self, used: Array, vouched: Array) -> tuple[Array, Array, Array]:
        """Diameters in cm, heights in m and counts.

        Rows that are not `used` may hold any number.
        """
        table, doubted = self.table, used & ~vouched
        dbh = self._lengths(self.dbh, self.dbh_unit, "DBH_UNIT", doubted) * DBH_UNITS[self.dbh_unit]
        height = np.full(table.rows, np.nan)
        if self.height:
            height = self._lengths(self.height, self.height_unit, "HEIGHT_UNIT", doubted)
            height *= HEIGHT_UNITS[self.height_unit]
        height[height == 0] = np.nan  # Field recorders write 0 for "not measured".
        count = table.measurements(self.count, doubted) if self.count else np.ones(table.rows)
        table.refuse(used & (dbh > 0) & ~(count >= 0), f"{self.count} is empty or negative")
        return dbh, height, count

    def _lengths(self, field: str, unit: str, parameter: str, used: Array) -> Array:
        stated = self.table.units.get(self.table.field(field))
        if stated and Unit.of(stated) != Unit.of(unit):
            raise StandwiseError(
                f"{self.table.name} gives {field} in {stated}, but {parameter} is {unit}."
            )
        return self.table.measurements(field, used)


def removed_by_filter(
    trees: TreeList, plot: Array, ids: Array, vouched: Array, run: Run
) -> dict[str, int]:
    """How many rows the filter removes, by their values. Another spelling must not empty a plot."""
    if trees.wanted is None:
        return {}
    kept, removed = trees.wanted & (plot >= 0), ~trees.wanted & (plot >= 0)
    codes = {
        field: np.array(list(map(text_of, cells)))
        for field in trees.filter_fields
        if len(set(cells := trees.table.columns[field])) <= _MOST_VALUES
        or trees.table.holds_words(field)
    }
    described = (
        ", ".join(f"{field} '{texts[row]}'" for field, texts in codes.items())
        for row in np.flatnonzero(removed).tolist()
    )
    counts = dict(Counter(described).most_common())
    if counts:
        by_value = listing(f"{count:,} with {values}" for values, count in counts.items())
        cause = f"FILTER removes {removed.sum():,} rows{f': {by_value}' * bool(codes)}."
        run.note("trees", cause)
    emptied = (np.bincount(plot[kept], minlength=len(ids)) == 0) & ~vouched
    for field, texts in codes.items():
        passing = set(texts[kept].tolist())
        for value in sorted(set(texts[removed].tolist()) - passing):
            if alike := [other for other in sorted(passing) if _means_the_same(value, other)]:
                rows = removed & (texts == value)
                cause = f"FILTER keeps the {field} '{alike[0]}', but removes {rows.sum():,} rows "
                cause += f"with '{value}'"
                advice = "Spell the values in one way, or name each spelling in FILTER."
                if len(lost := ids[np.unique(plot[rows & emptied[plot]])]):
                    raise StandwiseError(
                        f"{cause}, and so empties {counted(len(lost), 'plot')}: {listing(lost)}. "
                        f"{advice} If those plots really have no such trees, name them in KEEP."
                    )
                run.warn("trees", f"{cause}.", advice)
    return counts


def _means_the_same(removed: str, kept: str) -> bool:
    """
    >>> [_means_the_same(value, "Live") for value in ("live.", "Lvie", "L", "", "Dead")]
    [True, True, True, True, False]
    """
    first, second = ("".join(filter(str.isalnum, text.casefold())) for text in (removed, kept))
    if second in _LIVING and (not first or first in _LIVING):
        return True
    is_jumbled = second in _LIVING and sorted(first) == sorted(second)
    return is_jumbled or (first == second and not first.isdigit())

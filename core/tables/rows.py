"""Some rows of a table, as a user's own function sees them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from . import Table


class Rows(Mapping[str, Array]):
    """Columns by name: numbers with NaN for empty, also if stored as text; else the cells.

    >>> Rows(Table("trees", {"dbh": ["12,5", None]}, 2), np.array([0, 1]))["DBH"].tolist()
    [12.5, nan]
    """

    def __init__(self, table: Table, positions: Array) -> None:
        self._table, self.positions = table, positions
        self.fields_read: dict[str, None] = {}  # in order

    def __getitem__(self, name: str) -> Array:
        field = self._table.field(name)
        self.fields_read[field] = None
        numbers = self._table.numbers_if_any(field)
        cells = np.array(self._table.columns[field], object) if numbers is None else numbers
        return cells[self.positions]

    def __contains__(self, name: object) -> bool:
        return self._table.find(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.columns)

    def __len__(self) -> int:
        return len(self._table.columns)


def one_number_each(values: Any, count: int, parameter: str) -> Array:
    """What a user's function returned, as `count` numbers."""
    try:
        return np.broadcast_to(np.asarray(values, float), count)
    except (TypeError, ValueError) as error:
        raise StandwiseError(
            f"{parameter} must give one number for each of {count:,} rows."
        ) from error

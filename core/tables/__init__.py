"""Columns of users' tables: finding them by name, and reading their numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from .missing import typed_codes
from .names import UNREADABLE, column_number, find_name, text_of
from .numbers import BadCellError, is_filled, looks_numeric, needs_decimal_commas, read_numbers

_MEASURED = re.compile(r"-?(\d+[.,]\d{3,}|\d{4,}[.,]\d+)")  # 12.1 may be a cluster's first plot.
_SAVE_AS_UTF8 = "Set the layer's encoding, or give the file's path instead of the layer"


@dataclass(frozen=True)
class Table:
    """Cells as the layer gave them, by column; None is an empty cell."""

    name: str
    columns: dict[str, Sequence[Any]]
    rows: int
    cuts_names: bool = False  # as a shapefile does
    # Of a text file or a sheet:
    lines: Sequence[int] | None = None  # where each row stands in it, from 1
    lettered: Sequence[str] = ()  # the names of its columns A, B, C …
    units: Mapping[str, str] = default(default_factory=dict)  # from a row below its header

    def __post_init__(self) -> None:
        if uneven := [name for name, cells in self.columns.items() if len(cells) != self.rows]:
            raise StandwiseError(f"In {self.name}, {listing(uneven)} must have {self.rows} rows.")

    def find(self, field: str) -> str | None:
        found = find_name(str(field), self.columns, "field", self.name, self.cuts_names)
        if found is None and (number := column_number(str(field))) is not None:
            return next((n for n in self.lettered[number : number + 1] if n in self.columns), None)
        return found

    def field(self, wanted: str) -> str:
        found = self.find(wanted)
        if found is None:
            raise StandwiseError(
                f"{self.name} has no field '{wanted}'. Its fields are: "
                f"{listing(self.columns, 40) or 'none'}.{self._header_hint()}"
            )
        return found

    def require_rows(self) -> None:
        if not self.rows:
            raise StandwiseError(f"{self.name} has no rows.{self._header_hint()}")

    def _header_hint(self) -> str:
        if UNREADABLE in "".join(self.columns):
            return f" {_SAVE_AS_UTF8}."
        if len(self.columns) == 1 or any(column_number(name) is not None for name in self.columns):
            return " One row near the top must hold the field names, each in a cell of its own."
        return ""

    def only(self, rows: Sequence[int]) -> "Table":
        def picked(cells: Sequence[Any]) -> list[Any]:
            return [cells[row] for row in rows]

        columns: dict[str, Any] = {name: picked(cells) for name, cells in self.columns.items()}
        lines = picked(self.lines) if self.lines else None
        return replace(self, columns=columns, rows=len(rows), lines=lines)

    def with_only(self, fields: Iterable[str]) -> "Table":
        return replace(self, columns={name: self.columns[name] for name in map(self.field, fields)})

    def where(self, rows: Iterable[int]) -> str:
        """Rows for a message, counted from 1.

        >>> Table("trees", {}, 2, lines=[4, 6]).where([1])
        'row 2 (line 6 of the file)'
        """
        rows = sorted(rows)
        plural = "s" * (len(rows) > 1)
        text = f"row{plural} {listing(row + 1 for row in rows)}"
        if self.lines:
            text += f" (line{plural} {listing(self.lines[row] for row in rows)} of the file)"
        return text

    def refuse(self, flags: Array, problem: str, advice: str = "") -> None:
        """Stop if any row is flagged."""
        if flags.any():
            rows = self.where(np.flatnonzero(flags).tolist())
            raise StandwiseError(f"In {self.name}, {problem}: {rows}. {advice}".strip())

    def texts(self, field: str) -> list[str]:
        """For a field that names or groups rows, in which every letter matters."""
        field = self.field(field)
        texts = [text_of(cell) for cell in self.columns[field]]
        if UNREADABLE in "".join(texts):
            row = next(row for row, text in enumerate(texts) if UNREADABLE in text)
            raise self._bad_cell(field, row, f"has letters that cannot be read. {_SAVE_AS_UTF8}")
        return texts

    def id_field(self) -> str | None:
        """The first field that tells all rows apart."""
        for field, cells in self.columns.items():
            if field.lower() != "fid" and not any(isinstance(cell, float) for cell in cells):
                filled = [text for text in map(text_of, cells) if text]
                is_measured = any(map(_MEASURED.fullmatch, filled[:20]))
                if len(set(filled)) == len(filled) > 0.9 * self.rows and not is_measured:
                    return field
        return None

    def labels(self, id_field: str | None = None) -> list[str]:
        """A name for each row."""
        field = self.field(id_field) if id_field else self.id_field()
        texts = map(text_of, self.columns[field]) if field else [""] * self.rows
        return [text or f"row {row + 1}" for row, text in enumerate(texts)]

    def distinct_labels(self, id_field: str | None = None) -> list[str]:
        """Rows that share a name get their number with it."""
        counts = Counter(labels := self.labels(id_field))
        return [f"{n} (row {row + 1})" if counts[n] > 1 else n for row, n in enumerate(labels)]

    def holds_words(self, field: str) -> bool:
        """Whether most cells are no numbers, which is more than a slip in a column of numbers."""
        texts = [text for text in self.texts(field) if is_filled(text)]
        return 2 * sum(map(looks_numeric, texts)) < len(texts)

    def numbers(self, field: str) -> Array:
        """A column as numbers, NaN where empty. Its cells together settle the decimal mark.

        >>> Table("plots", {"v": [" 1,5", "NA", "1,234"]}, 3).numbers("v").tolist()
        [1.5, nan, 1.234]
        """
        field = self.field(field)
        try:
            return read_numbers(self.columns[field], self._field_with_decimal_commas)
        except BadCellError as error:
            raise self._bad_cell(field, error.row, error.problem) from None

    def numbers_if_any(self, field: str) -> Array | None:
        """For a field that was not asked for, and so must stop nothing."""
        try:
            return self.numbers(field)
        except StandwiseError:
            return None

    def measurements(self, field: str, used: Array | bool = True) -> Array:
        """Numbers among which no code stands for a missing one, in the rows that are `used`."""
        values = self.numbers(field)
        codes = typed_codes(np.where(used, values, np.nan))
        if codes.any():
            held = listing(f"{code:g}" for code in np.unique(values[codes]))
            problem = (
                f"{self.field(field)} holds {held}, which looks like a code for a missing value"
            )
            self.refuse(codes, problem, "Empty those cells.")
        return values

    def _field_with_decimal_commas(self) -> str | None:
        return next((f for f, cells in self.columns.items() if needs_decimal_commas(cells)), None)

    def _bad_cell(self, field: str, row: int, problem: str) -> StandwiseError:
        cell, where = self.columns[field][row], self.where([row])
        return StandwiseError(f"In {self.name}, '{cell}' in the field {field}, {where}, {problem}.")

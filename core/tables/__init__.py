"""Columns of users' tables: finding them by name, and reading their numbers."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from .missing import is_missing_code
from .names import find_name, text_of
from .numbers import BadCellError, is_filled, needs_decimal_commas, read_numbers

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean"}
_FOOT_ROWS = 4
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_SAVE_AS_UTF8 = "Save the table as CSV UTF-8 or XLSX, or set the layer's encoding"


@dataclass(frozen=True)
class Table:
    """Cells as the layer gave them, by column; None is an empty cell."""

    name: str
    columns: dict[str, Sequence[Any]]
    rows: int

    def __post_init__(self) -> None:
        if uneven := [name for name, cells in self.columns.items() if len(cells) != self.rows]:
            raise StandwiseError(f"In {self.name}, {listing(uneven)} must have {self.rows} rows.")

    def find(self, field: str) -> str | None:
        return find_name(str(field), self.columns, "field", self.name)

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
        unnamed = sum(bool(re.fullmatch(r"field_?\d+", name, re.I)) for name in self.columns)
        if _UNREADABLE in "".join(self.columns):
            return f" {_SAVE_AS_UTF8}."
        if unnamed or len(self.columns) == 1:
            return (
                " The first row must hold the field names, with one separator between them: "
                "remove any title or empty row above it. In a workbook, name every column, and "
                "store numbers as numbers."
            )
        return ""

    def texts(self, field: str) -> list[str]:
        """For a field that names or groups rows, in which every letter matters."""
        field = self.field(field)
        texts = [text_of(cell) for cell in self.columns[field]]
        if _UNREADABLE in "".join(texts):
            row = next(row for row, text in enumerate(texts) if _UNREADABLE in text)
            raise self._bad_cell(field, row, f"has letters that cannot be read. {_SAVE_AS_UTF8}")
        return texts

    def labels(self) -> list[str]:
        """A name for each row, from the first field that tells all rows apart."""
        for field, cells in self.columns.items():
            if field.lower() != "fid" and not any(isinstance(cell, float) for cell in cells):
                texts = [text_of(cell) for cell in cells]
                filled = [text for text in texts if text]
                if len(set(filled)) == len(filled) > 0.9 * self.rows:
                    return [text or f"row {row + 1}" for row, text in enumerate(texts)]
        return [f"row {row + 1}" for row in range(self.rows)]

    def summary_rows(self, amounts: Sequence[Array]) -> Array:
        """Rows at the foot that sum up the others: by their label, or by one of the `amounts`."""
        found = np.zeros(self.rows, bool)
        foot = max(self.rows - _FOOT_ROWS, _FOOT_ROWS)
        for row in range(foot, self.rows):
            # A word that plots have too, such as the kind of tally, is no label of a summary.
            labelled = any(
                text_of(cells[row]).casefold().rstrip(":") in _SUMMARIES
                and cells[row] not in cells[:foot]
                for cells in self.columns.values()
            )
            above = [(values[row], values[:row][values[:row] > 0]) for values in amounts]
            found[row] = labelled or any(
                len(parts) > _FOOT_ROWS and math.isclose(total, parts.sum(), rel_tol=1e-3)
                for total, parts in above
            )
        return found

    def holds_words(self, field: str) -> bool:
        """Whether most cells are no numbers, which is more than a slip in a column of numbers."""
        texts = [text for text in self.texts(field) if is_filled(text)]
        numbers = sum(bool(re.fullmatch(r"[-+−]?[\d.,\s'’]+(e[+-]?\d+)?", t, re.I)) for t in texts)
        return 2 * numbers < len(texts)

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

    def measurements(self, field: str) -> Array:
        """Numbers among which no code stands for a missing one."""
        values = self.numbers(field)
        if len(codes := values[is_missing_code(values, whole_column=True)]):
            raise StandwiseError(
                f"In {self.name}, {self.field(field)} holds {codes[0]:g}, which looks like a "
                "code for a missing value. Empty those cells."
            )
        return values

    def _field_with_decimal_commas(self) -> str | None:
        return next((f for f, cells in self.columns.items() if needs_decimal_commas(cells)), None)

    def _bad_cell(self, field: str, row: int, problem: str) -> StandwiseError:
        cell = self.columns[field][row]
        return StandwiseError(f"In {self.name}, '{cell}' (field {field}, row {row + 1}) {problem}.")

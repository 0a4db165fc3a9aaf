"""Columns of users' tables: finding them by name, and reading their numbers."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array
from .errors import StandwiseError, listing

SHAPEFILE_NAME_LENGTH = 10
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "."}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean"}
_FOOT_ROWS = 4
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)(e[+-]?\d+)?", re.I | re.A)


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")


def text_of(cell: object) -> str:
    """Macs save é as two characters, and other systems as one."""
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


def find_name(wanted: str, names: Iterable[str], kind: str, source: str) -> str | None:
    """The one name that means `wanted`: as it is, in other letter case, or cut by a shapefile.

    >>> find_name("Volume_m3_ha", ["id", "VOLUME_M3_"], "field", "plots")
    'VOLUME_M3_'
    """
    names = list(names)
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    matches = [name for name in names if name.strip().casefold() == folded]
    if not matches and len(folded) > SHAPEFILE_NAME_LENGTH:
        cut = folded[:SHAPEFILE_NAME_LENGTH]
        matches = [name for name in names if name.casefold() == cut]
        # Where cut names collide, the later ones end in a number instead.
        numbered = re.compile(re.escape(cut[:-2]) + r"[_\d]\d")
        if matches:
            matches += [n for n in names if numbered.fullmatch(n.casefold()) and n not in matches]
    if len(matches) > 1:
        raise StandwiseError(f"In {source}, the {kind} '{wanted}' could be {listing(matches)}.")
    return matches[0] if matches else None


@dataclass(frozen=True)
class Table:
    """Cells as the layer gave them, by column; None is an empty cell."""

    name: str
    columns: dict[str, Sequence[Any]]
    rows: int

    def find(self, field: str) -> str | None:
        return find_name(field, self.columns, "field", self.name)

    def field(self, wanted: str) -> str:
        found = self.find(wanted)
        if found is None:
            raise StandwiseError(
                f"{self.name} has no field '{wanted}'. Its fields are: "
                f"{listing(self.columns, 40) or 'none'}.{self._header_hint()}"
            )
        return found

    def _header_hint(self) -> str:
        unnamed = sum(bool(re.fullmatch(r"field_?\d+", name, re.I)) for name in self.columns)
        if unnamed or len(self.columns) == 1:
            return (
                " The first row must hold the field names, with one separator between them: "
                "remove any title or empty row above it."
            )
        return ""

    def texts(self, field: str) -> list[str]:
        cells = self.columns[self.field(field)]
        return [text_of(cell) for cell in cells]

    def labels(self) -> list[str]:
        """A name for each row, from the first field that tells all rows apart."""
        for field, cells in self.columns.items():
            if field.lower() != "fid" and not any(isinstance(cell, float) for cell in cells):
                texts = self.texts(field)
                filled = [text for text in texts if text]
                if len(set(filled)) == len(filled) > 0.9 * self.rows:
                    return [text or f"row {row + 1}" for row, text in enumerate(texts)]
        return [f"row {row + 1}" for row in range(self.rows)]

    def summary_rows(self, amounts: Sequence[Array]) -> Array:
        """Rows at the foot that sum up the others: by their label, or by one of the `amounts`."""
        found = np.zeros(self.rows, bool)
        for row in range(max(self.rows - _FOOT_ROWS, _FOOT_ROWS), self.rows):
            words = {text_of(cells[row]).casefold().rstrip(":") for cells in self.columns.values()}
            above = [(values[row], values[:row][values[:row] > 0]) for values in amounts]
            found[row] = bool(words & _SUMMARIES) or any(
                len(parts) > _FOOT_ROWS and math.isclose(total, parts.sum(), rel_tol=1e-3)
                for total, parts in above
            )
        return found

    def holds_words(self, field: str) -> bool:
        """Whether most cells are no numbers, which is more than a slip in a column of numbers."""
        texts = [text for text in self.texts(field) if text.casefold() not in _MISSING]
        numbers = sum(bool(re.fullmatch(r"[-+−]?[\d.,\s'’]+(e[+-]?\d+)?", t, re.I)) for t in texts)
        return 2 * numbers < len(texts)

    def numbers(self, field: str) -> Array:
        """A column as numbers, NaN where empty. Its cells together settle the decimal mark.

        >>> Table("plots", {"v": [" 1,5", "NA", "1,234"]}, 3).numbers("v").tolist()
        [1.5, nan, 1.234]
        """
        field = self.field(field)
        values = np.full(self.rows, np.nan)
        texts = {}
        for row, cell in enumerate(self.columns[field]):
            if isinstance(cell, (int, float, np.number)):
                values[row] = cell
            elif cell is not None and str(cell).strip().casefold() not in _MISSING:
                texts[row] = _GROUPING_SPACE.sub("", str(cell).strip()).replace("−", "-")
        if self._has_decimal_commas(field, texts):
            texts = {row: text.replace(".", "").replace(",", ".") for row, text in texts.items()}
        for row, text in texts.items():
            values[row] = float(text.replace(",", ""))
        for row in np.flatnonzero(np.abs(values) == math.inf).tolist():
            raise self._bad_cell(field, row, "is not a finite number")
        return values

    def _has_decimal_commas(self, field: str, texts: dict[int, str]) -> bool:
        points = {row for row, text in texts.items() if _WITH_POINT.fullmatch(text)}
        commas = {row for row, text in texts.items() if _WITH_COMMA.fullmatch(text)}
        for row in sorted(texts.keys() - points - commas):
            raise self._bad_cell(field, row, "is not a number")
        if points - commas and commas - points:
            other = texts[min(points - commas)]
            problem = f"has a decimal comma, but '{other}' has a point. Use one of them throughout"
            raise self._bad_cell(field, min(commas - points), problem)
        if points == commas:
            for row in (row for row, text in texts.items() if "," in text):
                problem = "could have a decimal comma or a thousands separator. Remove the "
                raise self._bad_cell(field, row, problem + "separator, or use a decimal point")
        return bool(commas - points)

    def _bad_cell(self, field: str, row: int, problem: str) -> StandwiseError:
        cell = self.columns[field][row]
        return StandwiseError(f"In {self.name}, '{cell}' (field {field}, row {row + 1}) {problem}.")

"""Columns of users' tables: finding them by name, and reading their numbers."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import HUGE, Array

SHAPEFILE_NAME_LENGTH = 10
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "."}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean"}
_FOOT_ROWS = 4
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_SAVE_AS_UTF8 = "Save the table as CSV UTF-8 or XLSX, or set the layer's encoding"
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)(e[+-]?\d+)?", re.I | re.A)


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")


def text_of(cell: object) -> str:
    """Macs save é as two characters, and other systems as one."""
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


def _is_filled(text: str) -> bool:
    return text.casefold() not in _MISSING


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
        texts = [text for text in self.texts(field) if _is_filled(text)]
        numbers = sum(bool(re.fullmatch(r"[-+−]?[\d.,\s'’]+(e[+-]?\d+)?", t, re.I)) for t in texts)
        return 2 * numbers < len(texts)

    def numbers(self, field: str) -> Array:
        """A column as numbers, NaN where empty. Its cells together settle the decimal mark.

        >>> Table("plots", {"v": [" 1,5", "NA", "1,234"]}, 3).numbers("v").tolist()
        [1.5, nan, 1.234]
        """
        field = self.field(field)
        values = np.full(self.rows, np.nan)
        rows_by_text: defaultdict[str, list[int]] = defaultdict(list)
        for row, cell in enumerate(self.columns[field]):
            if isinstance(cell, (int, float, np.number)):
                values[row] = cell
            elif cell is not None:
                rows_by_text[str(cell)].append(row)
        # Measurements repeat, so each spelling is read once, at its first row.
        texts = {
            rows[0]: _GROUPING_SPACE.sub("", text.strip()).replace("−", "-")
            for text, rows in rows_by_text.items()
            if _is_filled(text.strip())
        }
        if self._has_decimal_commas(field, texts):
            texts = {row: text.replace(".", "").replace(",", ".") for row, text in texts.items()}
        for rows in rows_by_text.values():
            if rows[0] in texts:
                values[rows if len(rows) > 1 else rows[0]] = float(texts[rows[0]].replace(",", ""))
        for row in np.flatnonzero(np.abs(values) == math.inf).tolist():
            raise self._bad_cell(field, row, "is not a finite number")
        return values

    def measurements(self, field: str) -> Array:
        """Numbers among which no code stands for a missing one."""
        values = self.numbers(field)
        negative = np.unique(values[values < 0]).tolist()
        codes = values[np.abs(values) > HUGE].tolist()
        codes += negative * (negative in ([-9999], [-999], [-99]) and bool((values >= 0).any()))
        if codes:
            raise StandwiseError(
                f"In {self.name}, {self.field(field)} holds {codes[0]:g}, which looks like a "
                "code for a missing value. Empty those cells."
            )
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
            dotted = [row for row, text in texts.items() if "." in text]
            if dotted and (other_field := self._field_with_decimal_commas()):
                problem = (
                    f"could have a thousands separator, since {other_field} has decimal commas. "
                )
                raise self._bad_cell(field, dotted[0], problem + "Remove the separator")
        return bool(commas - points)

    def _field_with_decimal_commas(self) -> str | None:
        for field, cells in self.columns.items():
            texts = [text for cell in cells[:1000] if _is_filled(text := text_of(cell))]
            if all(map(_WITH_COMMA.fullmatch, texts)) and not all(
                map(_WITH_POINT.fullmatch, texts)
            ):
                return field
        return None

    def _bad_cell(self, field: str, row: int, problem: str) -> StandwiseError:
        cell = self.columns[field][row]
        return StandwiseError(f"In {self.name}, '{cell}' (field {field}, row {row + 1}) {problem}.")

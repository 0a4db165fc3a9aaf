"""Reads numbers as spreadsheets in any country write them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..geo.arrays import Array
from .names import text_of

_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "."}
_NUMERIC = re.compile(r"[-+−]?[.,]?\d[\d.,\s'’]*(e[+-]?\d+)?", re.I)
_GROUPING_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}(\{decimal}\d*)?|\{decimal}\d+)(e[+-]?\d+)?", re.I | re.A)


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")


class BadCellError(Exception):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


def is_filled(text: str) -> bool:
    return text.casefold() not in _EMPTY


def looks_numeric(text: str) -> bool:
    """In any country's spelling."""
    return bool(_NUMERIC.fullmatch(text))


def read_numbers(cells: Sequence[Any], field_with_commas: Callable[[], str | None]) -> Array:
    """NaN where empty. The cells together settle the decimal mark.

    `field_with_commas` names another field of the table that has decimal commas, if there is one.
    """
    values = np.full(len(cells), np.nan)
    rows_by_text: defaultdict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(cells):
        if isinstance(cell, (int, float, np.number)):
            values[row] = cell
        elif cell is not None:
            rows_by_text[str(cell)].append(row)
    # Measurements repeat, so each spelling is read once, at its first row.
    texts = {
        rows[0]: _GROUPING_SPACE.sub("", text.strip()).replace("−", "-")
        for text, rows in rows_by_text.items()
        if is_filled(text.strip())
    }
    if _has_decimal_commas(texts, field_with_commas):
        texts = {row: text.replace(".", "").replace(",", ".") for row, text in texts.items()}
    for rows in rows_by_text.values():
        if rows[0] in texts:
            values[rows if len(rows) > 1 else rows[0]] = float(texts[rows[0]].replace(",", ""))
    for row in np.flatnonzero(np.isinf(values)).tolist():
        raise BadCellError(row, "is not a finite number")
    return values


def _has_decimal_commas(texts: dict[int, str], field_with_commas: Callable[[], str | None]) -> bool:
    points = {row for row, text in texts.items() if _WITH_POINT.fullmatch(text)}
    commas = {row for row, text in texts.items() if _WITH_COMMA.fullmatch(text)}
    for row in sorted(texts.keys() - points - commas):
        raise BadCellError(row, "is not a number")
    if points - commas and commas - points:
        other = texts[min(points - commas)]
        problem = f"has a decimal comma, but '{other}' has a point. Use one of them throughout"
        raise BadCellError(min(commas - points), problem)
    if points == commas:
        for row in (row for row, text in texts.items() if "," in text):
            problem = "could have a decimal comma or a thousands separator. Remove the "
            raise BadCellError(row, problem + "separator, or use a decimal point")
        dotted = [row for row, text in texts.items() if "." in text]
        if dotted and (other_field := field_with_commas()):
            problem = f"could have a thousands separator, since {other_field} has decimal commas. "
            raise BadCellError(dotted[0], problem + "Remove the separator")
    return bool(commas - points)


def needs_decimal_commas(cells: Sequence[Any]) -> bool:
    """Whether the first cells are numbers only if their commas are decimal marks."""
    texts = [text for cell in cells[:1000] if is_filled(text := text_of(cell))]
    return all(map(_WITH_COMMA.fullmatch, texts)) and not all(map(_WITH_POINT.fullmatch, texts))


def rounding_of(values: Array) -> float:
    """How far a column's numbers may be from the true ones, by their decimals.

    >>> rounding_of(np.array([1.25, 3.5, np.nan]))
    0.005
    """
    known = values[np.isfinite(values)]
    single = 1e-6 * float(np.abs(known).max(initial=0))  # Some formats keep only 32 bits.
    for decimals in range(7):
        if np.allclose(known.round(decimals), known, rtol=2e-7, atol=0):
            return max(0.5 / 10**decimals, single)
    return single

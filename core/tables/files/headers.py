"""Finds the table in a sheet: its header row, and the rows below that are data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from ...errors import StandwiseError
from .. import Table
from ..layer import distinct_names
from ..names import column_number, text_of
from ..numbers import is_filled, looks_numeric
from ..units import is_unit
from .wanted import Wanted

HEAD_ROWS = 100  # among which the header must be


@dataclass(frozen=True)
class Sheet:
    """Rows of cells as they were saved, with titles, notes and empty rows."""

    name: str
    rows: Sequence[Sequence[Any]]
    lines: Sequence[int]  # the number of each row in the file
    header: int  # its place in `rows`; -1 if there is none

    @property
    def names(self) -> list[str]:
        return list(map(text_of, self.rows[self.header])) if self.rows and self.header >= 0 else []


def find_header(rows: Sequence[Sequence[Any]], wanted: Wanted) -> int:
    """The row that holds the fields asked for. Failing that, the first wide row of words."""
    numbers = [n for field in wanted.fields if (n := column_number(field)) is not None]
    head = [[text for text in map(text_of, row) if text] for row in rows[:HEAD_ROWS]]
    fits = [wanted.fit(texts)[:2] for texts in head]
    if any(best := max(fits, default=())):
        return max((n for n, fit in enumerate(fits) if fit == best), key=lambda n: len(head[n]))
    if numbers:  # The fields are asked for by their place, so there may be no header at all.
        asked = ([text_of(row[n]) for n in numbers if n < len(row)] for row in rows[:HEAD_ROWS])
        return next((n - 1 for n, texts in enumerate(asked) if any(map(looks_numeric, texts))), 0)
    widths = sorted(len(texts) for texts in head if texts) or [0]
    wide = [n for n, texts in enumerate(head) if len(texts) >= 0.8 * widths[len(widths) // 2] > 0]
    return next((n for n in wide[:5] if not any(map(looks_numeric, head[n]))), [*wide, 0][0])


def table_in(sheet: Sheet, wanted: Wanted) -> tuple[Table, list[int]]:
    """The table, and where its rows are among the sheet's."""
    first, header = sheet.header + 1, sheet.names
    columns = [
        [(cell.strip() or None) if isinstance(cell, str) else cell for cell in cells]
        for cells in zip_longest(*sheet.rows[first:])
    ]
    count = len(sheet.rows[first:])
    columns += [[None] * count for _ in header[len(columns) :]]
    header += [""] * (len(columns) - len(header))
    names = distinct_names([name or f"Field{n}" for n, name in enumerate(header, 1)])
    used = [n for n, cells in enumerate(columns) if header[n] or cells.count(None) < count]
    own = _without_legend(used, header, names, wanted)
    for first_use, later in _repeated(own, header):
        if wanted.count_in([names[first_use]]) and columns[first_use] != columns[later]:
            raise StandwiseError(
                f"{sheet.name} has two columns named {names[first_use]}. Rename the one that is "
                "not meant."
            )
    rows = list(zip(*(columns[n] for n in own), strict=True))
    # Lists that were pasted together bring their headers along.
    blank, again = (None,) * len(own), tuple(header[n] or None for n in own)
    kept = [number for number, row in enumerate(rows) if row != blank and row != again]
    units = {}
    if kept and _holds_units(rows[kept[0]]):
        pairs = zip(own, rows[kept.pop(0)], strict=True)
        units = {
            names[n]: text_of(cell).strip("()[]") for n, cell in pairs if is_unit(text_of(cell))
        }
    kept = _without_footnotes(kept, rows)
    table = Table(
        sheet.name,
        {names[n]: columns[n] for n in used},
        count,
        lines=sheet.lines[first:],
        lettered=names,
        units=units,
    )
    return table if len(kept) == count else table.only(kept), [first + row for row in kept]


def _repeated(numbers: list[int], header: list[str]) -> list[tuple[int, int]]:
    """Pairs of columns with one name."""
    firsts: dict[str, int] = {}
    pairs = ((firsts.setdefault(header[n].casefold(), n), n) for n in numbers if header[n])
    return [(first, later) for first, later in pairs if first != later]


def _without_legend(
    used: list[int], header: list[str], names: list[str], wanted: Wanted
) -> list[int]:
    """What stands to the right, beyond an empty column or without a name, makes no rows."""
    asked = [n for n in used if wanted.count_in([names[n], f"Field{n + 1}"])] or used[:1]
    beyond = (n for n in range(max(asked, default=0) + 1, len(header)) if not header[n])
    end = next(beyond, len(header))
    return [n for n in used if n < end] or used


def _holds_units(row: Sequence[Any]) -> bool:
    """Labels may stand among them, such as "code" or "no.", but no number."""
    texts = [text for text in map(text_of, row) if is_filled(text)]
    units = [text for text in texts if is_unit(text) or re.fullmatch(r"\(.+\)|\[.+\]", text)]
    has_number = any(re.search(r"\d", text) for text in texts if text not in units)
    return not has_number and 2 * len(units) >= len(texts)


def _without_footnotes(kept: list[int], rows: Sequence[Sequence[Any]]) -> list[int]:
    """Lone sentences under the table, after an empty row."""
    end = len(kept)
    for position in range(len(kept) - 1, 0, -1):
        cells = [cell for cell in rows[kept[position]] if cell is not None]
        if len(cells) > 1 or len(rows[0]) == 1 or not re.search(r"\D{3}.* \D", str(cells[0])):
            break
        if kept[position] > kept[position - 1] + 1:
            end = position
    return kept[:end]

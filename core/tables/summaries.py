"""Rows that sum up a table, such as a last row of totals or means, and notes under it."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..geo.arrays import Array
from . import Table
from .names import text_of
from .numbers import BadCellError, looks_numeric, read_numbers

_WORDS = re.compile(
    r"(grand |sub)?(totals?|totale?|totaux|totalt|totaal|sums?|summe|summa|suma|soma|somme|gesamt"
    r"|gesamtergebnis|yhteensä|razem|celkem|итого|всего|mean|average|avg|mittel(wert)?|moyenne"
    r"|m[eé]dia|promedio|medel(värde)?|keskiarvo|gemiddelde|durchschnitt|median|sd|st\.? ?d(ev)?"
    r"|standard deviation|min(imum)?|max(imum)?|count)[.:]?"
)
_STATISTICS: tuple[Callable[[Array], Any], ...] = (np.sum, np.mean, np.std, partial(np.std, ddof=1))
_FOOT_ROWS, _FEWEST_ABOVE, _MISSES = 8, 2, 2


def is_summary_word(cell: object) -> bool:
    return bool(_WORDS.fullmatch(text_of(cell).casefold()))


def labelled_rows(table: Table) -> Array:
    """Flags for the last rows, if they hold a word such as Total that no row above has there."""
    found = np.zeros(table.rows, bool)
    for row in range(max(table.rows - _FOOT_ROWS, _FEWEST_ABOVE), table.rows):
        found[row] = any(
            is_summary_word(cells[row]) and cells[row] not in cells[:row]
            for cells in table.columns.values()
        )
        # The first column may say more, as in "Total (40 plots)".
        first = next(iter(table.columns.values()), [None] * table.rows)
        word, _, rest = text_of(first[row]).partition(" ")
        found[row] |= is_summary_word(word) and any(map(str.isalpha, rest))
    return found


def summary_rows(
    table: Table, is_real: Array, is_placed: Array | None = None, id_field: str | None = None
) -> Array:
    """Flags. A row that `is_real`, by its trees or its geometry, is never one.

    A row that `is_placed` has coordinates in its cells, which may be means like its other cells.
    """
    found = np.zeros(table.rows, bool)
    if is_real.all():
        return found
    is_placed = found.copy() if is_placed is None else is_placed
    foot = max(table.rows - _FOOT_ROWS, _FEWEST_ABOVE)
    ids, labelled = _Ids(table, id_field, foot), labelled_rows(table)
    found[[r for r, text in enumerate(ids.texts[:foot]) if _WORDS.fullmatch(text)]] = True
    found &= ~(is_real | is_placed)
    if ids.are_words:
        found[:] = False
    numbers = cache(lambda name: _numbers(table.columns[name]))
    for row in (foot + np.flatnonzero(~is_real[foot:])).tolist():
        above = np.flatnonzero(~found[:row])
        if ids.names_a_plot(row, above):
            continue
        is_labelled = labelled[row]
        is_note = sum(bool(text_of(cells[row])) for cells in table.columns.values()) == 1
        is_note &= len(table.columns) > 1 and bool(ids.texts[row])
        if (is_labelled or is_note or found[row - 1]) and not is_placed[row]:
            found[row] = True
        else:
            found[row] = _sums_up(
                table, numbers, row, above, 0.5 if is_labelled or found[row - 1] else 0.8
            )
    return found


class _Ids:
    def __init__(self, table: Table, field: str | None, foot: int) -> None:
        field = field or table.id_field() or table.only(range(min(foot, table.rows))).id_field()
        cells = table.columns[table.field(field)] if field else [None] * table.rows
        self.texts, self._numbers = [text_of(cell).casefold() for cell in cells], _numbers(cells)
        self._shapes = set(map(self._shape, filter(None, self.texts[:foot])))
        self.are_words = 2 * sum(text.isalpha() for text in self.texts) > table.rows > _FOOT_ROWS

    @staticmethod
    def _shape(text: str) -> str:
        return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))

    def names_a_plot(self, row: int, above: Array) -> bool:
        """A formula that was dragged across the sheet sums up the ids too."""
        text = self.texts[row]
        if self._shape(text) not in self._shapes or _WORDS.fullmatch(text):
            return False
        return len(above) < 4 or not any(_agreement(self._numbers, row, above) or ())


def _numbers(cells: Sequence[Any]) -> Array:
    """A label may stand in a column of numbers, among its last rows."""
    foot = [cell if looks_numeric(text_of(cell)) else None for cell in cells[-_FOOT_ROWS:]]
    try:
        return read_numbers([*cells[:-_FOOT_ROWS], *foot], lambda: None)
    except BadCellError:
        return np.full(len(cells), np.nan)


def _agreement(values: Array, row: int, above: Array) -> list[bool] | None:
    """With each statistic, as far as the cell is rounded. None if the column cannot tell."""
    value, others = values[row], values[above][np.isfinite(values[above])]
    if np.isnan(value) or len(others) < _FEWEST_ABOVE or not np.ptp(others):
        return None
    slack = 0.5 * 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
    slack = min(slack, 0.05 * others.std()) + 1e-6 * min(abs(value), others.std())
    return [abs(statistic(others) - value) <= slack for statistic in _STATISTICS]


def _sums_up(
    table: Table, numbers: Callable[[str], Array], row: int, above: Array, share: float
) -> bool:
    """Whether this share of the row's numbers is one statistic of the rows above."""
    found: list[list[bool]] = []
    for name, cells in table.columns.items():
        if looks_numeric(text_of(cells[row])) and (each := _agreement(numbers(name), row, above)):
            found.append(each)
            if sum(not any(own) for own in found) > min((1 - share) * len(table.columns), _MISSES):
                return False
    if not found:
        return False
    agrees = np.array(found)
    # Totals of some columns often stand beside means of others.
    return bool(max(agrees.mean(axis=0).max(), agrees[:, :2].any(axis=1).mean()) >= share)

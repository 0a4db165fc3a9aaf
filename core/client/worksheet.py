"""Writes text and tables into a sheet of an Excel workbook, from the top down."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..basics.colours import GREEN, PALE_GREEN
from ..runtime.run import Run
from .rounding import column_decimals, usual_size

_LINE_POINTS = 15
_NARROWEST, _WIDEST = 12, 45  # letters


class Worksheet:
    def __init__(self, book: Any, name: str, run: Run, widths: tuple[int, ...] = ()) -> None:
        """`widths` are those of a page's columns, in letters. A sheet of one table needs none."""
        self._book, self._sheet, self._run = book, book.add_worksheet(name), run
        self._row, self._widths = 0, widths
        self._formats: dict[str, Any] = {}
        self._sheet.set_landscape()
        self._sheet.set_paper(9)  # A4
        self._sheet.set_footer("&L&A&R&P / &N")
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        if widths:
            self._sheet.hide_gridlines(2)
            self._sheet.fit_to_pages(1, 0)

    def _format(self, **look: Any) -> Any:
        if (key := repr(look)) not in self._formats:
            self._formats[key] = self._book.add_format({"valign": "top", **look})
        return self._formats[key]

    def _write(self, column: int, cell: Any, look: Any) -> None:
        """Text is never taken for a formula, a link or a number."""
        if isinstance(cell, (int, float, np.number)) and not isinstance(cell, bool):
            if math.isfinite(cell):
                self._sheet.write_number(self._row, column, cell, look)
        elif (text := "" if cell is None else str(cell)).startswith("<r>"):
            # XlsxWriter would take it for its own markup.
            self._sheet.write_rich_string(self._row, column, "<", "r", text[2:], look)
        elif text:
            self._sheet.write_string(self._row, column, text, look)

    def heading(self, text: str, size: int = 12) -> None:
        self._row += self._row > 0
        self._sheet.set_row(self._row, size * 1.5)
        self._write(0, text, self._format(bold=True, font_size=size, font_color=GREEN))
        self._row += 1

    def line(self, *cells: Any) -> None:
        """The last cell runs on to the edge of the page."""
        first, wrapped = len(cells) - 1, self._format(text_wrap=True, align="left")
        lines = math.ceil(len(str(cells[-1])) / (0.95 * sum(self._widths[first:])))
        self._sheet.set_row(self._row, _LINE_POINTS * max(lines, 1))
        self._sheet.merge_range(self._row, first, self._row, len(self._widths) - 1, "", wrapped)
        for column, cell in enumerate(cells):
            self._write(column, cell, wrapped)
        self._row += 1

    def _number_format(self, heading: str, size: float) -> Any:
        places = column_decimals(heading, size)
        return self._format(num_format="#,##0" + f".{'0' * places}" * (places > 0))

    def _header(self, headings: Mapping[str, bool], lines: int) -> None:
        """Each with whether it stands over numbers."""
        self._sheet.set_row(self._row, _LINE_POINTS * lines)
        for column, (heading, is_numeric) in enumerate(headings.items()):
            side = "right" if is_numeric and self._widths else "left"
            look = self._format(
                bold=True,
                text_wrap=True,
                bg_color=PALE_GREEN,
                bottom=1,
                align=side,
                indent=int(side == "left" and column > 0),
            )
            self._write(column, heading, look)
        self._row += 1

    def rows_of_figures(self, columns: Mapping[str, Any]) -> None:
        """A small table on a page, in which every row has another unit."""
        self._header({h: not isinstance(cells[0], str) for h, cells in columns.items()}, 2)
        for cells in zip(*columns.values(), strict=True):
            size = 0.0
            for column, (heading, cell) in enumerate(zip(columns, cells, strict=True)):
                if heading in ("Mean", "Total", "RMSE"):  # Their limits follow them.
                    size = usual_size([cell])
                is_text = isinstance(cell, str)
                self._write(
                    column,
                    cell,
                    self._format(align="left", indent=column and 1)
                    if is_text
                    else self._number_format(heading, size),
                )
            self._row += 1

    def table(
        self, columns: Mapping[str, Any], frozen: int, unrounded: Collection[str] = ()
    ) -> None:
        """It fills the sheet. Its header and its first `frozen` columns stay in view."""
        looks, widths = [], []
        for column, (heading, cells) in enumerate(columns.items()):
            kinds = set(map(type, cells)) - {type(None)}
            is_measured = kinds <= {float, np.float64, np.float32} and heading not in unrounded
            size = usual_size(cells) if is_measured else 0
            looks.append(
                self._number_format(heading, size)
                if is_measured
                else self._format(**({"align": "left", "indent": 1} if str in kinds else {}))
            )
            longest = 0 if is_measured else max((len(str(cell)) for cell in cells), default=0)
            widths.append(
                min(
                    max(
                        longest + 4,
                        _NARROWEST,
                        len(heading) // 3 + 5,
                        max(map(len, heading.split() or [""])) + 3,
                    ),
                    _WIDEST,
                )
            )
            self._sheet.set_column(column, column, widths[-1])
        lines = max(len(h) // (width - 4) + 1 for h, width in zip(columns, widths, strict=True))
        self._header(dict.fromkeys(columns, False), min(lines, 6))
        for cells in zip(*columns.values(), strict=True):
            if self._row % 500 == 0:
                self._run.stop_if_cancelled()
            for column, cell in enumerate(cells):
                self._write(column, cell, looks[column])
            self._row += 1
        self._sheet.freeze_panes(1, frozen)
        self._sheet.autofilter(0, 0, self._row - 1, len(columns) - 1)
        self._sheet.repeat_rows(0)
        self._sheet.repeat_columns(0, frozen - 1)

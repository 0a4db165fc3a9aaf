"""Splits a CSV or another text file into rows of cells, and stops where cells would be lost."""

import csv
import io
import locale
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

from ... import limits
from ...errors import StandwiseError
from ...runtime.run import Run
from .headers import HEAD_ROWS, Sheet, find_header
from .wanted import Wanted

_SEPARATORS = ",;\t| "
# Among all encodings, the few words of a table are too little to go by. Spreadsheets save in
# Unicode, or in the computer's own code page.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1251"]


def text_sheet(path: Path, wanted: Wanted, limit: limits.Limit, run: Run) -> Sheet:
    from charset_normalizer import from_bytes

    limits.TEXT_BYTES.check(path.stat().st_size, f"{path.name} has")
    encodings = [*_ENCODINGS, locale.getpreferredencoding(False)]
    decoded = from_bytes(path.read_bytes(), threshold=1, cp_isolation=encodings).best()
    if decoded is None:
        raise StandwiseError(f"{path.name} cannot be read as text. Save it as CSV UTF-8 or XLSX.")
    lines = io.StringIO(str(decoded).replace("\0", ""), newline=None).readlines()
    separators = _SEPARATORS
    if lines and (named := re.match(r'"?sep=(.)', lines[0], re.I)):
        separators, lines[0] = named[1], "\n"
    limit.check(len(lines) - HEAD_ROWS, f"{path.name} has over")

    def merit(separator: str) -> tuple[object, ...]:
        head = [cells for _, _, cells in islice(_records(lines, separator, path), HEAD_ROWS)]
        row = find_header(head, wanted)
        header, below = head[row] if head else [], [cells for cells in head[row + 1 :] if cells]
        width = len(header)
        splits = width > 1 and 2 * sum(len(cells) > 1 for cells in below) >= len(below)
        # Names hold spaces and commas more often than tabs and semicolons.
        is_even = 2 * sum(len(cells) == width for cells in below) >= len(below)
        return wanted.fit(header), splits and separator != " ", splits and is_even, width

    separator, starts, spans = max(separators, key=merit), [], {}
    rows: list[list[str]] = []
    for start, end, cells in _records(lines, separator, path):
        if len(rows) % 5000 == 0:
            run.stop_if_cancelled()
        if end > start or (cells and cells[-1].endswith("\n")):
            spans[len(rows)] = lines[start - 1 : end]
        rows.append(cells)
        starts.append(start)
    sheet = Sheet(path.name, rows, starts, find_header(rows, wanted))
    if rows and wanted.count_in(rows[sheet.header]) >= min(len(wanted.fields), 1):
        _check_quotes(sheet, spans, separator)
        _check_widths(sheet, separator)
    return sheet


def _records(lines: list[str], separator: str, path: Path) -> Iterator[tuple[int, int, list[str]]]:
    """The first and the last line of each, and its cells."""
    source = map(str.strip, lines) if separator == " " else lines
    reader, start = csv.reader(source, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield start, reader.line_num, cells
            start = reader.line_num + 1
    except csv.Error as error:  # A cell grew past the reader's limit.
        raise _unclosed_quote(path.name, start) from error


def _unclosed_quote(name: str, line: int) -> StandwiseError:
    return StandwiseError(
        f'In {name}, a quotation mark (") in the row on line {line} is not closed, and would '
        "swallow what follows it. Remove it."
    )


def _check_quotes(sheet: Sheet, spans: dict[int, list[str]], separator: str) -> None:
    """A note may run over several lines, but those do not look like rows."""
    width = len(sheet.rows[sheet.header])
    for row, lines in spans.items():
        whole = sum(line.count(separator) >= max(width - 1, 1) for line in lines)
        is_open = "".join(lines).count('"') % 2 and len(lines) > 1
        if whole > 1 or is_open or (row > sheet.header and len(sheet.rows[row]) < width):
            raise _unclosed_quote(sheet.name, sheet.lines[row])


def _check_widths(sheet: Sheet, separator: str) -> None:
    """A separator too many moves every later value into the wrong column."""
    width, first = len(sheet.rows[sheet.header]), sheet.header + 1
    widths = sorted(filter(None, map(len, sheet.rows[first:])))
    usual = max([width, *widths[len(widths) // 10 :][:1]])
    for line, row in zip(sheet.lines[first:], sheet.rows[first:], strict=True):
        if len(row) > width or (separator == " " and 0 < len(row) < width):
            is_split = separator == "," and any(
                a.lstrip("-").isdigit() and b.isdigit() for a, b in pairwise(row)
            )
            if (
                len(row) < width
                or any(map(str.strip, row[width:]))
                or (is_split and len(row) > usual)
            ):
                advice = "Check it for a missing or a stray separator."
                if separator == ",":
                    advice = "Put decimal commas, and text with commas, in quotation marks."
                raise StandwiseError(
                    f"In {sheet.name}, the row on line {line} has {len(row)} cells, but the header "
                    f"has {width}: {separator.join(row)[:100]}. {advice}"
                )

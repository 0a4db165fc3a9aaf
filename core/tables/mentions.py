"""Which rows of the user's tables a finding or an error is about."""

import re
from collections.abc import Mapping, Sequence

from ..findings import Finding
from . import Table


def _numbers_after(word: str, text: str) -> list[int]:
    """As `Table.where` lists them.

    >>> _numbers_after("line", "rows 2, 5 (lines 4, 7 of the file)")
    [4, 7]
    """
    match = re.search(rf"\b{word}s? (\d+(?:, \d+)*)", text)
    return list(map(int, match[1].split(", "))) if match else []


def _numbered_rows(finding: Finding, table: Table) -> list[int]:
    items = [number for item in finding.items for number in _numbers_after("row", item)]
    rows = [n - 1 for n in items or _numbers_after("row", finding.cause) if 0 < n <= table.rows]
    # Rows count without any subtotals that were left out. Lines are the same in any case.
    lines = _numbers_after("line", finding.cause)
    if lines and table.lines and [table.lines[row] for row in rows[: len(lines)]] != lines:
        return [row for row, line in enumerate(table.lines) if line in lines]
    return rows


def _named_rows(finding: Finding, labels: Sequence[str]) -> list[int]:
    """In a sentence, a bare number is a name only after the word plot or a colon."""
    named = set(finding.items)
    if not named:
        words = {word.rstrip(".") for word in re.findall(r"[\w.\-/]+", finding.cause)}
        lists = re.findall(r"(?:plots?|:) (\d+(?:, \d+)*)(?![\d.,]\d)", finding.cause)
        named = {word for word in words if not re.fullmatch(r"[\d.]+", word)}
        named |= {word for each in lists if "plot" in finding.cause for word in each.split(", ")}
    return [row for row, label in enumerate(labels) if label in named]


def rows_mentioned(
    finding: Finding, tables: Mapping[str, Table], plot_id: str | None
) -> tuple[str, list[int]]:
    """A table's subject and its rows; no rows if it names none. The lidar's are its files."""
    words = set(re.findall(r"\w+", finding.cause))
    named = [subject for subject, table in tables.items() if f"In {table.name}" in finding.cause]
    # The layers of one file all have its name, but their fields tell them apart.
    subject = max(
        named or [finding.subject],
        key=lambda each: each in tables and len(words & set(tables[each].columns)),
    )
    if subject in tables and (rows := _numbered_rows(finding, tables[subject])):
        return subject, rows
    for subject, field in (("plots", plot_id), ("lidar", "file")):
        if (table := tables.get(subject)) and finding.subject in (subject, "trees", "table"):
            labels = table.labels(field if field and table.find(field) else None)
            if rows := _named_rows(finding, labels):
                return subject, rows
    return "", []

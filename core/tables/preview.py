"""A table's first rows, for a console or a notebook."""

from html import escape
from typing import Any

from . import Table

_ROWS, _COLUMNS, _LETTERS, _LINE = 10, 24, 24, 100


def shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.4g}"
    text = "" if cell is None else " ".join(str(cell).split())
    return text if len(text) <= _LETTERS else text[: _LETTERS - 1] + "…"


def _columns(table: Table) -> list[list[str]]:
    """Each with its name first. The last ones are ours, so a wide table loses its middle."""
    columns = [[name, *map(shown, cells[:_ROWS])] for name, cells in table.columns.items()]
    if len(columns) > _COLUMNS:
        columns[4 : 5 - _COLUMNS] = [["…"] * len(columns[0])]
    return columns


def _size(table: Table) -> str:
    return f"{table.rows:,} rows, {len(table.columns)} columns"


def as_text(table: Table) -> str:
    """Columns that do not fit go on below."""
    blocks: list[list[str]] = []
    for column in _columns(table):
        width = max(map(len, column)) + 2
        if not blocks or len(blocks[-1][0]) + width > _LINE:
            blocks.append([""] * len(column))
        blocks[-1] = [line + t.rjust(width) for line, t in zip(blocks[-1], column, strict=True)]
    return "\n\n".join([*map("\n".join, blocks), f"[{_size(table)}]"])


def as_html(table: Table) -> str:
    rows = [
        "".join(f"<{tag}>{escape(text)}</{tag}>" for text in row)
        for number, row in enumerate(zip(*_columns(table), strict=True))
        for tag in ["td" if number else "th"]
    ]
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table><p>{_size(table)}</p>"

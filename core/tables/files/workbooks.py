"""Reads the sheets of XLSX, XLS and ODS files, with every row as it stands."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import limits
from ...errors import StandwiseError, listing
from ...geo.gdal import explained, gdal, quiet
from ...runtime.run import Run
from .. import Table
from ..names import find_name
from ..numbers import needs_decimal_commas
from .headers import HEAD_ROWS, Sheet, find_header
from .wanted import Wanted, best_fitting

# GDAL would guess the header, and the columns' types from it.
_AS_THEY_STAND = {
    f"OGR_{driver}_{option}": value
    for driver in ("XLSX", "XLS", "ODS")
    for option, value in (("HEADERS", "DISABLE"), ("FIELD_TYPES", "STRING"))
}
# How numbers are stored. An id such as 007 or 1.10 is none.
_STORED_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d*[1-9]|\.0)?([eE][+-]\d\d?)?", re.A)
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_DATE = re.compile(r"\d{4}/\d\d/\d\d( \d\d:\d\d:[\d.]+)?")


@contextmanager
def _as_they_stand() -> Iterator[None]:
    before = {key: gdal.GetThreadLocalConfigOption(key) for key in _AS_THEY_STAND}
    try:
        for key, value in _AS_THEY_STAND.items():
            gdal.SetThreadLocalConfigOption(key, value)
        yield
    finally:
        for key, old in before.items():
            gdal.SetThreadLocalConfigOption(key, old)


def workbook_sheet(path: Path, name: str, wanted: Wanted, limit: limits.Limit, run: Run) -> Sheet:
    """The sheet of this name, or else the one that has the fields."""
    with explained(f"Cannot read {path}"), quiet(), _as_they_stand():
        book = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        layers = {
            layer.GetName(): layer for layer in map(book.GetLayer, range(book.GetLayerCount()))
        }
        if not layers:
            raise StandwiseError(f"{path} holds no table.")
        chosen = find_name(name, layers, "sheet", path.name) if name else next(iter(layers))
        if chosen is None:
            raise StandwiseError(f"{path} has no sheet '{name}'. It has: {listing(layers, 40)}.")
        if not name and len(layers) > 1:
            heads = {n: _sheet(layer, n, wanted, run, HEAD_ROWS) for n, layer in layers.items()}
            chosen = best_fitting({n: wanted.fit(s.names) for n, s in heads.items()}, path, "sheet")
            run.info(f"Of {path.name}, the sheet {chosen} is used.")
        limit.check(layers[chosen].GetFeatureCount() - HEAD_ROWS, f"{path.name} has over")
        title = f"{path.name} ({chosen})" if len(layers) > 1 else path.name
        return _sheet(layers[chosen], title, wanted, run)


def _sheet(layer: Any, title: str, wanted: Wanted, run: Run, most: int | None = None) -> Sheet:
    rows: list[list[str]] = []
    layer.ResetReading()
    columns = range(layer.GetLayerDefn().GetFieldCount())
    while len(rows) != most and (feature := layer.GetNextFeature()):
        if len(rows) % 500 == 0:
            run.stop_if_cancelled()
        rows.append(list(map(feature.GetFieldAsString, columns)))
    return Sheet(title, rows, range(1, len(rows) + 1), find_header(rows, wanted))


def with_types(table: Table) -> tuple[Table, dict[str, bool]]:
    """With numbers and dates as such. Also the columns of dates, and whether they have times."""
    has_commas = any(map(needs_decimal_commas, table.columns.values()))

    def typed(cell: str | None) -> Any:
        if cell is None or not _STORED_NUMBER.fullmatch(cell):
            return cell
        if has_commas and _MAY_BE_THOUSANDS.fullmatch(cell):
            return cell
        whole = cell.removesuffix(".0")
        return int(whole) if whole.lstrip("-").isdigit() else float(cell)

    columns: dict[str, Sequence[Any]] = {}
    dates, to_iso = {}, str.maketrans("/ ", "-T")
    for name, cells in table.columns.items():
        distinct = set(cells) - {None}
        if distinct and all(map(_DATE.fullmatch, distinct)):
            dates[name] = any(" " in cell for cell in distinct)
            values = {cell: cell.translate(to_iso) for cell in distinct}
        else:
            values = {cell: typed(cell) for cell in distinct}
        columns[name] = list(map(values.get, cells))
    return replace(table, columns=columns), dates

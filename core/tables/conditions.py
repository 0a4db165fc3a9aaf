"""Which rows of a table meet a user's condition."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..geo.gdal import memory_layer, ogr, quiet
from . import Table
from .rows import Rows, one_number_each

Condition: TypeAlias = str | Callable[[Rows], Any]


def rows_meeting(condition: Condition, table: Table, parameter: str) -> Array:
    """A flag for each row. Text is a condition in GDAL's SQL, such as "kind = 'lake'"."""
    return flags_and_fields(condition, table, parameter)[0]


def flags_and_fields(condition: Condition, table: Table, parameter: str) -> tuple[Array, list[str]]:
    """Also the fields that the condition reads."""
    rows = Rows(table, np.arange(table.rows))
    if callable(condition):
        values = one_number_each(condition(rows), table.rows, parameter)
        return np.nan_to_num(values) != 0, list(rows.fields_read)
    _owner, layer = memory_layer()
    named = (n for n in rows if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", str(condition), re.I))
    columns = {name: rows[name] for name in named}
    for name, cells in columns.items():
        layer.CreateField(
            ogr.FieldDefn(name, ogr.OFTReal if cells.dtype == float else ogr.OFTString)
        )
    for row in range(table.rows):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetFID(row)
        for number, cells in enumerate(columns.values()):
            if cells[row] is not None and cells[row] == cells[row]:
                feature.SetField(
                    number, float(cells[row]) if cells.dtype == float else str(cells[row])
                )
        layer.CreateFeature(feature)
    try:
        with quiet():
            layer.SetAttributeFilter(str(condition))
    except RuntimeError as error:
        raise StandwiseError(
            f"{parameter} is no valid condition: {error} The fields are {listing(rows, 40)}."
        ) from error
    return np.isin(np.arange(table.rows), [feature.GetFID() for feature in layer]), list(columns)

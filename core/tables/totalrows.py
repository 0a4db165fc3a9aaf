"""Takes rows of totals and notes out of a table."""

import numpy as np

from ..geo.arrays import Array
from ..runtime.run import Run
from . import Table
from .layer import Layer
from .names import text_of
from .numbers import looks_numeric
from .summaries import summary_rows


def holds_number(table: Table, field: str) -> Array:
    cells = table.columns[table.field(field)]
    found = {cell: looks_numeric(text_of(cell)) for cell in set(cells)}
    return np.array([found[cell] for cell in cells], bool)


def without_summaries(
    layer: Layer,
    is_real: Array,
    run: Run,
    has_substance: Array,
    id_field: str | None = None,
    is_placed: Array | None = None,
) -> Layer:
    """A row without an id that `has_substance`, such as a place or a diameter, is a slip."""
    found = summary_rows(layer.table, is_real, is_placed, id_field)
    if id_field:
        found |= (np.array(layer.table.texts(id_field)) == "") & ~has_substance & ~is_real
    if not found.any():
        return layer
    rows = np.flatnonzero(found).tolist()
    cause = f"In {layer.table.name}, left out as a note, or a summary of the rows above"
    run.note("table", f"{cause}: {layer.table.where(rows)}.", items=[f"row {n + 1}" for n in rows])
    return layer.only(np.flatnonzero(~found).tolist())

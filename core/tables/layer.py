"""A table with its geometries: what algorithms take from users, and what they give back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..runtime.outputs import Outputs
from ..runtime.run import Run
from ..shapes import Shapes
from . import Table

# What a column can hold. Dates and times are kept as ISO text.
TEXT, INTEGER, INTEGER64, REAL, BOOLEAN = "text", "integer", "integer64", "real", "boolean"
DATE, TIME, DATETIME, BINARY = "date", "time", "datetime", "binary"


@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """Rows with attributes and, perhaps, geometries. `layer["name"]` is a column as an array.

    >>> Layer.of("plots", {"volume": [250.0, None]})["volume"].tolist()
    [250.0, nan]
    """

    table: Table
    shapes: Shapes
    kinds: Mapping[str, str] = field(default_factory=dict)  # of other columns, the cells tell
    aliases: Mapping[str, str] = field(default_factory=dict)  # the labels that a file gives fields
    path: Path | None = None  # of the file that it was read from
    is_selection: bool = False  # only some of a layer's features
    name_in_file: str = ""

    @classmethod
    def of(cls, name: str, columns: Mapping[str, Any], shapes: Shapes | None = None) -> "Layer":
        """From lists or arrays of equal length."""
        cells: dict[str, Sequence[Any]] = {key: _cells(values) for key, values in columns.items()}
        _refuse_repeats(list(cells))
        rows = len(next(iter(cells.values()), shapes or ()))
        return cls(Table(name, cells, rows), shapes or Shapes([None] * rows))

    def with_columns(
        self, columns: Mapping[str, Any], run: Run, aliases: Mapping[str, str] | None = None
    ) -> "Layer":
        """Our columns keep their public names. A field in their way gets the ending _in."""
        added, ours = Layer.of("", columns).table.columns, {name.casefold() for name in columns}
        theirs = self.renamed([n for n in self.columns if n.casefold() in ours], run, list(columns))
        table = Table(self.table.name, {**theirs.table.columns, **added}, len(self))
        return Layer(table, self.shapes, theirs.kinds, {**theirs.aliases, **(aliases or {})})

    def only(self, rows: Sequence[int]) -> "Layer":
        shapes = replace(self.shapes, wkb=[self.shapes.wkb[row] for row in rows])
        return replace(self, table=self.table.only(rows), shapes=shapes)

    def renamed(self, fields: Sequence[str], run: Run, taken: Sequence[str] = ()) -> "Layer":
        """With the ending _in on these fields, as often as it takes to make them unique."""
        used, names = {name.casefold() for name in (*self.columns, *taken)}, {}
        for old in fields:
            new = old
            while new.casefold() in used:
                new += "_in"
            used.add(new.casefold())
            names[old] = new

        if names:
            which = "field {} is" if len(names) == 1 else "fields {} are"
            cause = f"The input's {which.format(listing(names))} named {listing(names.values())}"
            run.note("table", f"{cause} in the output.", "", names)

        def rekeyed(by_name: Mapping[str, Any]) -> dict[str, Any]:
            return {names.get(name, name): value for name, value in by_name.items()}

        table = Table(self.table.name, rekeyed(self.table.columns), len(self))
        return Layer(table, self.shapes, rekeyed(self.kinds), rekeyed(self.aliases))

    @property
    def columns(self) -> list[str]:
        return list(self.table.columns)

    @property
    def has_geometry(self) -> bool:
        return any(self.shapes.wkb)

    def kind(self, name: str) -> str:
        if name in self.kinds:
            return self.kinds[name]
        types = set(map(type, self.table.columns[name])) - {type(None)}
        if types and types <= {int, float}:
            return REAL if float in types else INTEGER64
        return REAL if not types else BOOLEAN if types == {bool} else TEXT

    def __len__(self) -> int:
        return self.table.rows

    def __getitem__(self, name: str) -> Array:
        name = self.table.field(name)
        cells, kind = self.table.columns[name], self.kind(name)
        if kind in (INTEGER, INTEGER64) and None not in cells:
            return np.array(cells, np.int64)
        return np.array(cells, float if kind in (INTEGER, INTEGER64, REAL) else object)

    def to_pandas(self) -> Any:
        """A DataFrame of the attributes."""
        from .files.frames import data_frame

        return data_frame(self)

    def to_geopandas(self) -> Any:
        """A GeoDataFrame, in the CRS of the input."""
        from .files.frames import geo_data_frame

        return geo_data_frame(self)

    def write(self, path: str | PathLike[str]) -> Path:
        """Save it in the format of the name's ending, such as .gpkg, .xlsx or .csv.

        A GeoPackage keeps its other layers. To name this one, end the path in |layername=NAME.
        """
        from .files.targets import TableTarget
        from .files.writing import write_layer

        target = TableTarget.of(path)
        with Outputs() as outputs:
            write_layer(self, target.staged_in(outputs), Run(), target.layer)
        return target.path

    def __repr__(self) -> str:
        from .preview import as_text

        return as_text(self.table)

    def _repr_html_(self) -> str:
        from .preview import as_html

        return as_html(self.table)


def _cells(values: Any) -> list[Any]:
    """Python's own types, with None for what is not a finite number."""
    cells = values.tolist() if hasattr(values, "tolist") else values
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
    return [None if isinstance(c, float) and not math.isfinite(c) else c for c in plain]


def _refuse_repeats(names: list[str]) -> None:
    if len({name.casefold() for name in names}) < len(names):
        raise StandwiseError(f"Two of these columns have the same name: {listing(names, 60)}.")


def distinct_names(names: Sequence[str]) -> list[str]:
    """A name that a file repeats gets a number, as in QGIS.

    >>> distinct_names(["dbh", "DBH", "dbh"])
    ['dbh', 'DBH_1', 'dbh_2']
    """
    found: dict[str, str] = {}
    for name in names:
        candidate, number = name, 0
        while candidate.casefold() in found:
            number += 1
            candidate = f"{name}_{number}"
        found[candidate.casefold()] = candidate
    return list(found.values())

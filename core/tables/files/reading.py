"""The one way in for tables and vector layers: from files, or as other programs read them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from ... import limits
from ...basics.filenames import TEXT_ENDINGS, WORKBOOK_ENDINGS, is_shapefile, split_layer_name
from ...errors import StandwiseError, listing
from ...geo.crs import horizontal
from ...geo.databases import QGIS_TABLES
from ...geo.gdal import explained, gdal, ogr, quiet, watched
from ...runtime.run import Run
from ...shapes import Shapes
from .. import Table
from ..layer import (
    BINARY,
    BOOLEAN,
    DATE,
    DATETIME,
    INTEGER,
    INTEGER64,
    REAL,
    TEXT,
    TIME,
    Layer,
    distinct_names,
)
from ..names import column_number, find_name, text_of
from .headers import HEAD_ROWS, Sheet, find_header, table_in
from .textfiles import text_sheet
from .wanted import Wanted, best_fitting
from .workbooks import with_types, workbook_sheet

# A field's type and subtype in GDAL
OGR_TYPES = {
    TEXT: (ogr.OFTString, ogr.OFSTNone),
    INTEGER: (ogr.OFTInteger, ogr.OFSTNone),
    INTEGER64: (ogr.OFTInteger64, ogr.OFSTNone),
    REAL: (ogr.OFTReal, ogr.OFSTNone),
    BOOLEAN: (ogr.OFTInteger, ogr.OFSTBoolean),
    DATE: (ogr.OFTDate, ogr.OFSTNone),
    TIME: (ogr.OFTTime, ogr.OFSTNone),
    DATETIME: (ogr.OFTDateTime, ogr.OFSTNone),
    BINARY: (ogr.OFTBinary, ogr.OFSTNone),
}
_KINDS = {types: kind for kind, types in OGR_TYPES.items()}
_LISTS = (ogr.OFTIntegerList, ogr.OFTInteger64List, ogr.OFTRealList, ogr.OFTStringList)
_UNDEFINED_CRS = ("undefined geographic srs", "undefined cartesian srs", "undefined srs")


def read_layer(
    source: str | Path,
    run: Run,
    limit: limits.Limit = limits.FEATURES,
    wanted: Wanted | None = None,
) -> Layer:
    """`source` is a path, perhaps with `|layername=NAME`. Blank rows are left out."""
    (path, name), wanted = split_layer_name(source), wanted or Wanted()
    if not path.exists() and not str(path).startswith("/vsi"):
        raise StandwiseError(f"The file {path} does not exist.")
    if path.is_file() and path.suffix.lower() in TEXT_ENDINGS:
        return _text_layer(table_in(text_sheet(path, wanted, limit, run), wanted)[0], path)
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        sheet = workbook_sheet(path, name, wanted, limit, run)
        table, dates = with_types(table_in(sheet, wanted)[0])
        kinds = {field: DATETIME if has_times else DATE for field, has_times in dates.items()}
        return Layer(table, Shapes([None] * table.rows), kinds, path=path)
    with explained(f"Cannot read {path}"), watched(f"Cannot read {path}"):
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        chosen = _chosen_layer(dataset, path, name, wanted, run)
        return _read(dataset.GetLayerByName(chosen), path, limit, run)


def with_header_found(layer: Layer, wanted: Wanted) -> Layer:
    """For what another program has read, taking a title for the header, or the header for a row."""
    cells, is_unnamed = layer.table.columns.values(), None not in map(column_number, layer.columns)
    top = [[None] * len(cells) if is_unnamed else layer.columns]
    head = [*top, *islice(zip(*cells, strict=True), HEAD_ROWS - 1)]
    header = find_header(head, wanted)
    is_better = wanted.fit(list(map(text_of, head[header]))) > wanted.fit(layer.columns)
    if header < 1 or not (is_better or (is_unnamed and wanted.fields)):
        return layer
    rows = [*top, *zip(*cells, strict=True)]
    table, kept = table_in(Sheet(layer.table.name, rows, (), header), wanted)
    shapes = replace(layer.shapes, wkb=[layer.shapes.wkb[row - 1] for row in kept])
    return replace(layer, table=table, shapes=shapes, kinds={}, aliases={})


def check_text_file(path: Path, fields: Sequence[str], run: Run) -> None:
    """Stop at damage that another program's reader would pass over."""
    if path.suffix.lower() in TEXT_ENDINGS and path.is_file():
        text_sheet(path, Wanted(fields), limits.FEATURES, run)


def _text_layer(table: Table, path: Path) -> Layer:
    """QGIS saves geometries in a column named WKT, and their CRS in a file beside it."""
    shapes, projection = Shapes([None] * table.rows), path.with_suffix(".prj")
    if field := table.find("wkt"):
        with explained(f"In {table.name}, the field {field} holds no geometry"), quiet():
            geometries = [text and ogr.CreateGeometryFromWkt(text) for text in table.texts(field)]
        shapes = Shapes([bytes(g.ExportToIsoWkb(ogr.wkbNDR)) if g else None for g in geometries])
    if field and projection.is_file():
        shapes = replace(shapes, crs=horizontal(projection.read_text("utf-8", "replace")))
    return Layer(table, shapes, dict.fromkeys(table.columns, TEXT), path=path)


def _chosen_layer(dataset: Any, path: Path, name: str, wanted: Wanted, run: Run) -> str:
    names = _layer_names(dataset)
    if not names:
        raise StandwiseError(f"{path} holds no table or vector layer.")
    if name:
        if chosen := find_name(name, names, "layer", path.name):
            return chosen
        raise StandwiseError(f"{path} has no layer '{name}'. It has: {listing(names, 40)}.")
    if len(names) == 1:
        return names[0]
    layers = {name: dataset.GetLayerByName(name) for name in names}
    fits = {
        name: wanted.fit([f.GetName() for f in layer.schema], layer.GetGeomType() != ogr.wkbNone)
        for name, layer in layers.items()
    }
    if max(fits.values())[0]:
        return best_fitting(fits, path, "layer")
    run.warn(
        "table",
        f"{path.name} holds {listing(names)}, and the first is used.",
        "To use another, end the path in |layername=NAME.",
        names,
    )
    return names[0]


def layer_names(source: str | Path) -> list[str]:
    """Of the tables and vector layers in a file; none if it is a raster or cannot be read."""
    with quiet():
        try:
            return _layer_names(gdal.OpenEx(str(split_layer_name(source)[0]), gdal.OF_VECTOR))
        except RuntimeError:
            return []


def _layer_names(dataset: Any) -> list[str]:
    count = dataset.GetLayerCount() if dataset else 0
    names = (dataset.GetLayer(number).GetName() for number in range(count))
    return [name for name in names if name not in QGIS_TABLES]


def _read(layer: Any, path: Path, limit: limits.Limit, run: Run) -> Layer:
    limit.check(layer.GetFeatureCount(), f"{path.name} has")
    schema = layer.GetLayerDefn()
    fields = [schema.GetFieldDefn(number) for number in range(schema.GetFieldCount())]
    names, kinds = [_decoded(field.GetName()) for field in fields], list(map(_kind, fields))
    getters = list(enumerate(map(_getter, fields)))
    rows: list[list[Any]] = []
    has_value, ids, wkb = ogr.Feature.IsFieldSetAndNotNull, [], []
    for feature in layer:
        if len(rows) % 500 == 0:
            run.stop_if_cancelled()
        cells = [get(feature, n) if has_value(feature, n) else None for n, get in getters]
        geometry = feature.GetGeometryRef()
        if geometry or any(cell is not None and str(cell).strip() for cell in cells):
            rows.append(cells)
            ids.append(feature.GetFID())
            wkb.append(bytes(geometry.ExportToIsoWkb(ogr.wkbNDR)) if geometry else None)
    columns: list[Any] = list(zip(*rows, strict=True)) or [()] * len(names)
    for number in (number for number, kind in enumerate(kinds) if kind == TEXT):
        columns[number] = [
            cell if cell is None or cell.isascii() else _decoded(cell) for cell in columns[number]
        ]
    aliases = {n: _decoded(f.GetAlternativeName()) for n, f in zip(names, fields, strict=True)}
    # A database's key is a field to its users, and may be the plots' id.
    if (key := layer.GetFIDColumn()) and schema.GetFieldIndex(key) < 0:
        names, kinds, columns = [key, *names], [INTEGER64, *kinds], [ids, *columns]
    names = distinct_names(names)
    table = Table(path.name, dict(zip(names, columns, strict=True)), len(rows), is_shapefile(path))
    by_name = dict(zip(names, kinds, strict=True))
    return Layer(
        table, Shapes(wkb, _crs(layer)), by_name, aliases, path, name_in_file=layer.GetName()
    )


def _kind(field: Any) -> str:
    plain = _KINDS.get((field.GetType(), ogr.OFSTNone), TEXT)
    return _KINDS.get((field.GetType(), field.GetSubType()), plain)


def _getter(field: Any) -> Callable[[Any, int], Any]:
    """GetField would find the type anew for every cell, and takes three times as long."""
    kind = _kind(field)
    if field.GetType() in _LISTS:
        return lambda feature, number: json.dumps(feature.GetField(number), ensure_ascii=False)
    if kind in (DATE, TIME, DATETIME):
        to_iso = str.maketrans("/ ", "-T")
        return lambda feature, number: feature.GetFieldAsString(number).translate(to_iso)
    getters: dict[str, Callable[[Any, int], Any]] = {
        TEXT: ogr.Feature.GetFieldAsString,
        REAL: ogr.Feature.GetFieldAsDouble,
        BOOLEAN: lambda feature, number: bool(feature.GetFieldAsInteger(number)),
        BINARY: lambda feature, number: bytes(feature.GetFieldAsBinary(number)),
    }
    return getters.get(kind, ogr.Feature.GetFieldAsInteger64)


def _decoded(text: str | bytes) -> str:
    """GDAL passes on bytes that are not UTF-8. Table.texts refuses their stand-in."""
    raw = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return raw.decode(errors="replace")


def _crs(layer: Any) -> str:
    system = layer.GetSpatialRef()
    if system is None or (system.GetName() or "").lower() in _UNDEFINED_CRS:
        return ""
    return str(system.ExportToWkt(["FORMAT=WKT2_2019"]))

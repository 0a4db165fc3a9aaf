"""Layers from and to pandas and geopandas, both of which are optional."""

import datetime
from importlib import import_module
from typing import Any

from ...errors import StandwiseError
from ...geo.gdal import ogr
from ...shapes import Shapes
from .. import Table
from ..layer import DATE, DATETIME, TIME, Layer, distinct_names

# A datetime is a date too, so it comes first.
_TIME_KINDS = {datetime.datetime: DATETIME, datetime.date: DATE, datetime.time: TIME}


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "reset_index")


def layer_of_frame(frame: Any, name: str) -> Layer:
    """A named index becomes a column, since it often holds the ids."""
    if levels := [n for n in frame.index.names if n is not None and n not in frame.columns]:
        frame = frame.reset_index(levels)
    geometries = [n for n, dtype in enumerate(frame.dtypes) if str(dtype) == "geometry"]
    shapes = Shapes([None] * len(frame))
    if geometries:
        # Merging onto a plain DataFrame keeps the column, but not the GeoDataFrame.
        active = frame.geometry if hasattr(frame, "crs") else frame.iloc[:, geometries[0]]
        series = _library("geopandas").GeoSeries(active)
        wkb = [item if isinstance(item, bytes) else None for item in series.to_wkb()]
        shapes = Shapes(wkb, series.crs.to_wkt() if series.crs else "")
    others = [number for number in range(frame.shape[1]) if number not in geometries]
    columns: dict[str, Any] = {}
    kinds = {}
    names = distinct_names([str(frame.columns[number]) for number in others])
    for field, number in zip(names, others, strict=True):
        column = frame.iloc[:, number]
        cells = [
            None if is_empty else cell.item() if hasattr(cell, "item") else cell
            for cell, is_empty in zip(column.tolist(), column.isna().tolist(), strict=True)
        ]
        types = set(map(type, cells)) - {type(None)}
        for python_type, kind in _TIME_KINDS.items():
            if types and all(issubclass(each, python_type) for each in types):
                cells, kinds[field] = [None if c is None else c.isoformat() for c in cells], kind
                break
        columns[field] = cells
    return Layer(Table(name, columns, len(frame)), shapes, kinds)


def data_frame(layer: Layer) -> Any:
    pandas = _library("pandas")
    frame = pandas.DataFrame({name: layer[name] for name in layer.columns}).infer_objects()
    for name in (name for name, kind in layer.kinds.items() if kind in (DATE, DATETIME)):
        frame[name] = pandas.to_datetime(frame[name], format="ISO8601")
    return frame


def geo_data_frame(layer: Layer) -> Any:
    geopandas = _library("geopandas")
    if not layer.has_geometry:
        raise StandwiseError("This table has no geometries. Use to_pandas() instead.")
    frame, wkb = data_frame(layer), [wkb and _without_curves(wkb) for wkb in layer.shapes.wkb]
    frame = frame.rename(columns={"geometry": "geometry_in"})
    geometry = geopandas.GeoSeries.from_wkb(wkb, crs=layer.shapes.crs or None, on_invalid="warn")
    return geopandas.GeoDataFrame(frame, geometry=geometry)


def _without_curves(wkb: bytes) -> bytes:
    geometry = ogr.CreateGeometryFromWkb(wkb)
    return (
        bytes(geometry.GetLinearGeometry(1).ExportToWkb()) if geometry.HasCurveGeometry() else wkb
    )


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise StandwiseError(
            f"This needs the Python package {name}. Install it, or use write() instead."
        ) from error

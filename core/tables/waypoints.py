"""Places as a crew takes them to the field: in degrees, and by name."""

from dataclasses import replace

import numpy as np

from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..runtime.run import Run
from ..shapes import Shapes
from .layer import TEXT, Layer
from .preview import shown

GPS_CRS = "EPSG:4326"
DEGREE_LABELS = {"latitude": "Latitude (° WGS 84)", "longitude": "Longitude (° WGS 84)"}
_MOST_DESCRIBED = 8  # fields; a receiver shows little text


def degree_columns(xy: Array, crs: str, operations: crs_tools.Operations = ()) -> dict[str, Array]:
    """None without a CRS."""
    if not crs_tools.is_on_earth(crs):
        return {}
    degrees = crs_tools.transform(xy, crs, GPS_CRS, operations).round(7)
    return dict(zip(DEGREE_LABELS, degrees.T[::-1], strict=True))


def _require_places(layer: Layer, kind: str) -> None:
    if not (layer.has_geometry and crs_tools.is_on_earth(layer.shapes.crs)):
        raise StandwiseError(
            f"A {kind} file holds places on the earth, and this table has "
            f"{'no CRS' if layer.has_geometry else 'none'}. Save it as .gpkg, .xlsx or .csv."
        )


def as_waypoints(layer: Layer, run: Run) -> Layer:
    """For GPX, which has no polygons and no fields of one's own."""
    _require_places(layer, "GPX")
    shapes = layer.shapes.geometries(GPS_CRS)
    if any(shape and shape.GetDimension() for shape in shapes):
        run.note(
            "table", "GPX holds no areas, so each has a waypoint inside it.", "KML keeps them."
        )
    rows = [row for row, shape in enumerate(shapes) if shape]
    if len(rows) < len(layer):
        run.warn("table", f"{len(layer) - len(rows):,} rows have no place, and no waypoint.", "")
    xy = np.array([shapes[row].PointOnSurface().GetPoint_2D() for row in rows]).reshape(-1, 2)
    skipped = ("fid", layer.table.id_field(), "x", "y", *DEGREE_LABELS)
    fields = [name for name in layer.columns if name not in skipped][:_MOST_DESCRIBED]
    cells, names = layer.table.columns, layer.table.distinct_labels()
    descriptions = [
        "; ".join(f"{f}: {shown(cells[f][row])}" for f in fields if cells[f][row] is not None)
        for row in rows
    ]
    columns = {"name": [names[row] for row in rows], "desc": descriptions}
    return Layer.of(layer.table.name, columns, Shapes.of_points(xy, GPS_CRS))


def as_placemarks(layer: Layer, run: Run) -> Layer:
    """For KML, which shows the field Name beside each place."""
    _require_places(layer, "KML")
    wkb = [shape and bytes(shape.ExportToWkb()) for shape in layer.shapes.geometries(GPS_CRS)]
    placed = replace(layer, shapes=Shapes(wkb, GPS_CRS))
    if any(name.casefold() == "name" for name in layer.columns):
        return placed
    named = placed.with_columns({"Name": layer.table.distinct_labels()}, run)
    return replace(named, kinds={**named.kinds, "Name": TEXT})

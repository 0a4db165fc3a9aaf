"""Points and polygons, from WKB to plain arrays."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .geo import crs as crs_tools
from .geo.arrays import Array
from .geo.gdal import ogr, quiet

NO_BOX = (np.nan,) * 4


@dataclass(frozen=True)
class Shapes:
    """The geometries of a layer, as WKB. None stands for a feature without one."""

    wkb: Sequence[bytes | None]
    crs: str = ""
    operations: crs_tools.Operations = ()  # the user's choice of datum transformations

    @classmethod
    def of_points(cls, xy: Array, crs: str = "") -> "Shapes":
        """A row with NaN has no geometry."""
        rows = zip(*np.asarray(xy, float).T, np.isfinite(xy).all(axis=1).flat, strict=True)
        pack = struct.Struct("<BIdd").pack
        return cls([pack(1, ogr.wkbPoint, x, y) if known else None for x, y, known in rows], crs)

    @classmethod
    def of_rings(cls, rings: Sequence[Array], crs: str = "") -> "Shapes":
        """A polygon for each array of corners."""
        closed = [np.vstack([ring, ring[:1]]).astype("<f8") for ring in rings]
        heads = [struct.pack("<BIII", 1, ogr.wkbPolygon, 1, len(ring)) for ring in closed]
        return cls([head + ring.tobytes() for head, ring in zip(heads, closed, strict=True)], crs)

    @classmethod
    def of_boxes(cls, spans: Array, crs: str = "") -> "Shapes":
        return cls.of_rings([box[[[0, 1], [2, 1], [2, 3], [0, 3]]] for box in spans], crs)

    def __len__(self) -> int:
        return len(self.wkb)

    def geometries(self, target_crs: str = "") -> list[Any]:
        """Flat OGR geometries without curves; None if missing or if not to be reprojected."""
        operation = None
        if crs_tools.must_move(self.crs, target_crs):
            operation = crs_tools.transformation(self.crs, target_crs, self.operations)
        with quiet():
            return [_geometry(wkb, operation) for wkb in self.wkb]

    def centres(self) -> Array:
        centres = np.full((len(self), 2), np.nan)
        for row, geometry in enumerate(self.geometries()):
            if geometry is not None:
                centres[row] = geometry.Centroid().GetPoint_2D()
        return centres


def _geometry(wkb: bytes | None, operation: Any) -> Any:
    if not wkb:
        return None
    try:
        geometry = ogr.CreateGeometryFromWkb(wkb)
        geometry.FlattenTo2D()
        if geometry.HasCurveGeometry():
            geometry = geometry.GetLinearGeometry(1)
        geometry.CloseRings()
        if operation is not None:
            geometry.Transform(operation)
    except RuntimeError:
        return None
    usable = not geometry.IsEmpty() and np.isfinite(geometry.GetEnvelope()).all()
    return geometry if usable else None


def boxes(geometries: Sequence[Any]) -> Array:
    envelopes = [NO_BOX if shape is None else shape.GetEnvelope() for shape in geometries]
    return np.array(envelopes, dtype=float).reshape(-1, 4)[:, [0, 2, 1, 3]]


def _polygons(geometry: Any) -> Iterator[Any]:
    if geometry.GetGeometryType() == ogr.wkbPolygon:
        if not geometry.IsEmpty():
            yield geometry
    else:
        for index in range(geometry.GetGeometryCount()):
            yield from _polygons(geometry.GetGeometryRef(index))


def multipolygon(geometries: Sequence[Any]) -> Any:
    """The polygons among these geometries, as one geometry; None if there are none."""
    joined = ogr.Geometry(ogr.wkbMultiPolygon)
    for geometry in geometries:
        for polygon in _polygons(geometry):
            joined.AddGeometry(polygon)
    return None if joined.IsEmpty() else joined


def valid_polygon(geometry: Any) -> tuple[Any, bool]:
    """The land that a geometry encloses (None if none), and whether it had to be repaired."""
    if geometry is None:
        return None, False
    with quiet():
        try:
            if geometry.IsValid():
                return multipolygon([geometry]), False
        except RuntimeError:  # A ring of too few points is an error, not just invalid.
            pass
        try:
            # By structure, land that two parts share is kept rather than made a hole.
            return multipolygon([geometry.MakeValid(["METHOD=STRUCTURE"])]), True
        except RuntimeError:
            return None, True


def edges(polygon: Any) -> Array:
    """A multipolygon's edges as rows (x0, y0, x1, y1), with the land on their left."""
    wkb = bytes(polygon.ExportToWkb(ogr.wkbNDR))
    found = []
    position = 9
    for _ in range(struct.unpack_from("<I", wkb, 5)[0]):
        (rings,) = struct.unpack_from("<I", wkb, position + 5)
        position += 9
        for ring_number in range(rings):
            (corners,) = struct.unpack_from("<I", wkb, position)
            ring = np.frombuffer(wkb, "<f8", 2 * corners, position + 4).reshape(-1, 2)
            position += 4 + 16 * corners
            x, y = (ring - ring[:1]).T
            anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
            if anticlockwise != (ring_number == 0):
                ring = ring[::-1]
            found.append(np.concatenate([ring[:-1], ring[1:]], axis=1))
    return np.concatenate(found)

"""Moves a layer's features, and the coordinates in its fields with them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.gdal import ogr
from ..tables.coordinates import coordinate_pairs
from ..tables.layer import REAL, Layer
from ..tables.waypoints import GPS_CRS


def moved_layer(
    layer: Layer, shifts: Array, crs: str, named: tuple[str | None, str | None]
) -> Layer:
    """`shifts` are in `crs`. Fields that hold the old places get the new, or they would mislead."""
    shapes, table = layer.shapes, layer.table
    before = shapes.centres()
    on_lidar = crs_tools.transform(before, shapes.crs, crs, shapes.operations)

    def steps_in(target: str) -> tuple[Array, Array]:
        # As a difference, so that the way there and back need not agree exactly.
        old, new = (crs_tools.transform(xy, crs, target) for xy in (on_lidar, on_lidar + shifts))
        return old, np.nan_to_num(new - old)

    steps = steps_in(shapes.crs)[1]
    wkb = [
        _moved(own, step) if own and step.any() else own
        for own, step in zip(shapes.wkb, steps, strict=True)
    ]
    pairs = [(pair.x, pair.y) for pair in coordinate_pairs(layer.columns)]
    pairs += [(table.field(named[0]), table.field(named[1]))] if named[0] and named[1] else []
    systems = [(before, steps, shapes.crs), (*steps_in(crs), crs)]
    systems += [(*steps_in(GPS_CRS), GPS_CRS)] if crs_tools.is_on_earth(crs) else []
    changed: dict[str, Any] = {}
    for pair in pairs:
        x, y = map(table.numbers_if_any, pair)
        if x is None or y is None:
            continue
        held = np.column_stack([x, y])
        for old, change, system in systems:
            is_close = np.abs(held - old).max(axis=1) < (
                1e-4 if crs_tools.is_geographic(system) else 5
            )
            if 2 * is_close.sum() > np.isfinite(held).all(axis=1).sum():
                changed |= Layer.of(
                    "", dict(zip(pair, (held + change).T, strict=True))
                ).table.columns
                break
    return replace(
        layer,
        table=replace(table, columns=table.columns | changed),
        shapes=replace(shapes, wkb=wkb),
        kinds={**layer.kinds, **dict.fromkeys(changed, REAL)},
    )


def _moved(wkb: bytes, step: Array) -> bytes:
    def move(part: Any) -> None:
        for index in range(part.GetGeometryCount()):
            move(part.GetGeometryRef(index))
        if not part.GetGeometryCount():
            for index, (x, y, *z) in enumerate(part.GetPoints() or ()):
                (part.SetPoint if z else part.SetPoint_2D)(index, x + step[0], y + step[1], *z)

    geometry = ogr.CreateGeometryFromWkb(wkb)
    move(geometry)
    return bytes(geometry.ExportToIsoWkb())

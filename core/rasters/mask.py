"""Which cells to work on: those inside polygons, or those where a raster is not zero."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array, touching
from ..geo.gdal import gdal, memory_layer, ogr, quiet
from ..geo.grid import Grid
from ..shapes import Shapes, boxes, valid_polygon
from .reading import Raster, RasterFile, in_memory

MaskSource: TypeAlias = Shapes | RasterFile | str | Path


@dataclass(frozen=True)
class ForestMask:
    """A mask, less some polygons."""

    source: MaskSource | None
    without: Shapes


class Polygons:
    """Tells, from any thread, which polygon each cell's centre lies in."""

    def __init__(self, shapes: Shapes, crs: str, name: str) -> None:
        polygons = [valid_polygon(shape)[0] for shape in shapes.geometries(crs)]
        if not any(polygons):
            raise StandwiseError(f"{name} has no polygons.")
        self._boxes = boxes(polygons)
        self._wkb = [polygon and bytes(polygon.ExportToWkb()) for polygon in polygons]

    def under(self, grid: Grid) -> Array:
        """The last polygon's row for each cell, row by row; -1 if there is none."""
        _owner, layer = memory_layer()
        layer.CreateField(ogr.FieldDefn("row", ogr.OFTInteger))
        for row in np.flatnonzero(touching(self._boxes, grid.box)).tolist():
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometryDirectly(ogr.CreateGeometryFromWkb(self._wkb[row]))
            feature["row"] = row
            layer.CreateFeature(feature)
        burnt = in_memory(np.full((1, grid.rows, grid.columns), -1.0), grid.geotransform)
        with quiet():
            gdal.RasterizeLayer(burnt, [1], layer, options=["ATTRIBUTE=row"])
        return np.asarray(burnt.ReadAsArray()).ravel().astype(np.int64)


class Mask:
    """A cell is kept or not by its centre."""

    def __init__(self, source: MaskSource | ForestMask | None, crs: str) -> None:
        self._without = None
        if isinstance(source, ForestMask):
            if any(valid_polygon(shape)[0] for shape in source.without.geometries(crs)):
                self._without = Polygons(source.without, crs, "NOT_FOREST")
            source = source.source
        self._polygons = Polygons(source, crs, "The mask") if isinstance(source, Shapes) else None
        self._raster = None if source is None or isinstance(source, Shapes) else Raster(source)

    def kept(self, grid: Grid) -> Array:
        """One flag per cell, row by row."""
        kept = (
            self._without.under(grid) < 0
            if self._without
            else np.ones(grid.rows * grid.columns, bool)
        )
        if self._raster:
            kept &= np.nan_to_num(self._raster.read([1], grid, "near")).ravel() != 0
        if self._polygons:
            kept &= self._polygons.under(grid) >= 0
        return kept

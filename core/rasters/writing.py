"""Writes tiled, compressed GeoTIFFs with named bands, taking no room where there is no data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..gdal import explained, gdal
from ..grid import Grid, Window, check_cell_count
from ..recipe import Recipe

RECIPE_KEY = "STANDWISE_RECIPE"
TILE_SIDE = 256


@dataclass(frozen=True)
class Band:
    name: str
    unit: str = ""
    recipe: Recipe | None = None


def write_raster(
    path: str | Path,
    grid: Grid,
    bands: Sequence[Band],
    pieces: Iterable[tuple[Window, Array]],
    double: bool = False,
) -> None:
    """Write pieces of shape (bands, rows, columns), each a tile of the file. NaN is nodata."""
    check_cell_count(grid.columns * grid.rows)
    options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "SPARSE_OK=TRUE", "BIGTIFF=IF_SAFER"]
    options += ["INTERLEAVE=BAND", "PREDICTOR=3"]
    for axis, cells in (("X", grid.columns), ("Y", grid.rows)):
        options.append(f"BLOCK{axis}SIZE={min(TILE_SIDE, -(-cells // 16) * 16)}")
    kind = gdal.GDT_Float64 if double else gdal.GDT_Float32
    with explained(f"Cannot write {Path(path).name}"):
        driver = gdal.GetDriverByName("GTiff")
        raster = driver.Create(str(path), grid.columns, grid.rows, len(bands), kind, options)
        try:
            raster.SetGeoTransform(grid.geotransform)
            if grid.crs:
                raster.SetProjection(grid.crs)
            for number, band in enumerate(bands, 1):
                target = raster.GetRasterBand(number)
                target.SetDescription(band.name)
                target.SetUnitType(band.unit)
                target.SetNoDataValue(np.nan)
                if band.recipe:
                    target.SetMetadataItem(RECIPE_KEY, band.recipe.to_text())
            for window, values in pieces:
                raster.WriteArray(np.ascontiguousarray(values), window.column, window.row)
                raster.FlushCache()  # Else GDAL's cache grows with the job.
            raster.FlushCache()
        finally:
            raster = target = None

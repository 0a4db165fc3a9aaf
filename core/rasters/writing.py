"""Writes tiled, compressed GeoTIFFs with named bands, taking no room where there is no data."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..errors import StandwiseError
from ..geo.arrays import Array
from ..geo.gdal import close, explained, gdal, quiet
from ..geo.grid import Grid, Window
from ..recipe import Recipe

RECIPE_KEY = "STANDWISE_RECIPE"
TILE_SIDE = 256


@dataclass(frozen=True)
class Band:
    name: str
    unit: str = ""
    recipe: Recipe | None = None


@contextmanager
def raster_writer(
    path: str | Path, grid: Grid, bands: Sequence[Band], double: bool = False
) -> Iterator[Callable[[Window, Array], None]]:
    """Gives a function for pieces of shape (bands, rows, columns), each a tile of the file."""
    limits.SPANNED_CELLS.check(grid.columns * grid.rows, "The raster would have")
    options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "SPARSE_OK=TRUE", "BIGTIFF=IF_SAFER"]
    options += ["INTERLEAVE=BAND", "PREDICTOR=3"]
    for axis, cells in (("X", grid.columns), ("Y", grid.rows)):
        options.append(f"BLOCK{axis}SIZE={min(TILE_SIDE, -(-cells // 16) * 16)}")
    kind = gdal.GDT_Float64 if double else gdal.GDT_Float32
    failure = f"Cannot write {Path(path).name}"
    with explained(failure):
        driver = gdal.GetDriverByName("GTiff")
        opened = [driver.Create(str(path), grid.columns, grid.rows, len(bands), kind, options)]
        _describe(opened[0], grid, bands)

    checksums: dict[Window, int] = {}

    def write(window: Window, values: Array) -> None:
        values = np.ascontiguousarray(values, float if double else np.float32)
        if not np.isnan(values).all():
            checksums[window] = _checksum(values)
        with explained(failure):
            opened[0].WriteArray(values, window.column, window.row)
            opened[0].FlushCache()  # Else GDAL's cache grows with the job.

    try:
        yield write
        with explained(failure):
            opened[0].FlushCache()
    finally:
        with quiet():  # The reading below finds what was lost.
            close(opened)
    # GDAL can lose its last buffer to a full disk without raising anything.
    with explained(failure), quiet():
        opened.append(gdal.Open(str(path)))
        try:
            for window, checksum in checksums.items():
                if _checksum(opened[0].ReadAsArray(*window)) != checksum:
                    raise StandwiseError(f"{failure} in full. Check that the disk has room.")
                opened[0].FlushCache()
        finally:
            close(opened)


def _checksum(values: Array) -> int:
    return zlib.crc32(np.where(np.isnan(values), 0, values + 0.0).tobytes())


def _describe(raster: Any, grid: Grid, bands: Sequence[Band]) -> None:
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


def write_raster(
    path: str | Path,
    grid: Grid,
    bands: Sequence[Band],
    pieces: Iterable[tuple[Window, Array]],
    double: bool = False,
) -> None:
    with raster_writer(path, grid, bands, double) as write:
        for window, values in pieces:
            write(window, values)


def require_geotiff(path: Path) -> Path:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise StandwiseError(
            "Rasters are written as GeoTIFF, which keeps their band names and recipe. "
            f"End the name {path.name} in .tif."
        )
    return path

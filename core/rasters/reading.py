"""One raster, read on any grid with its nodata, scale and offset honoured."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.gdal import explained, gdal, quiet
from ..geo.grid import Grid, Window
from ..runtime.folders import register_reader
from ..tables.missing import is_missing_code

_CACHED_ROWS = 256


@dataclass(frozen=True)
class RasterFile:
    """A raster, with the settings that a loaded layer may add to it."""

    path: str
    crs: str = ""
    nodata: tuple[tuple[int, float, float], ...] = ()  # band number, lowest and highest value
    all_valid: tuple[int, ...] = ()  # bands in which the file's nodata value counts as data
    operations: crs_tools.Operations = ()  # the user's choice of datum transformations


class Raster:
    """One raster, readable from any thread on any grid."""

    def __init__(self, file: RasterFile | str | Path) -> None:
        self.file = file if isinstance(file, RasterFile) else RasterFile(str(file))
        self.name = Path(self.file.path).name
        self._local = threading.local()
        register_reader(self)
        dataset = self.dataset
        left, width, tilt, top, lean, height = dataset.GetGeoTransform()
        crs = crs_tools.horizontal(self.file.crs or dataset.GetProjection())
        self._north_up = not tilt and not lean and width > 0 > height
        if not self._north_up:
            if dataset.GetGeoTransform(can_return_null=True) is None:
                raise StandwiseError(f"{self.name} is not georeferenced.")
            dataset = gdal.Warp("", dataset, format="VRT")
            left, width, _, top, _, height = dataset.GetGeoTransform()
        self.grid = Grid(left, top, width, -height, dataset.RasterXSize, dataset.RasterYSize, crs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A Dask worker opens the file for itself."""
        return Raster, (self.file,)

    @property
    def dataset(self) -> Any:
        local = self._local
        if not hasattr(local, "dataset"):
            with explained(f"Cannot open the raster {self.name}"):
                local.dataset = gdal.Open(self.file.path)
        return local.dataset

    def close_if_within(self, folder: Path) -> None:
        if Path(self.file.path).is_relative_to(folder):
            self._local = threading.local()

    def band_names(self) -> list[str]:
        count = self.dataset.RasterCount
        unnamed = [f"{Path(self.name).stem}_{number}" for number in range(1, count + 1)]
        return [
            self.dataset.GetRasterBand(number).GetDescription().strip() or fallback
            for number, fallback in enumerate(unnamed if count > 1 else [Path(self.name).stem], 1)
        ]

    def _window_of(self, grid: Grid) -> Window | None:
        """Where `grid` lies among our own cells, if they are the same cells."""
        own = self.grid
        corners = own.in_cells(np.array([[grid.left, grid.top], grid.box[[2, 1]]]))
        column, row = (int(value) for value in np.rint(corners[0]))
        expected = [[column, row], [column + grid.columns, row + grid.rows]]
        aligned = self._north_up and np.abs(corners - expected).max() < 1e-4
        if not aligned:
            return None
        same = not own.crs or not grid.crs or crs_tools.agree(own.crs, grid.crs, grid.box[:2])
        return Window(column, row, grid.columns, grid.rows) if same else None

    def overview(self, most: int, numbers: list[int] | None = None) -> tuple[Array, Grid]:
        """Some or all bands of one of our own rasters, thinned to about `most` cells across."""
        own = self.grid
        step = max(1, max(own.columns, own.rows) // most)
        columns, rows = max(1, own.columns // step), max(1, own.rows // step)
        values = self.dataset.ReadAsArray(
            buf_xsize=columns, buf_ysize=rows, band_list=numbers
        ).reshape(-1, rows, columns)
        width, height = own.cell_width * own.columns / columns, own.cell_height * own.rows / rows
        return values, Grid(own.left, own.top, width, height, columns, rows, own.crs)

    def shares_cells_with(self, grid: Grid) -> bool:
        return self._window_of(grid) is not None

    def grid_over(self, box: Array, crs: str) -> Grid:
        """A grid in `crs` that covers `box` with cells to spare: our own cells, if they fit."""
        own, middle = self.grid, (box[:2] + box[2:]) / 2
        if own.crs and crs and not crs_tools.agree(crs, own.crs, middle):
            ends = crs_tools.transform(np.array([box[:2], box[2:]]), crs, own.crs)
            cells_across = np.linalg.norm(np.diff(own.in_cells(ends), axis=0))
            side = np.linalg.norm(box[2:] - box[:2]) / np.nan_to_num(2 * cells_across, nan=1)
            own = Grid(0, 0, float(side), float(side), 0, 0, crs)
        corners = own.in_cells(box[[[0, 3], [2, 1]]])
        first, last = (
            np.floor(corners[0]).astype(np.int64) - 2,
            np.ceil(corners[1]).astype(np.int64) + 2,
        )
        return own.part(Window(*first.tolist(), *(last - first).tolist()))

    def is_empty(self, number: int, grid: Grid) -> bool:
        """True only where a sparse file says so without being read."""
        window, band = self._window_of(grid), self.dataset.GetRasterBand(number)
        has_nodata = band.GetNoDataValue() is not None and number not in self.file.all_valid
        if window is None or not has_nodata or window != self._clipped(window):
            return False
        status, _ = band.GetDataCoverageStatus(*window)
        return bool(status == gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY)

    def read(self, numbers: Sequence[int], grid: Grid, resampling: str = "average") -> Array:
        """Values of shape (bands, rows, columns) in their real units, NaN for nodata."""
        with explained(f"Cannot read the raster {self.name}"), quiet():
            window = self._window_of(grid)
            if window is None:
                return self._resampled(numbers, grid, resampling)
            inside = self._clipped(window)
            if inside == window:
                return self._cleaned(numbers, window)
            values = np.full((len(numbers), grid.rows, grid.columns), np.nan)
            if inside.rows and inside.columns:
                rest = values[:, inside.row - window.row :, inside.column - window.column :]
                rest[:, : inside.rows, : inside.columns] = self._cleaned(numbers, inside)
            return values

    def _clipped(self, window: Window) -> Window:
        size = [self.dataset.RasterXSize, self.dataset.RasterYSize]
        first = np.clip(window[:2], 0, size)
        last = np.clip(np.add(window[:2], window[2:]), 0, size)
        return Window(*first.tolist(), *(last - first).tolist())

    def _cleaned(self, numbers: Sequence[int], window: Window) -> Array:
        # Windows come row by row, so GDAL's cache need not keep the rows behind.
        if window.row >= getattr(self._local, "cached_from", 0) + _CACHED_ROWS:
            self._local.cached_from = window.row
            self.dataset.FlushCache()
        values = self.dataset.ReadAsArray(
            *window, band_list=list(numbers), buf_type=gdal.GDT_Float64
        ).reshape(len(numbers), window.rows, window.columns)
        for number, layer in zip(numbers, values, strict=True):
            band = self.dataset.GetRasterBand(number)
            missing = is_missing_code(layer)
            nodata = band.GetNoDataValue()
            masked = band.GetMaskFlags() != gdal.GMF_ALL_VALID and number not in self.file.all_valid
            if masked and not (nodata and np.isnan(nodata)):
                missing |= band.GetMaskBand().ReadAsArray(*window) == 0
            layer *= band.GetScale() or 1
            layer += band.GetOffset() or 0
            for _, low, high in (entry for entry in self.file.nodata if entry[0] == number):
                missing |= (layer >= low) & (layer <= high)
            layer[missing] = np.nan
        return values

    def _resampled(self, numbers: Sequence[int], grid: Grid, resampling: str) -> Array:
        """Clean first and warp then, so that no kind of nodata is averaged into a value."""
        left, bottom, right, top = grid.box
        x, y = np.meshgrid(np.linspace(left, right, 5), np.linspace(bottom, top, 5))
        operations, probes = self.file.operations, np.column_stack([x.flat, y.flat])
        probes = crs_tools.transform(probes, grid.crs, self.grid.crs, operations)
        forward = self.dataset.GetGeoTransform()
        inverse = np.reshape(gdal.InvGeoTransform(forward), (2, 3))
        cells = inverse[:, 0] + probes[np.isfinite(probes).all(axis=1)] @ inverse[:, 1:].T
        values = np.full((len(numbers), grid.rows, grid.columns), np.nan)
        if not len(cells):
            return values
        low, high = np.floor(cells.min(axis=0)) - 2, np.ceil(cells.max(axis=0)) + 2
        window = self._clipped(Window(*map(int, low), *map(int, high - low)))
        if not (window.rows and window.columns):
            return values
        if window.rows * window.columns * len(numbers) > 2**23 and grid.rows > 1:  # Go by halves.
            half = grid.rows // 2
            parts = (
                Window(0, 0, grid.columns, half),
                Window(0, half, grid.columns, grid.rows - half),
            )
            halves = [self._resampled(numbers, grid.part(part), resampling) for part in parts]
            return np.concatenate(halves, axis=1)
        corner = gdal.ApplyGeoTransform(forward, window.column, window.row)
        placed = (corner[0], *forward[1:3], corner[1], *forward[4:])
        # Without a CRS on either side, GDAL takes a pipeline as it is, with x first.
        pipeline = crs_tools.chosen_pipeline(self.grid.crs, grid.crs, operations)
        located = crs_tools.must_move(self.grid.crs, grid.crs) and not pipeline
        source = in_memory(self._cleaned(numbers, window), placed, self.grid.crs * located)
        target = in_memory(values, grid.geotransform, grid.crs * located)
        gdal.Warp(
            target,
            source,
            resampleAlg=resampling,
            errorThreshold=1e-3,
            warpOptions=["UNIFIED_SRC_NODATA=NO"],
            coordinateOperation=pipeline or None,
        )
        return np.reshape(target.ReadAsArray(), values.shape)


def in_memory(values: Array, geotransform: Sequence[float], crs: str = "") -> Any:
    """From values of shape (bands, rows, columns), with NaN as nodata."""
    bands, rows, columns = values.shape
    dataset = gdal.GetDriverByName("MEM").Create("", columns, rows, bands, gdal.GDT_Float64)
    dataset.SetGeoTransform(geotransform)
    dataset.SetProjection(crs)
    for number in range(1, bands + 1):
        dataset.GetRasterBand(number).SetNoDataValue(np.nan)
    dataset.WriteArray(values)
    return dataset

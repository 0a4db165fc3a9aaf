"""Puts rasters and polygons' attributes on one grid, as named bands."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import distance_transform_edt

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..recipe import CLASS, Recipe, class_label
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from .mask import Polygons
from .stack import Stack
from .writing import Band, write_raster

_RIM = 2  # cells


def _attribute(table: Table, name: str, is_class: bool) -> tuple[Band, Array]:
    """A field's band, and its value by polygon. Text that is not numbers is classes."""
    field = table.field(name)
    if not is_class and not table.holds_words(field):
        return Band(field), table.numbers(field)
    labels = list(map(class_label, table.texts(field)))
    codes = {label: float(code) for code, label in enumerate(sorted(set(labels) - {""}), 1)}
    band = Band(field, recipe=Recipe("", role=CLASS, labels=tuple(codes)))
    return band, np.array([codes.get(label, np.nan) for label in labels])


def write_stack(
    stack: Stack,
    path: str | Path,
    grid: Grid | None = None,
    polygons: tuple[Table, Shapes] | None = None,
    fields: Sequence[str] = (),
    categories: Sequence[str] = (),
    run: Run | None = None,
) -> None:
    """Amounts are averaged over each cell; classes and polygons go by the cell's centre."""
    run, grid = run or Run(), grid or stack.grid
    if bool(fields) != bool(polygons):
        raise StandwiseError("Give both the polygons and the fields to take from them, or neither.")
    class_fields = {name.casefold() for name in categories} & {name.casefold() for name in fields}
    sources = stack.every_band([name for name in categories if name.casefold() not in class_fields])
    sources += {band.name: band for band in reversed(stack.bands) if band.is_flag}.values()
    stack.grid = grid = replace(grid, crs=grid.crs or stack.grid.crs)
    for band in sources:
        if band.recipe and band.recipe.metric and not band.raster.shares_cells_with(grid):
            raise StandwiseError(
                f"{band.raster.name} holds lidar metrics on other cells, and metrics cannot be "
                "resampled. List it first, or compute it again with SNAP."
            )
    bands = [
        Band(b.name, b.raster.dataset.GetRasterBand(b.number).GetUnitType(), b.recipe)
        for b in sources
    ]
    attributes = [
        _attribute(polygons[0], n, n.casefold() in class_fields) for n in fields if polygons
    ]
    bands += [band for band, _ in attributes]
    names = [band.name.casefold() for band in bands]
    if repeated := {band.name for band in bands if names.count(band.name.casefold()) > 1}:
        raise StandwiseError(f"More than one band or field is named {listing(sorted(repeated))}.")
    owners = Polygons(polygons[1], grid.crs, "The polygon layer") if polygons else None
    filled = np.zeros(len(bands), bool)

    def stacked(window: Window) -> tuple[Window, Array]:
        values = stack.read(sources, window, [band.is_class for band in sources])
        if owners:
            under = owners.under(grid.part(window))
            values = np.vstack([values, *(np.append(v, np.nan)[under] for _, v in attributes)])
        filled[np.isfinite(values).any(axis=1)] = True
        return window, values.reshape(-1, window.rows, window.columns)

    has_metrics = any(band.recipe and band.recipe.metric for band in bands)
    write_raster(path, grid, bands, run.map(stacked, grid.windows()), double=has_metrics)
    if not filled.all():
        empty = listing(
            band.name for band, has_data in zip(bands, filled, strict=True) if not has_data
        )
        raise StandwiseError(
            f"These have no data on the grid: {empty}. Check their extent and CRS."
        )


def write_fields(
    path: Path, grid: Grid, table: Table, shapes: Shapes, categories: Sequence[str], run: Run
) -> None:
    """A band for each field. A cell that the polygons only touch takes the nearest one's values."""
    classes = {name.casefold() for name in categories}
    attributes = [_attribute(table, name, name.casefold() in classes) for name in table.columns]
    owners = Polygons(shapes, grid.crs, "The stands")

    def burnt(window: Window) -> tuple[Window, Array]:
        wider = window.widened(_RIM)
        under = owners.under(grid.part(wider)).reshape(wider.rows, wider.columns)
        if (under >= 0).any():
            distance, nearest = distance_transform_edt(under < 0, return_indices=True)
            under = np.where(distance <= _RIM, under[tuple(nearest)], -1)
        under = under[_RIM:-_RIM, _RIM:-_RIM]
        return window, np.array([np.append(values, np.nan)[under] for _, values in attributes])

    write_raster(path, grid, [band for band, _ in attributes], run.map(burnt, grid.windows()))

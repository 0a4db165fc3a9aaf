"""Bands of several rasters, found by name and read on one grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..geo.grid import Window, check_cell_count
from ..recipe import CLASS, FLAG, Recipe, class_label
from ..tables.names import find_name
from .reading import Raster, RasterFile
from .writing import RECIPE_KEY


@dataclass(frozen=True)
class StackBand:
    name: str
    raster: Raster
    number: int
    recipe: Recipe | None

    @property
    def is_class(self) -> bool:
        return self.recipe is not None and self.recipe.role == CLASS

    @property
    def is_flag(self) -> bool:
        return self.recipe is not None and self.recipe.role == FLAG

    def label(self, value: float) -> str:
        """The class that a value stands for."""
        labels = self.recipe.labels if self.recipe else ()
        return labels[int(value) - 1] if 1 <= value <= len(labels) else class_label(value)


class Stack:
    """The bands of several rasters, on one grid."""

    def __init__(self, files: Sequence[RasterFile | str | Path]) -> None:
        if not files:
            raise StandwiseError("Give at least one raster of predictors.")
        self.rasters = [Raster(file) for file in dict.fromkeys(files)]
        self.bands = [
            StackBand(name, raster, number, _recipe(raster, number))
            for raster in self.rasters
            for number, name in enumerate(raster.band_names(), 1)
        ]
        self.grid = self.rasters[0].grid

    def rename(self, names: Sequence[str]) -> None:
        """Give the first bands these names."""
        if len(names) > len(self.bands):
            raise StandwiseError(f"There are {len(names)} names for {len(self.bands)} bands.")
        self.bands[: len(names)] = [
            replace(b, name=n) for b, n in zip(self.bands, names, strict=False)
        ]

    def take_grid_of(self, bands: Sequence[StackBand]) -> None:
        """Use the grid of lidar metrics, which must not be resampled; else the first raster's."""
        metrics = [band.raster for band in bands if band.recipe and band.recipe.metric]
        used = [raster for raster in self.rasters if any(band.raster is raster for band in bands)]
        grid = (metrics or used)[0].grid
        check_cell_count(grid.columns * grid.rows)
        self.grid = replace(
            grid, crs=grid.crs or next((r.grid.crs for r in used if r.grid.crs), "")
        )

    def find(self, wanted: Sequence[str]) -> list[StackBand]:
        names = [band.name for band in self.bands]
        found = [find_name(name, dict.fromkeys(names), "band", "the rasters") for name in wanted]
        if missing := [name for name, match in zip(wanted, found, strict=True) if match is None]:
            raise StandwiseError(
                f"The rasters have no band named {listing(missing, 40)}. "
                f"Their bands are: {listing(names, 40)}."
            )
        if repeated := [name for name in found if name and names.count(name) > 1]:
            raise StandwiseError(
                f"More than one band is named {listing(dict.fromkeys(repeated), 40)}. Give each "
                "predictor once."
            )
        return [self.bands[names.index(name)] for name in found if name]

    def every_band(self, categories: Sequence[str] = ()) -> list[StackBand]:
        """All but flags. Their names must differ. Those in `categories` are marked as classes."""
        classes = self.find(categories)
        return [
            replace(band, recipe=Recipe("", role=CLASS))
            if band in classes and not band.is_class
            else band
            for band in self.find([band.name for band in self.bands if not band.is_flag])
        ]

    def read(self, bands: Sequence[StackBand], window: Window, classes: Sequence[bool]) -> Array:
        """Values of shape (bands, cells). Bands of `classes` go by nearest neighbour."""
        values = np.empty((len(bands), window.rows * window.columns))
        sources = [(band.raster, is_class) for band, is_class in zip(bands, classes, strict=True)]
        for raster, is_class in dict.fromkeys(sources):
            rows = [row for row, source in enumerate(sources) if source == (raster, is_class)]
            numbers = [bands[row].number for row in rows]
            resampling = "near" if is_class else "average"
            values[rows] = raster.read(numbers, self.grid.part(window), resampling).reshape(
                len(rows), -1
            )
        return values


def _recipe(raster: Raster, number: int) -> Recipe | None:
    band = raster.dataset.GetRasterBand(number)
    if text := band.GetMetadataItem(RECIPE_KEY):
        return Recipe.from_text(text, raster.name)
    return Recipe("", role=CLASS) if band.GetColorTable() or band.GetCategoryNames() else None

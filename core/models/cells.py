"""A model's predictors as the rasters hold them, a window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..rasters.mask import Mask, MaskSource
from ..rasters.reading import RasterFile
from ..rasters.stack import Stack, StackBand
from ..recipe import open_ground_indicator
from .plots import Plots, Predictor, all_zero


@dataclass(frozen=True)
class Cells:
    """The cells of a window that have data and are not masked."""

    positions: Array  # in the window, counted row by row
    x: Array
    is_open: Array


class PredictorCells:
    def __init__(
        self,
        plots: Plots,
        rasters: Sequence[RasterFile | str | Path],
        mask: MaskSource | None = None,
        open_ground: bool = True,
        grid: Grid | None = None,
    ) -> None:
        self._plots, self._stack = plots, Stack(rasters)
        predictors = plots.predictors
        self._bands = self._stack.find([predictor.name for predictor in predictors])
        self._stack.take_grid_of(self._bands)
        self.grid = self._stack.grid = grid or self._stack.grid
        self._mask = Mask(mask, self.grid.crs)
        conflicts = [
            f"{band.name} in {band.raster.name}: {reason}"
            for predictor, band in zip(predictors, self._bands, strict=True)
            if predictor.recipe
            and band.recipe
            and (reason := predictor.recipe.conflict(band.recipe))
        ]
        if conflicts:
            more = f"; and {len(conflicts) - 5} more" if len(conflicts) > 5 else ""
            raise StandwiseError(
                "The rasters' recipe conflicts with the model's. "
                f"{'; '.join(conflicts[:5])}{more}. Compute the grid and the plots with the same "
                "settings."
            )
        self._classes = [bool(predictor.classes) for predictor in predictors]
        self._indicator = self._find_indicator() if open_ground else None
        self._zero_is_open = open_ground and plots.zero_is_open

    def _find_indicator(self) -> tuple[int, float] | None:
        """The row that tells open ground. It may be a band that is no predictor, read as well."""
        bands = {band.name: band for band in self._bands}
        own = zip(self._bands, self._plots.predictors, strict=True)
        recipes = {band.name: band.recipe or predictor.recipe for band, predictor in own}
        for band in self._stack.bands:
            if band.name not in bands and any(band.raster is used.raster for used in self._bands):
                bands[band.name], recipes[band.name] = band, band.recipe
        indicator = open_ground_indicator(recipes)
        if indicator is None:
            return None
        if bands[indicator[0]] not in self._bands:
            self._bands.append(bands[indicator[0]])
            self._classes.append(False)
        return self._bands.index(bands[indicator[0]]), indicator[1]

    def read(self, window: Window, wanted: Array | None = None) -> Cells:
        """`wanted` flags the cells to look at, if not all."""
        predictors, part = self._plots.predictors, self.grid.part(window)
        first = self._bands[0]
        if first.raster.is_empty(first.number, part):
            return Cells(np.empty(0, int), np.empty((0, len(predictors))), np.empty(0, bool))
        values = self._stack.read(self._bands, window, self._classes)
        if self._indicator:
            is_open = values[self._indicator[0]] <= self._indicator[1]
        else:
            is_open = all_zero(predictors, values.T) & self._zero_is_open
        values = values[: len(predictors)]
        known = (np.isfinite(values).all(axis=0) | is_open) & self._mask.kept(part)
        positions = np.flatnonzero(known if wanted is None else known & wanted)
        x = np.ascontiguousarray(values.T[positions] if len(positions) < len(known) else values.T)
        for column, predictor in enumerate(predictors):
            if predictor.classes:
                x[:, column] = _class_positions(x[:, column], predictor, self._bands[column])
        return Cells(positions, x, is_open[positions])


def _class_positions(values: Array, predictor: Predictor, band: StackBand) -> Array:
    present, each = np.unique(values, return_inverse=True)
    positions = {label: position for position, label in enumerate(predictor.classes)}
    return np.array([positions.get(band.label(value), -1) for value in present], float)[each]

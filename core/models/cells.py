"""A model's predictors as the rasters hold them, a window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..rasters.flags import COVERED_BAND, DOUBT_BAND, FLIGHT_BANDS
from ..rasters.mask import ForestMask, Mask, MaskSource
from ..rasters.parts import CellParts
from ..rasters.reading import RasterFile
from ..rasters.stack import Stack, StackBand
from ..recipe import CANOPY, COVER, USE_STANDARD, open_ground_indicator, require_like_sizes
from .plots import Plots, Predictor, all_zero
from .validity.flight import Flight


@dataclass(frozen=True)
class Cells:
    """The cells of a window that have data and are not masked."""

    positions: Array  # in the window, counted row by row
    x: Array
    is_open: Array
    # Of shape (bands, cells), with the bands that are no predictors
    values: Array = field(default_factory=lambda: np.empty((0, 0)))


class PredictorCells:
    def __init__(
        self,
        plots: Plots,
        rasters: Sequence[RasterFile | str | Path],
        mask: MaskSource | ForestMask | None = None,
        open_ground: bool = True,
        grid: Grid | None = None,
    ) -> None:
        self._plots, self._stack = plots, Stack(rasters)
        predictors = plots.predictors
        _require_canopy_metrics(predictors, self._stack)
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
        if dense := [conflict for conflict in conflicts if conflict.endswith(USE_STANDARD)]:
            raise StandwiseError(f"The lidar's density is unlike the model's. {dense[0]}.")
        if conflicts:
            more = f"; and {len(conflicts) - 5} more" if len(conflicts) > 5 else ""
            raise StandwiseError(
                "The rasters were made with other settings than the model's plots, so their "
                "recipe conflicts. "
                f"{'; '.join(conflicts[:5])}{more}. Compute the grid and the plots with the same "
                "settings."
            )
        for predictor, band in zip(predictors, self._bands, strict=True):
            if predictor.recipe and band.recipe:
                require_like_sizes(band.recipe.area, predictor.recipe.area)
        self._classes = [bool(predictor.classes) for predictor in predictors]
        used = [band.raster for band in self._bands]
        self._companions = [band for band in self._stack.bands if band.raster in used]
        self._indicator = self._find_indicator() if open_ground else None
        self._flags = {
            band.recipe.metric: self._row_of(band)
            for band in reversed(self._companions)
            if band.is_flag and band.recipe
        }
        covers = (b for b in self._companions if b.recipe and b.recipe.role == COVER)
        self._cover = next(map(self._row_of, covers), None) if self._flags else None
        self.flight = Flight.of(plots) if self._flags.keys() >= FLIGHT_BANDS.keys() else None
        self._zero_is_open = open_ground and plots.zero_is_open

    def _find_indicator(self) -> tuple[int, float] | None:
        """The row that tells open ground. It may be a band that is no predictor, read as well."""
        bands = {band.name: band for band in self._bands}
        own = zip(self._bands, self._plots.predictors, strict=True)
        recipes = {band.name: band.recipe or predictor.recipe for band, predictor in own}
        for band in self._companions:
            if band.name not in bands:
                bands[band.name], recipes[band.name] = band, band.recipe
        indicator = open_ground_indicator(recipes)
        if indicator is None:
            return None
        return self._row_of(bands[indicator[0]]), indicator[1]

    def _row_of(self, band: StackBand) -> int:
        if band not in self._bands:
            self._bands.append(band)
            self._classes.append(False)
        return self._bands.index(band)

    @property
    def flag_bands(self) -> dict[str, StackBand]:
        """Those that came with the lidar metrics. Rasters from other software have none."""
        return {name: self._bands[row] for name, row in self._flags.items()}

    def read(self, window: Window) -> Cells:
        return self.read_each(window, [True])[0]

    def read_each(self, window: Window, choices: Sequence[Array | bool]) -> list[Cells]:
        """Each choice flags the cells to look at."""
        part, first = self.grid.part(window), self._bands[0]
        if first.raster.is_empty(first.number, part):
            return [self._cells(np.empty((len(self._bands), 0)), True) for _ in choices]
        kept, values = self._mask.kept(part), self._stack.read(self._bands, window, self._classes)
        return [self._cells(values, kept & wanted) for wanted in choices]

    def _cells(self, values: Array, kept: Array | bool) -> Cells:
        predictors = self._plots.predictors
        if self._indicator:
            is_open = values[self._indicator[0]] <= self._indicator[1]
        else:
            is_open = all_zero(predictors, values.T) & self._zero_is_open
        known = np.isfinite(values[: len(predictors)]).all(axis=0) | is_open
        positions = np.flatnonzero(known & kept)
        values = values[:, positions] if len(positions) < len(known) else values
        x = values[: len(predictors)].T.copy()
        for column, predictor in enumerate(predictors):
            if predictor.classes:
                x[:, column] = _class_positions(x[:, column], predictor, self._bands[column])
        return Cells(positions, x, is_open[positions], values)

    def require_match(self, parts: CellParts) -> None:
        covered = self.flag_bands.get(COVERED_BAND)
        metrics = [b for b in self._bands if b.recipe and b.recipe.metric and not b.is_flag]
        if not (
            covered
            and covered.recipe
            and (not len(parts.shares) or covered.recipe.labels == (parts.grid,))
            and all(b.raster is covered.raster and b.name in parts.metrics for b in metrics)
        ):
            raise StandwiseError(
                "PARTS and the lidar metrics in RASTERS are not from the same run of Grid metrics. "
                "Run it again, and use both of its outputs."
            )

    def of_parts(self, cells: Cells, rows: Array, parts: CellParts, numbers: Array) -> Cells:
        """These rows of `cells`, with the lidar metrics of the parts that have these numbers."""
        values = cells.values[:, rows]
        for row, band in enumerate(self._bands):
            if band.recipe and band.recipe.metric and not band.is_flag:
                values[row] = parts.metrics[band.name][numbers]
        return self._cells(values, True)

    def covered(self, cells: Cells) -> Array:
        """The share of each that has lidar."""
        row = self._flags.get(COVERED_BAND)
        shares = np.ones(len(cells.x)) if row is None else cells.values[row] / 100
        return np.nan_to_num(shares, nan=1).clip(0, 1)

    def doubts(self, cells: Cells) -> Array:
        row = self._flags.get(DOUBT_BAND)
        sums = np.zeros(len(cells.x)) if row is None else cells.values[row]
        return np.nan_to_num(sums).clip(0, 255).astype(np.uint8)

    def flight_departures(self, cells: Cells) -> Array:
        """Of shape (2, cells); NaN for those that cannot be compared with the plots."""
        if self.flight is None:
            return np.full((2, len(cells.x)), np.nan)
        values = cells.values[[self._flags[name] for name in FLIGHT_BANDS]]
        return self.flight.departures(cells.x, values)

    def canopy(self, cells: Cells) -> Array:
        """The share of each that is under trees: by a metric of cover, or else all or none."""
        cover = 1 if self._cover is None else np.nan_to_num(cells.values[self._cover] / 100, nan=1)
        return (~cells.is_open * cover).astype(np.float32)

    @property
    def knows_cover(self) -> bool:
        return self._cover is not None


def _require_canopy_metrics(predictors: Sequence[Predictor], stack: Stack) -> None:
    names = {band.name.casefold() for band in stack.bands}
    lacking = [p.name for p in predictors if p.name.casefold() not in names]
    if lacking and all(p.role == CANOPY for p in predictors if p.name in lacking):
        raise StandwiseError(
            f"The model uses metrics of the canopy, which the rasters lack: {listing(lacking, 3)}. "
            "Grid metrics gives those with METRICS=canopy, unless the lidar is too sparse. "
            f"{USE_STANDARD}."
        )


def _class_positions(values: Array, predictor: Predictor, band: StackBand) -> Array:
    present, each = np.unique(values, return_inverse=True)
    positions = {label: position for position, label in enumerate(predictor.classes)}
    return np.array([positions.get(band.label(value), -1) for value in present], float)[each]

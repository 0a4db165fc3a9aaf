"""Site index from top height and age."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..choices import HEIGHT_UNITS
from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.statistics import running_sample
from ..rasters.mask import Polygons
from ..rasters.stack import Stack
from ..rasters.writing import Band, raster_writer
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table

SITE_INDEX = "site_index"
_OLDEST = 1_000  # years; more is a planting year
_SMALLEST_CELL = 9.9  # metres; the 100 thickest trees of a hectare have 10 × 10 m each


@dataclass(frozen=True)
class SiteCurve:
    """Curves that differ between sites only by a factor, or any function of height and age."""

    shape: str | Callable[[Array, Array], Array]
    b: float | None = None
    c: float | None = None
    base_age: float = 20
    min_age: float = 5  # younger stands tell too little
    height_unit: str = "m"

    def __post_init__(self) -> None:
        if isinstance(self.shape, str) and not (self.b and (self.c or self.shape == "schumacher")):
            raise StandwiseError(
                f"The curve {self.shape} needs your coefficients B and C, both above 0."
            )

    def _growth(self, age: Any) -> Any:
        b, c = self.b or 0, self.c or 1
        return np.exp(-b / age**c) if self.shape == "schumacher" else (1 - np.exp(-b * age)) ** c

    def __call__(self, height: Array, age: Array) -> Array:
        """NaN where there is no height, or the stand is too young."""
        if (age > _OLDEST).any() or (age < 0).any():
            odd = age[(age > _OLDEST) | (age < 0)][0]
            raise StandwiseError(
                f"A stand's age is {odd:g}. Give ages in years, not years of planting."
            )
        height = height * HEIGHT_UNITS[self.height_unit]
        known = (height > 0) & (age >= self.min_age) & (age > 0)
        values = np.full(len(height), np.nan)
        if callable(self.shape):
            values[known] = self.shape(height[known], age[known])
        else:
            values[known] = height[known] * self._growth(self.base_age) / self._growth(age[known])
        return values


def _check_plausible(values: Array, curve: SiteCurve) -> None:
    known = values[np.isfinite(values)]
    if not len(known):
        raise StandwiseError(
            f"Nothing has both a height and an age of at least {curve.min_age:g}. Check that the "
            "layers overlap."
        )
    # What the best eucalypts, Douglas firs and redwoods reach, as the median of many plots
    highest = np.interp(curve.base_age, [1, 7, 20, 50, 100], [12, 40, 48, 55, 65])
    if not 0 < (typical := np.median(known)) < highest:
        raise StandwiseError(
            f"The median site index is {typical:.4g} m at {curve.base_age:g} years, with heights "
            f"read as {curve.height_unit}. No forest grows so. If the heights are in feet, set "
            "HEIGHT_UNIT to ft. If not, check the coefficients and the ages."
        )


def plot_site_index(table: Table, height: str, age: str, curve: SiteCurve, run: Run) -> Array:
    values = curve(table.measurements(height), table.measurements(age))
    _check_plausible(values, curve)
    if np.isnan(values).any():
        without = np.array(table.labels())[np.isnan(values)]
        cause = f"Too young, or without a height or an age: {listing(without)}."
        run.warn("plots", cause, "They have no site index. Fill in what is missing.", without)
    return values


def map_site_index_from_height(
    stack: Stack,
    band_name: str | None,
    stands: Shapes,
    ages: Array,
    curve: SiteCurve,
    path: str | Path,
    count: int = 500,
    seed: int = 1,
    run: Run | None = None,
) -> tuple[Shapes, dict[str, Any]]:
    """Write the map. Returns random cells, away from stands' borders, as points with values."""
    run, grid = run or Run(), stack.grid
    if not band_name and len(stack.every_band()) > 1:
        raise StandwiseError(
            "Name the band of top height in HEIGHT_BAND: "
            f"{listing((b.name for b in stack.bands), 60)}."
        )
    bands, crs = (
        stack.find([band_name]) if band_name else stack.every_band(),
        grid.crs or stands.crs,
    )
    if (side := grid.cell_width * crs_tools.axis_scales(grid.centre, crs)[0]) < _SMALLEST_CELL:
        raise StandwiseError(
            f"Cells of {side:.3g} m show gaps and the sides of crowns, not top height. Use zmax "
            "or zq95 from Grid metrics, or a map of top height, with cells of at least 10 m."
        )
    polygons, kept = Polygons(stands, crs, "The stand layer"), np.empty((0, 6))
    windows = grid.windows()
    with raster_writer(path, grid, [Band(SITE_INDEX, "m")]) as write:
        for number, window in enumerate(windows):
            run.advance(number / len(windows))
            wider = window.widened(1)
            under = polygons.under(grid.part(wider)).reshape(wider.rows, wider.columns)
            own, height = under[1:-1, 1:-1], stack.read(bands, window, [False])[0]
            age = np.append(ages, np.nan)[own.ravel()]
            values = curve(height, age)
            write(window, values.reshape(1, *own.shape))
            sides = (under[:-2, 1:-1], under[2:, 1:-1], under[1:-1, :-2], under[1:-1, 2:])
            cells = np.flatnonzero(np.isfinite(values))
            draws = np.random.default_rng([seed, *window]).random(len(cells))
            on_border = np.any([other != own for other in sides], axis=0).ravel()
            draws += on_border[cells]  # Those come last.
            xy = grid.part(window).centres(*np.divmod(cells, window.columns)[::-1])
            found = np.column_stack([draws, xy, height[cells], age[cells], values[cells]])
            kept = running_sample(kept, found, count)
    kept = kept[kept[:, 0] < 1] if (kept[:, 0] < 1).any() else kept
    _check_plausible(kept[:, 5], curve)
    return Shapes.of_points(kept[:, 1:3], crs), {
        "top_height": kept[:, 3] * HEIGHT_UNITS[curve.height_unit],
        "age": kept[:, 4],
        SITE_INDEX: kept[:, 5],
    }

"""Raster values on plots: the area-weighted mean of a band, or the class that covers most."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..plotoutlines import Circle, Polygon, plot_outlines
from ..runtime.run import Run
from ..shapes import Shapes
from .coverage import covered_cells, in_cells
from .reading import Raster
from .stack import StackBand

_LEAST_KNOWN = 0.5  # of a plot's area
_WINDOW = 256
_CORNERS = 90
_ANGLES = np.linspace(0, 2 * np.pi, _CORNERS + 1)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Sampled:
    bands: list[StackBand]
    values: Array  # of shape (bands, plots); NaN where less than half of a plot has data

    @property
    def columns(self) -> dict[str, Sequence[Any]]:
        """Classes with names are given by name."""
        return {
            band.name: [band.label(value) or None for value in values]
            if band.recipe and band.recipe.labels
            else values.tolist()
            for band, values in zip(self.bands, self.values, strict=True)
        }


def sample_bands(
    bands: Sequence[StackBand],
    plots: Shapes,
    radii: Array | float | None = None,
    run: Run | None = None,
) -> Sampled:
    """Points without a radius take the value of the cell that they lie in."""
    run, values = run or Run(), np.full((len(bands), len(plots)), np.nan)
    rasters = list(dict.fromkeys(band.raster for band in bands))
    located: dict[str, _PlotEdges] = {}
    for number, raster in enumerate(rasters):
        rows = [row for row, band in enumerate(bands) if band.raster is raster]
        crs = raster.grid.crs or plots.crs
        if crs not in located:
            located[crs] = _as_edges(plots, radii, crs)
        step = run.share(number, len(rasters))
        values[rows] = _sample(raster, [bands[row] for row in rows], located[crs], step)
        if np.isnan(values[rows]).all():
            raise StandwiseError(
                f"No plot has data in {raster.name}. "
                + crs_tools.compare_extents(
                    crs, {"raster": raster.grid.box, "plots": located[crs].boxes}
                )
            )
    return Sampled(list(bands), values)


@dataclass(frozen=True)
class _PlotEdges:
    boxes: Array
    edges: dict[int, Array]  # of the plots that are more than a point


def _as_edges(plots: Shapes, radii: Array | float | None, crs: str) -> _PlotEdges:
    outlines = plot_outlines(plots, radii, crs)
    spans, edges, circles = np.full((len(plots), 4), np.nan), {}, {}
    for plot, outline in enumerate(outlines):
        if isinstance(outline, Polygon):
            spans[plot], edges[plot] = outline.box, outline.edges
        elif isinstance(outline, Circle):
            spans[plot, :2] = spans[plot, 2:] = outline.centre
            if outline.radius > 0:
                circles[plot] = outline
    if circles:
        scales = crs_tools.axis_scales(spans[list(circles), :2], crs)
        for (plot, circle), scale in zip(circles.items(), scales, strict=True):
            ring = circle.centre + _CIRCLE * circle.radius / scale
            edges[plot] = np.hstack([ring[:-1], ring[1:]])
            spans[plot] = *ring.min(axis=0), *ring.max(axis=0)
    return _PlotEdges(spans, edges)


def _sample(raster: Raster, bands: list[StackBand], plots: _PlotEdges, run: Run) -> Array:
    grid, numbers = raster.grid, [band.number for band in bands]
    values = np.full((len(bands), len(plots.boxes)), np.nan)
    first = np.floor(grid.in_cells(plots.boxes[:, [0, 3]]))
    last = np.floor(grid.in_cells(plots.boxes[:, [2, 1]])) + 1
    size = [grid.columns, grid.rows]
    neighbours: defaultdict[tuple[float, ...], list[int]] = defaultdict(list)
    for plot in np.flatnonzero(((first < size) & (last > 0)).all(axis=1)).tolist():
        neighbours[tuple(first[plot] // _WINDOW)].append(plot)

    def read(group: list[int]) -> None:
        low = np.maximum(first[group].min(axis=0), 0).astype(np.int64)
        window = Window(
            *low.tolist(),
            *(np.minimum(last[group].max(axis=0), size) - low).astype(np.int64).tolist(),
        )
        cells = raster.read(numbers, grid.part(window), "near")
        points = [plot for plot in group if plot not in plots.edges]
        columns, rows = np.maximum(first[points] - low, 0).astype(np.int64).T
        values[:, points] = cells[:, rows, columns]
        for plot in set(group) - set(points):
            values[:, plot] = _over_outline(plots.edges[plot], grid, window, cells, bands)

    list(run.map(read, list(neighbours.values())))
    return values


def _over_outline(
    outline: Array, grid: Grid, window: Window, cells: Array, bands: list[StackBand]
) -> Array:
    outline = in_cells(outline, grid)
    positions, shares = covered_cells(outline, tuple(window))
    area = (
        abs((outline[:, 2] - outline[:, 0]) @ (outline[:, 1] + outline[:, 3] - 2 * outline[0, 1]))
        / 2
    )
    values = cells.reshape(len(bands), -1)[:, positions]
    weights = np.isfinite(values) * shares
    known = weights.sum(axis=1)
    known[(known == 0) | (known < _LEAST_KNOWN * area)] = np.nan
    # From one of the values, so that a plot on equal cells gets exactly their value.
    level = np.fmax.reduce(values, axis=1, initial=np.nan)
    found = level + np.where(weights, (values - level[:, None]) * weights, 0).sum(axis=1) / known
    for row in (row for row, band in enumerate(bands) if band.is_class and known[row] > 0):
        classes, each = np.unique(values[row], return_inverse=True)
        found[row] = classes[np.bincount(each, weights[row]).argmax()]
    return found

"""Where to put new plots: a random sample that is spread over the predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array, running_sample
from ..geo.grid import Window
from ..rasters.mask import Mask, MaskSource
from ..rasters.sampling import sample_bands
from ..rasters.stack import Stack, StackBand
from ..recipe import COUNT, open_ground_indicator
from ..runtime.run import Run
from ..shapes import Shapes

_MOST_CANDIDATES = 100_000


@dataclass(frozen=True)
class _Candidates:
    cells: Array  # columns and rows of a random part of the eligible cells
    x: Array
    eligible: int


def _candidates(
    stack: Stack, bands: list[StackBand], mask: Mask, edge: float, most: int, seed: int, run: Run
) -> _Candidates:
    from scipy.ndimage import distance_transform_edt

    grid = stack.grid
    sides = (crs_tools.axis_scales(grid.centre, grid.crs) * [grid.cell_width, grid.cell_height])[
        ::-1
    ]
    rim = int(edge / sides.min()) + 1
    indicator = open_ground_indicator({band.name: band.recipe for band in bands})

    def eligible(window: Window) -> Array:
        """Rows of a random draw, the column, the row and the predictors."""
        wider = Window(
            window.column - rim, window.row - rim, window.columns + 2 * rim, window.rows + 2 * rim
        )
        values = stack.read(bands, wider, [band.is_class for band in bands])
        forest = np.isfinite(values).all(axis=0) & mask.kept(grid.part(wider)) & values.any(axis=0)
        if indicator:
            forest &= values[[band.name for band in bands].index(indicator[0])] > indicator[1]
        forest = forest.reshape(wider.rows, wider.columns)
        if not forest.all():  # The edge lies half a cell before the next centre.
            forest &= distance_transform_edt(forest, sides) >= edge + sides.max() / 2
        rows, columns = np.nonzero(forest[rim:-rim, rim:-rim])
        x = values[:, (rows + rim) * wider.columns + columns + rim].T
        draws = np.random.default_rng([seed, *window]).random(len(rows))
        return np.column_stack([draws, columns + window.column, rows + window.row, x])

    kept, count = np.empty((0, 3 + len(bands))), 0
    for found in run.map(eligible, grid.windows()):
        count += len(found)
        kept = running_sample(kept, found, most)
    return _Candidates(kept[:, 1:3], kept[:, 3:], count)


def _components(x: Array, bands: list[StackBand]) -> Array:
    """Principal components, so that thirty height metrics do not outvote one of cover."""
    columns = [
        (values[:, None] == np.unique(values)[:200]) * 1.0
        if band.is_class
        else (values - values.mean()) / (values.std() or 1)
        for band, values in zip(bands, x.T, strict=True)
        if not (band.recipe and band.recipe.role == COUNT and len(bands) > 1)
    ]
    table = np.column_stack(columns or [x])
    table -= table.mean(axis=0)
    axes = np.linalg.eigh(table.T @ table)[1][:, ::-1][:, :6]
    return table @ (axes * np.sign(axes.sum(axis=0) + 1e-9))


def _strata(scores: Array, cells: int, count: int) -> Array:
    """Cut the first `cells` rows into equal strata; the later rows fall in where they lie."""
    strata, waiting = np.zeros(len(scores), np.int64), [(np.arange(len(scores)), 0, count)]
    while waiting:
        rows, first, parts = waiting.pop()
        if parts == 1:
            strata[rows] = first
            continue
        along = scores[rows, scores[rows[rows < cells]].var(axis=0).argmax()]
        rows = rows[np.argsort(along, kind="stable")]
        own = np.flatnonzero(rows < cells)
        cut = own[round(len(own) * (parts // 2) / parts)]
        waiting += [
            (rows[:cut], first, parts // 2),
            (rows[cut:], first + parts // 2, parts - parts // 2),
        ]
    return strata


def draw_plots(
    stack: Stack,
    count: int,
    strata: int | None = None,
    mask: MaskSource | None = None,
    edge: float = 0.0,
    existing: Shapes | None = None,
    categories: Sequence[str] = (),
    seed: int = 1,
    run: Run | None = None,
) -> tuple[Shapes, dict[str, Any]]:
    """Cell centres and their table. Without `strata` there is one for each plot, old or new."""
    run, bands = run or Run(), stack.every_band(categories)
    stack.take_grid_of(bands)
    grid, rng = stack.grid, np.random.default_rng(seed)
    found = _candidates(
        stack, bands, Mask(mask, grid.crs), edge, max(_MOST_CANDIDATES, 20 * count), seed, run
    )
    old = np.empty((0, len(bands)))
    if existing:
        old = sample_bands(bands, existing, run=run.silent()).values.T
        old = old[np.isfinite(old).all(axis=1)]
        run.info(f"{len(old)} of {len(existing)} existing plots have data, and are counted.")
    cells, parts = len(found.x), min(strata or count + len(old), count + len(old))
    if cells < 2 * (count + len(old)):
        raise StandwiseError(
            f"Only {found.eligible:,} cells have data, are forest, and lie {edge:g} m from an "
            f"edge. That is too few for {count + len(old):,} plots."
        )
    stratum = _strata(_components(np.vstack([found.x, old]), bands), cells, parts)
    sizes = np.bincount(stratum[:cells], minlength=parts)
    plots = np.bincount(stratum[cells:], minlength=parts)
    new, draws = np.zeros(parts, np.int64), rng.random(parts)
    for _ in range(count):
        new[(plots + new + draws).argmin()] += 1
    plots += new
    # The candidates are in random order, so a stratum's first ones are a random sample of it.
    by_stratum, starts = np.argsort(stratum[:cells], kind="stable"), np.cumsum(sizes) - sizes
    chosen = np.concatenate(
        [by_stratum[start : start + n] for start, n in zip(starts, new, strict=True)]
    )
    xy = grid.centres(*found.cells[chosen].T)
    represented = (
        found.eligible * (sizes / sizes[plots > 0].sum() / np.maximum(plots, 1))[stratum[chosen]]
    )
    hectares = (
        represented
        * crs_tools.area_scale(xy, grid.crs)
        * grid.cell_width
        * grid.cell_height
        / 10_000
    )
    return Shapes.of_points(xy, grid.crs), {
        "plot_id": [f"N{number:03}" for number in range(1, count + 1)],
        "stratum": stratum[chosen] + 1,
        "inclusion": 1 / represented,
        "weight": hectares,
        "x": xy[:, 0],
        "y": xy[:, 1],
    }

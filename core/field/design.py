"""Where to put new plots: a random sample that is spread over the predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.clipping import sound_polygons
from ..geo.grid import Grid
from ..rasters.mask import Mask, MaskSource, Polygons
from ..rasters.sampling import sample_bands
from ..rasters.stack import Stack, StackBand
from ..recipe import COUNT
from ..runtime.run import Run
from ..shapes import Shapes
from .placing import Candidates, Spacing, candidates

_MOST_CANDIDATES, _MOST_IN_AREAS = 100_000, 5_000_000
MAIN, RESERVE = "main", "reserve"


@dataclass(frozen=True)
class Design:
    stack: Stack
    mask: MaskSource | None = None
    edge: float = 0.0  # m
    radius: float = 11.28  # m
    reserve: int = 0
    existing: Shapes | None = None
    categories: Sequence[str] = ()
    seed: int = 1

    def bands(self) -> list[StackBand]:
        bands = self.stack.every_band(self.categories)
        self.stack.take_grid_of(bands)
        return bands

    def spacing(self, found: Candidates) -> tuple[Spacing, Array]:
        """With the existing plots' places taken. Also the candidates' places."""
        grid, old = self.stack.grid, self.existing or Shapes([])
        scales = crs_tools.axis_scales(grid.centre, grid.crs)
        taken = crs_tools.transform(old.centres(), old.crs, grid.crs, old.operations)
        return Spacing(2 * self.radius, taken * scales), grid.centres(*found.cells.T) * scales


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
    design: Design, count: int, strata: int | None, run: Run
) -> tuple[Shapes, dict[str, Any]]:
    """Cell centres and their table. Without `strata` there is one for each plot, old or new."""
    bands, rng = design.bands(), np.random.default_rng(design.seed)
    grid, most = design.stack.grid, max(_MOST_CANDIDATES, 20 * (count + design.reserve))
    found = candidates(
        design.stack, bands, Mask(design.mask, grid.crs), design.edge, most, design.seed, run
    )
    old = np.empty((0, len(bands)))
    if design.existing:
        old = sample_bands(bands, design.existing, run=run.silent()).values.T
        old = old[np.isfinite(old).all(axis=1)]
        run.info(f"{len(old)} of {len(design.existing)} existing plots have data, and are counted.")
    cells, parts = len(found.x), min(strata or count + len(old), count + len(old))
    too_few = StandwiseError(
        f"Only {found.eligible:,} cells have data, are forest, and lie {design.edge:g} m from an "
        f"edge. That is too few for {count + design.reserve + len(old):,} plots that do not "
        "overlap."
    )
    if cells < 2 * (count + len(old)):
        raise too_few
    stratum = _strata(_components(np.vstack([found.x, old]), bands), cells, parts)
    sizes = np.bincount(stratum[:cells], minlength=parts)
    plots = np.bincount(stratum[cells:], minlength=parts)
    new, draws = np.zeros(parts, np.int64), rng.random(parts)
    for _ in range(count):
        new[(plots + new + draws).argmin()] += 1
    plots += new
    # The candidates are in random order, so a stratum's first ones are a random sample of it.
    members = np.split(np.argsort(stratum[:cells], kind="stable"), np.cumsum(sizes)[:-1])
    spacing, places = design.spacing(found)

    def take(number: int) -> int:
        """Where earlier plots leave a stratum no room, the most similar strata stand in."""
        others = (other for step in range(1, parts) for other in (number - step, number + step))
        for each in chain([number], others):
            if 0 <= each < parts and (rows := spacing.take_first(places, members[each])):
                return rows[0]
        raise too_few

    spares = np.resize(rng.permutation(np.flatnonzero(new)), design.reserve)
    own = np.append(np.repeat(np.arange(parts), new), spares)
    chosen = list(map(take, own.tolist()))
    represented = found.eligible * (sizes / sizes[plots > 0].sum() / np.maximum(plots, 1))
    return _table(
        grid, found.cells[chosen], own + 1, represented[own], np.arange(len(own)) >= count
    )


def draw_in_areas(
    design: Design, areas: Shapes, counts: Array, labels: Sequence[str], run: Run
) -> tuple[Shapes, dict[str, Any]]:
    """Each area is cut into as many equal parts as it needs plots. Plots lie wholly inside it."""
    bands, grid = design.bands(), design.stack.grid
    inward = design.radius / crs_tools.axis_scales(grid.centre, grid.crs).min()
    outlines = sound_polygons(areas, grid.crs, run)[0]
    if not any(outlines):
        raise StandwiseError(
            "AREAS has no polygons. Save the output of Plan plots as a GeoPackage."
        )
    polygons = zip(outlines, counts, strict=True)
    cores = [
        bytes(p.Buffer(-inward).ExportToWkb()) if p and count else None for p, count in polygons
    ]
    inside = Polygons(Shapes(cores, grid.crs), grid.crs, "The land that is wide enough for a plot")
    mask = Mask(design.mask, grid.crs)
    found = candidates(
        design.stack, bands, mask, design.edge, _MOST_IN_AREAS, design.seed, run, inside
    )
    (spacing, places), area_of = design.spacing(found), found.x[:, 0].astype(np.int64)
    sizes = np.bincount(area_of, minlength=len(counts))
    chosen: list[int] = []
    spare: list[int] = []
    for own, count in zip(
        np.split(np.argsort(area_of, kind="stable"), np.cumsum(sizes)[:-1]),
        counts.tolist(),
        strict=True,
    ):
        if parts := min(count, len(own)):
            part = _strata(places[own], len(own), parts)
            first = [
                row for n in range(parts) for row in spacing.take_first(places, own[part == n])
            ]
            chosen += first + spacing.take_first(places, own, count - len(first))
            spare += spacing.take_first(places, own, design.reserve)
    placed = np.bincount(area_of[chosen], minlength=len(counts))
    if not chosen:
        raise StandwiseError(f"No area has forest that lies {design.edge:g} m from an edge.")
    if short := [
        f"{labels[n]} ({placed[n]} of {counts[n]})"
        for n in np.flatnonzero(placed < counts).tolist()
    ]:
        cause = f"Not all plots fit into these areas without overlapping: {listing(short)}."
        run.warn("stands", cause, "Lower EDGE, or accept a wider interval there.", short)
    own = area_of[chosen + spare]
    represented = found.eligible / len(area_of) * sizes[own] / placed[own]
    points, columns = _table(
        grid, found.cells[chosen + spare], own + 1, represented, np.arange(len(own)) >= len(chosen)
    )
    return points, columns | {"area": [labels[area] for area in own]}


def _table(
    grid: Grid, cells: Array, strata: Array, represented: Array, is_spare: Array
) -> tuple[Shapes, dict[str, Any]]:
    """`represented` is the number of cells that each plot stands for."""
    xy, spares = grid.centres(*cells.T), int(is_spare.sum())
    cell_hectares = crs_tools.area_scale(xy, grid.crs) * grid.cell_width * grid.cell_height / 10_000
    represented = np.where(is_spare, np.nan, represented)
    ids = [f"N{number:03}" for number in range(1, len(xy) - spares + 1)]
    return Shapes.of_points(xy, grid.crs), {
        "plot_id": ids + [f"R{number:03}" for number in range(1, spares + 1)],
        "stratum": strata,
        "inclusion": 1 / represented,
        "weight": represented * cell_hectares,
        "x": xy[:, 0],
        "y": xy[:, 1],
        "role": np.where(is_spare, RESERVE, MAIN),
    }

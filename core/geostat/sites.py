"""Points with a response and predictors, one for each place, and the grid to map them on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import limits
from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Grid, Window, check_cell_count
from ..models.cells import Cells, PredictorCells
from ..models.plots import Plots
from ..plotcolumns import predictor_columns, sampled_columns
from ..rasters.mask import Mask, MaskSource
from ..rasters.reading import Raster, RasterFile
from ..rasters.sampling import sample_bands
from ..rasters.stack import Stack
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from ..trainingtable import Roles, observed_in, training_table

_USUAL_SIDE = 500  # cells, when nothing says how large they should be


@dataclass(frozen=True)
class Sites:
    name: str
    y: Array
    xy: Array  # in the grid's CRS
    places: Array  # in metres
    plots: Plots | None  # with predictors, if there are any
    grid: Grid
    mask: Mask
    source: PredictorCells | None
    template: Raster | None  # without predictors: a raster whose nodata the map keeps

    def cells(self, window: Window) -> tuple[Cells, Array]:
        """The window's cells that are to be mapped, and their places."""
        part = self.grid.part(window)
        if self.source:
            cells = self.source.read(window)
        else:
            kept = self.mask.kept(part)
            if self.template:
                kept = kept & np.isfinite(self.template.read([1], part, "near")).ravel()
            cells = Cells(
                np.flatnonzero(kept), np.empty((kept.sum(), 0)), np.zeros(kept.sum(), bool)
            )
        rows, columns = np.divmod(cells.positions, window.columns)
        return cells, crs_tools.in_metres(
            part.centres(columns, rows), self.grid.crs, self.grid.centre[None]
        )


def _grid(points: Shapes, like: Grid | None, cell_size: float | None) -> Grid:
    if like and not cell_size:
        return replace(like, crs=like.crs or crs_tools.horizontal(points.crs))
    crs, xy = (like and like.crs) or crs_tools.horizontal(points.crs), points.centres()
    box = like.box if like else np.concatenate([np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)])
    scales = crs_tools.axis_scales((box[:2] + box[2:]) / 2, crs)
    if not cell_size:
        cell_size = float(f"{max(((box[2:] - box[:2]) * scales).max() / _USUAL_SIDE, 0.1):.1g}")
    sides = cell_size / (
        scales if crs_tools.is_geographic(crs) else np.full(2, crs_tools.metres_per_unit(crs))
    )
    if not like:  # Edges at multiples of the cell size, with every point inside.
        box = np.concatenate(
            [np.ceil(box[:2] / sides) - 1, np.floor(box[2:] / sides) + 1]
        ) * np.tile(sides, 2)
    columns, rows = np.ceil((box[2:] - box[:2]) / sides - 1e-6).tolist()
    check_cell_count(columns * rows)
    return Grid(box[0], box[3], float(sides[0]), float(sides[1]), int(columns), int(rows), crs)


def _with_predictors(
    table: Table, points: Shapes, response: str, stack: Stack, categories: Sequence[str], run: Run
) -> Plots:
    """A field with a band's name holds the points' own values; its empty cells are sampled."""
    bands = [b for b in stack.every_band(categories) if b.name.casefold() != response.casefold()]
    if not bands:
        raise StandwiseError(
            f"The rasters hold no band but {response}, which cannot predict itself."
        )
    columns = sampled_columns(sample_bands(bands, points, run=run))
    if own := [band for band in bands if table.find(band.name)]:
        run.info(
            f"The points' own values are used for {listing((band.name for band in own), 100)}."
        )
    for band in own:
        given = table.texts(band.name) if band.is_class else table.numbers(band.name).tolist()
        pairs = zip(given, columns[band.name], strict=True)
        columns[band.name] = [
            sampled if value == "" or value != value else value for value, sampled in pairs
        ]
    measured = predictor_columns(Table("the rasters", columns, table.rows))
    # No cell is open ground to a site index, and a band with gaps drops points, not itself.
    measured = replace(
        measured, recipes={n: replace(r, open_at=None) for n, r in measured.recipes.items()}
    )
    roles = Roles(sizes=[response], predictors=[band.name for band in bands], finds_clusters=False)
    plots = training_table(table, roles, points, measured, run)
    return replace(plots, is_open=np.zeros(len(plots), bool), zero_is_open=False)


def prepare_sites(
    table: Table,
    points: Shapes,
    response: str,
    rasters: Sequence[RasterFile | str | Path] = (),
    as_predictors: bool = True,
    snap: RasterFile | None = None,
    cell_size: float | None = None,
    mask: MaskSource | None = None,
    categories: Sequence[str] = (),
    fewest: int = 5,
    run: Run | None = None,
) -> Sites:
    run = run or Run()
    limits.POINTS.check(table.rows)
    (observed,), xy = observed_in(table, Roles(sizes=[response])), points.centres()
    if np.isnan(xy).all():
        raise StandwiseError(
            f"{table.name} has no geometries. Make points from its coordinates first."
        )
    if as_predictors and not rasters:
        raise StandwiseError("A trend needs RASTERS of predictors.")
    template = Raster(snap or rasters[0]) if snap or rasters else None
    grid = _grid(points, template.grid if template else None, cell_size)
    plots = None
    y = observed.values
    check_cell_count(grid.columns * grid.rows)
    if as_predictors:
        plots = _with_predictors(table, points, observed.name, Stack(rasters), categories, run)
        xy, y = plots.xy, plots.responses[0].values
    xy = crs_tools.transform(xy, points.crs, grid.crs)
    places = crs_tools.in_metres(xy, grid.crs, grid.centre[None])
    usable = np.flatnonzero(np.isfinite(y) & np.isfinite(places).all(axis=1))
    if len(usable) < len(y):
        cause = f"Left out {len(y) - len(usable):,} points without a value or a place."
        run.warn("points", cause, "To use them, fill in what is missing.")
    # Sorted by place, so that the order of the rows cannot matter.
    _, first, site = np.unique(
        places[usable].round(3), axis=0, return_index=True, return_inverse=True
    )
    site, rows = site.ravel(), usable[first]
    if len(rows) < len(usable):
        run.note(
            "points",
            f"Averaged {len(usable) - len(rows):,} repeated points into others at the same place.",
        )
    if len(rows) < fewest:
        raise StandwiseError(
            f"At least {fewest} points at different places are needed, and there are {len(rows)}."
        )
    spread, extent = np.ptp(xy[rows], axis=0).max(), np.ptp(grid.box.reshape(2, 2), axis=0).max()
    if np.abs(xy[rows] - grid.centre).max(axis=1).min() > extent + spread:
        raise StandwiseError(
            "The points lie far from the grid. "
            + crs_tools.compare_extents(
                grid.crs, {"grid": grid.box, "points": np.tile(xy[rows], 2)}
            )
        )

    def averaged(values: Array) -> Array:
        return np.bincount(site, values[usable]) / np.bincount(site)

    source = None
    if plots:
        x = [
            v[rows] if p.classes else averaged(v)
            for p, v in zip(plots.predictors, plots.x.T, strict=True)
        ]
        plots = replace(
            plots.rows(rows),
            x=np.column_stack(x),
            responses=(replace(observed, values=averaged(y)),),
            groups=np.arange(len(rows)),
        )
        source = PredictorCells(plots, rasters, mask, open_ground=False, grid=grid)
    return Sites(
        observed.name,
        averaged(y),
        xy[rows],
        places[rows],
        plots,
        grid,
        Mask(mask, grid.crs),
        source,
        template,
    )

"""Points with a response and predictors, one for each place, and the grid to map them on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .. import limits
from ..errors import StandwiseError, counted, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Grid, Window, check_cell_count
from ..models.cells import Cells, PredictorCells
from ..models.plots import Observed, Plots
from ..plotchecks.naming import named_plots
from ..plotclusters import evident_clusters, group_numbers
from ..plotcolumns import predictor_columns, sampled_columns
from ..rasters.mask import Mask, MaskSource
from ..rasters.reading import Raster, RasterFile
from ..rasters.sampling import sample_bands
from ..rasters.stack import Stack
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from ..trainingtable import Roles, usable_plots
from .wildpoints import require_same_scale, wild_places, wild_values

_USUAL_SIDE = 500  # cells, when nothing says how large they should be


@dataclass(frozen=True)
class Sites:
    response: Observed  # with its label and unit
    y: Array
    xy: Array  # in the grid's CRS
    places: Array  # in metres
    groups: Array  # numbered from 0; points with one number are held out together
    plots: Plots | None  # with predictors, if there are any
    grid: Grid
    mask: Mask
    source: PredictorCells | None
    template: Raster | None  # without predictors: a raster whose nodata the map keeps

    @property
    def name(self) -> str:
        return self.response.name

    @property
    def held_out_unit(self) -> str:
        return "cluster" if self.groups.max() + 1 < len(self.y) else "point"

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
    table: Table,
    points: Shapes,
    observed: Observed,
    stack: Stack,
    categories: Sequence[str],
    run: Run,
) -> tuple[Plots, Array]:
    """A field with a band's name holds the points' own values; its empty cells are sampled."""
    response = observed.name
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
        given = table.texts(band.name) if band.is_class else table.measurements(band.name).tolist()
        if not band.is_class:
            require_same_scale(band.name, np.array(given), np.array(columns[band.name]))
        pairs = zip(given, columns[band.name], strict=True)
        columns[band.name] = [
            sampled if value == "" or value != value else value for value, sampled in pairs
        ]
    measured = predictor_columns(Table("the rasters", columns, table.rows))
    # No cell is open ground to a site index, and a band with gaps drops points, not itself.
    measured = replace(
        measured, recipes={n: replace(r, open_at=None) for n, r in measured.recipes.items()}
    )
    roles = Roles(predictors=[band.name for band in bands])
    plots, rows = usable_plots(table, (observed,), roles, points, measured, run)
    return replace(plots, is_open=np.zeros(len(plots), bool), zero_is_open=False), rows


def _wild(table: Table, points: Shapes, observed: Observed, keep: Sequence[str], run: Run) -> Array:
    """Flags for the points to leave out, each of which is named."""
    xy, y, labels = points.centres(), observed.values, np.array(table.labels())
    is_doubted = ~named_plots(keep, labels, "KEEP", table.name)
    places = crs_tools.in_metres(xy, points.crs)
    astray = wild_places(xy, places) & is_doubted
    rest, odd = np.isfinite(y) & np.isfinite(places).all(axis=1) & ~astray, np.zeros(len(y), bool)
    odd[rest] = wild_values(y[rest], places[rest]) & is_doubted[rest]
    described = (
        (astray, "far from all others", lambda row: "at {:.8g}, {:.8g}".format(*xy[row])),
        (odd, f"whose {observed.name} is far beyond all others", lambda row: f"{y[row]:.5g}"),
    )
    for flags, why, detail in described:
        if flags.any():
            named = listing((f"{labels[row]} ({detail(row)})" for row in np.flatnonzero(flags)), 30)
            cause = f"Left out {counted(int(flags.sum()), 'point')} {why}: {named}."
            run.warn(
                "points", cause, "Correct them. If they are true, name them in KEEP.", labels[flags]
            )
    return astray | odd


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
    group: str | None = None,
    keep: Sequence[str] = (),
    label: str = "",
    unit: str = "",
) -> Sites:
    run = run or Run()
    limits.POINTS.check(table.rows)
    table.require_rows()
    observed = Observed(table.field(response), True, table.measurements(response))
    if (wild := _wild(table, points, observed, keep, run)).any():
        kept = np.flatnonzero(~wild).tolist()
        table, observed = table.only(kept), replace(observed, values=observed.values[kept])
        points = replace(points, wkb=[points.wkb[row] for row in kept])
    xy, labels = points.centres(), np.array(table.texts(group) if group else [""] * table.rows)
    if np.isnan(xy).all():
        raise StandwiseError(f"No point in {table.name} has a place.")
    if as_predictors and not rasters:
        raise StandwiseError("A trend needs RASTERS of predictors.")
    template = Raster(snap or rasters[0]) if snap or rasters else None
    grid = _grid(points, template.grid if template else None, cell_size)
    plots = None
    y = observed.values
    check_cell_count(grid.columns * grid.rows)
    if as_predictors:
        plots, rows = _with_predictors(table, points, observed, Stack(rasters), categories, run)
        xy, y, labels = plots.xy, plots.responses[0].values, labels[rows]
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

    clusters = labels[rows] if group else evident_clusters(xy[rows], grid.crs, run)
    groups = group_numbers(clusters, xy[rows])
    if len(rows) - np.bincount(groups).max() < fewest - 1:
        raise StandwiseError(
            "With the largest cluster held out, too few points are left. GROUP should name many "
            "small clusters."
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
            groups=groups,
        )
        source = PredictorCells(plots, rasters, mask, open_ground=False, grid=grid)
    return Sites(
        replace(observed, label=label, unit=unit),
        averaged(y),
        xy[rows],
        places[rows],
        groups,
        plots,
        grid,
        Mask(mask, grid.crs),
        source,
        template,
    )

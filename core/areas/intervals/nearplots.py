"""Kriges the residuals of the plots in and near each area onto that area."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from ...geo import crs as crs_tools
from ...geo.arrays import Array
from ...runtime.jit import kernel
from ...runtime.run import Run
from ..estate import Estate
from ..land.polygons import points_by_area
from .residuals import Correlation
from .sums import DISTANCES, distance_bin

_NEAR, _MOST_INSIDE = 24, 300
_MOST_CELLS = 2_000  # that stand for a large area
_WILDEST = 4.0  # standard deviations


@dataclass(frozen=True)
class NearPlots:
    """By polygon of the land, in units of the residuals' standard deviation."""

    shift: Array
    gain: Array  # by how much the variance of the area's own departure falls
    own_weight: Array  # that of the plots inside, which also see the model's error there


def near_plots(
    estate: Estate,
    number: int,
    stands: Array,
    shared: Array,
    of_area: Array,
    correlation: Correlation,
    run: Run,
) -> NearPlots:
    """`stands` has each plot's, and `shared` how much of each area is one stand.

    `of_area` is the share of each area's canopy that one plot covers.
    """
    reference, land, grid, plots = (
        estate.references[number],
        estate.land,
        estate.grid,
        estate.model.plots,
    )
    metres = crs_tools.axis_scales(grid.centre, grid.crs) * [grid.cell_width, grid.cell_height]
    xy = (
        grid.in_cells(crs_tools.transform(plots.xy[reference.rows], plots.crs, land.crs)) - 0.5
    ) * metres
    z = reference.departures.clip(-_WILDEST, _WILDEST)
    usable = np.flatnonzero(np.isfinite(xy).all(axis=1) & np.isfinite(z))
    found, owners = np.zeros((3, land.count)), np.array(land.owners)
    if not len(usable):
        return NearPlots(*found[:, owners])
    holders = (estate.areas_of_plots[row] for row in reference.rows[usable])
    members = [usable[own].tolist() for own in points_by_area(holders, land.count)]
    members = [own[:: 1 + len(own) // (_MOST_INSIDE + 1)] for own in members]
    spans = np.nan_to_num(land.boxes[: land.count], posinf=0, neginf=0)
    middles = np.nan_to_num((grid.in_cells((spans[:, :2] + spans[:, 2:]) / 2) - 0.5) * metres)
    nearest = usable[
        cKDTree(xy[usable]).query(middles, list(range(1, min(_NEAR, len(usable)) + 1)))[1]
    ]
    starts = np.cumsum([0, *map(len, members)], dtype=np.int64)
    inside = np.array([plot for own in members for plot in own], np.int64)
    cells = (estate.area_cells.cells, estate.on_canopy.weights, estate.predictions.places, metres)
    shares = (correlation.at(DISTANCES), correlation.stand, correlation.support)

    def of_areas(rows: slice) -> None:
        if (end := min(rows.stop, land.count)) > rows.start:
            own = slice(rows.start, end)
            around = (starts[own.start : end + 1], inside, nearest[own], shared[own], of_area[own])
            found[:3, own] = _kriged(
                estate.area_cells.starts_of(own), cells, around, (xy, z, stands), shares
            )

    list(run.map(of_areas, estate.area_cells.batches()))
    return NearPlots(*found[:, owners])


@kernel
def _kriged(
    starts: Array,
    land: tuple[Array, Array, Array, Array],
    around: tuple[Array, Array, Array, Array, Array],
    plots: tuple[Array, Array, Array],
    shares: tuple[Array, float, float],
) -> Array:
    """The weights trust the correlation only as far as the plots support it.

    The gain is that of these weights if the correlation is as the interval cautiously takes it.
    """
    member_starts, members, nearest, shared, of_area = around
    xy, z, stands = plots
    spatial, of_stand, support = shares
    found, alike = np.zeros((3, len(starts) - 1)), of_stand + spatial[0]
    chosen = np.empty(_MOST_INSIDE + _NEAR, np.int64)
    for area in range(len(starts) - 1):
        count = inside = member_starts[area + 1] - member_starts[area]
        chosen[:inside] = members[member_starts[area] : member_starts[area + 1]]
        for plot in nearest[area]:
            chosen[count] = plot
            count += not (chosen[:inside] == plot).any()
        with_area = _with_area(starts[area], starts[area + 1], land, xy[chosen[:count]], spatial)
        with_area[:inside] += of_stand * shared[area]
        between = np.zeros((count, count))
        for first in range(count):
            for second in range(first):
                a, b = chosen[first], chosen[second]
                distance = np.hypot(xy[a, 0] - xy[b, 0], xy[a, 1] - xy[b, 1])
                same = shared[area] if first < inside else 0.0
                same = 1.0 if second >= inside and stands[a] == stands[b] >= 0 else same
                between[first, second] = spatial[distance_bin(distance)] + of_stand * same
        # A plot is itself a part of its area, whatever the correlation.
        itself = min(of_area[area], 1 / max(inside, 1)) * (np.arange(count) < inside)
        weights = _solved(support * between, support * with_area + (1 - support * alike) * itself)
        with_area += (1 - alike) * itself
        for first in range(count):
            weight = weights[first]
            found[0, area] += weight * z[chosen[first]]
            others = (between[first, :first] * weights[:first]).sum()
            found[1, area] += weight * (2 * with_area[first] - weight - 2 * others)
            found[2, area] += weight * (first < inside)
    return found


@kernel
def _with_area(
    start: int, end: int, land: tuple[Array, Array, Array, Array], xy: Array, spatial: Array
) -> Array:
    """Each plot's mean spatial correlation with the area's cells."""
    cells, weights, places, metres = land
    sums, total = np.zeros(len(xy)), 1e-300
    for entry in range(start, end, 1 + (end - start) // _MOST_CELLS):
        x, y = places[cells[entry], 0] * metres[0], places[cells[entry], 1] * metres[1]
        total += weights[entry]
        for plot in range(len(xy)):
            distance = np.sqrt((xy[plot, 0] - x) ** 2 + (xy[plot, 1] - y) ** 2)
            sums[plot] += weights[entry] * spatial[distance_bin(distance)]
    return sums / total


@kernel
def _solved(lower: Array, right: Array) -> Array:
    """By Cholesky's method, for a matrix with this lower triangle and ones on its diagonal."""
    count, solution = len(right), right.copy()
    for row in range(count):
        for column in range(row + 1):
            rest = 1.0 if row == column else lower[row, column]
            for earlier in range(column):
                rest -= lower[row, earlier] * lower[column, earlier]
            # Binned distances can leave the matrix a little short of positive.
            lower[row, column] = (
                np.sqrt(max(rest, 0.02)) if row == column else rest / lower[column, column]
            )
        for earlier in range(row):
            solution[row] -= lower[row, earlier] * solution[earlier]
        solution[row] /= lower[row, row]
    for row in range(count - 1, -1, -1):
        for later in range(row + 1, count):
            solution[row] -= lower[later, row] * solution[later]
        solution[row] /= lower[row, row]
    return solution

"""From a tree list to values per hectare for each plot."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..choices import DBH_UNITS, HEIGHT_UNITS
from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..runtime.run import Run
from ..tables import Table
from .heights import filled_heights
from .matching import plot_of_each_tree
from .volumes import basal_areas, coefficients_by_tree, volumes

MAX_SPECIES = 200
_THICKEST, _TALLEST = 1_200, 130  # cm and m; beyond any tree
_TOP_STEMS = 100  # per hectare


@dataclass(frozen=True)
class TreeList:
    """The table of trees, and which of its fields hold what."""

    table: Table
    plot: str
    dbh: str
    height: str | None = None
    species: str | None = None
    count: str | None = None  # how many trees a row stands for
    dbh_unit: str = "cm"
    height_unit: str = "m"
    min_dbh: float = 0.0  # cm
    wanted: Array | None = None  # by row, such as the living trees


@dataclass(frozen=True)
class PlotDesign:
    """The table of plots, and exactly one of `radii`, `areas`, `nested` and `baf`."""

    table: Table
    id: str
    radii: Array | float | None = None  # m
    areas: Array | None = None  # m², by plot
    nested: Sequence[tuple[float, float]] = ()  # from this dbh (cm) up, this radius (m)
    baf: float | None = None  # m²/ha for each tree counted with a prism
    slopes: Array | None = None  # by plot, if the plots were laid out along the slope
    slope_unit: str = "degrees"
    stand: str | None = None  # the field of plots that share a tariff
    is_selection: bool = False


@dataclass(frozen=True)
class VolumeRule:
    method: str = "none"
    coefficients: Sequence[float] = ()
    table: Table | None = None
    expression: Callable[[Array, Array, Array], Array] | None = None  # of rows, dbh and heights


def _refuse(table: Table, rows: Array, problem: str) -> None:
    if len(rows):
        raise StandwiseError(f"In {table.name}, {problem}: rows {listing((rows + 1).tolist())}.")


def _measurements(trees: TreeList) -> tuple[Array, Array, Array]:
    table = trees.table
    dbh = table.numbers(trees.dbh) * DBH_UNITS[trees.dbh_unit]
    height = np.full(table.rows, np.nan)
    if trees.height:
        height = table.numbers(trees.height) * HEIGHT_UNITS[trees.height_unit]
    count = table.numbers(trees.count) if trees.count else np.ones(table.rows)
    as_dbh = f"read as {trees.dbh_unit} (DBH_UNIT)"
    as_height = f"read as {trees.height_unit} (HEIGHT_UNIT)"
    _refuse(
        table,
        np.flatnonzero((dbh < 0) | (dbh > _THICKEST)),
        f"{trees.dbh}, {as_dbh}, is impossible",
    )
    _refuse(
        table,
        np.flatnonzero((height < 0) | (height > _TALLEST)),
        f"{trees.height}, {as_height}, is impossible",
    )
    _refuse(table, np.flatnonzero((dbh > 0) & ~(count >= 0)), f"{trees.count} is empty or negative")
    height[height == 0] = np.nan  # Field recorders write 0 for "not measured".
    if (dbh > 0).any() and not 1.5 <= (typical := np.median(dbh[dbh > 0])) <= 130:
        raise StandwiseError(
            f"{trees.dbh}, {as_dbh}, has a median of {typical:.3g} cm. Check the unit."
        )
    both = (dbh > 0) & (height > 0)
    if both.any() and not 0.15 <= (slenderness := np.median(height[both] / dbh[both])) <= 2.5:
        raise StandwiseError(
            f"The trees would be {100 * slenderness:.0f} times as tall as they are thick, with "
            f"{trees.dbh} {as_dbh} and {trees.height} {as_height}. Check the units."
        )
    return dbh, height, count


def _per_hectare(design: PlotDesign, plot: Array, dbh: Array) -> Array:
    """How many stems per hectare each tree stands for."""
    sizes = (design.radii, design.areas, design.nested or None, design.baf or None)
    if sum(size is not None for size in sizes) != 1:
        raise StandwiseError(
            "Give the plots' size in exactly one way: RADIUS, RADIUS_FIELD, AREA_FIELD, NESTED "
            "or BAF."
        )
    areas = design.areas
    if design.radii is not None:
        areas = np.broadcast_to(np.pi * design.radii * np.abs(design.radii), design.table.rows)
    if areas is not None:
        _refuse(
            design.table,
            np.flatnonzero(~(areas > 0)),
            "the plot's size is empty or not above 0",
        )
        stems = 10_000 / areas[plot]
    elif design.baf:
        stems = design.baf / basal_areas(dbh)
    else:
        limits, radii = np.array(sorted(design.nested)).T
        if (radii <= 0).any() or len(set(limits)) < len(limits):
            raise StandwiseError("In NESTED, each diameter must stand once, with a radius above 0.")
        stems = 10_000 / (np.pi * radii[np.searchsorted(limits, dbh, "right") - 1] ** 2)
    if design.slopes is None:
        return stems
    if design.slope_unit == "percent":
        angles = np.arctan(design.slopes / 100)
    else:
        angles = design.slopes * np.pi / (200 if design.slope_unit == "grads" else 180)
    _refuse(
        design.table,
        np.flatnonzero(~(np.abs(angles) < np.radians(75))),
        "the slope is empty or over 75°",
    )
    return stems / np.cos(angles[plot])


def _plot_values(
    plot: Array, stems: Array, dbh: Array, height: Array | None, volume: Array | None, plots: int
) -> dict[str, Array]:
    """The trees are sorted by plot, and within it from the thickest down."""

    def mean(values: Array, weights: Array) -> Array:
        total = np.bincount(plot, weights, plots)
        return np.bincount(plot, weights * values, plots) / np.where(total > 0, total, np.nan)

    basal = stems * basal_areas(dbh)
    values = {
        "stems": np.bincount(plot, stems, plots),
        "basal_area": np.bincount(plot, basal, plots),
    }
    values["qmd"] = np.sqrt(mean(dbh**2, stems))
    if height is not None:
        thicker = np.cumsum(stems) - stems
        thicker -= thicker[np.searchsorted(plot, plot)]
        values["top_height"] = mean(height, np.clip(_TOP_STEMS - thicker, 0, stems))
        values["lorey_height"] = mean(height, basal)
    if volume is not None:
        values["volume"] = np.bincount(plot, stems * volume, plots)
    return {name: column.astype(float) for name, column in values.items()}


def plot_columns(
    trees: TreeList,
    design: PlotDesign,
    rule: VolumeRule | None = None,
    height_model: str = "log",
    run: Run | None = None,
) -> dict[str, Any]:
    """Columns for the plot table: per hectare, in all and by species. Treeless plots are zeros."""
    run, rule, table, plots = run or Run(), rule or VolumeRule(), trees.table, design.table.rows
    design.table.require_rows()
    table.require_rows()
    plot = plot_of_each_tree(table, trees.plot, design.table, design.id, design.is_selection)
    dbh, height, count = _measurements(trees)
    wanted = (plot >= 0) & (True if trees.wanted is None else trees.wanted)
    if (unmeasured := np.flatnonzero(wanted & np.isnan(dbh)) + 1).size:
        run.warn(
            "trees",
            f"Left out {len(unmeasured)} trees without a diameter: rows {listing(unmeasured, 30)}.",
            "If they stand in their plots, fill in their diameters.",
            (f"row {row}" for row in unmeasured),
        )
    smallest = max(trees.min_dbh, min(design.nested)[0] if design.nested else 0)
    if thin := np.count_nonzero(wanted & (dbh < smallest - 1e-9)):
        run.info(f"Left out {thin:,} trees under {smallest:g} cm.")
    rows = np.flatnonzero(wanted & (dbh >= smallest - 1e-9) & (dbh > 0))
    if not len(rows):
        raise StandwiseError("No tree is left. Check the diameter limit, its unit, and the filter.")
    rows = rows[np.lexsort([-np.nan_to_num(height[rows]), -dbh[rows], plot[rows]])]
    plot, dbh, measured = plot[rows], dbh[rows].round(9), np.isfinite(height[rows])
    stems = count[rows] * _per_hectare(design, plot, dbh)

    labels = (
        np.array(table.texts(trees.species))[rows].tolist() if trees.species else [""] * len(rows)
    )
    spelt = {name: re.sub(r"\W+", "_", name).strip("_").lower() for name in set(labels)}
    keys, species = np.unique([spelt[name] for name in labels], return_inverse=True)
    if len(keys) > MAX_SPECIES:
        raise StandwiseError(
            f"{trees.species} names {len(keys):,} species. The limit is {MAX_SPECIES}."
        )
    heights = (
        filled_heights(dbh, height[rows], species, plot, height_model) if trees.height else None
    )
    volume = None
    if rule.expression:
        volume = rule.expression(
            rows, dbh, np.full(len(rows), np.nan) if heights is None else heights
        )
    elif rule.method != "none":
        if heights is None:
            raise StandwiseError(
                f"The volume method {rule.method} needs the field of tree heights."
            )
        stands = np.unique(design.table.texts(design.stand or design.id), return_inverse=True)[1]
        together = np.unique(stands[plot] * len(keys) + species, return_inverse=True)[1]
        coefficients = coefficients_by_tree(
            rule.method, labels, rows, rule.table, rule.coefficients
        )
        volume = volumes(rule.method, coefficients, dbh, heights, measured, together)
    if volume is not None:
        _check_volumes(table, rows, volume, dbh, heights)

    columns = _plot_values(plot, stems, dbh, heights, volume, plots)
    for code, key in enumerate(keys.tolist() if trees.species else []):
        own = species == code
        height_of, volume_of = (
            None if values is None else values[own] for values in (heights, volume)
        )
        part = _plot_values(plot[own], stems[own], dbh[own], height_of, volume_of, plots)
        columns |= {f"{name}_{key or 'unknown'}": values for name, values in part.items()}
    treeless = columns["stems"] == 0
    if treeless.any():
        empty = np.array(design.table.texts(design.id))[treeless]
        run.note(
            "plots",
            f"These plots have no trees, and are zeros: {listing(empty)}.",
            "If they were not measured, remove them from the plot table.",
            empty,
        )
    return {
        "trees": np.bincount(plot, minlength=plots),
        **{n: np.where(treeless, 0.0, v) for n, v in columns.items()},
    }


def _check_volumes(
    table: Table, rows: Array, volume: Array, dbh: Array, heights: Array | None
) -> None:
    _refuse(
        table,
        np.sort(rows[~((volume >= 0) & np.isfinite(volume))]),
        "the volume is empty or negative",
    )
    cylinders = basal_areas(dbh) * (0.8 * dbh if heights is None else heights)
    if not 0.03 <= (form := volume.sum() / cylinders.sum()) <= 3:
        raise StandwiseError(
            f"The volumes are {form:.3g} times those of cylinders as thick and tall as the trees. "
            "The equation must give m³ from diameters in cm and heights in m."
        )

"""From a tree list to values per hectare for each plot."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import StandwiseError, counted, listing
from ..geo.arrays import Array
from ..plotchecks.naming import named_plots
from ..plotchecks.stocking import check_radius, check_stocking
from ..runtime.run import Run
from ..tables import Table
from ..tables.quantities import QUANTITIES, TREE_ROWS, TREES_COUNTED
from .expansion import PlotDesign
from .heights import Heights, filled_heights
from .matching import plot_of_each_tree
from .treechecks import CountedTrees, check_trees
from .treelist import TreeList, removed_by_filter
from .volumes import ANY_SPECIES, Equation, basal_areas, equations_by_species, volumes

MAX_SPECIES = 200
_TOP_STEMS = 100  # per hectare


@dataclass(frozen=True)
class VolumeRule:
    method: str = "none"
    coefficients: Sequence[float] = ()
    table: Table | None = None
    expression: Callable[[Array, Array, Array], Array] | None = None  # of rows, dbh and heights


@dataclass(frozen=True)
class Compilation:
    """The plots' columns, and all that the report needs to account for them."""

    columns: dict[str, Any]
    design: PlotDesign
    trees: CountedTrees
    species: dict[str, str]  # as the crew spelt each, by the ending of its columns
    dropped: dict[str, int]  # rows, by the reason
    heights: Heights | None
    height_model: str
    volume_method: str
    equations: dict[str, Equation] = field(default_factory=dict)  # by species, as spelt


def compile_trees(
    source: TreeList,
    design: PlotDesign,
    rule: VolumeRule,
    height_model: str,
    keep: Sequence[str],
    run: Run,
) -> Compilation:
    """Per hectare, in all and by species. A treeless plot has amounts of zero, and no sizes."""
    table = source.table
    design.table.require_rows()
    table.require_rows()
    plot = plot_of_each_tree(table, source.plot, design.table, design.id, design.is_selection)
    ids = np.array(design.table.texts(design.id))
    vouched = named_plots(keep, ids, "KEEP", design.table.name)
    design.check_sizes(vouched)
    dropped = {"On plots that are not selected": int((plot < 0).sum())}
    for values, number in removed_by_filter(source, plot, ids, vouched, run).items():
        dropped[f"Removed by FILTER{f': {values}' * bool(values)}"] = number
    wanted = (plot >= 0) & (True if source.wanted is None else source.wanted)
    dbh, height, count = source.measurements(wanted, vouched[plot])
    rows = _countable_rows(source, design, wanted, dbh, dropped, run)

    labels = np.array(table.texts(source.species) if source.species else [""] * table.rows)
    species, codes = _species(labels[rows], source.species)
    trees = CountedTrees(
        source, rows, plot[rows], codes, dbh[rows].round(9), height[rows], ids, vouched
    )
    check_trees(trees)
    stems = count[rows] * design.per_hectare(rows, trees.plot, trees.dbh)
    heights = None
    if source.height:
        heights = filled_heights(trees.dbh, trees.height, codes, trees.plot, height_model)
    volume, equations = _volumes(rule, trees, labels, heights, design)

    columns = _columns(trees, stems, heights, volume, list(species) if source.species else [])
    if not vouched.all():
        _check_plots(columns, trees, design)
    tree_rows = np.bincount(plot[plot >= 0], minlength=len(ids))
    _report_treeless(ids, columns["stems"] == 0, tree_rows, run)
    counts = {TREES_COUNTED: np.bincount(trees.plot, minlength=len(ids)), TREE_ROWS: tree_rows}
    dropped = {reason: number for reason, number in dropped.items() if number}
    return Compilation(
        counts | columns,
        design,
        trees,
        species,
        dropped,
        heights,
        height_model,
        rule.method,
        equations,
    )


def _countable_rows(
    source: TreeList,
    design: PlotDesign,
    wanted: Array,
    dbh: Array,
    dropped: dict[str, int],
    run: Run,
) -> Array:
    """Adds the others to `dropped`."""
    table, smallest = source.table, max(source.min_dbh, min(design.nested, default=[0])[0])
    table.refuse(wanted & (dbh < 0), f"{source.dbh} is negative", "Empty what was not measured.")
    if unmeasured := np.flatnonzero(wanted & np.isnan(dbh)).tolist():
        run.warn(
            "trees",
            f"Left out {counted(len(unmeasured), 'tree')} without a diameter: "
            f"{table.where(unmeasured)}.",
            "If they stand in their plots, fill in their diameters.",
            (f"row {row + 1}" for row in unmeasured),
        )
    counts = wanted & (dbh >= smallest - 1e-9) & (dbh > 0)
    if thin := int(np.sum(wanted & ~counts)) - len(unmeasured):
        run.info(f"Left out {thin:,} trees under {smallest:g} cm, or with a diameter of 0.")
    dropped["Without a diameter"] = len(unmeasured)
    dropped[f"Under {smallest:g} cm" if smallest else "With a diameter of 0"] = thin
    if design.expansion is not None:
        table.refuse(counts & ~(design.expansion >= 0), "the expansion factor is empty or negative")
    if not counts.any():
        raise StandwiseError("No tree is left. Check the diameter limit, its unit, and the filter.")
    return np.flatnonzero(counts)


def _species(labels: Array, field: str | None) -> tuple[dict[str, str], Array]:
    """Each species' spelling by the ending of its columns, and each tree's place among those."""
    spelt, each = np.unique(labels, return_inverse=True)
    endings = [re.sub(r"\W+", "_", name).strip("_").lower() for name in spelt.tolist()]
    distinct, first, codes = np.unique(endings, return_index=True, return_inverse=True)
    keys = [key or "unknown" for key in distinct.tolist()]
    if len(keys) > MAX_SPECIES:
        raise StandwiseError(f"{field} names {len(keys):,} species. The limit is {MAX_SPECIES}.")
    if len(set(keys)) < len(keys):  # Some trees have no species, and others have "unknown".
        return _species(np.where(np.array(endings)[each] == "", "unknown", labels), field)
    return dict(zip(keys, spelt[first].tolist(), strict=True)), codes[each]


def _volumes(
    rule: VolumeRule,
    trees: CountedTrees,
    labels: Array,
    heights: Heights | None,
    design: PlotDesign,
) -> tuple[Array | None, dict[str, Equation]]:
    """`labels` are the species of all rows."""
    dbh, equations = trees.dbh, {}
    if rule.expression:
        volume = rule.expression(trees.rows, dbh, heights.values if heights else trees.height)
    elif rule.method == "none":
        return None, {}
    elif heights is None:
        raise StandwiseError(f"The volume method {rule.method} needs the field of tree heights.")
    else:
        every = np.unique(labels).tolist()
        found = equations_by_species(rule.method, every, rule.table, rule.coefficients)
        names, first, each = np.unique(labels[trees.rows], True, True)
        equations = {name: equation for name in names.tolist() if (equation := found[name])}
        if len(equations) < len(names):
            lacking = (
                f"'{name}' in {trees.source.table.where([row])}"
                for name, row in zip(names.tolist(), trees.rows[first].tolist(), strict=True)
                if name not in equations
            )
            raise StandwiseError(
                f"There are no volume coefficients for the species {listing(lacking)}. Add them to "
                f"COEFFICIENT_TABLE, or a row for {ANY_SPECIES} to serve all others."
            )
        coefficients = np.array([own.coefficients for own in equations.values()], float)[each].T
        stands = np.unique(design.table.texts(design.stand or design.id), return_inverse=True)[1]
        together = stands[trees.plot] * (trees.species.max() + 1) + trees.species
        together = np.unique(together, return_inverse=True)[1]
        measured = np.isfinite(trees.height) & ~heights.is_broken
        volume = volumes(rule.method, coefficients, dbh, heights.values, measured, together)
    trees.refuse(~((volume >= 0) & np.isfinite(volume)), "the volume is empty or negative", False)
    cylinders = basal_areas(dbh) * (heights.values if heights else 0.8 * dbh)
    if not 0.03 <= (form := volume.sum() / cylinders.sum()) <= 3:
        raise StandwiseError(
            f"The volumes are {form:.3g} times those of cylinders as thick and tall as the trees. "
            "The equation must give m³ from diameters in cm and heights in m."
        )
    return volume, equations


def _columns(
    trees: CountedTrees,
    stems: Array,
    heights: Heights | None,
    volume: Array | None,
    species: Sequence[str],
) -> dict[str, Array]:
    order = np.lexsort([-np.nan_to_num(trees.height), -trees.dbh, trees.plot])
    columns: dict[str, Array] = {}
    for code, ending in [(-1, ""), *((n, f"_{key}") for n, key in enumerate(species))]:
        own = order if code < 0 else order[trees.species[order] == code]
        part = _plot_values(
            trees.plot[own],
            stems[own],
            trees.dbh[own],
            heights.values[own] if heights else None,
            None if volume is None else volume[own],
            len(trees.ids),
        )
        columns |= {name + ending: values for name, values in part.items()}
    return columns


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


def _check_plots(columns: dict[str, Array], trees: CountedTrees, design: PlotDesign) -> None:
    basal_area, doubted = columns["basal_area"], ~trees.vouched
    height = columns.get("lorey_height", np.full(len(doubted), np.nan))
    source = f"{trees.source.dbh_as_read},"
    check_stocking(basal_area[doubted], columns["qmd"][doubted], height[doubted], source)
    if design.radii is not None:
        check_radius(float(np.median(design.radii)), basal_area[doubted])
    for name in ("basal_area", "stems"):
        quantity = QUANTITIES[name]
        if (beyond := doubted & (columns[name] > quantity.highest)).any():
            raise StandwiseError(
                f"These plots would have up to {columns[name].max():,.0f} {quantity.unit}, which "
                f"no forest has: {listing(trees.ids[beyond])}. Check their size, and their trees."
            )


def _report_treeless(ids: Array, treeless: Array, tree_rows: Array, run: Run) -> None:
    if len(unlisted := ids[tree_rows == 0]):
        run.note(
            "plots",
            f"These plots have no rows in the tree list, and are zeros: {listing(unlisted, 30)}.",
            "If they were not measured, remove them from the plot table.",
            unlisted,
        )
    if len(emptied := ids[treeless & (tree_rows > 0)]):
        cause = f"No tree counts on these plots, so they are zeros: {listing(emptied, 30)}."
        run.note("plots", cause, items=emptied)

"""From a tree list to values per hectare for each plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError, counted, listing
from ..geo.arrays import Array
from ..plotchecks.naming import named_plots
from ..plotchecks.stocking import check_radius, check_stocking
from ..runtime.run import Run
from ..tables.names import ending_of
from ..tables.quantities import QUANTITIES, TREE_COLUMNS, TREE_ROWS, TREES_COUNTED
from .expansion import PlotDesign
from .heights import Heights, filled_heights
from .matching import plot_of_each_tree
from .plotsums import plot_columns
from .treechecks import CountedTrees, check_trees
from .treelist import TreeList, removed_by_filter
from .yields.pertree import YieldRules, Yields, tree_yields
from .yields.species import SpeciesList, SpeciesTable
from .yields.volumes import basal_areas

MAX_SPECIES = 200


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
    rules: YieldRules
    groups: list[str]  # by species, if there are any
    stems: Array  # that each tree stands for, per hectare
    yields: Yields

    def tree_columns(self) -> dict[str, Any]:
        """A row for each tree. From stems on, the columns are what it stands for per hectare."""
        trees, heights, amounts = self.trees, self.heights, self.yields.amounts
        about = (
            trees.ids[trees.plot],
            trees.rows + 1,
            np.array(list(self.species.values()))[trees.species],
            np.array(self.groups)[trees.species] if self.groups else None,
            trees.dbh,
            heights.values if heights else None,
            np.isfinite(trees.height) if heights else None,
            amounts.get("volume"),
        )
        columns = {n: v for n, v in zip(TREE_COLUMNS, about, strict=True) if v is not None}
        each = {"stems": 1, "basal_area": basal_areas(trees.dbh), **amounts}
        return columns | {name: self.stems * values for name, values in each.items()}


def compile_trees(
    source: TreeList,
    design: PlotDesign,
    rules: YieldRules,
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
    names = list(species.values())
    known = SpeciesList(
        names, SpeciesTable.of(rules.species, names, run) if rules.species else None
    )
    yields = tree_yields(rules, trees, known, labels, heights, design)
    endings = list(species) if source.species else []
    columns = plot_columns(trees, stems, heights, yields.amounts, endings, known.groups)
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
        rules,
        known.groups,
        stems,
        yields,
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
    endings = list(map(ending_of, spelt.tolist()))
    distinct, first, codes = np.unique(endings, return_index=True, return_inverse=True)
    keys = [key or "unknown" for key in distinct.tolist()]
    if len(keys) > MAX_SPECIES:
        raise StandwiseError(f"{field} names {len(keys):,} species. The limit is {MAX_SPECIES}.")
    if len(set(keys)) < len(keys):  # Some trees have no species, and others have "unknown".
        return _species(np.where(np.array(endings)[each] == "", "unknown", labels), field)
    return dict(zip(keys, spelt[first].tolist(), strict=True)), codes[each]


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

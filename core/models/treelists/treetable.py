"""Reads the tree table of Compile plots, and makes sure that it is that of these plots."""

from collections import Counter
from itertools import combinations

import numpy as np

from ... import limits
from ...errors import StandwiseError, counted, listing
from ...geo.arrays import Array
from ...geo.statistics import rank_correlation
from ...tables import Table
from ...tables.names import ending_of, loose_id, species_key, text_of
from ...tables.numbers import rounding_of
from ...tables.quantities import (
    RESIDUE,
    TREE_COLUMNS,
    TREE_DBH,
    TREE_FIELDS,
    TREE_GROUP,
    TREE_PLOT,
    TREE_SPECIES,
    total_dimension,
)
from ...tables.units import AREA, STEMS, VOLUME
from .plottrees import PlotTrees

TOTALS = {"stems": STEMS, "basal_area": AREA, "volume": VOLUME}
_LEAST_CORRELATION = 0.6
_SAME_RUN = "Give the tree table and the plots from one run of Compile plots."


def read_trees(table: Table, plots: Table, id_field: str | None) -> PlotTrees:
    """Each tree's plot is its row in `plots`. Trees of other plots are left out."""
    if lacking := [n for n in TREE_FIELDS if not table.find(n)]:
        raise StandwiseError(
            f"TREES must be the tree table that Compile plots writes (TREE_TABLE), and "
            f"{table.name} has no field {listing(lacking)}. Run Compile plots on your tree list."
        )
    table.require_rows()
    limits.PLOTS_WITH_TREES.check(plots.rows, f"{plots.name} has")
    quantities = _amount_fields(table)
    amounts = np.column_stack([table.numbers(field) for field in quantities.values()])
    dbh = table.numbers(TREE_DBH)
    for name, values in zip(quantities.values(), amounts.T, strict=True):
        table.refuse(~(values >= 0), f"{name} is empty or negative")
    table.refuse(~((dbh > 0) & (dbh < 1e4)), f"{TREE_DBH} is no diameter")
    labels = table.texts(TREE_SPECIES) if table.find(TREE_SPECIES) else [""] * table.rows
    spelt, each = np.unique(labels, return_inverse=True)
    keys = np.array(list(map(species_key, spelt.tolist())))[each]
    _, first, species = np.unique(keys, True, True)
    groups = np.array(table.texts(TREE_GROUP))[first].tolist() if table.find(TREE_GROUP) else []
    plot = _rows_of_plots(table, plots, id_field, amounts[:, 1])
    own = plot >= 0
    return PlotTrees(
        plot[own],
        species[own].astype(np.int64),
        dbh[own],
        amounts[own],
        tuple(quantities),
        tuple(labels[row] for row in first),
        tuple(groups),
    )


def _amount_fields(table: Table) -> dict[str, str]:
    """By our names, with the products between the volume and its residue."""
    fields = {ending_of(name): name for name in table.columns if not table.holds_words(name)}
    fields = {key: name for key, name in fields.items() if key not in (*TREE_COLUMNS, "fid")}
    fields |= {key: table.field(key) for key in TOTALS if table.find(key)}
    residue, first = f"volume_{RESIDUE}", [key for key in TOTALS if key in fields]
    if {"volume", residue} <= fields.keys():
        volumes = {k: table.numbers(n) for k, n in fields.items() if k.startswith("volume_")}
        logs = table.numbers("volume") - volumes.pop(residue)
        # An equation of the user's may be named like a product.
        choices = (
            c for fewer in range(4) for c in combinations(volumes, max(len(volumes) - fewer, 0))
        )
        slack = 1e-3 * np.nanmean(logs) + len(volumes) * rounding_of(table.numbers("volume"))
        fitting = (c for c in choices if (np.abs(sum(volumes[k] for k in c) - logs) <= slack).all())
        if (products := next(fitting, None)) is None:
            raise StandwiseError(f"In {table.name}, products and residue do not sum to the volume.")
        first += [*products, residue]
    return {key: fields[key] for key in (*first, *fields)}


def _rows_of_plots(table: Table, plots: Table, id_field: str | None, basal_areas: Array) -> Array:
    """By the field that has most of the trees' ids. Of two such, the values tell."""
    ids, each = np.unique(table.texts(TREE_PLOT), return_inverse=True)
    totals = {
        field: values
        for field in plots.columns
        if total_dimension(field) in (AREA, VOLUME)
        and (values := plots.numbers_if_any(field)) is not None
    }
    options = []
    for field in [plots.field(id_field)] if id_field else plots.columns:
        texts = list(map(text_of, plots.columns[field]))
        rows = {loose_id(text): row for row, text in enumerate(texts)}
        rows |= {text: row for row, text in enumerate(texts)}
        found = np.array([rows.get(text, rows.get(loose_id(text), -1)) for text in ids.tolist()])
        if (found >= 0).any():
            sums = np.bincount(found[each] + 1, basal_areas, plots.rows + 1)[1:]
            likeness = max((_likeness(sums, values) for values in totals.values()), default=1.0)
            merit = (found >= 0).sum(), round(likeness, 6), field.casefold() == TREE_PLOT
            options.append((merit, field, found, texts, sums))
    if not options:
        raise StandwiseError(
            f"{table.name} has the trees of other plots, such as {listing(ids, 3)}: no field of "
            f"{plots.name} has their ids. {_SAME_RUN}"
        )
    (_, likeness, _), field, found, texts, sums = max(options, key=lambda option: option[0])
    if repeated := [t for t, count in Counter(texts).items() if count > 1 and t in set(ids)]:
        raise StandwiseError(
            f"In {plots.name}, {field} repeats {listing(repeated)}, so the trees cannot be told "
            "apart by plot. With TREES, give one row for each plot."
        )
    stocked = np.any([values > 0 for values in totals.values()], axis=0) & (sums == 0)
    if stocked.any():
        raise StandwiseError(
            f"{table.name} has no trees for {counted(int(stocked.sum()), 'plot')} with timber: "
            f"{listing(np.array(texts)[stocked])}. {_SAME_RUN}"
        )
    if likeness < _LEAST_CORRELATION:
        raise StandwiseError(
            f"{table.name} seems to have the trees of other plots with the same ids: its basal "
            f"areas do not go with {listing(totals)} in {plots.name}. {_SAME_RUN}"
        )
    return found[each].astype(np.int64)


def _likeness(sums: Array, values: Array) -> float:
    known = np.isfinite(values)
    is_telling = known.sum() >= 5 and np.ptp(values[known]) and np.ptp(sums[known])
    return rank_correlation(sums[known], values[known]) if is_telling else 1.0

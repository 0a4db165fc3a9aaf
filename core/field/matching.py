"""Matches the trees' plot ids with the plot table's."""

from collections import Counter, defaultdict

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..tables import Table
from ..tables.names import loose_id
from ..tables.summaries import is_summary_word


def is_among(table: Table, field: str, other: Table, other_field: str) -> Array:
    """Which rows have an id that the other table has too, and that is no word such as Total."""
    known = set(map(loose_id, set(other.texts(other_field)))) - {""}
    ids = table.texts(field)
    found = {text: loose_id(text) in known and not is_summary_word(text) for text in set(ids)}
    return np.array([found[text] for text in ids], bool)


def plot_of_each_tree(
    trees: Table, tree_field: str, plots: Table, plot_field: str, some_plots: bool = False
) -> Array:
    """Rows in `plots`. If those are only `some_plots`, trees of the others get -1."""
    ids = plots.texts(plot_field)
    plots.refuse(np.array(ids) == "", f"{plot_field} is empty")
    if repeated := [plot_id for plot_id, count in Counter(ids).items() if count > 1]:
        raise StandwiseError(
            f"In {plots.name}, these plots stand more than once: {listing(repeated)}. Give one "
            "row for each plot, not for each species or visit."
        )
    rows, alike = {plot_id: row for row, plot_id in enumerate(ids)}, defaultdict(list)
    for plot_id, row in rows.items():
        alike[loose_id(plot_id)].append(row)
    wanted, unknown = trees.texts(tree_field), []
    advice = "Fill it in on every row, also where it repeats the one above."
    trees.refuse(np.array(wanted) == "", f"{tree_field} is empty", advice)
    for plot_id in dict.fromkeys(wanted).keys() - rows.keys():
        candidates = alike[loose_id(plot_id)]
        if len(candidates) > 1:
            options = listing(ids[row] for row in candidates)
            raise StandwiseError(f"The trees' plot {plot_id} could be any of the plots {options}.")
        rows[plot_id] = candidates[0] if candidates else -1
        unknown += [] if candidates else [wanted.index(plot_id)]
    if unknown and not some_plots:
        named = listing(f"'{wanted[row]}' in {trees.where([row])}" for row in sorted(unknown))
        raise StandwiseError(f"{trees.name} has trees on plots that {plots.name} lacks: {named}.")
    return np.array([rows[plot_id] for plot_id in wanted], np.int64)

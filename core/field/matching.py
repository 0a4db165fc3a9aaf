"""Matches the trees' plot ids with the plot table's."""

import re
from collections import Counter, defaultdict

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..tables import Table


def _loosely(plot_id: str) -> str:
    """What is left after a spreadsheet has had its way: 007, 7 and 7.0 are one id."""
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"^(\d+)[.,]0*$", r"\1", plot_id)).casefold()


def plot_of_each_tree(
    trees: Table, tree_field: str, plots: Table, plot_field: str, some_plots: bool = False
) -> Array:
    """Rows in `plots`. If those are only `some_plots`, trees of the others get -1."""
    ids = plots.texts(plot_field)
    if "" in ids:
        raise StandwiseError(f"In {plots.name}, row {ids.index('') + 1} has no {plot_field}.")
    if repeated := [plot_id for plot_id, count in Counter(ids).items() if count > 1]:
        raise StandwiseError(
            f"In {plots.name}, these plots stand more than once: {listing(repeated)}."
        )
    rows, alike = {plot_id: row for row, plot_id in enumerate(ids)}, defaultdict(list)
    for plot_id, row in rows.items():
        alike[_loosely(plot_id)].append(row)
    wanted, unknown = trees.texts(tree_field), []
    for plot_id in dict.fromkeys(wanted).keys() - rows.keys():
        candidates = alike[_loosely(plot_id)]
        if len(candidates) > 1:
            options = listing(ids[row] for row in candidates)
            raise StandwiseError(f"The trees' plot {plot_id} could be any of the plots {options}.")
        rows[plot_id] = candidates[0] if candidates else -1
        unknown += [] if candidates else [wanted.index(plot_id)]
    if unknown and not some_plots:
        named = listing(f"'{wanted[row]}' (row {row + 1})" for row in sorted(unknown))
        raise StandwiseError(f"{trees.name} has trees on plots that {plots.name} lacks: {named}.")
    return np.array([rows[plot_id] for plot_id in wanted], int)

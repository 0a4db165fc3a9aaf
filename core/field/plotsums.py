"""Adds the trees up to each plot's values: in all, by species and by group."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..tables.names import ending_of
from .heights import Heights
from .treechecks import CountedTrees
from .yields.volumes import basal_areas

_TOP_STEMS = 100  # per hectare


def plot_columns(
    trees: CountedTrees,
    stems: Array,
    heights: Heights | None,
    amounts: Mapping[str, Array],
    species: Sequence[str],
    groups: Sequence[str],
) -> dict[str, Array]:
    """`amounts` are of one tree, `species` are endings of columns, and `groups` are by species."""
    order = np.lexsort([-np.nan_to_num(trees.height), -trees.dbh, trees.plot])
    volume, count = amounts.get("volume"), len(trees.ids)

    def values_of(own: Array) -> dict[str, Array]:
        return _plot_values(
            trees.plot[own],
            stems[own],
            trees.dbh[own],
            heights.values[own] if heights else None,
            None if volume is None else volume[own],
            count,
        )

    columns = values_of(order)
    columns |= {
        name: np.bincount(trees.plot, stems * each, count) for name, each in amounts.items()
    }
    members = [(key, [code]) for code, key in enumerate(species)]
    for group in sorted(set(groups)):
        own = (ending_of(group), [code for code, other in enumerate(groups) if other == group])
        members += [own] * (own not in members)
    for key, codes in members:
        for name, values in values_of(order[np.isin(trees.species[order], codes)]).items():
            if columns.setdefault(f"{name}_{key}", values) is not values:
                raise StandwiseError(
                    f"Two of the species, groups, products and equations would both have the "
                    f"column {name}_{key}. Rename one of them."
                )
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

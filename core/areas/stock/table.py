"""The stock table: what stands on a hectare of each area, by species and diameter class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ... import limits
from ...errors import StandwiseError
from ...geo.arrays import Array
from ...models.treelists.plottrees import PlotTrees
from ...models.treelists.responses import products_of
from ...tables.quantities import (
    CARBON_QUANTITIES,
    QUANTITIES,
    TREE_GROUP,
    TREE_SPECIES,
    part_label,
    titled,
)
from ..estate import Estate
from .mixes import Mixes

STAND = "stand"


def require_trees(trees: PlotTrees | None) -> PlotTrees:
    if trees is None:
        raise StandwiseError(
            "STOCK needs the plots' trees. Give the tree table from Compile plots as TREES when "
            "you train the model."
        )
    return trees


def stock_table(
    estate: Estate, mixes: Mixes, labels: Sequence[str], width: float
) -> dict[str, Any]:
    land, trees = estate.land, require_trees(estate.model.plots.trees)
    rows = np.r_[: land.count, len(land.polygons) : mixes.weights.shape[0]]
    levels = np.array([STAND] * land.count + [group.level for group in land.groups], object)
    names = np.array(list(labels) + [group.name for group in land.groups], object)
    pairs = np.column_stack([trees.species, trees.classes(width)])
    kinds, kind = np.unique(pairs, axis=0, return_inverse=True)
    shape, weights = (mixes.weights.shape[1], len(kinds)), mixes.weights[rows]
    places = (trees.plot, kind.ravel())
    stems = (weights @ csr_matrix((trees.of("stems"), places), shape)).tocsr()
    stems.sort_indices()
    area, own = stems.nonzero()
    limits.STOCK_ROWS.check(len(area), "The stock table would have")

    def amounts(values: Array) -> Array:
        sums = (weights @ csr_matrix((values, places), shape)).tocsr()
        return np.asarray(sums[area, own]).ravel() if len(area) else np.empty(0)

    species, classes = kinds[own].T
    columns = {"level": levels[area], "name": names[area]}
    columns[TREE_SPECIES] = np.array(species_names(trees), object)[species]
    if trees.groups:
        columns[TREE_GROUP] = np.array(trees.groups, object)[species]
    columns |= {"dbh_from": (classes * width).round(6), "dbh_to": ((classes + 1) * width).round(6)}
    return columns | {
        name: amounts(trees.of(name)) for name in trees.quantities if name not in columns
    }


def species_names(trees: PlotTrees) -> list[str]:
    return [name or ("all" if len(trees.names) == 1 else "unknown") for name in trees.names]


def stock_labels(trees: PlotTrees) -> dict[str, str]:
    volume, known = QUANTITIES["volume"], QUANTITIES | CARBON_QUANTITIES
    labels = {
        "level": "Level",
        "name": "Name",
        TREE_SPECIES: "Species",
        TREE_GROUP: "Species group",
    }
    labels |= {"dbh_from": "Diameter from (cm)", "dbh_to": "Diameter to under (cm)"}
    for name in products_of(trees):
        labels[name] = titled(part_label(volume.label, name.removeprefix("volume_")), volume.unit)
    return labels | {name: titled(q.label, q.unit) for name, q in known.items()}

"""Which plots a place is like: those that share its leaves in a forest grown on their trees."""

from dataclasses import replace

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import SharedLeaves
from ..kernels.leafshares import leaf_shares
from ..learners.forests import Forest, joined_trees
from ..plots import Plots
from ..sample import Sample
from .plottrees import PlotTrees

_TREES, _NODE_SIZE = 200, 5
_WALKS = 2_000  # for an area. A large one needs few trees for each of its cells.
_FEWEST_TREES = 2
_CLASSES = 6


def _targets(trees: PlotTrees, count: int) -> Array:
    """What the forest should tell apart. Diameters, totals and species each weigh the same."""
    stems, basal_area = trees.of("stems"), trees.of("basal_area")
    order = np.argsort(trees.dbh, kind="stable")
    # Classes that each hold as much of the stems and the basal area as any other
    mass = np.cumsum((stems / stems.sum() + basal_area / basal_area.sum())[order]) / 2
    limits = trees.dbh[order][np.searchsorted(mass, np.arange(1, _CLASSES) / _CLASSES)]
    classes = np.searchsorted(limits, trees.dbh)
    totals = np.column_stack([trees.by_plot(values, count) for values in (stems, basal_area)])
    whole = np.where(totals > 0, totals, 1)
    blocks = [
        trees.by_plot(stems, count, classes) / whole[:, :1],
        trees.by_plot(basal_area, count, classes),
        totals / totals.mean(axis=0),
        trees.by_plot(basal_area, count, trees.species) / whole[:, 1:],
    ]
    centred = [block - block.mean(axis=0) for block in blocks]
    return np.hstack([block / max(np.linalg.norm(block), 1e-6) for block in centred])


def grow_likeness(plots: Plots, trees: PlotTrees, seed: int, run: Run) -> SharedLeaves:
    """Each tree is grown on a random mix of the targets (Joly, Geurts and Wehenkel's method)."""
    x, targets = plots.encode(plots.x), _targets(trees, len(plots))
    mixes = targets @ np.random.default_rng(seed).normal(size=(targets.shape[1], _TREES))
    sample, quiet = Sample.of(x, mixes[:, 0]), run.within_task()
    tries, size = max(1, x.shape[1] // 2), max(_NODE_SIZE, len(x) // 200)
    grown = [
        Forest(1, tries, size, True, seed + number)
        .grow(replace(sample, y=np.ascontiguousarray(y)), quiet, bagged=False)
        .function
        for number, y in enumerate(mixes.T)
    ]
    return SharedLeaves(joined_trees(grown, 1.0, 0.0), x)


def shares_of_rows(likeness: SharedLeaves, x: Array) -> Array:
    """Of shape (rows, plots); each row sums to 1."""
    rows, ones = np.arange(len(x), dtype=np.int64), np.ones(len(x))
    return shares_of_areas(likeness, x, rows, rows, ones, rows, ones)


def shares_of_areas(
    likeness: SharedLeaves,
    x: Array,
    areas: Array,
    rows: Array,
    weights: Array,
    keys: Array,
    sizes: Array,
) -> Array:
    """Of shape (areas, plots), from an entry for each of the areas' rows of x.

    An entry's key chooses its trees, and its size is the number of cells in its whole area.
    """
    forest = likeness.forest
    counts: Array = np.clip(_WALKS / np.maximum(sizes, 1), _FEWEST_TREES, len(forest.roots))
    areas, rows, keys, counts = (each.astype(np.int64) for each in (areas, rows, keys, counts))
    return leaf_shares(
        (forest.nodes, forest.roots, *likeness.members),
        np.ascontiguousarray(x, float),
        (areas, rows, weights.astype(float), keys * counts % len(forest.roots), counts),
        (int(areas.max(initial=-1)) + 1, len(likeness)),
    )

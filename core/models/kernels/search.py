"""Nearest plots, by comparing with every one. Ties go to the earlier plot."""

import numpy as np

from ...arrays import Array
from ...jit import inline, kernel


@inline
def _keep_nearest(
    scores: Array, groups: Array, barred: int, row: int, found: Array, kept: Array
) -> None:
    """Plots of the group `barred` are passed over. If too few are left, -1 fills the rest."""
    k = found.shape[1]
    for slot in range(k):
        found[row, slot], kept[row, slot] = -1, np.inf
    worst = np.inf
    for plot in range(len(scores)):
        score = scores[plot]
        if score < worst and groups[plot] != barred:
            slot = k - 1
            while slot and kept[row, slot - 1] > score:
                found[row, slot], kept[row, slot] = found[row, slot - 1], kept[row, slot - 1]
                slot -= 1
            found[row, slot], kept[row, slot] = plot, score
            worst = kept[row, k - 1]


@kernel
def by_minkowski(
    plots: Array, groups: Array, queries: Array, barred: Array, k: int, power: float
) -> tuple[Array, Array]:
    """Rows and distances of the k nearest. `plots` is transposed, so that the loop vectorises."""
    width, count = plots.shape
    found, kept = np.empty((len(queries), k), np.int32), np.empty((len(queries), k))
    scores = np.empty(count)
    for row in range(len(queries)):
        scores[:] = 0
        done = width - width % 4 if power == 2 else 0
        for column in range(0, done, 4):
            a, b = queries[row, column], queries[row, column + 1]
            c, d = queries[row, column + 2], queries[row, column + 3]
            for plot in range(count):
                first = (plots[column, plot] - a) ** 2 + (plots[column + 1, plot] - b) ** 2
                second = (plots[column + 2, plot] - c) ** 2 + (plots[column + 3, plot] - d) ** 2
                scores[plot] += first + second
        for column in range(done, width):
            value = queries[row, column]
            if power == 2:
                for plot in range(count):
                    scores[plot] += (plots[column, plot] - value) ** 2
            elif power == 1:
                for plot in range(count):
                    scores[plot] += abs(plots[column, plot] - value)
            else:
                for plot in range(count):
                    scores[plot] += min(abs(plots[column, plot] - value) ** power, 1e300)
        _keep_nearest(scores, groups, barred[row], row, found, kept)
    return found, np.sqrt(kept) if power == 2 else kept ** (1 / power)


@kernel
def by_leaves(
    members: Array, starts: Array, groups: Array, leaves: Array, barred: Array, k: int
) -> tuple[Array, Array]:
    """The same by the share of trees that part two rows.

    Leaf l holds the plots members[starts[l]:starts[l + 1]]; `leaves` is of shape (queries, trees).
    """
    count, trees = leaves.shape
    found, kept = np.empty((count, k), np.int32), np.empty((count, k))
    scores = np.empty(len(groups))
    for row in range(count):
        scores[:] = trees
        for tree in range(trees):
            for member in range(starts[leaves[row, tree]], starts[leaves[row, tree] + 1]):
                scores[members[member]] -= 1
        _keep_nearest(scores, groups, barred[row], row, found, kept)
    return found, kept / trees


@kernel
def members_by_leaf(leaves: Array, nodes: int) -> tuple[Array, Array]:
    """`members` and `starts` for by_leaves, from the plots' leaves of shape (trees, plots)."""
    starts = np.zeros(nodes + 2, np.int64)
    for leaf in leaves.ravel():
        starts[leaf + 2] += 1
    starts = np.cumsum(starts)
    members = np.empty(leaves.size, np.int32)
    for tree in range(leaves.shape[0]):
        for plot in range(leaves.shape[1]):
            members[starts[leaves[tree, plot] + 1]] = plot
            starts[leaves[tree, plot] + 1] += 1
    return members, starts

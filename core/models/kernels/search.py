"""Nearest plots, exactly. Ties go to the earlier plot."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel


@inline
def _keep_nearest(
    scores: Array, plots: Array, groups: Array, barred: int, row: int, found: Array, kept: Array
) -> None:
    """Offer some plots to a row's list. Those of the group `barred` are passed over."""
    last = found.shape[1] - 1
    worst = kept[row, last]
    for position in range(len(plots)):
        score = scores[position]
        if score <= worst:
            plot = plots[position]
            if groups[plot] != barred and (score < worst or plot < found[row, last]):
                slot = last
                while slot and (kept[row, slot - 1], found[row, slot - 1]) > (score, plot):
                    found[row, slot], kept[row, slot] = found[row, slot - 1], kept[row, slot - 1]
                    slot -= 1
                found[row, slot], kept[row, slot] = plot, score
                worst = kept[row, last]


@inline
def _score_box(
    values: Array, box: int, size: int, queries: Array, row: int, power: float, scores: Array
) -> None:
    width = values.shape[1]
    for plot in range(size):
        scores[plot] = 0
    done = width - width % 4 if power == 2 else 0
    for column in range(0, done, 4):
        a, b = queries[row, column], queries[row, column + 1]
        c, d = queries[row, column + 2], queries[row, column + 3]
        for plot in range(size):
            first, second = values[box, column, plot] - a, values[box, column + 1, plot] - b
            third, fourth = values[box, column + 2, plot] - c, values[box, column + 3, plot] - d
            scores[plot] += (first**2 + second**2) + (third**2 + fourth**2)
    for column in range(done, width):
        value = queries[row, column]
        if power == 2:
            for plot in range(size):
                scores[plot] += (values[box, column, plot] - value) ** 2
        elif power == 1:
            for plot in range(size):
                scores[plot] += abs(values[box, column, plot] - value)
        else:
            for plot in range(size):
                scores[plot] += min(abs(values[box, column, plot] - value) ** power, 1e300)


@kernel
def by_minkowski(
    boxes: tuple[Array, ...],
    groups: Array,
    queries: Array,
    turned: Array,
    barred: Array,
    k: int,
    power: float,
) -> tuple[Array, Array]:
    """Rows and distances of the k nearest; -1 fills the rest if too few are left.

    `boxes` are those of PlotIndex, and `turned` the queries along its axes.
    """
    values, plots, sizes, lows, highs = boxes
    found, kept = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf)
    scores, bounds = np.empty(values.shape[2]), np.empty(len(sizes))
    for row in range(len(queries)):
        bounds[:] = 0
        for axis in range(len(lows)):
            along = turned[row, axis]
            for box in range(len(bounds)):
                gap = max(lows[axis, box] - along, along - highs[axis, box], 0.0)
                bounds[box] += gap * gap
        # The nearest boxes go first, so that their plots rule out most others.
        closest, reach = bounds.min(), -1.0
        for share in (0.0, 0.1, 0.35, 1 + 1e-9):
            seen, reach = reach, max(reach, closest, share and share * kept[row, k - 1])
            for box in range(len(bounds)):
                if seen < bounds[box] <= min(reach, kept[row, k - 1] * (1 + 1e-9)):
                    size = sizes[box]
                    _score_box(values, box, size, queries, row, power, scores)
                    _keep_nearest(scores, plots[box, :size], groups, barred[row], row, found, kept)
    return found, np.sqrt(kept) if power == 2 else kept ** (1 / power)


@kernel
def by_leaves(
    members: Array, starts: Array, groups: Array, leaves: Array, barred: Array, k: int
) -> tuple[Array, Array]:
    """The same by the share of trees that part two rows.

    Leaf l holds the plots members[starts[l]:starts[l + 1]]; `leaves` is of shape (queries, trees).
    """
    count, trees = leaves.shape
    found, kept = np.full((count, k), -1, np.int32), np.full((count, k), np.inf)
    scores, plots = np.empty(len(groups)), np.arange(len(groups)).astype(np.int32)
    for row in range(count):
        scores[:] = trees
        for tree in range(trees):
            for member in range(starts[leaves[row, tree]], starts[leaves[row, tree] + 1]):
                scores[members[member]] -= 1
        _keep_nearest(scores, plots, groups, barred[row], row, found, kept)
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

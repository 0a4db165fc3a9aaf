"""Shares rows out over the plots that fall in the same leaves of a forest."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel


@kernel
def leaf_shares(
    forest: tuple[Array, Array, Array, Array],
    x: Array,
    entries: tuple[Array, Array, Array, Array, Array],
    shape: tuple[int, int],
) -> Array:
    """Weights of shape (areas, plots).

    `forest`: its nodes and roots, and the plots and starts of members_by_leaf.
    `entries`: each one's area, row of x, weight, first tree, and number of trees to use.
    """
    nodes, roots, members, starts = forest
    areas, rows, weights, firsts, counts = entries
    shares = np.zeros(shape)
    for entry in range(len(rows)):
        for step in range(counts[entry]):
            leaf = roots[(firsts[entry] + step) % len(roots)]
            while nodes[leaf]["child"] != leaf:
                node = nodes[leaf]
                leaf = node["child"] + (x[rows[entry], node["column"]] > node["threshold"])
            size = starts[leaf + 1] - starts[leaf]
            for slot in range(starts[leaf], starts[leaf + 1]):
                shares[areas[entry], members[slot]] += weights[entry] / (size * counts[entry])
    return shares

"""Small statistics of arrays."""

from typing import Any

import numpy as np

from .arrays import Array


def robust_sd(values: Array, axis: int | None = None) -> Any:
    """Of departures from zero. A minority of wild ones does not change it."""
    return 1.4826 * np.median(np.abs(values), axis=axis)


def rank_correlation(first: Array, second: Array) -> float:
    """Spearman's; 0 if either is constant.

    >>> round(rank_correlation(np.array([1, 2, 90]), np.array([3, 4, 5])), 6)
    1.0
    """
    ranks = []
    for values in (first, second):
        _, each, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks.append((np.cumsum(counts) - (counts + len(values)) / 2 - 0.5)[each])
    return float(ranks[0] @ ranks[1] / (np.linalg.norm(ranks[0]) * np.linalg.norm(ranks[1]) or 1))


def running_sample(kept: Array, new: Array, most: int) -> Array:
    """A running random sample: the rows whose first column, a random number, is lowest."""
    rows = np.vstack([kept, new[new[:, 0] < kept[-1, 0]] if len(kept) == most else new])
    return rows[np.argsort(rows[:, 0], kind="stable")[:most]]


def summed_around(values: Array, reach: int) -> Array:
    """Whole numbers or flags, summed over the square that reaches so many cells from each.

    >>> summed_around(np.eye(3, dtype=bool), 1)[0].tolist()
    [2, 2, 1]
    """
    span, (rows, columns) = 2 * reach + 1, values.shape
    running = np.zeros((rows + span, columns + span), np.int64)
    running[reach + 1 : reach + 1 + rows, reach + 1 : reach + 1 + columns] = values
    running = running.cumsum(axis=0)
    running = (running[span:] - running[:rows]).cumsum(axis=1)
    return running[:, span:] - running[:, :columns]

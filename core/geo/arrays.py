"""The array type, and boxes and places held in arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def touching(boxes: Array, box: ArrayLike, margin: float = 0) -> Array:
    """Which boxes come within `margin` of `box`. A box is (low x, low y, high x, high y).

    >>> touching(np.array([[0, 0, 1, 1], [5, 5, 6, 6]]), [2, 0, 3, 1], margin=1).tolist()
    [True, False]
    """
    low_x, low_y, high_x, high_y = np.asarray(box)
    return (
        (boxes[:, 0] <= high_x + margin)
        & (boxes[:, 1] <= high_y + margin)
        & (boxes[:, 2] >= low_x - margin)
        & (boxes[:, 3] >= low_y - margin)
    )


def joint_box(boxes: Array) -> Array:
    """The box around all boxes, passing over those that are NaN."""
    return np.concatenate([np.fmin.reduce(boxes[:, :2]), np.fmax.reduce(boxes[:, 2:])])


def describe_box(box: Array) -> str:
    digits = 5 if np.abs(box).max() <= 360 else 0
    low_x, low_y, high_x, high_y = (f"{value:.{digits}f}" for value in box)
    return f"x {low_x} to {high_x}, y {low_y} to {high_y}"


def compact_groups(places: Array, size: int) -> list[Array]:
    """Rows in groups of at most `size` that lie together, by halving again and again."""
    waiting, groups = [np.arange(len(places))], []
    while waiting:
        rows = waiting.pop()
        if len(rows) <= size:
            groups.append(rows)
        else:
            along = places[rows, np.argmax(np.ptp(places[rows], axis=0))]
            waiting += np.array_split(rows[np.argsort(along, kind="stable")], 2)
    return groups


def connected(count: int, pairs: ArrayLike) -> Array:
    """Numbers for `count` items, shared by those that a chain of pairs links.

    >>> connected(4, [(0, 3), (3, 1)]).tolist()
    [0, 0, 1, 0]
    """
    first, second = np.asarray(pairs, np.int64).reshape(-1, 2).T
    if (first == second).all():
        return np.arange(count)
    from scipy.sparse import coo_matrix, csgraph

    links = coo_matrix((np.ones(len(first)), (first, second)), (count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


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


def rows_touching(boxes: Array, box: ArrayLike) -> Array:
    """In the order of their places, whatever that of the rows."""
    rows = np.flatnonzero(touching(boxes, box))
    return rows[np.lexsort(boxes[rows].T)]

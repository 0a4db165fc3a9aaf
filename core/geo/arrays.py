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


def touching_any(boxes: Array, others: Array) -> Array:
    found = np.zeros(len(boxes), bool)
    for box in others:
        found |= touching(boxes, box)
    return found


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


def rows_touching(boxes: Array, box: ArrayLike) -> Array:
    """In the order of their places, whatever that of the rows."""
    rows = np.flatnonzero(touching(boxes, box))
    return rows[np.lexsort(boxes[rows].T)]

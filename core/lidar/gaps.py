"""Land without points that lidar surrounds."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from ..geo.arrays import Array, connected
from .points import Key

_MOST_CELLS_ACROSS = 3_000


def enclosed_cells(covered: Mapping[Key, Array]) -> int:
    """From each block's flags. Distant groups of blocks are taken apart, and large ones thinned."""
    from scipy.ndimage import binary_fill_holes

    numbers = {key: number for number, key in enumerate(covered)}
    pairs = [
        (number, numbers.get((row + down, column + across), number))
        for (row, column), number in numbers.items()
        for down, across in product((0, 1), (-1, 0, 1))
    ]
    keys, groups, total = np.array(list(covered)), connected(len(numbers), pairs), 0
    side = len(next(iter(covered.values())))
    by_group = keys[np.argsort(groups, kind="stable")]
    for own in np.split(by_group, np.cumsum(np.bincount(groups))[:-1]):
        corners = (own - own.min(axis=0)) * side
        step = 1 + int(corners.max()) // _MOST_CELLS_ACROSS
        whole = np.zeros((corners.max(axis=0) + side) // step + 1, bool)
        for key, (row, column) in zip(own.tolist(), corners.tolist(), strict=True):
            flags = covered[tuple(key)][-row % step :: step, -column % step :: step]
            rest = whole[-(-row // step) :, -(-column // step) :]
            rest[: flags.shape[0], : flags.shape[1]] = flags
        total += int((binary_fill_holes(whole) & ~whole).sum()) * step**2
    return total

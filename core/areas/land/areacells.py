"""Which cells make up each area, and how much of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...geo.arrays import Array

_BATCH_CELLS = 100_000


@dataclass(frozen=True)
class AreaCells:
    """Area a has the entries from starts[a] up to starts[a + 1]."""

    starts: Array
    cells: Array  # whose prediction counts: a whole cell, or a part of one
    shares: Array  # the land with data that it stands for, in cells
    sized: Array  # the same, but 0 in stands that have too little canopy for tree sizes

    def __len__(self) -> int:
        return len(self.starts) - 1

    def batches(self) -> list[slice]:
        """Runs of areas that hold about equally many cells."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // _BATCH_CELLS)) + 1
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(self)])]

    def starts_of(self, areas: slice) -> Array:
        return self.starts[areas.start : areas.stop + 1]

    def total(self, values: Array) -> Array:
        """Each area's sum of values that are given by entry."""
        sums = np.zeros(len(self))
        filled = np.diff(self.starts) > 0
        sums[filled] = np.add.reduceat(values, self.starts[:-1][filled])
        return sums

    def with_groups(self, lists: Sequence[Sequence[int]]) -> "AreaCells":
        """Followed by an area for each list of areas, with every cell once."""
        cells, shares, sized = [self.cells], [self.shares], [self.sized]
        for areas in lists:
            spans = [slice(self.starts[area], self.starts[area + 1]) for area in areas]
            every, own, own_sized = (
                np.concatenate([values[span] for span in spans])
                for values in (self.cells, self.shares, self.sized)
            )
            first = every.min(initial=2**31 - 1)
            summed = np.bincount(every - first, own).astype(float)
            used = np.flatnonzero(summed)
            cells.append((used + first).astype(np.int32))
            shares.append(summed[used])
            sized.append(np.bincount(every - first, own_sized)[used])
        starts = np.append(self.starts, self.starts[-1] + np.cumsum(list(map(len, cells[1:]))))
        return AreaCells(starts, *map(np.concatenate, (cells, shares, sized)))

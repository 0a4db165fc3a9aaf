"""Which prediction stands for an area's share of a cell that its border, or a gap, cuts."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ...geo.arrays import Array
from ...geo.grid import Grid
from ...rasters.coverage import WHOLE
from ...rasters.parts import CellParts
from .polygons import Land

# A smaller part shows mostly the crowns of the land next door, and too few points of its own.
SLIVER = 0.3  # of a cell
_LEAST_ALONE = 0.05  # of a cell; a smaller one with nothing to join takes its whole cell's value
_SAME_PLACE = 0.002  # of a cell's side


class PartFinder:
    """Knows a part by its cell, its share and its area's centre, whatever the areas' order."""

    def __init__(self, parts: CellParts, land: Land, grid: Grid) -> None:
        from scipy.spatial import cKDTree

        self._side, self._count = grid.cell_width, len(parts.shares)
        self._tree = cKDTree(
            np.column_stack([parts.places / self._side, parts.shares]), balanced_tree=False
        )
        self._centres = np.array(
            [p.Centroid().GetPoint_2D() if p else (0, 0) for p in land.polygons[: land.count]]
        )

    def find(self, areas: Array, xy: Array, shares: Array) -> Array:
        """The part for each of these areas' shares of cells; -1 if it was not measured."""
        numbers = np.full(len(areas), -1)
        cut = np.flatnonzero((areas < len(self._centres)) & (shares < WHOLE))
        places = np.hstack([xy[cut], self._centres[areas[cut]]]) / self._side
        _, found = self._tree.query(np.column_stack([places, shares[cut]]), 1, 0, 2, _SAME_PLACE)
        numbers[cut] = np.where(found < self._count, found, -1)
        return numbers


@dataclass
class Entries:
    """One for each polygon and each cell under it that has data."""

    polygons: Array
    cells: Array  # the whole cell
    used: Array  # the cell or part whose prediction counts; -1 for a part without metrics
    shares: Array  # of the cell, inside the polygon
    covered: Array  # of that share
    is_own: Array  # whether `used` was measured inside the polygon alone

    def join_slivers(self, places: Array, grid: Grid) -> None:
        """Each takes the prediction of the largest part beside it in its own area."""
        sizes = np.where(self.is_own & (self.used >= 0), self.shares * self.covered, 0)
        slivers = np.flatnonzero(self.is_own & (sizes < SLIVER))
        used = np.where(sizes[slivers] >= _LEAST_ALONE, self.used[slivers], self.cells[slivers])
        to_beat = np.minimum(2 * sizes[slivers], SLIVER)
        keys = self._keys(self.polygons, places, grid)
        order = np.argsort(keys, kind="stable")
        for down, across in product((0, -1, 1), repeat=2):
            hosts = _find(keys, order, keys[slivers] + down * (grid.columns + 2) + across)
            merit = np.where(hosts >= 0, sizes[hosts], 0) * (0.5 if down and across else 1)
            is_better = (merit > to_beat) & bool(down or across)
            used[is_better], to_beat[is_better] = self.used[hosts[is_better]], merit[is_better]
        self.used[slivers] = used

    def follow_owners(self, owners: Array, places: Array, grid: Grid) -> None:
        """What is left of an area that overlaps others keeps that area's predictions."""
        if len(rest := np.flatnonzero(owners[self.polygons] != self.polygons)):
            keys = self._keys(self.polygons, places, grid)
            wanted = self._keys(owners[self.polygons], places, grid)[rest]
            found = _find(keys, np.argsort(keys, kind="stable"), wanted)
            for values in (self.used, self.covered):
                values[rest[found >= 0]] = values[found[found >= 0]]

    def _keys(self, polygons: Array, places: Array, grid: Grid) -> Array:
        columns, rows = places[self.cells].T
        return (polygons.astype(np.int64) * (grid.rows + 2) + rows) * (grid.columns + 2) + columns


def _find(keys: Array, order: Array, wanted: Array) -> Array:
    """The row of each wanted key, or -1."""
    rows = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    return np.where(keys[rows] == wanted, rows, -1)

"""Points as the engine holds them, and the fixed blocks that it cuts them into.

Lengths are whole ticks, so that edges and ties fall the same way in every tiling. The axes run
east and south, like a raster's: rounding down then sends a point on an edge east and south.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ..basics import allowed
from ..errors import StandwiseError
from ..geo.arrays import Array

TICKS = 20_000  # per metre; holds every common LAS scale, down to 0.00025, exactly
BLOCK_METRES = 200
# For dense lidar. A block must be over twice as wide as the ground's margin.
SMALL_BLOCK_METRES = 104
MIN_CELL_SIZE, MAX_CELL_SIZE = allowed.CELL_SIZE.low, allowed.CELL_SIZE.high

UNCLASSIFIED, GROUND, BUILDING, LOW_NOISE, WATER, HIGH_NOISE = 1, 2, 6, 7, 9, 18
KEY_POINT, ROAD, OVERLAP, BRIDGE, IGNORED_GROUND = 8, 11, 12, 17, 20
VEGETATION = (3, 4, 5)

POINT = np.dtype(
    [
        ("east", "i4"),  # from the block's north-west corner
        ("south", "i4"),
        ("z", "i4"),
        ("index", "u4"),  # position in its file
        ("stamp", "u2"),  # tells apart points that share a place
        ("day", "u2"),  # since the start of GPS time; 0 if its time gives no date
        ("intensity", "u2"),
        ("returns", "u1"),  # return number + 16 × number of returns
        ("label", "u1"),  # the LAS class; withheld points are noise, and key points ground
    ],
    align=True,
)

# What becomes of a point. Only USABLE ones enter a result.
FATES = 9
USABLE, FLAGGED, DUPLICATE, WILD, NO_TERRAIN, HAZE, STRUCTURE, WIRE, OLDER_FLIGHT = range(FATES)

Key: TypeAlias = tuple[int, int]  # a block's row and column


def ticks(metres: float) -> int:
    return round(metres * TICKS)


def to_ticks(xy: Array, unit: float) -> Array:
    """Map coordinates as ticks east and south."""
    return xy * [unit * TICKS, -unit * TICKS]


def boxes_to_ticks(boxes: Array, unit: float) -> Array:
    return boxes[..., [0, 3, 2, 1]] * (np.array([1, -1, 1, -1]) * unit * TICKS)


def boxes_to_map(boxes: Array, unit: float) -> Array:
    return boxes[..., [0, 3, 2, 1]] * [1, -1, 1, -1] / (TICKS * unit)


@dataclass(frozen=True)
class Lattice:
    """The global grid of cells, and of blocks that hold whole cells. All in ticks.

    >>> Lattice.of_cells(30).cells_per_block, Lattice.of_cells(30).corner((0, 1))
    (7, (4200000, 0))
    """

    cell: float
    cells_per_block: int
    east: float = 0.0
    south: float = 0.0

    @classmethod
    def of_cells(
        cls, metres: float, east: float = 0.0, south: float = 0.0, is_dense: bool = False
    ) -> "Lattice":
        if not MIN_CELL_SIZE <= metres <= MAX_CELL_SIZE:
            raise StandwiseError(
                f"The cell size is {metres:g} m. It must be from {MIN_CELL_SIZE:g} to "
                f"{MAX_CELL_SIZE:g} m."
            )
        cell = round(float(metres) * TICKS, 6)  # Whole numbers would overflow on Windows.
        count = max(1, round(BLOCK_METRES / metres))
        if is_dense:
            count = min(count, math.ceil(SMALL_BLOCK_METRES / metres))
        return cls(cell, count, round(east, 3) % cell, round(south, 3) % cell)

    @property
    def side(self) -> float:
        return self.cell * self.cells_per_block

    def corner(self, key: Key) -> tuple[int, int]:
        row, column = key
        return math.ceil(self.east + column * self.side), math.ceil(self.south + row * self.side)

    def box(self, key: Key) -> tuple[int, int, int, int]:
        return (*self.corner(key), *self.corner((key[0] + 1, key[1] + 1)))

    def size(self, key: Key) -> tuple[int, int]:
        west, north, east, south = self.box(key)
        return east - west, south - north

    def overhang(self, key: Key) -> tuple[float, float]:
        """How far the block's first cell starts before its corner: less than a tick."""
        east, south = self.corner(key)
        return east - self.east - key[1] * self.side, south - self.south - key[0] * self.side

    def cell_edges(self, key: Key) -> tuple[Array, Array]:
        """Across and down, from the block's corner."""
        steps = np.arange(self.cells_per_block + 1) * self.cell
        across, down = self.overhang(key)
        return steps - across, steps - down


def joined(pieces: Iterable[Array], count: int) -> Array:
    """`count` points, copied piece by piece as plain bytes, which is much faster than records."""
    whole, end = np.empty(count, POINT), 0
    for piece in pieces:
        start, end = end, end + len(piece)
        whole[start:end].view(np.uint8)[:] = piece.view(np.uint8)
    return whole


def rows_of(points: Array, rows: Array) -> Array:
    """points[rows], for row numbers, copied as plain bytes."""
    return np.take(points.view(f"V{POINT.itemsize}"), rows).view(POINT)

"""Points in metres from the corner of a square, and the raster steps that the filters share."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel
from ..points import TICKS
from .tin import NO_VALUE, Tin

_GAP, _REACH = 60 * TICKS, 30 * TICKS


@dataclass(frozen=True)
class Cloud:
    xyz: Array  # of shape (points, 3)
    side: int  # whole metres
    under_plants: Array  # a metre raster of where a pulse went on after a return

    @classmethod
    def of(
        cls,
        points: Array,
        usable: Array,
        corner: tuple[int, int],
        size: tuple[int, int],
        margin: int,
    ) -> tuple["Cloud", Array]:
        """The usable last returns, on the global metre grid, and their rows."""
        shift = (corner[0] % TICKS + margin, corner[1] % TICKS + margin)
        side = (max(size) + 2 * margin) // TICKS + 2
        xyz, rows, under_plants = _last_returns(points, usable, shift, side, TICKS)
        return cls(xyz, side, under_plants), rows

    def only(self, rows: Array) -> "Cloud":
        return Cloud(self.xyz[rows], self.side, self.under_plants)

    def lowest(self, cell: float = 1.0) -> Array:
        """The row of each cell's lowest point, or -1."""
        return _lowest(self.xyz, cell, int(self.side / cell) + 1)

    def at_cells(self, rows: Array) -> Array:
        """The coordinates of a raster of rows, NaN where there is none."""
        return np.where(rows[..., None] >= 0, self.xyz[rows], np.nan)

    def triangulated(self, rows: Array, wanted: Array) -> Array:
        """A metre raster of the surface through some points, where `wanted`; NaN far from them."""
        x, y, z = np.rint(self.xyz[rows].T * TICKS)
        extent = (self.side + 1) * TICKS
        surface = Tin(x, y, z, (0, 0, extent, extent), _GAP, _REACH)
        down, across = np.nonzero(wanted)
        levels = surface.at(across * TICKS + TICKS // 2, down * TICKS + TICKS // 2)
        raster = np.full(wanted.shape, np.nan)
        raster[wanted] = np.where(levels == NO_VALUE, np.nan, levels / TICKS)
        return raster

    def above(self, raster: Array, cell: float = 1.0) -> Array:
        """Each point's height above a raster, read bilinearly."""
        return _above(self.xyz, raster, cell)

    def in_cells(self, raster: Array) -> Array:
        """The value of each point's cell in a metre raster."""
        return _in_cells(self.xyz, raster)


@kernel
def _last_returns(
    points: Array, usable: Array, shift: tuple[int, int], side: int, ticks: int
) -> tuple[Array, Array, Array]:
    under_plants = np.zeros((side + 1, side + 1), np.bool_)
    xyz, rows, count = np.empty((len(points) + 1, 3)), np.empty(len(points) + 1, np.int32), 0
    for row in range(len(points)):
        point = points[row]
        x, y = (point["east"] + shift[0]) / ticks, (point["south"] + shift[1]) / ticks
        xyz[count, 0], xyz[count, 1], xyz[count, 2], rows[count] = x, y, point["z"] / ticks, row
        # A return with another behind it cannot be the ground.
        is_earlier = 0 < point["returns"] & 15 < point["returns"] >> 4
        if usable[row] & (min(x, y) >= 0) & (max(x, y) < side):
            under_plants[int(y), int(x)] |= is_earlier
            count += not is_earlier
    return xyz[:count], rows[:count], under_plants


@kernel
def _lowest(xyz: Array, cell: float, side: int) -> Array:
    rows, levels = np.full((side, side), -1, np.int32), np.full((side, side), np.inf)
    for row in range(len(xyz)):
        x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        down, across = int(y / cell), int(x / cell)
        other = rows[down, across]
        # Ties go by place, never by order.
        if z < levels[down, across] or (
            z == levels[down, across] and (x, y) < (xyz[other, 0], xyz[other, 1])
        ):
            rows[down, across], levels[down, across] = row, z
    return rows


@kernel
def _above(xyz: Array, raster: Array, cell: float) -> Array:
    heights, last, per_cell = np.empty(len(xyz)), len(raster) - 2, 1 / cell
    for row in range(len(xyz)):
        x, y = xyz[row, 0] * per_cell - 0.5, xyz[row, 1] * per_cell - 0.5
        across, down = min(int(x), last), min(int(y), last)
        x, y = x - across, y - down
        upper = (1 - x) * raster[down, across] + x * raster[down, across + 1]
        lower = (1 - x) * raster[down + 1, across] + x * raster[down + 1, across + 1]
        heights[row] = xyz[row, 2] - (1 - y) * upper - y * lower
    return heights


@kernel
def _in_cells(xyz: Array, raster: Array) -> Array:
    values = np.empty(len(xyz))
    for row in range(len(xyz)):
        values[row] = raster[int(xyz[row, 1]), int(xyz[row, 0])]
    return values


@kernel
def least_around(raster: Array, step: int) -> Array:
    """The least of each cell and its neighbours: 4 on odd steps, 8 on even ones.

    Steps 1 to r in turn give the least within an octagon of radius r, which is nearly a disc.
    """
    side = len(raster)
    beside, result = raster.copy(), np.empty_like(raster)
    for row in range(side):
        for column in range(1, side - 1):
            beside[row, column] = min(
                raster[row, column - 1], raster[row, column], raster[row, column + 1]
            )
    source = raster if step % 2 else beside
    for row in range(side):
        before, after = max(row - 1, 0), min(row + 1, side - 1)
        for column in range(side):
            result[row, column] = min(
                source[before, column], beside[row, column], source[after, column]
            )
    return result


@kernel
def widened(raster: Array, radius: int) -> Array:
    """The greatest within the octagon."""
    result = -raster
    for step in range(1, radius + 1):
        result = least_around(result, step)
    return -result

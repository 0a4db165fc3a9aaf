"""The land that has lidar: all but the gaps that are too wide to be chance at its density."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel, u32
from ..points import TICKS
from .noise import MARGIN

_SMALLEST_RADIUS = 3.0  # metres
_EXPECTED_POINTS = 18  # in an empty disc; so many are never missing by chance
_DENSITY_SQUARE = 10 * TICKS
_STRAIGHT, _DIAGONAL = 5, 7  # distances between pixels, in fifths
# The outermost points fall a little short of a delivery's edge.
_AS_GOOD_AS_WHOLE = 0.95


@dataclass(frozen=True)
class Coverage:
    """Pixels from the north-west corner of a block's rim, or None if all of the block has lidar."""

    pixels: Array | None
    pixel: int = TICKS

    @classmethod
    def of(
        cls, points: Array, chosen: Array, size: tuple[int, int], widest_radius: float = 30
    ) -> "Coverage":
        """A gap wider than `widest_radius` is one however sparse the points around it are."""
        for pixel in (TICKS, TICKS // 2):
            occupied = _occupied(points, chosen, size, pixel)
            covered, fullest = _without_gaps(occupied, pixel, widest_radius)
            rim = MARGIN // pixel
            if covered[rim:-rim, rim:-rim].all():
                return cls(None)
            if fullest < 0.95:  # Only dense lidar can show a finer edge.
                break
        return cls(covered, pixel)

    def at(self, east: Array, south: Array) -> Array:
        if self.pixels is None:
            return np.ones(len(east), bool)
        rows, columns = (
            (np.add(axis, MARGIN) // self.pixel).astype(np.int64) for axis in (south, east)
        )
        last = len(self.pixels) - 1
        return self.pixels[rows.clip(0, last), columns.clip(0, last)]

    def shares(self, across: Array, down: Array) -> Array:
        """Of the cells between these edges."""
        if self.pixels is None:
            return np.ones((len(down) - 1, len(across) - 1))
        return rounded_up(cell_means(self.pixels, self.pixel, across, down))


def rounded_up(shares: Array) -> Array:
    return np.where(shares >= _AS_GOOD_AS_WHOLE, 1.0, shares)


def cell_means(values: Array, pixel: int, across: Array, down: Array) -> Array:
    """Of a raster that starts at a block's rim, over the cells between these edges."""
    for edges in (down, across):
        places = np.clip((edges + MARGIN) / pixel, 0, len(values))
        whole = np.minimum(places.astype(np.int64), len(values) - 1)
        before = np.cumsum(values, axis=0, dtype=float)[whole] - values[whole]
        sums = before + values[whole] * (places - whole)[:, None]
        values = (np.diff(sums, axis=0) / (np.diff(edges) / pixel)[:, None]).T
    return values.round(6)


@kernel
def _occupied(points: Array, chosen: Array, size: tuple[int, int], pixel: int) -> Array:
    width, height = u32(size[0] + 2 * MARGIN), u32(size[1] + 2 * MARGIN)
    side, per_tick = (max(size) + 2 * MARGIN - 1) // pixel + 1, 1 / pixel
    occupied = np.zeros((side, side), np.bool_)
    for row in range(len(points)):
        x, y = u32(points[row]["east"] + MARGIN), u32(points[row]["south"] + MARGIN)
        if chosen[row] & (x < width) & (y < height):
            occupied[u32((y + 0.5) * per_tick), u32((x + 0.5) * per_tick)] = True
    return occupied


@kernel
def _spread_least(values: Array) -> None:
    """Each pixel takes the least of any pixel's value plus the distance to that pixel."""
    side = len(values)
    for back in (-1, 1):
        for turn in range(1, side - 1):
            y = turn if back < 0 else side - 1 - turn
            row, before = values[y], values[y + back]
            for x in range(u32(1), u32(side - 1)):
                slant = min(before[x - u32(1)], before[x + u32(1)]) + _DIAGONAL
                row[x] = min(row[x], slant, before[x] + _STRAIGHT)
            least = row[0 if back < 0 else side - 1]
            for step in range(1, side - 1):
                place = u32(step if back < 0 else side - 1 - step)
                row[place] = least = min(row[place], least + _STRAIGHT)


@kernel
def _without_gaps(occupied: Array, pixel: int, widest_radius: float) -> tuple[Array, float]:
    """The pixels in no wide, empty disc, and the greatest share of occupied pixels in a square."""
    side, step, metres = len(occupied), _DENSITY_SQUARE // pixel, pixel / TICKS
    squares = (side - 1) // step + 1
    filled = np.zeros((squares + 2, squares + 2))
    for y in range(squares):
        for x in range(squares):
            square = occupied[y * step : (y + 1) * step, x * step : (x + 1) * step]
            filled[y + 1, x + 1] = square.sum() / step**2
    if filled[1:-1, 1:-1].min() > 1 - _SMALLEST_RADIUS**2 * 2.5 / (step * metres) ** 2 / 4:
        return np.ones((side, side), np.bool_), 1.0  # Four squares could not share an empty disc.
    distances = np.full((side + 2, side + 2), 30_000, np.int32)
    for y in range(side):
        for x in range(side):
            distances[y + 1, x + 1] *= not occupied[y, x]
    _spread_least(distances)
    depths, found = np.zeros_like(distances), False
    for down in range(squares):
        for across in range(squares):
            # The fullest square nearby tells the density, since the others may reach into a gap.
            fullest = filled[down : down + 3, across : across + 3].max()
            density = -np.log(1 - min(fullest, 0.99)) if fullest else 9.0
            needed = np.sqrt(_EXPECTED_POINTS / np.pi / density) * metres
            radius = _STRAIGHT * min(max(needed, _SMALLEST_RADIUS), widest_radius) / metres
            # Sparse points stand for some land beyond their own pixels.
            beyond = int(_STRAIGHT * min(max(0.8 * density**-0.5 - 0.5, 0.0), 2.0))
            beyond *= needed <= widest_radius
            for y in range(down * step + 1, min((down + 1) * step, side) + 1):
                for x in range(across * step + 1, min((across + 1) * step, side) + 1):
                    if distances[y, x] > radius:
                        depths[y, x], found = beyond - distances[y, x], True
    if found:
        _spread_least(depths)
    return depths[1:-1, 1:-1] >= 0, filled.max()

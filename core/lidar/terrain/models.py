"""The terrain under one block: level, from its ground points, or from a terrain model."""

import re
from typing import Protocol

import numpy as np

from ...geo.arrays import Array
from ...geo.grid import Grid
from ...rasters.reading import Raster, RasterFile
from ...runtime.jit import inline, kernel
from ..points import TICKS, rows_of
from .tin import NO_VALUE, Tin

# Gaps in the ground are bridged by triangles up to this wide. Beyond that, the terrain is
# continued only so far from the nearest ground point.
GROUND_SPAN = 50 * TICKS
GROUND_REACH = 30 * TICKS
_MOST_PER_SQUARE_METRE = 32  # More ground points only repeat the scanner's noise.
_SQUARE = 4 * TICKS
_ALWAYS_NEEDED = 3 * _SQUARE  # from the box; a circle as wide as this holds a whole square
_UNITS = {
    r"m|met(er|re)s?": 1.0,
    r"(international|intl?)?(ft|foot|feet)": 0.3048,
    r"(us)?(survey)?(ft|foot|feet)(us)?": 1200 / 3937,
    r"dm|decimet(er|re)s?": 0.1,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
}


class Terrain(Protocol):
    def at(self, x: Array, y: Array, natural: bool = False) -> Array:
        """Elevations in ticks, at ticks east and south of the block's corner; else NO_VALUE."""

    def across_gaps(self, x: Array, y: Array, natural: bool) -> Array:
        """The same for places without lidar, which have a value only between ground points."""
        return np.full(len(x), NO_VALUE, np.int32)


class Level(Terrain):
    """Under points whose Z is already their height."""

    def at(self, x: Array, y: Array, natural: bool = False) -> Array:
        return np.zeros(len(x), np.int32)


def from_ground(ground: Array, corner: tuple[int, int], box: tuple[int, ...]) -> Terrain:
    margin = GROUND_SPAN + TICKS
    origin = tuple(
        start - margin - (start + own) % TICKS for start, own in zip(box, corner, strict=False)
    )
    if len(thinned := _thinned(ground, origin, (max(box) + 3 * margin) // TICKS)) < len(ground):
        ground = rows_of(ground, thinned)
    needed = rows_of(ground, _bearing_on(ground, box))
    return Tin(needed["east"], needed["south"], needed["z"], box, GROUND_SPAN, GROUND_REACH)


@kernel
def _thinned(ground: Array, origin: tuple[int, ...], side: int) -> Array:
    """All rows, but of a crowded square metre only those nearest the centres of its sixteenths."""
    counts, fine = np.zeros((side, side), np.int32), TICKS // 4
    for point in ground:
        counts[(point["south"] - origin[1]) // TICKS, (point["east"] - origin[0]) // TICKS] += 1
    kept, count = np.arange(len(ground)).astype(np.int32), 0
    if counts.max() <= _MOST_PER_SQUARE_METRE:
        return kept
    best = np.full((4 * side, 4 * side), -1, np.int32)
    ranks = np.empty((4 * side, 4 * side), np.int64)
    for row, point in enumerate(ground):
        y, down = divmod(point["south"] - origin[1], fine)
        x, across = divmod(point["east"] - origin[0], fine)
        if counts[y // 4, x // 4] <= _MOST_PER_SQUARE_METRE:
            kept[count], count = row, count + 1
            continue
        # Ties go by place and height, never by order.
        rank = (((down - fine // 2) ** 2 + (across - fine // 2) ** 2) * fine + down) * fine + across
        other = best[y, x]
        if other < 0 or (rank, point["z"]) < (ranks[y, x], ground[other]["z"]):
            best[y, x], ranks[y, x] = row, rank
    return np.concatenate((kept[:count], best.ravel()[best.ravel() >= 0]))


@kernel
def _bearing_on(ground: Array, box: tuple[int, ...]) -> Array:
    """The rows that can affect the terrain in the box: those near it, and those beside a gap.

    A point further out can be a corner of a triangle in the box only if it lies on a wide,
    empty circle. It cannot, if every small square around it holds a point.
    """
    reach = GROUND_SPAN + 4 * _SQUARE
    west, north = box[0] - reach, box[1] - reach
    rows, columns = (box[3] + reach - north) // _SQUARE + 1, (box[2] + reach - west) // _SQUARE + 1
    # Beyond the margin there are no points to be seen, but no circle from the box gets there.
    filled = np.ones((rows, columns), np.bool_)
    filled[4:-5, 4:-5] = False
    squares = np.empty((len(ground), 2), np.int64)
    for row in range(len(ground)):
        y, x = (ground[row]["south"] - north) // _SQUARE, (ground[row]["east"] - west) // _SQUARE
        squares[row, 0], squares[row, 1] = min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)
        filled[squares[row, 0], squares[row, 1]] = True
    needed = np.zeros((rows, columns), np.bool_)
    inner = (GROUND_SPAN - _ALWAYS_NEEDED) // _SQUARE + 4
    needed[inner:-inner, inner:-inner] = True
    for y in range(4, rows - 4):
        for x in range(4, columns - 4):
            if not filled[y, x]:
                needed[y - 3 : y + 4, x - 3 : x + 4] = True
    kept, count = np.empty(len(ground) + 1, np.int32), 0
    for row in range(len(ground)):
        kept[count] = row
        count += needed[squares[row, 0], squares[row, 1]]
    return kept[:count]


class TerrainModel(Terrain):
    """Bilinear between the cell centres of a raster. Nodata is never subtracted."""

    def __init__(
        self,
        file: RasterFile,
        corner: tuple[int, int],
        box: tuple[int, ...],
        crs: str,
        units: tuple[float, float],
    ) -> None:
        raster = Raster(file)
        unit, z_unit = units
        west, north, east, south = np.add(box, corner * 2) / (TICKS * unit)
        grid = raster.grid_over(np.array([west, -south, east, -north]), crs)
        elevations = raster.read([1], grid, "bilinear")[0] * _unit_of(raster, z_unit)
        self._levels = np.where(np.abs(elevations) < 9_000, elevations * TICKS, np.nan)
        self._grid = Grid(
            grid.left * unit * TICKS - corner[0],
            -grid.top * unit * TICKS - corner[1],
            grid.cell_width * unit * TICKS,
            grid.cell_height * unit * TICKS,
            grid.columns,
            grid.rows,
        )

    def at(self, x: Array, y: Array, natural: bool = False) -> Array:
        grid = self._grid
        frame = (grid.left, grid.top, grid.cell_width, grid.cell_height)
        x, y = np.ascontiguousarray(x, np.int32), np.ascontiguousarray(y, np.int32)
        return _bilinear(self._levels, frame, x, y)


def _unit_of(raster: Raster, otherwise: float) -> float:
    """In metres."""
    declared = re.sub("[^a-z]", "", raster.dataset.GetRasterBand(1).GetUnitType().lower())
    return next((u for words, u in _UNITS.items() if re.fullmatch(words, declared)), otherwise)


@kernel
def _bilinear(levels: Array, frame: tuple[float, ...], xs: Array, ys: Array) -> Array:
    """NO_VALUE in a cell without data. Beside one, the slope on the other side is continued."""
    west, north, width, height = frame
    values = np.full(len(xs), NO_VALUE, np.int32)
    for point in range(len(xs)):
        x, y = (xs[point] - west) / width, (ys[point] - north) / height
        if not (1 <= x < levels.shape[1] - 1 and 1 <= y < levels.shape[0] - 1):
            continue
        column, row = int(x), int(y)
        own = levels[row, column]
        if np.isnan(own):
            continue
        across, down = x - column - 0.5, y - row - 0.5
        step_x, step_y = 1 if across > 0 else -1, 1 if down > 0 else -1
        rise_x = _rise(own, levels[row, column + step_x], levels[row, column - step_x])
        rise_y = _rise(own, levels[row + step_y, column], levels[row - step_y, column])
        twist = levels[row + step_y, column + step_x] - own - rise_x - rise_y
        level = own + abs(across) * rise_x + abs(down) * rise_y
        values[point] = np.rint(level + (0 if np.isnan(twist) else abs(across * down) * twist))
    return values


@inline
def _rise(own: float, ahead: float, behind: float) -> float:
    if not np.isnan(ahead):
        return ahead - own
    return 0.0 if np.isnan(behind) else own - behind

"""One block of points with its margin, cleaned and given heights as far as a job asks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...runtime.jit import kernel
from ...runtime.lazy import lazy
from ..options import LidarOptions
from ..points import (
    BUILDING,
    FLAGGED,
    GROUND,
    HIGH_NOISE,
    LOW_NOISE,
    NO_TERRAIN,
    TICKS,
    USABLE,
    WATER,
    WILD,
    Key,
    Lattice,
    rows_of,
    ticks,
)
from ..terrain import models
from ..terrain.filters import FILTER_MARGIN, find_ground
from ..terrain.tin import NO_VALUE
from . import noise
from .duplicates import mark_duplicates
from .partition import HIGHEST_Z, LOWEST_Z, Margins
from .zkind import ELEVATIONS, far_from_ground, judge_levels

_NEAR = noise.MARGIN
# A block's ground is found anew when this share of its points exceeds_header far from the vendor's.
_UNCLASSIFIED_SHARE = 0.02
_MAX_TERRAIN_MISMATCH = 3 * TICKS


class RestartError(Exception):
    """A guess about the delivery was wrong. The argument holds the changes to `PassSettings`."""

    def __init__(self, changes: dict[str, Any]) -> None:
        super().__init__(changes)
        self.changes = changes


@dataclass(frozen=True)
class PassSettings:
    """What all blocks of one pass share."""

    lattice: Lattice
    options: LidarOptions
    crs: str
    units: tuple[float, float]  # metres per unit, across and up
    heights: str  # normalized, ground or terrain
    wide: bool  # whether margins are wide enough to classify the ground
    fewest_to_classify: int

    @property
    def margins(self) -> Margins:
        if self.wide:
            return Margins(FILTER_MARGIN, max(FILTER_MARGIN, models.GROUND_SPAN))
        return Margins(_NEAR, models.GROUND_SPAN if self.heights == "ground" else _NEAR)


class Block:
    """`own` marks the points of the block itself; the others lie in its margin.

    The points of tile `tiles[i]` are those from `starts[i]` to `starts[i + 1]`.
    """

    def __init__(
        self,
        key: Key,
        points: Array,
        sizes: dict[int, int],
        settings: PassSettings,
        names: list[str],
    ) -> None:
        self.key, self.settings, self._names = key, settings, names
        west, north, east, south = settings.lattice.box(key)
        self.corner, self.size = (west, north), (east - west, south - north)
        self.points, self.tiles, self.starts = points, list(sizes), np.cumsum([0, *sizes.values()])
        self.classified = False

        options = settings.options
        lowest = LOWEST_Z if options.lowest_z is None else ticks(options.lowest_z)
        highest = HIGHEST_Z if options.highest_z is None else ticks(options.highest_z)
        self.own, self.fates = _triage(self.points, self.size, lowest, highest)
        self.originals = np.empty(len(self.points), np.int32)  # set only for duplicates
        if len(self.tiles) > 1:
            mark_duplicates(self.points, self.starts, self.fates, self.originals)
        if options.drop_isolated:
            reach = max(self.size) + settings.margins.ground + 1
            noise.mark_isolated(self.points, self.fates, self.corner, reach)
        self.z_kinds, self.far_off = judge_levels(self.points, self.fates, self.own, self.size)

    def box(self, margin: int) -> tuple[int, int, int, int]:
        return (-margin, -margin, self.size[0] + margin, self.size[1] + margin)

    def by_tile(self) -> Iterator[tuple[int, Array]]:
        """Each tile that has points in the block itself, with their rows."""
        for tile, start, end in zip(self.tiles, self.starts, self.starts[1:], strict=False):
            if len(rows := start + np.flatnonzero(self.own[start:end])):
                yield tile, rows

    def _tile_name(self) -> str:
        return self._names[max(self.by_tile(), key=lambda owned: len(owned[1]))[0]]

    def filtered_ground(self) -> Array:
        """The rows that the ground filter takes for ground."""
        if not self.settings.wide:
            raise RestartError({"wide": True})
        self.classified = True
        method = self.settings.options.ground_filter
        usable = (self.fates == USABLE) & (self.points["label"] != BUILDING)
        return find_ground(self.points, usable, self.corner, self.size, method)

    @lazy
    def terrain(self) -> models.Terrain:
        settings, options = self.settings, self.settings.options
        if settings.heights == "normalized":
            if options.heights == "auto" and self.z_kinds == ELEVATIONS:
                raise RestartError({"heights": "ground"})
            if self.far_off:
                raise StandwiseError(
                    f"HEIGHTS is 'normalized', but {self._tile_name()} holds elevations: its "
                    "ground is not near zero. Set HEIGHTS to auto."
                )
            return models.Level()
        if options.terrain:
            return models.TerrainModel(
                options.terrain, self.corner, self.box(_NEAR), settings.crs, settings.units
            )
        ground = rows_of(self.points, _ground_rows(self.points, self.fates))
        far = far_from_ground(self.points, self.fates, ground, self.size)
        enough = max(_UNCLASSIFIED_SHARE * np.count_nonzero(self.own), settings.fewest_to_classify)
        if np.count_nonzero(far & self.own) >= enough:
            found = self.filtered_ground()
            self.points["label"][found[far[found]]] = GROUND
            ground = rows_of(self.points, _ground_rows(self.points, self.fates))
        return models.from_ground(ground, self.corner, self.box(settings.lattice.fringe))

    @lazy
    def heights(self) -> Array:
        """Heights in ticks, NO_VALUE without terrain. Reading them settles the points' fates."""
        options = self.settings.options
        heights = np.full(len(self.points), NO_VALUE, np.int32)
        if isinstance(self.terrain, models.Level):
            np.copyto(heights, self.points["z"])
        else:
            rows, east, south = _within(self.points, self.box(self.settings.lattice.fringe))
            _subtract(self.points, rows, self.terrain.at(east, south), heights)
        if options.terrain:
            self._check_terrain_model(heights)
        _judge_heights(heights, self.fates, -ticks(options.max_depth), ticks(options.max_height))
        return heights

    def _check_terrain_model(self, heights: Array) -> None:
        ground = heights[_ground_rows(self.points, self.fates)]
        ground = ground[ground != NO_VALUE]
        if len(ground) >= 100 and abs(offset := np.median(ground)) > _MAX_TERRAIN_MISMATCH:
            raise StandwiseError(
                f"The ground points of {self._tile_name()} lie {offset / TICKS:+.1f} m from the "
                "terrain model. It must have the lidar's vertical datum and unit, and the lidar "
                "must hold elevations. Leave TERRAIN empty to use the ground class."
            )

    @lazy
    def counted(self) -> Array:
        """The block's own points that have a sound height."""
        _ = self.heights
        return self.own & (self.fates == USABLE)


@kernel
def _triage(points: Array, size: tuple[int, int], lowest: int, highest: int) -> tuple[Array, Array]:
    own, fates = np.empty(len(points), np.bool_), np.empty(len(points), np.uint8)
    for row in range(len(points)):
        point = points[row]
        own[row] = (0 <= point["east"] < size[0]) & (0 <= point["south"] < size[1])
        if point["label"] in (LOW_NOISE, HIGH_NOISE):
            fates[row] = FLAGGED
        else:
            fates[row] = USABLE if lowest <= point["z"] <= highest else WILD
    return own, fates


@kernel
def _ground_rows(points: Array, fates: Array) -> Array:
    rows, count = np.empty(len(points) + 1, np.int32), 0
    for row in range(len(points)):
        rows[count] = row
        label = points[row]["label"]
        count += (fates[row] == USABLE) & ((label == GROUND) | (label == WATER))
    return rows[:count]


@kernel
def _within(points: Array, box: tuple[int, int, int, int]) -> tuple[Array, Array, Array]:
    found, count = np.empty((3, len(points) + 1), np.int32), 0
    for row in range(len(points)):
        east, south = points[row]["east"], points[row]["south"]
        found[0, count], found[1, count], found[2, count] = row, east, south
        count += (box[0] <= east) & (east < box[2]) & (box[1] <= south) & (south < box[3])
    return found[0, :count], found[1, :count], found[2, :count]


@kernel
def _subtract(points: Array, rows: Array, z_kinds: Array, heights: Array) -> None:
    for position, row in enumerate(rows):
        if z_kinds[position] != NO_VALUE:
            heights[row] = points[row]["z"] - z_kinds[position]


@kernel
def _judge_heights(heights: Array, fates: Array, lowest: int, highest: int) -> None:
    for row in range(len(heights)):
        if not lowest <= heights[row] <= highest and fates[row] == USABLE:
            fates[row] = NO_TERRAIN if heights[row] == NO_VALUE else WILD

"""The stages that take a block from raw points to heights: clean, then ground, terrain, heights."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...rasters.flags import Doubt
from ...runtime.jit import kernel
from ..points import (
    FLAGGED,
    GROUND,
    HAZE,
    HIGH_NOISE,
    LOW_NOISE,
    NO_TERRAIN,
    TICKS,
    USABLE,
    WATER,
    WILD,
    Key,
    rows_of,
    ticks,
)
from ..screening import noise
from ..screening.columns import Columns, Profiles, no_doubts
from ..screening.duplicates import mark_duplicates
from ..screening.haze import mark_haze
from ..screening.structures import mark_structures
from ..screening.wires import mark_wires
from ..terrain import models
from ..terrain.filters import find_ground
from ..terrain.tin import NO_VALUE
from .block import Block, CleanBlock, Screening
from .checks.blocks import FilledIn, doubt_heights, settle_overlaps
from .checks.zkind import ELEVATIONS, far_from_ground, judge_z
from .partition import HIGHEST_Z, LOWEST_Z
from .plan import PassSettings, Reason

# A block's ground is found anew when this share of its points lies far from the vendor's.
_UNCLASSIFIED_SHARE = 0.02
_POINTS_AT_ONCE = 2**16  # so few that they stay in the processor's cache
_MAX_TERRAIN_MISMATCH = 3 * TICKS


def clean(key: Key, points: Array, sizes: Mapping[int, int], settings: PassSettings) -> CleanBlock:
    """Mark the points that are no land or vegetation. `sizes` counts the points of each tile."""
    options, lattice = settings.options, settings.lattice
    size, starts = lattice.size(key), [0, *accumulate(sizes.values())]
    lowest = LOWEST_Z if options.lowest_z is None else ticks(options.lowest_z)
    highest = HIGHEST_Z if options.highest_z is None else ticks(options.highest_z)
    own, fates = _first_fates(points, size, lowest, highest)
    originals = np.empty(len(points), np.int32)
    if len(sizes) > 1:
        mark_duplicates(points, np.array(starts, np.int64), fates, originals)
    columns = Columns.of(points, size)
    on_structures, vegetation = mark_structures(points, fates, columns.of_points >= 0, options)
    screening = Screening(no_doubts(size), vegetation, int(own[on_structures].sum()))
    if options.drop_isolated:
        profiles = Profiles.of(points, fates, columns)
        screening.doubts[mark_wires(points, fates, columns, profiles)] |= Doubt.WIRES.value
        reach = max(size) + settings.margins.ground + 1
        noise.mark_isolated(points, fates, lattice.corner(key), reach)
        screening.doubts[mark_haze(points, fates, columns, profiles)] |= Doubt.HAZE.value
        if (fates == HAZE).any():  # What is left of it now stands alone.
            noise.mark_isolated(points, fates, lattice.corner(key), reach)
    tiles = {tile: slice(*span) for tile, span in zip(sizes, pairwise(starts), strict=True)}
    z_kind, far_from_zero = judge_z(points, fates, own, size)
    judged = (z_kind, far_from_zero, on_structures, columns, screening)
    return CleanBlock(key, settings, points, own, fates, originals, tiles, *judged)


def with_heights(block: CleanBlock, tile_names: Sequence[str]) -> Block | Reason:
    """The block with heights, or why this pass cannot give it any.

    It takes over the clean block's arrays: found ground gets its class, and points whose height
    cannot be right get their fate.
    """
    options = block.settings.options
    settle_overlaps(block)
    found = _terrain_under(block, tile_names)
    if isinstance(found, Reason):
        return found
    terrain, filled_in = found
    canopy_heights = heights = _heights_above(terrain, block)
    if options.terrain:
        _refuse_another_datum(block, heights, tile_names)
    if len(block.on_structures):
        canopy_heights = heights.copy()
        canopy_heights[block.on_structures] = 0
    doubt_heights(block, canopy_heights, filled_in)
    limits = -ticks(options.max_depth), ticks(options.max_height)
    _judge_heights(canopy_heights, block.fates, *limits)
    return Block(
        **vars(block),
        ground_was_found=filled_in is not None,
        terrain=terrain,
        heights=heights,
        canopy_heights=canopy_heights,
        counted=block.own & (block.fates == USABLE),
    )


def _terrain_under(
    block: CleanBlock, tile_names: Sequence[str]
) -> tuple[models.Terrain, FilledIn | None] | Reason:
    settings, options = block.settings, block.settings.options
    if settings.heights == "normalized":
        if options.heights == "auto" and block.z_kind == ELEVATIONS:
            return Reason.HOLDS_ELEVATIONS
        _refuse_elevations(block, tile_names)
        return models.Level(), None
    if options.terrain:
        place = (block.corner, block.box(settings.margins.points), settings.crs, settings.units)
        return models.TerrainModel(options.terrain, *place), None
    ground, filled_in = _ground_points(block), None
    lacking = _lacking_ground(block, ground)
    if lacking is not None:
        if not settings.can_find_ground:
            return Reason.NO_GROUND_CLASS
        filled_in, found = FilledIn(lacking, block.points["label"].copy()), filtered_ground(block)
        block.points["label"][found[lacking[found]]] = GROUND
        ground = _ground_points(block)
    return models.from_ground(ground, block.corner, block.box(settings.job_margin)), filled_in


def filtered_ground(block: CleanBlock) -> Array:
    """The rows that the ground filter takes for ground. It needs a margin of FILTER_MARGIN."""
    usable = block.fates == USABLE
    usable[block.on_structures] = False
    method = block.settings.options.ground_filter
    return find_ground(block.points, usable, block.corner, block.size, method)


def _ground_points(block: CleanBlock) -> Array:
    return rows_of(block.points, _ground_rows(block.points, block.fates))


def _lacking_ground(block: CleanBlock, ground: Array) -> Array | None:
    """Flags for the points with no ground class near them, if they are enough to matter."""
    far = far_from_ground(block.points, block.fates, ground, block.size)
    far[block.on_structures] = False
    share = _UNCLASSIFIED_SHARE * np.count_nonzero(block.own)
    enough = max(share, block.settings.fewest_to_classify)
    return far if np.count_nonzero(far & block.own) >= enough else None


def _heights_above(terrain: models.Terrain, block: CleanBlock) -> Array:
    if isinstance(terrain, models.Level):
        return block.points["z"].copy()
    heights = np.full(len(block.points), NO_VALUE, np.int32)
    for start in range(0, len(heights), _POINTS_AT_ONCE):
        points, own = (each[start : start + _POINTS_AT_ONCE] for each in (block.points, heights))
        rows, east, south = _within(points, block.box(block.settings.job_margin))
        _subtract(points, rows, terrain.at(east, south), own)
    return heights


def _main_tile(block: CleanBlock, tile_names: Sequence[str]) -> str:
    return tile_names[max(block.by_tile(), key=lambda owned: len(owned[1]))[0]]


def _refuse_elevations(block: CleanBlock, tile_names: Sequence[str]) -> None:
    if block.far_from_zero:
        raise StandwiseError(
            f"HEIGHTS is 'normalized', but {_main_tile(block, tile_names)} holds elevations: its "
            "ground is not near zero. Set HEIGHTS to auto."
        )


def _refuse_another_datum(block: CleanBlock, heights: Array, tile_names: Sequence[str]) -> None:
    ground = heights[_ground_rows(block.points, block.fates)]
    ground = ground[ground != NO_VALUE]
    if len(ground) >= 100 and abs(offset := np.median(ground)) > _MAX_TERRAIN_MISMATCH:
        raise StandwiseError(
            f"The ground points of {_main_tile(block, tile_names)} lie {offset / TICKS:+.1f} m "
            "from the terrain model. It must have the lidar's vertical datum and unit, and the "
            "lidar must hold elevations. Leave TERRAIN empty to use the ground class."
        )


@kernel
def _first_fates(
    points: Array, size: tuple[int, int], lowest: int, highest: int
) -> tuple[Array, Array]:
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
def _subtract(points: Array, rows: Array, levels: Array, heights: Array) -> None:
    for position, row in enumerate(rows):
        if levels[position] != NO_VALUE:
            heights[row] = points[row]["z"] - levels[position]


@kernel
def _judge_heights(heights: Array, fates: Array, lowest: int, highest: int) -> None:
    for row in range(len(heights)):
        if not lowest <= heights[row] <= highest and fates[row] == USABLE:
            fates[row] = NO_TERRAIN if heights[row] == NO_VALUE else WILD

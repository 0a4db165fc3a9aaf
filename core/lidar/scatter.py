"""Unpacks raw point records, and deals them out to the blocks whose margins reach them."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..jit import inline, kernel
from .points import GROUND, LOW_NOISE, POINT, TICKS, WATER, Key, Lattice
from .tiles import Tile, damaged

LOWEST_Z, HIGHEST_Z = -1_000 * TICKS, 9_000 * TICKS  # no land lies beyond
_FARTHEST = 1e9 * TICKS
_NO_Z = -(2**31)  # written by some software for points outside its terrain model
_MAX_BLOCKS_PER_CHUNK = 20_000
_KEY_SHIFT = 2**32
# Where the GPS time stands in a record, by point format.
_TIME_POSITION = {1: 20, 3: 20, 4: 20, 5: 20} | dict.fromkeys(range(6, 11), 22)


@dataclass(frozen=True)
class Margins:
    """How far beyond a block its points are gathered, in ticks."""

    points: int
    ground: int


@dataclass
class Scattered:
    pieces: dict[Key, Array]
    box: Array  # the true bounds, in ticks
    classes: Array  # points in each class
    impossible: int  # points at no place on Earth


def scatter(
    records: Array,
    first_index: int,
    tile: Tile,
    units: tuple[float, float],
    lattice: Lattice,
    margins: Margins,
) -> Scattered:
    across, up = units
    factors = np.array([across, -across, up]) * TICKS
    placement = np.array([factors * tile.scales, factors * tile.offsets])
    frame = (float(lattice.east), float(lattice.south), float(lattice.side))
    modern = tile.point_format >= 6
    keys, counts, visits, box, classes, impossible = _plan(
        records, modern, placement, frame, margins.points, margins.ground
    )
    if len(keys) > _MAX_BLOCKS_PER_CHUNK:
        raise damaged(tile.path, "its points are strewn at random over a vast area")
    rows, columns = np.divmod(keys + _KEY_SHIFT // 2, _KEY_SHIFT)
    blocks = list(zip(rows.tolist(), (columns - _KEY_SHIFT // 2).tolist(), strict=True))
    corners = np.array([lattice.corner(key) for key in blocks], np.int64).reshape(-1, 2)
    ends = np.cumsum(counts)
    points = np.empty(len(visits), POINT)
    time_position = _TIME_POSITION.get(tile.point_format, 0)
    _fill(
        records,
        modern,
        time_position,
        placement,
        first_index,
        visits,
        corners,
        ends - counts,
        points,
    )
    # Copies, so that a strip kept for a neighbour does not keep the whole chunk alive.
    pieces = {
        key: points[end - count : end].view(np.uint8).copy().view(POINT)
        for key, count, end in zip(blocks, counts, ends, strict=True)
    }
    return Scattered(pieces, box, classes, impossible)


@inline
def _integer(records: Array, row: int, at: int) -> int:
    low = np.uint32(records[row, at]) | np.uint32(records[row, at + 1]) << 8
    high = np.uint32(records[row, at + 2]) << 16 | np.uint32(records[row, at + 3]) << 24
    return np.int32(low | high)  # type: ignore[return-value]


@inline
def _coordinate(records: Array, row: int, axis: int, placement: Array) -> float:
    return np.rint(_integer(records, row, 4 * axis) * placement[0, axis] + placement[1, axis])


@inline
def _label(records: Array, row: int, modern: bool) -> int:
    flags = records[row, 15]
    if flags & (4 if modern else 128):
        return LOW_NOISE
    return records[row, 16] if modern else flags & 31


@kernel
def _plan(
    records: Array,
    modern: bool,
    placement: Array,
    frame: tuple[float, float, float],
    point_margin: int,
    ground_margin: int,
) -> tuple[Array, Array, Array, Array, Array, int]:
    """List every visit of a point to a block, as (point, number of the block in this chunk)."""
    west, north, side = frame
    per_side = 1 / side
    reach = int(2 * max(point_margin, ground_margin) * per_side) + 2
    visits = np.empty((len(records) * reach * reach, 2), np.uint32)
    keys = np.empty(_MAX_BLOCKS_PER_CHUNK + 1, np.int64)
    counts = np.zeros(_MAX_BLOCKS_PER_CHUNK + 1, np.int64)
    numbers = np.full(2**16, -1, np.int32)  # a hash table of blocks
    classes = np.zeros(256, np.int64)
    low_east = low_south = np.inf
    high_east = high_south = -np.inf
    blocks = total = impossible = 0
    for row in range(len(records)):
        east = _coordinate(records, row, 0, placement)
        south = _coordinate(records, row, 1, placement)
        z = _coordinate(records, row, 2, placement)
        on_earth = LOWEST_Z <= z <= HIGHEST_Z and abs(east) + abs(south) < _FARTHEST
        if not on_earth or _integer(records, row, 8) == _NO_Z:
            impossible += 1
            continue
        low_east, high_east = min(low_east, east), max(high_east, east)
        low_south, high_south = min(low_south, south), max(high_south, south)
        label = _label(records, row, modern)
        classes[label] += 1
        # The half tick keeps rounding from deciding on points that lie on a margin's edge.
        margin = 0.5 + (ground_margin if label in (GROUND, WATER) else point_margin)
        first_column = int(np.floor((east - west - margin) * per_side))
        last_column = int(np.floor((east - west + margin) * per_side))
        first_row = int(np.floor((south - north - margin) * per_side))
        last_row = int(np.floor((south - north + margin) * per_side))
        for block_row in range(first_row, last_row + 1):
            for column in range(first_column, last_column + 1):
                key = block_row * _KEY_SHIFT + column
                slot = (block_row * 40503 + column) & 0xFFFF
                while numbers[slot] >= 0 and keys[numbers[slot]] != key:
                    slot = (slot + 7919) & 0xFFFF
                if numbers[slot] < 0:
                    if blocks > _MAX_BLOCKS_PER_CHUNK:
                        continue
                    numbers[slot], keys[blocks] = blocks, key
                    blocks += 1
                counts[numbers[slot]] += 1
                visits[total, 0], visits[total, 1] = row, numbers[slot]
                total += 1
    box = np.array([low_east, low_south, high_east, high_south])
    return keys[:blocks], counts[:blocks], visits[:total], box, classes, impossible


@kernel
def _fill(
    records: Array,
    modern: bool,
    time_position: int,
    placement: Array,
    first_index: int,
    visits: Array,
    corners: Array,
    cursors: Array,
    points: Array,
) -> None:
    for visit in range(len(visits)):
        row, block = visits[visit, 0], visits[visit, 1]
        point = points[cursors[block]]
        cursors[block] += 1
        point["east"] = int(_coordinate(records, row, 0, placement)) - corners[block, 0]
        point["south"] = int(_coordinate(records, row, 1, placement)) - corners[block, 1]
        point["z"] = int(_coordinate(records, row, 2, placement))
        point["index"] = first_index + row
        point["intensity"] = records[row, 12] | records[row, 13] << 8
        returns = records[row, 14]
        point["returns"] = returns if modern else (returns & 7) | (returns & 56) << 1
        point["label"] = _label(records, row, modern)
        # Tiles normalised one by one differ in the Z of their shared buffer, but not in time.
        stamp = 0
        if time_position:
            stamp = _integer(records, row, time_position)
            stamp ^= _integer(records, row, time_position + 4) * 40503
        point["stamp"] = stamp if stamp else point["z"]

"""Unpacks raw point records, and copies them to the blocks whose margins reach them."""

from dataclasses import dataclass
from itertools import product
from operator import sub

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import i32, inline, kernel, u32, u64
from ..io.headers import Tile, damaged
from ..points import (
    GROUND,
    IGNORED_GROUND,
    KEY_POINT,
    LOW_NOISE,
    POINT,
    ROAD,
    TICKS,
    WATER,
    Key,
    Lattice,
)
from .plan import Margins

LOWEST_Z, HIGHEST_Z = -1_000 * TICKS, 9_000 * TICKS  # no land lies beyond
_FARTHEST = 10**9 * TICKS
NO_BOX = np.array([1.0, 1, -1, -1]) * _FARTHEST
_NO_Z = -(2**31)  # written by some software for points outside its terrain model
_MAX_BLOCKS_PER_CHUNK = 20_000
_WEEK, _LATEST_WITH_OFFSET = 604_800, 9e8  # seconds; the second is in 2040
_FIRST_DAY, _DAYS = 4_750, 24_000  # Lidar was flown from 1993 to 2045.
# Where the GPS time stands in a record, by point format.
_TIME_POSITION = {1: 20, 3: 20, 4: 20, 5: 20} | dict.fromkeys(range(6, 11), 22)


@dataclass
class Partition:
    pieces: dict[Key, Array]
    box: Array  # the true bounds, in ticks
    classes: Array  # points in each class
    days: dict[int, int]  # points by the day of their flight
    impossible: int  # points at no place on Earth
    off_header: bool  # whether any Z is outside the header's range


def partition(
    records: Array,
    first_index: int,
    tile: Tile,
    units: tuple[float, float],
    lattice: Lattice,
    margins: Margins,
) -> Partition:
    across, up = units
    factors = np.array([across, -across, up]) * TICKS
    scales, offsets = (tuple((factors * values).tolist()) for values in (tile.scales, tile.offsets))
    frame = (float(lattice.east), float(lattice.south), float(lattice.side))
    layout = (tile.point_format >= 6, _TIME_POSITION.get(tile.point_format, 0), first_index)
    unpacked, routes, keys, bounds, classes, days = _unpack(
        records, layout, tile.time_offset, scales, offsets, frame, (margins.points, margins.ground)
    )
    if len(keys) >= _MAX_BLOCKS_PER_CHUNK:
        raise damaged(tile.source, "its points are strewn at random over a vast area")
    # A route is a block, and the sides of it that a point is near. Each leads to up to 4 blocks.
    taken = np.bincount(routes)
    numbers: dict[Key, int] = {}
    stops = np.full((len(taken), 4, 3), -1, np.int64)
    for route in np.flatnonzero(taken).tolist():
        row, column = own = tuple(keys[route // 9].tolist())
        rows, columns = {row, row + route % 9 // 3 - 1}, {column, column + route % 3 - 1}
        for stop, key in enumerate(product(rows, columns)):
            shift = map(sub, lattice.corner(own), lattice.corner(key))
            stops[route, stop] = numbers.setdefault(key, len(numbers)), *shift
    visited = stops[..., 0] >= 0
    counts = np.bincount(stops[visited, 0], np.repeat(taken, visited.sum(axis=1))).astype(np.int64)
    ends = np.cumsum(counts)
    points = _copy_to_blocks(unpacked, routes, stops, ends - counts, int(counts.sum()))
    # Copies, so that a strip kept for a neighbour does not keep the whole chunk alive.
    pieces = {
        key: points[end - count : end].view(np.uint8).copy().view(POINT)
        for key, count, end in zip(numbers, counts, ends, strict=True)
    }
    lowest, highest = bounds[4:] / factors[2]
    impossible = len(records) - len(unpacked)
    off_header = bool(impossible or lowest < tile.lowest - 0.1 or highest > tile.highest + 0.1)
    dated = {day: int(days[day]) for day in np.flatnonzero(days).tolist() if day}
    return Partition(pieces, bounds[:4], classes, dated, impossible, off_header)


@inline
def _integer(data: Array, at: int) -> int:
    one = u64(1)
    low = data[at] | u32(data[at + one]) << 8
    high = u32(data[at + one + one]) << 16 | u32(data[at + one + one + one]) << 24
    return i32(low | high)


@inline
def _day_of(time: float, offset: float) -> int:
    """Headers often name the wrong kind of time, so its size decides."""
    if 0 <= time <= _WEEK:
        return 0
    day = (time if time > _LATEST_WITH_OFFSET else time + offset) / 86_400
    return int(day) if _FIRST_DAY <= day < _DAYS else 0


@inline
def _block_of(position: int, origin: float, side: float) -> tuple[int, int, int]:
    """A block's number along one axis, and its edges exactly as Lattice.corner rounds them."""
    number = int(np.floor((position - origin) / side))
    number -= position < np.ceil(origin + number * side)
    number += position >= np.ceil(origin + (number + 1) * side)
    return number, int(np.ceil(origin + number * side)), int(np.ceil(origin + (number + 1) * side))


@kernel
def _unpack(
    records: Array,
    layout: tuple[bool, int, int],
    time_offset: float,
    scales: tuple[float, ...],
    offsets: tuple[float, ...],
    frame: tuple[float, float, float],
    margins: tuple[int, int],
) -> tuple[Array, ...]:
    """The points at a place on Earth, their routes, the blocks' keys, bounds, classes and days."""
    modern, time_position, first_index = layout
    data, length = records.reshape(-1), records.shape[1]
    points, routes = np.empty(len(records), POINT), np.empty(len(records), np.int64)
    keys = np.empty((_MAX_BLOCKS_PER_CHUNK, 2), np.int64)
    numbers = np.full(2**16, -1, np.int32)  # a hash table of blocks
    classes, days = np.zeros(256, np.int64), np.zeros(_DAYS, np.int32)
    time_bits = np.empty(1, np.int64)
    time, last_high, day = time_bits.view(np.float64), 0, 0
    low_x = low_y = _FARTHEST
    high_x = high_y = -_FARTHEST
    low_z, high_z = np.inf, -np.inf
    west = east = north = south = block = blocks = count = 0
    for row in range(len(records)):
        at = u64(row * length)
        raw_z = _integer(data, at + u64(8))
        real_x = np.rint(_integer(data, at) * scales[0] + offsets[0])
        real_y = np.rint(_integer(data, at + u64(4)) * scales[1] + offsets[1])
        z = np.rint(raw_z * scales[2] + offsets[2])
        if (
            not (LOWEST_Z <= z <= HIGHEST_Z and abs(real_x) + abs(real_y) < _FARTHEST)
            or raw_z == _NO_Z
        ):
            continue
        x, y = int(real_x), int(real_y)
        low_x, high_x, low_y, high_y = min(low_x, x), max(high_x, x), min(low_y, y), max(high_y, y)
        low_z, high_z = min(low_z, z), max(high_z, z)
        if not ((west <= x) & (x < east) & (north <= y) & (y < south)):
            column, west, east = _block_of(x, frame[0], frame[2])
            line, north, south = _block_of(y, frame[1], frame[2])
            slot = (line * 40503 + column) & 0xFFFF
            while numbers[slot] >= 0 and (keys[numbers[slot], 0], keys[numbers[slot], 1]) != (
                line,
                column,
            ):
                slot = (slot + 7919) & 0xFFFF
            if numbers[slot] < 0:
                if blocks == _MAX_BLOCKS_PER_CHUNK:
                    break
                numbers[slot], keys[blocks, 0], keys[blocks, 1] = blocks, line, column
                blocks += 1
            block = numbers[slot]
        word = _integer(data, at + u64(12))
        returns, flags = word >> 16 & 255, word >> 24 & 255
        label = data[at + u64(16)] if modern else flags & 31
        label = LOW_NOISE if flags & (4 if modern else 128) else label
        classes[label] += 1
        if label == KEY_POINT or (modern and label in (ROAD, IGNORED_GROUND)):
            label = GROUND
        margin = margins[0] + ((label == GROUND) | (label == WATER)) * (margins[1] - margins[0])
        sideways = 1 + (east - x <= margin) - (x - west < margin)
        routes[count] = (
            9 * block + 3 * (1 + (south - y <= margin) - (y - north < margin)) + sideways
        )
        # Tiles normalised one by one differ in the Z of their shared buffer, but not in time.
        stamp = 0
        if time_position:
            at += u64(time_position)
            high = _integer(data, at + u64(4))
            stamp = _integer(data, at) ^ high * 40503
            if high != last_high:  # The high half of a time changes only every few minutes.
                time_bits[0], last_high = high << 32, high
                day = _day_of(time[0], time_offset)
        stamp = stamp if stamp else int(z)
        days[day] += 1
        point = points[count]
        point["east"], point["south"], point["z"] = x - west, y - north, int(z)
        point["index"], point["day"] = first_index + row, day
        point["stamp"] = (stamp ^ stamp >> 16) & 0xFFFF
        point["intensity"], point["label"] = word & 0xFFFF, label
        point["returns"] = returns if modern else (returns & 7) | (returns & 56) << 1
        count += 1
    bounds = np.array([low_x, low_y, high_x, high_y, low_z, high_z])
    return points[:count], routes[:count], keys[:blocks], bounds, classes, days


@kernel
def _copy_to_blocks(
    points: Array, routes: Array, stops: Array, cursors: Array, total: int
) -> Array:
    copied = np.empty(total, POINT)
    for row in range(len(points)):
        route = u64(routes[row])
        for stop in range(4):
            block = stops[route, stop, 0]
            if block < 0:
                break
            position = u64(cursors[block])
            cursors[block] += 1
            copied[position] = points[row]
            copied[position]["east"] += stops[route, stop, 1]
            copied[position]["south"] += stops[route, stop, 2]
    return copied

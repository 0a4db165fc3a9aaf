"""Compares files, and flights within a file, where they meet or overlap."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import summed_around
from ...runtime.jit import inline, kernel
from ..points import GROUND, TICKS, UNCLASSIFIED, USABLE
from .columns import NO_POINT, RIM, Columns

Source: TypeAlias = tuple[int, int]  # a tile, and its flight's first day if the block has several
# What is counted for one source against another, by column
COMPARED, HIGHER, RISE, WOODED, THRICE_AS_TALL, BORDERING, BORDERING_CANOPY, DIFFERING = range(8)
MEASURES = 8
_GROUND, _LOWEST, _HIGHEST, _COUNT = range(4)
_MOST_SOURCES = 300
_STEP, _STEP_WITHOUT_CLASS = 2 * TICKS, 50 * TICKS
_TREES, _GIANTS = 5 * TICKS, 45 * TICKS


@dataclass(frozen=True)
class Seams:
    counts: dict[tuple[Source, Source], Array]
    conflicts: Array | None = None  # columns that one source shows wooded, and another bare

    @classmethod
    def of(
        cls,
        points: Array,
        fates: Array,
        columns: Columns,
        tiles: Mapping[int, slice],
        flights: Array | None,
        days: list[int],
    ) -> "Seams":
        first_days = [0, *days]
        sources = [(tile, day) for tile in tiles for day in first_days]
        if not 1 < len(sources) <= _MOST_SOURCES:
            return cls({})
        sizes = [span.stop - span.start for span in tiles.values()]
        numbers = np.repeat(np.arange(0, len(sources), len(first_days), dtype=np.int16), sizes)
        if flights is not None:
            numbers += flights.astype(np.int16)
        levels = _levels(points, fates, columns.of_points, numbers, len(sources), columns.side)
        counts, differs = _compare(levels, np.array([day for _, day in sources]))
        pairs = np.argwhere(counts.any(axis=2)).tolist()
        # At the edge of a strip, a band two columns wide has ground but no canopy.
        conflicts = summed_around(summed_around(differs, 2) >= 18, 2) > 0 if differs.any() else None
        return cls({(sources[a], sources[b]): counts[a, b].copy() for a, b in pairs}, conflicts)


@kernel
def _levels(
    points: Array, fates: Array, columns: Array, sources: Array, count: int, side: int
) -> Array:
    levels = np.empty((count, side * side, 4), np.int32)
    levels[..., _GROUND] = levels[..., _LOWEST] = NO_POINT
    levels[..., _HIGHEST], levels[..., _COUNT] = -NO_POINT, 0
    for row in range(len(points)):
        if (columns[row] >= 0) & (fates[row] == USABLE):
            source, column, z, label = (
                sources[row],
                columns[row],
                points[row]["z"],
                points[row]["label"],
            )
            ground = z if label == GROUND else NO_POINT
            lowest = z if label <= UNCLASSIFIED else NO_POINT
            levels[source, column, _GROUND] = min(levels[source, column, _GROUND], ground)
            levels[source, column, _LOWEST] = min(levels[source, column, _LOWEST], lowest)
            levels[source, column, _HIGHEST] = max(levels[source, column, _HIGHEST], z)
            levels[source, column, _COUNT] += 1
    return levels.reshape(count, side, side, 4)


@inline
def _relief(floors: Array, source: int, y: int, x: int) -> int:
    """How much the floor changes to the next columns; -1 if none of them has one."""
    relief = -1
    for down, across in ((0, 1), (1, 0), (0, -1), (-1, 0)):
        if floors[source, y + down, x + across] != NO_POINT:
            relief = max(relief, abs(floors[source, y + down, x + across] - floors[source, y, x]))
    return relief


@kernel
def _compare(levels: Array, days: Array) -> tuple[Array, Array]:
    count, side = len(levels), levels.shape[1]
    counts, differs = np.zeros((count, count, MEASURES)), np.zeros((side, side), np.bool_)
    floors, is_classed = np.empty((count, side, side), np.int64), np.empty(count, np.bool_)
    present, sizes = np.empty((side, side, count), np.int16), np.zeros((side, side), np.int64)
    for source in range(count):
        is_classed[source] = levels[source, :, :, _GROUND].min() != NO_POINT
        for y in range(side):
            for x in range(side):
                floors[source, y, x] = levels[
                    source, y, x, _GROUND if is_classed[source] else _LOWEST
                ]
                present[y, x, sizes[y, x]] = source
                sizes[y, x] += levels[source, y, x, _COUNT] > 0
    for y in range(RIM, side - RIM):
        for x in range(RIM, side - RIM):
            for down, across in ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)):
                v, u, is_same = y + down, x + across, down == across
                for slot in range(sizes[y, x] * sizes[v, u]):
                    a, b = present[y, x, slot // sizes[v, u]], present[v, u, slot % sizes[v, u]]
                    if a == b or floors[a, y, x] == NO_POINT or _relief(floors, a, y, x) < 0:
                        continue
                    slack = 2 * _relief(floors, a, y, x)
                    if not is_same and sizes[y, x] == 1 and is_classed[b]:
                        counts[a, b, BORDERING] += 1
                        top = levels[b, v, u, _HIGHEST] - floors[a, y, x]
                        counts[a, b, BORDERING_CANOPY] += top > _TREES + slack
                    overlap = levels[b, y, x, _COUNT] or levels[a, v, u, _COUNT]
                    if floors[b, v, u] == NO_POINT or (overlap and not is_same):
                        continue
                    slack = max(slack, 2 * _relief(floors, b, v, u))
                    step = _STEP if is_classed[a] == is_classed[b] else _STEP_WITHOUT_CLASS
                    rise = floors[a, y, x] - floors[b, v, u]
                    counts[a, b, COMPARED] += 1
                    counts[a, b, HIGHER] += rise > step + slack
                    counts[a, b, RISE] += rise / TICKS
                    own = levels[a, y, x, _HIGHEST] - floors[a, y, x]
                    other = levels[b, v, u, _HIGHEST] - floors[b, v, u]
                    if min(own, other) > _TREES:
                        counts[a, b, WOODED] += 1
                        counts[a, b, THRICE_AS_TALL] += own > _GIANTS and 2.4 < own / other < 4.5
                    is_undecided = days[a] == days[b] or not (days[a] and days[b])
                    # Some vendors put the ground in one file, and all else in another.
                    is_undecided &= is_classed[a] == is_classed[b]
                    if is_same and is_undecided and levels[b, y, x, _COUNT] >= 5:
                        is_felled = own > _TREES + 3 * TICKS + slack and other < _STEP + slack
                        differs[y, x] |= is_felled
                        counts[a, b, DIFFERING] += is_felled
    return counts, differs

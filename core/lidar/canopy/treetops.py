"""Finds the treetops, each with its height and the area of its crown."""

from dataclasses import dataclass

import numpy as np

from ... import limits
from ...errors import StandwiseError
from ...geo.arrays import Array
from ...runtime.jit import i32, kernel, u32
from ...runtime.run import Run
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Box, Job
from ..engine.lidarpass import lidar_pass
from ..options import LidarOptions
from ..points import TICKS
from .density import FEWEST_PULSES, PulseDensity
from .model import METRES, PIXEL, Canopy
from .peaks import offsets_within, peaks

# Trees in the open grow wide crowns with several peaks. So the window's radius (m) grows by the
# share of ground that shows within _AROUND pixels, and less of the unsmoothed detail counts.
_LEAST_RADIUS, _AROUND = 0.9, 10
_MOST_DETAIL, _OPEN = 0.4, 0.4
_OFFSETS = offsets_within(_LEAST_RADIUS + 1)
_LENGTHS = np.append(np.sqrt(_OFFSETS[:, 2]) * METRES, np.inf)
_GROUND = 2.0  # m; anything lower
_WIDEST_CROWN = 12  # pixels from its top
_CROWN_BASE = 0.5  # of the top's height
_ROW_BITS = 32


@dataclass(frozen=True)
class Treetops:
    xy: Array
    heights: Array
    crown_areas: Array


class TreetopJob(Job[Block]):
    margin = (_WIDEST_CROWN + int(_OFFSETS[:, 0].max()) + _AROUND + 2) * PIXEL

    def cache_key(self, box: Box) -> str:
        return "all"

    def measure(self, block: Block) -> dict[str, Array]:
        """The tops in and around the block, each with its crown's pixels in the block itself."""
        canopy = Canopy.of(block, self.margin)
        openness = _openness(canopy.highest)
        rows, columns, steps = peaks(
            _detailed(canopy.heights, canopy.highest, openness), _OFFSETS
        ).T
        is_top = _LENGTHS[steps] > _LEAST_RADIUS + openness[rows, columns]
        tops = _on_returns(canopy.heights, canopy.highest, rows[is_top], columns[is_top])
        rows, columns, centimetres = tops.T
        pixels = _crown_pixels(canopy.heights, tops, canopy.own)
        top, bottom, left, right = canopy.own
        is_own = (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)
        south, east = (
            (at + own) // PIXEL
            for at, own in zip(block.corner[::-1], (canopy.north, canopy.west), strict=True)
        )
        found = np.column_stack([rows + south, columns + east, centimetres, pixels, is_own])[
            is_own | (pixels > 0)
        ]
        return {"tops": found.astype(np.int32), "density": canopy.density}


def find_treetops(delivery: Delivery, options: LidarOptions, run: Run) -> Treetops:
    # A stray point can widen a tile's bounds, but not add to its points.
    spans = (delivery.boxes[:, 2:] - delivery.boxes[:, :2]).prod(axis=1) * delivery.unit**2
    land = np.minimum(spans, [tile.count / FEWEST_PULSES for tile in delivery.tiles])
    limits.TREETOP_LAND.check(land.sum() / 10_000)
    with lidar_pass(delivery, delivery.lattice(20), [TreetopJob()], options, run) as found:
        density = PulseDensity.of(found.results.take_all("density"))
        tops = np.concatenate([np.empty((0, 5), np.int32), *found.results.take_all("tops")])
    if cause := density.too_sparse():
        advice = "For stems per hectare, run an inventory with field plots."
        if density.high < FEWEST_PULSES / 2:
            raise StandwiseError(f"{cause} {advice}")
        run.warn("lidar", f"{cause} There, many treetops are missed or too low.", advice)
    # A crown on a block's edge is in several blocks.
    places = (tops[:, 0].astype(np.int64) << _ROW_BITS) + tops[:, 1]
    number = np.unique(places, return_inverse=True)[1]
    own = np.flatnonzero(tops[:, 4])
    first = own[np.unique(number[own], return_index=True)[1]]
    areas = np.maximum(np.bincount(number, tops[:, 3])[number[first]], 1) * METRES**2
    xy = (tops[first, 1::-1] + 0.5) * [PIXEL, -PIXEL] / (TICKS * delivery.unit)
    return Treetops(xy, tops[first, 2] / 100, areas)


@kernel
def _openness(highest: Array) -> Array:
    """Of the pixels with returns in a square around each, the share that show only the ground."""
    rows, columns = highest.shape
    shares, side = np.zeros((rows, columns), np.float32), 2 * _AROUND + 1
    # Both counts in one number: the pixels in its upper half, and those of ground in its lower
    counts, running = np.zeros(columns, np.int32), np.zeros(columns + 1, np.int64)
    for y in range(rows):
        entering, leaving, leaves = highest[y], highest[max(y - side, 0)], i32(y >= side)
        for x in range(u32(0), u32(columns)):
            counts[x] += _counted(entering[x]) - leaves * _counted(leaving[x])
        if y >= side - 1:
            for x in range(columns):
                running[x + 1] = running[x] + counts[x]
            out, ahead = shares[y - _AROUND, _AROUND:], running[side:]
            for x in range(u32(0), u32(columns + 1 - side)):
                both = i32(ahead[x] - running[x])
                out[x] = np.float32(i32(both & 0xFFFF)) / np.float32(i32(max(both >> 16, 1)))
    return shares


@kernel
def _counted(height: np.float32) -> int:
    return i32((height >= 0) * (0x10000 + (height < np.float32(_GROUND))))


@kernel
def _detailed(heights: Array, highest: Array, openness: Array) -> Array:
    """Smoothing merges close tops, so some of each pixel's own height is given back."""
    surface, zero, one = np.empty_like(heights), np.float32(0), np.float32(1)
    for y in range(len(heights)):
        smooth, raw, bare, out = heights[y], highest[y], openness[y], surface[y]
        for x in range(u32(0), u32(len(out))):
            weight = np.float32(_MOST_DETAIL) * max(one - bare[x] * np.float32(1 / _OPEN), zero)
            out[x] = smooth[x] + weight * max(raw[x] - smooth[x], -one)
    return surface


@kernel
def _on_returns(heights: Array, highest: Array, rows: Array, columns: Array) -> Array:
    """Rows of row, column and centimetres: of the highest return at each peak or beside it.

    A peak on the lidar's edge is left out, because its crown may rise further beyond.
    """
    tops, count = np.empty((len(rows), 3), np.int64), 0
    for peak in range(len(rows)):
        y, x = rows[peak], columns[peak]
        if min(heights[y - 1, x], heights[y + 1, x], heights[y, x - 1], heights[y, x + 1]) >= 0:
            row, column = y, x
            for step in range(9):
                if highest[y + step // 3 - 1, x + step % 3 - 1] > highest[row, column]:
                    row, column = y + step // 3 - 1, x + step % 3 - 1
            if highest[row, column] < heights[y, x] - 1:  # They passed through the crown.
                row, column = y, x
            height = max(highest[row, column], heights[row, column])
            tops[count, 0], tops[count, 1], tops[count, 2] = row, column, round(100 * height)
            count += 1
    return tops[:count]


@kernel
def _crown_pixels(heights: Array, tops: Array, own: tuple[int, int, int, int]) -> Array:
    """A pixel belongs to the nearest top, of those that it is not too far below."""
    top, bottom, left, right = own
    # The squared distance above the top's number, so that the least wins
    none = i32(2**31 - 1)
    owners = np.full(heights.shape, none, np.int32)
    for number in range(len(tops)):
        y, x, base = (
            tops[number, 0],
            tops[number, 1],
            np.float32(tops[number, 2] * _CROWN_BASE / 100),
        )
        first, last = max(x - _WIDEST_CROWN, left), min(x + _WIDEST_CROWN + 1, right)
        for row in range(max(y - _WIDEST_CROWN, top), min(y + _WIDEST_CROWN + 1, bottom)):
            line, out, down = heights[row, first:], owners[row, first:], i32((row - y) ** 2)
            for step in range(u32(0), u32(max(last - first, 0))):
                across = i32(first - x + step)
                squared = i32(down + across * across)
                fits = (squared <= _WIDEST_CROWN**2) & (line[step] >= base)
                out[step] = min(out[step], i32((squared << 20) + number) if fits else none)
    pixels = np.zeros(len(tops) + 1, np.int64)
    for row in range(top, bottom):
        for column in range(left, right):
            pixels[min(owners[row, column] & 0xFFFFF, len(tops))] += 1
    return pixels[:-1]

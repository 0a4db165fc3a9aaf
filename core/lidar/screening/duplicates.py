"""Finds the points that more than one file holds."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel
from ..points import DUPLICATE, GROUND, USABLE


@kernel
def mark_duplicates(points: Array, starts: Array, fates: Array, originals: Array) -> None:
    """Mark copies of points from earlier files. File f holds points starts[f]:starts[f + 1].

    Twins within one file are two returns, and both stay. A point that any file calls ground is
    ground, so that it does not matter which copy is kept.
    """
    files = len(starts) - 1
    boxes = np.empty((files, 4), np.int64)
    for file in range(files):
        west = north = 2**40
        east = south = -(2**40)
        for row in range(starts[file], starts[file + 1]):
            west, east = min(west, points[row]["east"]), max(east, points[row]["east"])
            north, south = min(north, points[row]["south"]), max(south, points[row]["south"])
        boxes[file, 0], boxes[file, 1], boxes[file, 2], boxes[file, 3] = west, north, east, south

    shared = np.zeros(len(points), np.bool_)
    for file in range(files):
        own = boxes[file]
        for other in range(files):
            west, north, east, south = boxes[other]
            if other == file or west > own[2] or east < own[0] or north > own[3] or south < own[1]:
                continue
            for row in range(starts[file], starts[file + 1]):
                x, y = points[row]["east"], points[row]["south"]
                shared[row] |= (west <= x) & (x <= east) & (north <= y) & (y <= south)

    size, candidates = 2, shared.sum()
    while size < 2 * candidates:
        size *= 2
    kept = np.full(size, -1, np.int32)
    last_seen_in = np.empty(size, np.int32)
    for file in range(files):
        for row in range(starts[file], starts[file + 1]):
            if not shared[row] or fates[row] != USABLE:
                continue
            point = points[row]
            mixed = (point["east"] * 73856093 + point["south"]) * 19349663 + point["stamp"]
            slot = (mixed * 0x2545F4914F6CDD1D >> 32) & (size - 1)
            while kept[slot] >= 0 and (
                last_seen_in[slot] == file or not _same(points, kept[slot], row)
            ):
                slot = (slot + 1) & (size - 1)
            last_seen_in[slot] = file
            if kept[slot] < 0:
                kept[slot] = row
            else:
                fates[row], originals[row] = DUPLICATE, kept[slot]
                if point["label"] == GROUND:
                    points[kept[slot]]["label"] = GROUND


@inline
def _same(points: Array, first: int, second: int) -> bool:
    a, b = points[first], points[second]
    same_place = a["east"] == b["east"] and a["south"] == b["south"]
    same_pulse = (
        a["stamp"] == b["stamp"] and a["day"] == b["day"] and a["intensity"] == b["intensity"]
    )
    return same_place and same_pulse and a["returns"] == b["returns"]

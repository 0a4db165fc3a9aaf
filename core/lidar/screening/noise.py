"""Finds wild points: birds, and echoes from below the ground."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel, u32
from ..points import GROUND, TICKS, USABLE, WILD

COLUMN = 5 * TICKS
LAYER = 10 * TICKS
MARGIN = 2 * COLUMN
_FEW = 3  # points in the 3 × 3 × 3 voxels around an isolated one
_ENOUGH_TO_JUDGE = 60  # points in the 3 × 3 columns; sparser lidar isolates nothing
_FLOCK_SHARE = 0.02


@inline
def _column(position: int, shift: int) -> int:
    return u32(position + shift) // u32(COLUMN)


@kernel
def mark_isolated(points: Array, fates: Array, corner: tuple[int, int], reach: int) -> None:
    """Mark points that stand alone, and small groups with 20 m of nothing between them and the
    rest. Voxels lie on the global grid; `reach` is how far from the corner points can be.
    """
    lowest, highest = 2**40, -(2**40)
    for row in range(len(points)):
        lowest, highest = min(lowest, points[row]["z"]), max(highest, points[row]["z"])
    if highest - lowest < LAYER:
        return
    before = 16 * COLUMN  # more than any margin
    east_shift, south_shift = corner[0] % COLUMN + before, corner[1] % COLUMN + before
    z_shift = LAYER - lowest // LAYER * LAYER
    side, layers = (reach + before) // COLUMN + 3, (highest + z_shift) // LAYER + 2
    counts = np.zeros((side, side, layers), np.int32)
    ground_counts = np.zeros((side, side), np.int32)
    voxels = np.empty(len(points), np.uint32)
    flat_counts = counts.reshape(-1)
    for row in range(len(points)):
        point = points[row]
        y, x = _column(point["south"], south_shift), _column(point["east"], east_shift)
        layer = u32(point["z"] + z_shift) // u32(LAYER)
        voxels[row] = voxel = u32((y * u32(side) + x) * u32(layers) + layer)
        if fates[row] == USABLE:
            flat_counts[voxel] += 1
            if point["label"] == GROUND:
                ground_counts[y, x] += 1

    # 1: wild unless it is ground; 2: wild even then.
    verdicts = np.zeros((side, side, layers), np.uint8)
    around = np.empty(layers, np.int64)
    found = False
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            if not counts[y, x].any():
                continue
            around[:] = 0
            ground = 0
            for near_y in range(y - 1, y + 2):
                for near_x in range(x - 1, x + 2):
                    ground += ground_counts[near_y, near_x]
                    for layer in range(layers):
                        around[layer] += counts[near_y, near_x, layer]
            total = around.sum()
            if total < _ENOUGH_TO_JUDGE:
                continue
            for layer in range(1, layers - 1):
                if counts[y, x, layer] == 0:
                    continue
                near = around[layer - 1] + around[layer] + around[layer + 1]
                group = _group_size(around, layer)
                if near <= _FEW or group < _FLOCK_SHARE * total:
                    # Under a tall, dense canopy the only ground returns are isolated too.
                    is_high = 2 * around[:layer].sum() > total
                    verdicts[y, x, layer] = 2 if is_high or ground > 3 * near else 1
                    found = True
    if found:
        flat_verdicts = verdicts.reshape(-1)
        for row in range(len(points)):
            verdict = flat_verdicts[voxels[row]]
            if verdict and fates[row] == USABLE:
                if verdict == 2 or points[row]["label"] != GROUND:
                    fates[row] = WILD


@inline
def _group_size(counts: Array, layer: int) -> int:
    """Points in the layers that this one reaches without crossing two empty layers."""
    size = counts[layer]
    for step in (-1, 1):
        other, empty = layer + step, 0
        while 0 <= other < len(counts) and empty < 2:
            empty = 0 if counts[other] else empty + 1
            size += counts[other]
            other += step
    return size

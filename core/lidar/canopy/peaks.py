"""The canopy's local peaks, and how far each is from higher canopy."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel, u32
from .model import LOWEST_TOP, METRES


def offsets_within(metres: float) -> Array:
    """Rows of steps down and across and their squared length, in pixels, nearest first."""
    reach = int(metres / METRES)
    down, across = np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach
    steps = np.column_stack([down, across, down**2 + across**2]).astype(np.int64)
    steps = steps[np.argsort(steps[:, 2], kind="stable")]
    return np.ascontiguousarray(steps[(steps[:, 2] > 0) & (steps[:, 2] <= (metres / METRES) ** 2)])


@kernel
def peaks(heights: Array, offsets: Array) -> Array:
    """Rows of row, column, and the number of the first offset that leads higher.

    That is one past the last if none does. Of equal heights, the first in reading order is higher.
    """
    reach = offsets[:, 0].max()
    found, count = np.empty((heights.size // 4 + 1, 3), np.int64), 0
    is_peak = np.zeros(heights.shape[1], np.bool_)
    for y in range(reach, len(heights) - reach):
        above, line, below = heights[y - 1], heights[y], heights[y + 1]
        for x in range(u32(1), u32(len(line) - 1)):
            left, right = x - u32(1), x + u32(1)
            earlier = max(above[left], above[x], above[right], line[left], np.float32(LOWEST_TOP))
            later = max(line[right], below[left], below[x], below[right])
            is_peak[x] = (line[x] > earlier) & (line[x] >= later)
        for x in range(reach, len(line) - reach):
            if is_peak[x]:
                step = 8
                while step < len(offsets):
                    down, across = offsets[step, 0], offsets[step, 1]
                    other = heights[y + down, x + across]
                    if other > line[x] or (other == line[x] and (down, across) < (0, 0)):
                        break
                    step += 1
                found[count, 0], found[count, 1], found[count, 2] = y, x, step
                count += 1
    return found[:count]

"""Which polygons share land. GEOS takes longer over this than the model takes over the cells."""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel


@kernel
def shared_areas(edges: Array, starts: Array, boxes: Array, least: float) -> Array:
    """Rows of (first, second, shared area). Polygon p has edges[starts[p]:starts[p + 1]]."""
    order = np.argsort(boxes[:, 0], kind="mergesort")
    found = [(0.0, 0.0, 0.0)]
    for position, first in enumerate(order):
        for second in order[position + 1 :]:
            if not boxes[second, 0] < boxes[first, 2]:
                break
            if boxes[second, 1] < boxes[first, 3] and boxes[first, 1] < boxes[second, 3]:
                span = (boxes[second, 0], min(boxes[first, 2], boxes[second, 2]))
                own = edges[starts[first] : starts[first + 1]]
                other = edges[starts[second] : starts[second + 1]]
                area = _shared_area(own, other, span, boxes[first, 1])
                if area > least:
                    found.append((float(first), float(second), area))
    return np.array(found)[1:]


@kernel
def _shared_area(own: Array, other: Array, span: tuple[float, float], base: float) -> float:
    """A polygon is a signed sum of the strips under its edges, so two share a double sum.

    That has no special cases, so shared borders and corners need no care.
    """
    near, count = np.empty(len(other), np.int64), 0
    for edge in range(len(other)):
        if (
            min(other[edge, 0], other[edge, 2]) < span[1]
            and max(other[edge, 0], other[edge, 2]) > span[0]
        ):
            near[count] = edge
            count += 1
    total = 0.0
    for edge in range(len(own)):
        ax, ay, bx, by = own[edge, 0], own[edge, 1] - base, own[edge, 2], own[edge, 3] - base
        if min(ax, bx) >= span[1] or max(ax, bx) <= span[0]:
            continue
        for slot in range(count):
            cx, dx = other[near[slot], 0], other[near[slot], 2]
            left, right = max(min(ax, bx), min(cx, dx)), min(max(ax, bx), max(cx, dx))
            if left >= right:
                continue
            cy, dy = other[near[slot], 1] - base, other[near[slot], 3] - base
            own_slope, other_slope = (by - ay) / (bx - ax), (dy - cy) / (dx - cx)
            own_left, own_right = ay + own_slope * (left - ax), ay + own_slope * (right - ax)
            start = own_left - cy - other_slope * (left - cx)
            end = own_right - cy - other_slope * (right - cx)
            # The mean of the lower of two lines: the first, less its mean excess over the other.
            if start * end >= 0:
                excess = max(start + end, 0.0) / 2
            else:
                excess = max(start, end) ** 2 / (2 * abs(start - end))
            under = (right - left) * ((own_left + own_right) / 2 - excess)
            total += under if (bx > ax) == (dx > cx) else -under
    return total

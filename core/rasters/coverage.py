"""The exact share of each cell that lies inside a polygon."""

import numpy as np

from ..geo.arrays import Array
from ..geo.grid import Grid
from ..runtime.jit import kernel

_NEGLIGIBLE = 1e-9  # of a cell; running sums leave about this much behind
WHOLE = 1 - 1e-4  # A border that leaves more of a cell than this does not cut it.


def in_cells(edges: Array, grid: Grid) -> Array:
    return np.ascontiguousarray(grid.in_cells(edges.reshape(-1, 2)).reshape(-1, 4))


@kernel
def covered_cells(edges: Array, window: tuple[int, ...]) -> tuple[Array, Array]:
    """The window's cells that a polygon covers, counted row by row, and its share of each.

    `edges` are those of shapes.edges, in cells. Each adds the area east of it, with the sign of
    its direction, as differences that a running sum along the row turns into shares.
    """
    first_column, first_row, columns, rows = window
    west = max(int(np.floor(max(edges[:, 0].min(), -1e9))), first_column)
    east = min(int(np.ceil(min(edges[:, 0].max(), 1e9))), first_column + columns)
    north = max(int(np.floor(max(edges[:, 1].min(), -1e9))), first_row)
    south = min(int(np.ceil(min(edges[:, 1].max(), 1e9))), first_row + rows)
    width, height = max(east - west, 0), max(south - north, 0)
    steps = np.zeros((height, width + 2))
    for edge in range(len(edges)):
        x0, y0 = edges[edge, 0] - west, edges[edge, 1] - north
        x1, y1 = edges[edge, 2] - west, edges[edge, 3] - north
        sign = 1.0
        if y0 > y1:
            x0, y0, x1, y1, sign = x1, y1, x0, y0, -1.0
        if y0 == y1 or y1 <= 0 or y0 >= height or min(x0, x1) >= width:
            continue
        slope = (x1 - x0) / (y1 - y0)
        for row in range(int(max(y0, 0.0)), int(np.ceil(min(y1, height)))):
            top, bottom = max(y0, row), min(y1, row + 1)
            upper, lower = x0 + (top - y0) * slope, x0 + (bottom - y0) * slope
            start, end, rise = min(upper, lower), max(upper, lower), sign * (bottom - top)
            if end <= 0 or end - start < 1e-12:
                place = min(max(start, 0.0), width)
                steps[row, int(place)] += rise * (1 - place % 1)
                steps[row, int(place) + 1] += rise * (place % 1)
                continue
            steps[row, 0] += rise * max(-start, 0.0) / (end - start)
            for column in range(int(min(max(start, 0.0), width)), int(np.ceil(min(end, width)))):
                left, right = max(start, column), min(end, column + 1)
                part, middle = rise * (right - left) / (end - start), (left + right) / 2 - column
                steps[row, column] += part * (1 - middle)
                steps[row, column + 1] += part * middle
    positions, shares = np.empty(width * height, np.int64), np.empty(width * height)
    count = 0
    for row in range(height):
        share = 0.0
        for column in range(width):
            share += steps[row, column]
            if share > _NEGLIGIBLE:
                positions[count] = (
                    (north + row - first_row) * columns + west + column - first_column
                )
                shares[count] = min(share, 1.0)
                count += 1
    return positions[:count].copy(), shares[:count].copy()

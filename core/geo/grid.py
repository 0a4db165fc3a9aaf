"""The cells of a north-up raster."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .. import limits
from .arrays import Array


class Window(NamedTuple):
    column: int
    row: int
    columns: int
    rows: int

    def widened(self, cells: int) -> "Window":
        return Window(
            self.column - cells, self.row - cells, self.columns + 2 * cells, self.rows + 2 * cells
        )


@dataclass(frozen=True)
class Grid:
    """Lengths are in the units of `crs`.

    >>> Grid(100, 60, 20, 20, columns=3, rows=2).box.tolist()
    [100, 20, 160, 60]
    """

    left: float
    top: float
    cell_width: float
    cell_height: float
    columns: int
    rows: int
    crs: str = ""

    @property
    def box(self) -> Array:
        right = self.left + self.columns * self.cell_width
        return np.array([self.left, self.top - self.rows * self.cell_height, right, self.top])

    @property
    def centre(self) -> Array:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def geotransform(self) -> tuple[float, ...]:
        return (self.left, self.cell_width, 0, self.top, 0, -self.cell_height)

    def part(self, window: Window) -> "Grid":
        return replace(
            self,
            left=self.left + window.column * self.cell_width,
            top=self.top - window.row * self.cell_height,
            columns=window.columns,
            rows=window.rows,
        )

    def window_at(self, tile_row: int, tile_column: int, side: int) -> Window:
        column, row = tile_column * side, tile_row * side
        return Window(column, row, min(side, self.columns - column), min(side, self.rows - row))

    def windows(self, side: int = 256) -> list[Window]:
        check_cell_count(self.columns * self.rows)
        return [
            self.window_at(row, column, side)
            for row in range(-(-self.rows // side))
            for column in range(-(-self.columns // side))
        ]

    def centres(self, columns: Array, rows: Array) -> Array:
        x = self.left + (columns + 0.5) * self.cell_width
        y = self.top - (rows + 0.5) * self.cell_height
        return np.column_stack([x, y])

    def in_cells(self, xy: Array) -> Array:
        """Fractional column and row of each point."""
        return (xy - [self.left, self.top]) / [self.cell_width, -self.cell_height]


def check_cell_count(cells: float) -> None:
    limits.CELLS.check(cells, "The raster would have")

"""The cells on which a new plot may lie, and keeping plots clear of one another."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Window
from ..geo.statistics import running_sample
from ..rasters.mask import Mask, Polygons
from ..rasters.stack import Stack, StackBand
from ..recipe import open_ground_indicator
from ..runtime.run import Run


@dataclass(frozen=True)
class Candidates:
    cells: Array  # columns and rows of a random part of the eligible cells
    x: Array
    eligible: int


def candidates(
    stack: Stack,
    bands: list[StackBand],
    mask: Mask,
    edge: float,
    most: int,
    seed: int,
    run: Run,
    areas: Polygons | None = None,
) -> Candidates:
    """With `areas`, only cells in those count, and `x` holds the number of each one's area."""
    from scipy.ndimage import distance_transform_edt

    grid = stack.grid
    sides = (crs_tools.axis_scales(grid.centre, grid.crs) * [grid.cell_width, grid.cell_height])[
        ::-1
    ]
    rim = int(edge / sides.min()) + 1
    indicator = open_ground_indicator({band.name: band.recipe for band in bands})

    def eligible(window: Window) -> Array:
        """Rows of a random draw, the column, the row and the predictors."""
        wider = window.widened(rim)
        values = stack.read(bands, wider, [band.is_class for band in bands])
        forest = np.isfinite(values).all(axis=0) & mask.kept(grid.part(wider)) & values.any(axis=0)
        if indicator:
            forest &= values[[band.name for band in bands].index(indicator[0])] > indicator[1]
        forest = forest.reshape(wider.rows, wider.columns)
        if not forest.all():  # The edge lies half a cell before the next centre.
            forest &= distance_transform_edt(forest, sides) >= edge + sides.max() / 2
        if areas:
            values = areas.under(grid.part(wider))[None]
            forest &= values.reshape(forest.shape) >= 0
        rows, columns = np.nonzero(forest[rim:-rim, rim:-rim])
        x = values[:, (rows + rim) * wider.columns + columns + rim].T
        draws = np.random.default_rng([seed, *window]).random(len(rows))
        return np.column_stack([draws, columns + window.column, rows + window.row, x])

    kept, count = np.empty((0, 3 + (1 if areas else len(bands)))), 0
    for found in run.map(eligible, grid.windows()):
        count += len(found)
        kept = running_sample(kept, found, most)
    return Candidates(kept[:, 1:3], kept[:, 3:], count)


class Spacing:
    """The places that are taken, in metres."""

    def __init__(self, distance: float, taken: Array) -> None:
        self._distance = distance
        self._squares: defaultdict[tuple[int, int], list[Sequence[float]]] = defaultdict(list)
        for x, y in taken[np.isfinite(taken).all(axis=1)].tolist():
            self._squares[int(x // distance), int(y // distance)].append((x, y))

    def take_first(self, places: Array, rows: Array, count: int = 1) -> list[int]:
        """The first of these rows whose places are free, or as many as there are."""
        found: list[int] = []
        for row in rows:
            if len(found) == count:
                break
            x, y = place = places[row].tolist()
            column, line = int(x // self._distance), int(y // self._distance)
            near = product(range(column - 1, column + 2), range(line - 1, line + 2))
            others = (other for square in near for other in self._squares.get(square, ()))
            if all(math.dist(place, other) >= self._distance for other in others):
                self._squares[column, line].append(place)
                found.append(int(row))
        return found

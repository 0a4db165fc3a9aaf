"""Metrics for each stand's part of the cells that its border cuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...geo.arrays import Array, touching
from ...rasters.coverage import WHOLE, covered_cells
from ...rasters.parts import CellParts
from ...runtime.jit import kernel
from ...shapes import boxes, edges
from ..engine.block import Block
from ..points import TICKS, Lattice, boxes_to_ticks, to_ticks
from ..screening.coverage import Coverage, rounded_up
from .clips import in_polygon
from .definitions import MetricSet
from .sorting import ROW_BITS

_PROBES = 20  # across a cell


@dataclass(frozen=True)
class Borders:
    edges: list[Array]  # of each stand, in ticks
    boxes: Array  # in ticks
    centres: Array  # on the map

    @classmethod
    def of(cls, polygons: Sequence[Any], unit: float) -> "Borders":
        solid = [polygon for polygon in polygons if polygon]
        outlines = [to_ticks(edges(each).reshape(-1, 2), unit).reshape(-1, 4) for each in solid]
        centres = np.reshape([polygon.Centroid().GetPoint_2D() for polygon in solid], (-1, 2))
        return cls(outlines, boxes_to_ticks(boxes(solid), unit), centres)

    def measure(
        self, block: Block, keys: Array, starts: Array, coverage: Coverage, metrics: MetricSet
    ) -> Array:
        """A row for each part, from the keys of the block's points by cell.

        It has the stand, the cell's column and row, its share of the cell, its covered share, and
        then the metrics.
        """
        lattice, rows, part_keys, sizes = block.settings.lattice, [], [], []
        side, (across, down) = lattice.cells_per_block, lattice.cell_edges(block.key)
        covered = coverage.shares(across, down).ravel()
        for stand in np.flatnonzero(touching(self.boxes, lattice.box(block.key))).tolist():
            outline = self.edges[stand] - block.corner * 2
            in_cells = (outline - [across[0], down[0]] * 2) / lattice.cell
            cells, shares = covered_cells(in_cells, (0, 0, side, side))
            is_cut = (shares < WHOLE) & (np.diff(starts)[cells] > 0)
            cells, shares = cells[is_cut], shares[is_cut]
            y, x = np.divmod(cells, side)
            spans = np.column_stack([across[x], down[y], down[y + 1]])
            inside, counts = _keys_inside(block.points, keys, starts, cells, spans, outline)
            seen = covered[cells]
            for part in np.flatnonzero(seen < 1).tolist():
                seen[part] = _covered_share(coverage, outline, spans[part], lattice, seen[part])
            places = (x + block.key[1] * side, y + block.key[0] * side)
            rows.append(np.column_stack([np.full(len(cells), stand), *places, shares, seen]))
            part_keys.append(inside)
            sizes.append(counts)
        if not rows:
            return np.empty((0, 5 + len(metrics.names)))
        part_starts = np.append(0, np.cumsum(np.concatenate(sizes)))
        values = metrics.of_keys(block.points, np.concatenate(part_keys), part_starts)
        return np.hstack([np.concatenate(rows), values.T])

    def parts(
        self, rows: Array, names: list[str], lattice: Lattice, unit: float, grid: str
    ) -> CellParts:
        ticks = [lattice.east, lattice.south] + (rows[:, 1:3] + 0.5) * lattice.cell
        places = np.hstack([ticks * [1, -1] / (TICKS * unit), self.centres[rows[:, 0].astype(int)]])
        metrics = dict(zip(names, rows[:, 5:].T, strict=True))
        return CellParts(places, rows[:, 3], rows[:, 4], metrics, grid)


def _covered_share(
    coverage: Coverage, outline: Array, span: Array, lattice: Lattice, otherwise: float
) -> float:
    steps = (np.arange(_PROBES) + 0.5) * lattice.cell / _PROBES
    east, south = (axis.ravel() for axis in np.meshgrid(span[0] + steps, span[1] + steps))
    inside = in_polygon(_bearing_on(outline, span), east, south)
    covered = coverage.at(east[inside], south[inside])
    return float(rounded_up(covered.mean())) if len(covered) else otherwise


@kernel
def _bearing_on(outline: Array, span: Array) -> Array:
    """The edges that a line eastward from a cell can cross. `span` is its west, north and south."""
    kept, count = np.empty(len(outline), np.int64), 0
    for edge in range(len(outline)):
        x0, y0, x1, y1 = outline[edge, 0], outline[edge, 1], outline[edge, 2], outline[edge, 3]
        if max(x0, x1) >= span[0] - 1 and max(y0, y1) >= span[1] - 1 and min(y0, y1) <= span[2] + 1:
            kept[count], count = edge, count + 1
    return outline[kept[:count]]


@kernel
def _keys_inside(
    points: Array, keys: Array, starts: Array, cells: Array, spans: Array, outline: Array
) -> tuple[Array, Array]:
    """The keys of these cells' points that are inside the outline, and how many in each cell."""
    found = np.empty((starts[cells + 1] - starts[cells]).sum() + 1, np.int64)
    counts, total = np.empty(len(cells), np.int64), 0
    for part, cell in enumerate(cells):
        own = keys[starts[cell] : starts[cell + 1]]
        east, south, before = np.empty(len(own)), np.empty(len(own)), total
        for slot, key in enumerate(own):
            east[slot], south[slot] = (
                points[key & ROW_BITS]["east"],
                points[key & ROW_BITS]["south"],
            )
        for slot, is_in in enumerate(in_polygon(_bearing_on(outline, spans[part]), east, south)):
            found[total] = own[slot]
            total += is_in
        counts[part] = total - before
    return found[:total], counts

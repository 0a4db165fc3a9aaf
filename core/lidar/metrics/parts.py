"""Metrics for each stand's part of the cells that its border cuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...geo.arrays import Array, rows_touching
from ...rasters.coverage import WHOLE, covered_cells
from ...rasters.parts import CellParts
from ...runtime.jit import kernel
from ...shapes import boxes, edges
from ..canopy.sums import CanopyPixels
from ..engine.block import Block
from ..engine.job import Box
from ..points import TICKS, Lattice, boxes_to_ticks, to_ticks
from ..screening.coverage import Coverage, rounded_up
from .clips import in_polygon
from .definitions import MetricSet
from .sorting import ROW_BITS

_PROBES = 20  # across a cell
# Crowns lean across a border, but a tree belongs to the stand that holds its stem.
OVERHANG = 5 * TICKS // 4
# Beside a border on whole metres, pixels' centres lie at just that distance.
_PIXEL_OVERHANG = OVERHANG + TICKS // 100
_LEAST_KEPT = 0.4  # of a part's points; a narrower part keeps those along its border too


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

    def near(self, box: Box) -> Array:
        return rows_touching(self.boxes, box)

    def measure(
        self,
        block: Block,
        keys: Array,
        starts: Array,
        coverage: Coverage,
        covered: Array,
        metrics: MetricSet,
        pixels: CanopyPixels | None,
    ) -> Array:
        """A row for each part, from the points' keys and the covered share, both by cell.

        It has the stand's place among those near the block, the cell's column and row, its share of
        the cell, its covered share, and then the metrics.
        """
        lattice, rows, part_keys, sizes = block.settings.lattice, [], [], []
        sums: list[Array] = []
        side, (across, down) = lattice.cells_per_block, lattice.cell_edges(block.key)
        for place, stand in enumerate(self.near(lattice.box(block.key)).tolist()):
            outline = self.edges[stand] - block.corner * 2
            in_cells = (outline - [across[0], down[0]] * 2) / lattice.cell
            cells, shares = covered_cells(in_cells, (0, 0, side, side))
            is_cut = (shares < WHOLE) & (np.diff(starts)[cells] > 0)
            cells, shares = cells[is_cut], shares[is_cut]
            y, x = np.divmod(cells, side)
            spans = np.column_stack([across[x], down[y], across[x + 1], down[y + 1]])
            inside, counts = _keys_inside(
                block.points, keys, starts, cells, spans, outline, OVERHANG
            )
            seen = covered[cells]
            for part in np.flatnonzero(seen < 1).tolist():
                seen[part] = _covered_share(coverage, outline, spans[part], lattice, seen[part])
            places = (x + block.key[1] * side, y + block.key[0] * side)
            rows.append(np.column_stack([np.full(len(cells), place), *places, shares, seen]))
            part_keys.append(inside)
            sizes.append(counts)
            sums += [_canopy_inside(pixels, outline, span) for span in spans] if pixels else []
        if not rows:
            return np.empty((0, 5 + len(metrics.names)))
        part_starts = np.append(0, np.cumsum(np.concatenate(sizes)))
        values = metrics.of_keys(block.points, np.concatenate(part_keys), part_starts)
        if sums:
            metrics.add_canopy(values, np.array(sums), np.diff(part_starts) > 0)
        return np.hstack([np.concatenate(rows), values.T])

    def parts(
        self, rows: Array, names: list[str], lattice: Lattice, unit: float, grid: str
    ) -> CellParts:
        ticks = [lattice.east, lattice.south] + (rows[:, 1:3] + 0.5) * lattice.cell
        places = np.hstack(
            [ticks * [1, -1] / (TICKS * unit), self.centres[rows[:, 0].astype(np.int64)]]
        )
        metrics = dict(zip(names, rows[:, 5:].T, strict=True))
        return CellParts(places, rows[:, 3], rows[:, 4], metrics, grid)


def _canopy_inside(pixels: CanopyPixels, outline: Array, span: Array) -> Array:
    """A sliver that holds no pixel's centre takes the whole cell's."""
    sums = pixels.of_chosen(
        span, lambda east, south: _of_stand(outline, span, east, south, _PIXEL_OVERHANG)
    )
    return (
        sums if sums[0] else pixels.of_chosen(span, lambda east, _south: np.ones(len(east), bool))
    )


def _covered_share(
    coverage: Coverage, outline: Array, span: Array, lattice: Lattice, otherwise: float
) -> float:
    steps = (np.arange(_PROBES) + 0.5) * lattice.cell / _PROBES
    east, south = (axis.ravel() for axis in np.meshgrid(span[0] + steps, span[1] + steps))
    inside = in_polygon(_near(outline, span, 1, True), east, south)
    covered = coverage.at(east[inside], south[inside])
    return float(rounded_up(np.asarray(covered.mean()))) if len(covered) else otherwise


@kernel
def _near(outline: Array, box: Array, margin: int, eastward: bool) -> Array:
    """The edges that may come so near to a box, or to the strip that runs eastward from it."""
    kept, count = np.empty(len(outline), np.int64), 0
    for edge in range(len(outline)):
        x0, y0, x1, y1 = outline[edge, 0], outline[edge, 1], outline[edge, 2], outline[edge, 3]
        is_level = max(y0, y1) >= box[1] - margin and min(y0, y1) <= box[3] + margin
        if is_level and max(x0, x1) >= box[0] - margin:
            kept[count] = edge
            count += eastward or min(x0, x1) <= box[2] + margin
    return outline[kept[:count]]


@kernel
def _clear_of(outline: Array, east: Array, south: Array, distance: int) -> Array:
    clear = np.ones(len(east), np.bool_)
    for edge in range(len(outline)):
        x0, y0 = outline[edge, 0], outline[edge, 1]
        dx, dy = outline[edge, 2] - x0, outline[edge, 3] - y0
        per_square = 1 / max(dx * dx + dy * dy, 1.0)
        for place in range(len(east)):
            x, y = east[place] - x0, south[place] - y0
            along = min(max((x * dx + y * dy) * per_square, 0.0), 1.0)
            clear[place] &= (x - along * dx) ** 2 + (y - along * dy) ** 2 >= float(distance) ** 2
    return clear


@kernel
def _of_stand(outline: Array, span: Array, east: Array, south: Array, overhang: int) -> Array:
    """Which of the places in a cell count for the stand."""
    inside = in_polygon(_near(outline, span, 1, True), east, south)
    clear = _clear_of(_near(outline, span, overhang, False), east, south, overhang) & inside
    return clear if clear.sum() >= _LEAST_KEPT * inside.sum() else inside


@kernel
def _keys_inside(
    points: Array,
    keys: Array,
    starts: Array,
    cells: Array,
    spans: Array,
    outline: Array,
    overhang: int,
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
        chosen = _of_stand(outline, spans[part], east, south, overhang)
        for slot in range(len(own)):
            found[total] = own[slot]
            total += chosen[slot]
        counts[part] = total - before
    return found[:total], counts

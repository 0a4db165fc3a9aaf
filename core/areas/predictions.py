"""Predicts every cell under the land once, finds its nearest plots, and lists each area's cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .. import limits
from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array, touching
from ..geo.grid import Window
from ..models.cells import PredictorCells
from ..models.model import Model
from ..rasters.coverage import covered_cells, in_cells
from ..runtime.run import Run
from .land import Land
from .references import References

_BATCH_CELLS = 100_000


@dataclass(frozen=True)
class AreaCells:
    """Area a has the cells cells[starts[a]:starts[a + 1]], and covers a share of each."""

    starts: Array
    cells: Array
    shares: Array

    def __len__(self) -> int:
        return len(self.starts) - 1

    def batches(self) -> list[slice]:
        """Runs of areas that hold about equally many cells."""
        cuts = np.flatnonzero(np.diff(self.starts[:-1] // _BATCH_CELLS)) + 1
        return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(self)])]

    def starts_of(self, areas: slice) -> Array:
        return self.starts[areas.start : areas.stop + 1]

    def total(self, values: Array) -> Array:
        """Each area's sum of values that are given by entry."""
        sums = np.zeros(len(self))
        filled = np.diff(self.starts) > 0
        sums[filled] = np.add.reduceat(values, self.starts[:-1][filled])
        return sums

    def merged(self, lists: Sequence[Sequence[int]]) -> "AreaCells":
        """An area for each list of areas, with every cell once."""
        cells, shares = [], []
        for areas in lists:
            spans = [slice(self.starts[area], self.starts[area + 1]) for area in areas]
            every = np.concatenate([self.cells[span] for span in spans])
            first = every.min(initial=2**31 - 1)
            summed = np.bincount(
                every - first, np.concatenate([self.shares[span] for span in spans])
            )
            cells.append(np.flatnonzero(summed))
            shares.append(summed[cells[-1]])
            cells[-1] = (cells[-1] + first).astype(np.int32)
        starts = np.cumsum([0, *map(len, cells)])
        return AreaCells(starts, np.concatenate(cells), np.concatenate(shares).astype(float))


@dataclass(frozen=True)
class CellPredictions:
    area_cells: AreaCells  # of the land's polygons
    places: Array  # by cell: its column and row
    is_open: Array
    extrapolated: Array
    predicted: Array  # of shape (responses, cells)
    drift: Array  # the same
    neighbours: list[Array]  # by response, of shape (cells, k)


def predict_cells(
    model: Model,
    references: list[References],
    source: PredictorCells,
    land: Land,
    k: int,
    run: Run,
) -> CellPredictions:
    grid = source.grid
    inside = np.clip(land.boxes, grid.box[[0, 1, 0, 1]], grid.box[[2, 3, 2, 3]])
    spans = np.prod(inside[:, 2:] - inside[:, :2], axis=1)
    planar = np.nansum(np.fmin(spans, land.square_metres / land.scales)[: land.count])
    limits.CELLS_UNDER_AREAS.check(planar / grid.cell_width / grid.cell_height, "The areas cover")
    searches = {reference.search_key: reference for reference in references}
    outlines = [in_cells(edges, grid) for edges in land.edges]

    def in_window(window: Window) -> dict[Any, Array]:
        near = np.flatnonzero(touching(land.boxes, grid.part(window).box))
        found = [covered_cells(outlines[polygon], tuple(window)) for polygon in near]
        positions = np.concatenate([positions for positions, _ in found])
        wanted = np.zeros(window.rows * window.columns, bool)
        wanted[positions] = True
        cells = source.read(window, wanted)
        number = np.full(len(wanted), -1, np.int32)
        number[cells.positions] = np.arange(len(cells.positions))
        known = number[positions] >= 0
        rows, columns = np.divmod(cells.positions, window.columns)
        count = len(rows)
        piece: dict[Any, Array] = {
            "polygons": np.repeat(near, [len(shares) for _, shares in found])[known].astype(
                np.int32
            ),
            "cells": number[positions][known],
            "shares": np.concatenate([shares for _, shares in found])[known],
            "places": np.column_stack([columns + window.column, rows + window.row]).astype(
                np.int32
            ),
            "is_open": cells.is_open,
            "extrapolated": model.plots.extrapolated(cells.x) & ~cells.is_open,
            "predicted": np.zeros((count, len(references))),
            "drift": np.zeros((count, len(references)), np.float32),
            **{key: np.zeros((count, min(k, len(r.y))), np.int32) for key, r in searches.items()},
        }
        wooded = np.flatnonzero(~cells.is_open)
        for part in run.slices(len(wooded)):
            rows = wooded[part]
            predicted, x = model.predict(cells.x[rows]), model.plots.encode(cells.x[rows])
            piece["predicted"][rows] = predicted.T
            for column, reference in enumerate(references):
                piece["drift"][rows, column] = reference.drift(x, predicted[column])
            for key, reference in searches.items():
                piece[key][rows] = np.maximum(reference.nearest(x, piece[key].shape[1]), 0)
        return piece

    windows = [w for w in grid.windows() if touching(land.boxes, grid.part(w).box).any()]
    pieces, count = [], 0
    for piece in run.map(in_window, windows):
        piece["cells"] += count
        count += len(piece["is_open"])
        pieces.append(piece)
    if not count:
        raise StandwiseError(
            "No area has a cell with data, inside the mask if there is one. "
            + crs_tools.compare_extents(land.crs, {"predictors": grid.box, "areas": land.boxes})
        )
    whole = {key: np.concatenate([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}
    order = np.argsort(whole["polygons"], kind="stable")
    starts = np.cumsum([0, *np.bincount(whole["polygons"], minlength=len(land.polygons))])
    return CellPredictions(
        AreaCells(starts, whole["cells"][order], whole["shares"][order]),
        whole["places"],
        whole["is_open"],
        whole["extrapolated"],
        np.ascontiguousarray(whole["predicted"].T),
        np.ascontiguousarray(whole["drift"].T),
        [whole[reference.search_key] for reference in references],
    )

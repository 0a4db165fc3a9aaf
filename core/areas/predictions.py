"""Predicts every cell and part under the land once, and finds its nearest plots."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from .. import limits
from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array, touching
from ..geo.grid import Window
from ..models.cells import Cells, PredictorCells
from ..models.model import Model
from ..models.treelists.likeness import shares_of_areas
from ..models.validity.plotrange import UNLIKE
from ..rasters.coverage import WHOLE, covered_cells, in_cells
from ..rasters.parts import CellParts
from ..runtime.run import Run
from .intervals.references import References
from .land.areacells import AreaCells
from .land.borders import Entries, PartFinder
from .land.polygons import Land

_SAMPLE_STEP, _SAMPLED_WHOLE, _MOSTLY = 7, 20_000, 0.5
_LEAST_CANOPY = 0.05  # of a stand, for its trees to have sizes


@dataclass(frozen=True)
class CellPredictions:
    # By polygon of the land
    area_cells: AreaCells
    in_doubt: Array  # in cells
    doubts: Array
    is_blended: Array  # whether cells on its border also show the land outside
    # By cell or part
    places: Array  # its column and row
    is_open: Array
    distance: Array  # beyond the plots, as a share of their range
    shortfall: Array  # of its canopy, below that of any plot
    flight: Array  # of shape (2, cells): how it departs from the plots' flight, or NaN
    predicted: Array  # of shape (responses, cells)
    with_blunders: Array  # the same, by the model that has seen them; no rows if there are none
    drift: Array  # of shape (responses, cells)
    neighbours: list[Array]  # by response, of shape (cells, k)
    # By response, its trend in a sample of all forest on the rasters around the areas
    land: Array
    # If the model has trees: how like each plot each polygon is, sparse of shape (polygons, plots)
    likeness: Any

    @property
    def extrapolated(self) -> Array:
        return self.distance > UNLIKE


@dataclass(frozen=True)
class CellPredictor:
    model: Model
    references: list[References]
    source: PredictorCells
    land: Land
    parts: CellParts | None
    k: int
    run: Run
    of_areas: Mapping[int, Array]  # the predictors that are the areas' own fields, by column

    def predict_all(self) -> CellPredictions:
        land, grid = self.land, self.source.grid
        inside = np.clip(land.boxes, grid.box[[0, 1, 0, 1]], grid.box[[2, 3, 2, 3]])
        spans = np.prod(inside[:, 2:] - inside[:, :2], axis=1)
        planar = np.nansum(np.fmin(spans, land.forest_metres / land.scales)[: land.count])
        cell = grid.cell_width * grid.cell_height
        limits.CELLS_UNDER_AREAS.check(planar / cell, "The areas cover")
        outlines = [in_cells(edges, grid) for edges in land.edges]
        finder = PartFinder(self.parts, land, grid) if self.parts else None
        windows = [w for w in grid.windows() if touching(land.boxes, grid.part(w).box).any()]
        lists, tables, count = [], [], 0
        for own, table in self.run.map(lambda w: self._in_window(w, outlines, finder), windows):
            own.cells += count
            own.used[own.used >= 0] += count
            count += len(table["is_open"])
            lists.append(own)
            tables.append(table)
        if not count:
            raise StandwiseError(
                "No area has a cell with data, inside the mask if there is one. "
                + crs_tools.compare_extents(land.crs, {"predictors": grid.box, "areas": land.boxes})
            )
        whole = {key: np.concatenate([each.pop(key) for each in tables]) for key in list(tables[0])}
        joined = [np.concatenate([getattr(e, f.name) for e in lists]) for f in fields(Entries)]
        del lists
        order = np.argsort(joined[0], kind="stable")
        return self._by_polygon(Entries(*(values[order] for values in joined)), whole)

    def _in_window(
        self, window: Window, outlines: list[Array], finder: PartFinder | None
    ) -> tuple[Entries, dict[Any, Array]]:
        source, grid = self.source, self.source.grid
        near = np.flatnonzero(touching(self.land.boxes, grid.part(window).box))
        found = [covered_cells(outlines[polygon], tuple(window)) for polygon in near]
        positions, shares = map(np.concatenate, zip(*found, strict=True))
        polygons = np.repeat(near, [len(each) for each, _ in found]).astype(np.int32)
        wanted = np.zeros(window.rows * window.columns, bool)
        wanted[positions] = True
        step = _SAMPLE_STEP if grid.columns * grid.rows > _SAMPLED_WHOLE else 1
        cells, around = source.read_each(window, [wanted, np.arange(len(wanted)) % step == 0])
        forest = around.x[~around.is_open & (source.covered(around) >= _MOSTLY)]
        trends = {"land": np.column_stack([t(forest) for t in self.model.plots.spanned.trends])}
        numbers = np.full(len(wanted), -1, np.int32)
        numbers[cells.positions] = np.arange(len(cells.positions))
        known = numbers[positions] >= 0
        own, shares = numbers[positions[known]], shares[known]
        covered, is_own = source.covered(cells)[own], shares >= WHOLE
        entries = Entries(polygons[known], own, own.copy(), shares, covered, is_own)
        rows, columns = np.divmod(cells.positions, window.columns)
        places = np.column_stack([columns + window.column, rows + window.row]).astype(np.int32)
        table = self._predicted(cells, places)
        x = cells.x
        if finder and self.parts:
            matches = finder.find(entries.polygons, grid.centres(*places[own].T), shares)
            cut = np.flatnonzero(matches >= 0)
            parts = source.of_parts(cells, own[cut], self.parts, matches[cut])
            self._use_own_values(parts.x, entries.polygons[cut[parts.positions]])
            entries.covered[cut], entries.is_own[cut] = self.parts.covered[matches[cut]], True
            entries.used[cut] = -1
            entries.used[cut[parts.positions]] = len(places) + np.arange(len(parts.positions))
            more = self._predicted(parts, places[own[cut[parts.positions]]])
            table = {key: np.concatenate([values, more[key]]) for key, values in table.items()}
            x = np.vstack([x, parts.x])
        return entries, table | trends | {"likeness": self._likeness(entries, x, table)}

    def _use_own_values(self, x: Array, polygons: Array) -> None:
        """A cell has the species of the stand at its centre, but a part has its own stand's."""
        for column, values in self.of_areas.items():
            own = values[np.array(self.land.owners)[polygons]]
            x[:, column] = np.where(np.isnan(own), x[:, column], own)

    def _likeness(self, entries: Entries, x: Array, table: dict[Any, Array]) -> Array:
        """Rows of polygon, plot and weight."""
        rows = np.flatnonzero(entries.used >= 0)
        rows = rows[~table["is_open"][entries.used[rows]]]
        if self.model.likeness is None or not len(rows):
            return np.empty((0, 3))
        grid, cells = self.source.grid, entries.used[rows]
        polygons, areas = np.unique(entries.polygons[rows], return_inverse=True)
        sizes = self.land.forest_metres / self.land.scales / (grid.cell_width * grid.cell_height)
        shares = shares_of_areas(
            self.model.likeness,
            self.model.plots.encode(np.nan_to_num(x)),
            areas,
            cells,
            (entries.shares * entries.covered)[rows],
            table["places"][cells].astype(np.int64) @ [1, 37],
            sizes[entries.polygons[rows]],
        )
        area, plot = np.nonzero(shares)
        return np.column_stack([polygons[area], plot, shares[area, plot]])

    def _predicted(self, cells: Cells, places: Array) -> dict[Any, Array]:
        model, references, count = self.model, self.references, len(places)
        other = model.with_blunders
        searches = {reference.search_key: reference for reference in references}
        table: dict[Any, Array] = {
            "places": places,
            "is_open": cells.is_open,
            "canopy": self.source.canopy(cells),
            "doubts": self.source.doubts(cells),
            "distance": np.zeros(count, np.float32),
            "shortfall": np.zeros(count, np.float32),
            "flight": self.source.flight_departures(cells).T.astype(np.float32),
            "with blunders": np.zeros((count, len(references) if other else 0)),
            "predicted": np.zeros((count, len(references))),
            "drift": np.zeros((count, len(references)), np.float32),
        }
        for key, reference in searches.items():
            table[key] = np.zeros((count, min(self.k, len(reference.y))), np.int32)
        wooded = np.flatnonzero(~cells.is_open)
        for part in self.run.slices(len(wooded)):
            rows = wooded[part]
            predicted, x = model.predict(cells.x[rows]), model.plots.encode(cells.x[rows])
            table["predicted"][rows] = predicted.T
            table["distance"][rows] = model.plots.spanned.distance(cells.x[rows])
            table["shortfall"][rows] = model.plots.spanned.shortfall(cells.x[rows])
            if other:
                table["with blunders"][rows] = other.predict(cells.x[rows]).T
            for column, reference in enumerate(references):
                table["drift"][rows, column] = reference.drift(x, predicted[column])
            for key, reference in searches.items():
                table[key][rows] = np.maximum(reference.nearest(x, table[key].shape[1]), 0)
        return table

    def _by_polygon(self, entries: Entries, table: dict[Any, Array]) -> CellPredictions:
        owners, grid = np.array(self.land.owners), self.source.grid
        if self.source.flag_bands:
            entries.join_slivers(table["places"], grid)
            entries.follow_owners(owners, table["places"], grid)
        starts = np.cumsum([0, *np.bincount(entries.polygons, minlength=len(owners))])
        shares = entries.shares * entries.covered
        cells = AreaCells(starts, entries.used, shares, shares)
        # Without a metric of cover, a border cell would pass its neighbour's canopy for the area's.
        weights = shares if self.source.knows_cover else shares**5
        has_sizes = cells.total(
            weights * table["canopy"][cells.cells]
        ) >= _LEAST_CANOPY * cells.total(weights)
        if not has_sizes.all():
            cells = replace(cells, sized=shares * has_sizes[owners][entries.polygons])
        doubts, by_polygon = table["doubts"][entries.cells], np.zeros(len(owners), np.uint8)
        np.bitwise_or.at(by_polygon, entries.polygons[doubts > 0], doubts[doubts > 0])
        is_blended = ~entries.is_own & (entries.shares > 1e-3) & (entries.shares < 0.999)
        polygons, plots, weights = table["likeness"].T
        shape = len(owners), len(self.model.plots)
        return CellPredictions(
            cells,
            cells.total(shares * (doubts > 0)),
            by_polygon,
            cells.total(is_blended * 1.0)[owners] > 0,
            table["places"],
            table["is_open"],
            table["distance"],
            table["shortfall"],
            table["flight"].T,
            np.ascontiguousarray(table["predicted"].T),
            table["with blunders"].T,
            np.ascontiguousarray(table["drift"].T),
            [table[reference.search_key] for reference in self.references],
            table["land"].T,
            csr_matrix((weights, (polygons.astype(np.int64), plots.astype(np.int64))), shape),
        )

"""Opens plots and points: from geometries, or from the coordinates in a table's fields."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import limits
from ...errors import StandwiseError, listing
from ...geo import crs as crs_tools
from ...geo.arrays import Array, touching
from ...rasters.reading import Raster, RasterFile
from ...shapes import Shapes
from ...tables import Table
from ...tables.coordinates import CoordinateFields, coordinate_pairs
from ...tables.layer import Layer
from ...tables.summaries import labelled_rows
from ...tables.totalrows import holds_number, without_summaries
from ...tables.waypoints import GPS_CRS
from .call import Call
from .inputs import crs_text, wanted

if TYPE_CHECKING:
    from ...lidar.delivery import Delivery


@dataclass(frozen=True)
class Footprint:
    """The lidar or the raster on which the plots should fall."""

    name: str
    crs: str
    boxes: Array

    @classmethod
    def of_rasters(cls, files: Sequence[RasterFile | None]) -> Footprint | None:
        grid = next((Raster(file).grid for file in files if file), None)
        return cls("the rasters", grid.crs, grid.box[None]) if grid else None

    @classmethod
    def of_lidar(cls, delivery: Delivery) -> Footprint:
        return cls("the lidar", delivery.crs, delivery.boxes)

    def holds_any(self, xy: Array) -> bool:
        points = np.tile(xy, 2)
        return any(touching(points, box).any() for box in self.boxes)


@dataclass(frozen=True)
class PlotReader:
    call: Call
    x_field: str | None
    y_field: str | None
    crs: str

    @classmethod
    def taking(cls, options: dict[str, Any], call: Call) -> PlotReader:
        """Removes its own from the `options`."""
        x, y, crs = (options.pop(key, None) for key in ("x_field", "y_field", "plots_crs"))
        if bool(x) != bool(y):
            raise StandwiseError("Give both X_FIELD and Y_FIELD, or neither.")
        return cls(call, x, y, crs_tools.horizontal(crs_text(crs)))

    def read(
        self,
        value: Any,
        fields: Sequence[Any] = (),
        on: Footprint | None = None,
        *,
        name: str = "PLOTS",
        limit: limits.Limit = limits.PLOTS,
        needs_places: bool = True,
        id_field: str | None = None,
        rivals: Sequence[str] = (),
        has_trees: Callable[[Table], Array] | None = None,
    ) -> Layer:
        """Without rows of totals. `fields` are those that the algorithm will ask for."""
        asked = wanted(fields, id_field, self.x_field, self.y_field)
        layer = self.call.layer(
            value, name, limit, replace(asked, has_places=needs_places, rivals=rivals)
        )
        pairs, table = self._pairs(layer, needs_places), layer.table
        has_geometry = np.array([bool(wkb) for wkb in layer.shapes.wkb], bool)
        # QGIS makes a point of a row of mean coordinates too.
        is_real = has_geometry & ~labelled_rows(table)
        is_real |= has_trees(table) if has_trees else False
        is_placed = holds_number(table, pairs[0].y) if pairs else has_geometry
        # Only a tree list can show that a row without an id is no plot.
        has_substance = is_placed | (has_trees is None)
        layer = without_summaries(layer, is_real, self.call.run, has_substance, id_field, is_placed)
        if pairs:
            shapes = self._points(layer.table, pairs, on, needs_places)
            if shapes:
                return replace(layer, shapes=replace(shapes, operations=self.call.run.operations))
        if self.crs and crs_tools.is_on_earth(layer.shapes.crs):
            if not crs_tools.is_same(self.crs, layer.shapes.crs):
                raise StandwiseError(
                    f"{table.name} is in {crs_tools.name(layer.shapes.crs)}, but PLOTS_CRS is "
                    f"{crs_tools.name(self.crs)}. PLOTS_CRS is only for plots that have no CRS."
                )
        elif layer.has_geometry and not layer.shapes.crs:
            crs = self.crs or (on.crs if on and on.holds_any(layer.shapes.centres()) else "")
            return replace(layer, shapes=replace(layer.shapes, crs=crs))
        return layer

    def _pairs(self, layer: Layer, needs_places: bool) -> list[CoordinateFields]:
        table = layer.table
        if self.x_field and self.y_field:
            named = coordinate_pairs([self.x_field, self.y_field])
            x, y = table.field(self.x_field), table.field(self.y_field)
            return [CoordinateFields(x, y, any(pair.is_geographic for pair in named))]
        pairs = [] if layer.has_geometry else coordinate_pairs(layer.columns)
        if self.crs and len(pairs) > 1:
            is_geographic = crs_tools.is_geographic(self.crs)
            pairs = [pair for pair in pairs if pair.is_geographic == is_geographic] or pairs
        is_clear = len({pair.is_geographic for pair in pairs}) == len(pairs)
        if layer.has_geometry or (pairs and is_clear):
            return pairs
        if needs_places or self.crs:
            table.require_rows()
            raise StandwiseError(
                f"The coordinates in {table.name} could be {listing(pairs)}. Choose them in "
                "X_FIELD and Y_FIELD."
                if pairs
                else f"{table.name} has no geometries, and no fields such as X and Y. Name its "
                f"coordinates in X_FIELD and Y_FIELD. Its fields are {listing(layer.columns, 40)}."
            )
        return []

    def _points(
        self,
        table: Table,
        pairs: list[CoordinateFields],
        on: Footprint | None,
        needs_places: bool,
    ) -> Shapes | None:
        is_asked = needs_places or bool(self.x_field or self.crs)
        extents = {}
        for pair in pairs:
            if not is_asked and any(table.numbers_if_any(f) is None for f in (pair.x, pair.y)):
                continue
            xy = np.column_stack([table.numbers(pair.x), table.numbers(pair.y)])
            known = xy[np.isfinite(xy).all(axis=1)]
            if not len(known):
                continue
            fits_degrees = np.median(np.abs(known)) <= 180
            is_small = fits_degrees and not (pair.is_geographic or self.crs)
            if is_small and not is_asked:  # They may be degrees, or no coordinates at all.
                continue
            crs = self.crs or (GPS_CRS if pair.is_geographic and fits_degrees else "")
            if on and not crs:
                if on.holds_any(known):
                    crs = on.crs
                elif fits_degrees and on.holds_any(crs_tools.transform(known, GPS_CRS, on.crs)):
                    crs = GPS_CRS
                else:
                    extents[str(pair)] = np.tile(known, 2)
                    continue
            self._report(table, pair, crs, is_small)
            return Shapes.of_points(xy, crs)
        if on and extents:
            raise StandwiseError(
                f"The coordinates in {table.name} do not fall on {on.name}. If they are in another "
                "CRS, give it as PLOTS_CRS. "
                + crs_tools.compare_extents(on.crs, {on.name: on.boxes, **extents})
            )
        if needs_places:
            raise StandwiseError(f"In {table.name}, no row has both {pairs[0]}.")
        return None

    def _report(self, table: Table, pair: CoordinateFields, crs: str, is_small: bool) -> None:
        run, cause = self.call.run, f"The places in {table.name} come from {pair}"
        if self.crs or not (crs or is_small):
            run.info(f"{cause}, in {crs_tools.name(crs)}.")
        elif crs:
            cause += f", which are taken to be in {crs_tools.name(crs)}."
            run.note("plots", cause, "If that is wrong, set PLOTS_CRS.")
        else:
            cause += ", which are taken to be metres."
            run.warn("plots", cause, f"If they are degrees, set PLOTS_CRS to {GPS_CRS}.")

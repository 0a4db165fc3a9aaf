"""The areas as sound polygons, and their groups, in which shared land counts once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import limits
from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import Array, compact_groups, joint_box, touching
from ...geo.clipping import inside_mask, sound_polygons
from ...geo.gdal import ogr
from ...runtime.run import Run
from ...shapes import Shapes, boxes, edges, multipolygon
from .overlaps import shared_areas

ESTATE = "estate"
_LEAST_OVERLAP, _NOTABLE_OVERLAP = 1e-3, 1.0  # square metres


@dataclass(frozen=True)
class AreaGroup:
    level: str
    name: str
    members: list[int]  # areas
    pieces: list[int]  # polygons that cover the members without overlap


class Land:
    """Polygons in one CRS: first the areas, then what is left of those that overlap earlier ones.

    Each has its whole outline, and as its polygon only the forest in it. `levels` holds each
    area's label by level. The last group is the whole estate.
    """

    def __init__(
        self,
        shapes: Shapes,
        crs: str,
        levels: Mapping[str, Sequence[str]],
        run: Run,
        mask: Shapes | None = None,
        not_forest: Array | None = None,
    ) -> None:
        limits.AREAS.check(len(shapes))
        self.crs, self.count = crs if crs_tools.is_on_earth(crs) else shapes.crs or crs, len(shapes)
        self.outlines, repaired = sound_polygons(shapes, self.crs, run)
        if not any(self.outlines):
            raise StandwiseError(
                "None of the areas is a polygon that can be placed. Check the layer and its CRS."
            )
        self.repaired = np.array(repaired)
        self.polygons = list(self.outlines)
        if mask is not None:
            self.polygons = inside_mask(self.outlines, mask, self.crs, run)
        for area in np.flatnonzero(False if not_forest is None else not_forest):
            self.polygons[area] = None
        if not any(self.polygons):
            raise StandwiseError("NOT_FOREST holds for every area, so no forest is left.")
        self.owners = list(range(self.count))  # the area that each polygon is a part of
        whole_edges = list(map(_edges, self.outlines))
        self._find_overlaps(whole_edges)

        self._remainders: dict[tuple[int, ...], int] = {}
        everything = [(ESTATE, ["all"] * self.count)]
        self.groups = [
            group for level in [*levels.items(), *everything] for group in self._groups(*level, run)
        ]
        self.edges = [
            whole_edges[n] if n < self.count and polygon is self.outlines[n] else _edges(polygon)
            for n, polygon in enumerate(self.polygons)
        ]
        self.boxes, spans = boxes(self.polygons), boxes(self.outlines)
        # Square metres per square map unit
        self.scales = crs_tools.area_scale((spans[:, :2] + spans[:, 2:]) / 2, self.crs)
        self.square_metres, self.forest_metres = (
            np.nan_to_num([polygon.GetArea() if polygon else 0 for polygon in each] * self.scales)
            for each in (self.outlines, self.polygons)
        )

    def _find_overlaps(self, outlines: list[Array]) -> None:
        spans = boxes(self.outlines)
        scale = crs_tools.area_scale(np.nanmedian(spans[:, :2], axis=0)[None], self.crs)[0]
        starts, solid = np.cumsum([0, *map(len, outlines)]), np.nan_to_num(spans, nan=np.inf)
        shared = shared_areas(np.concatenate(outlines), starts, solid, _LEAST_OVERLAP / scale)
        self._overlaps = np.sort(shared[:, :2].astype(np.int64))
        self.overlapping = np.zeros(self.count, bool)
        self.overlapping[self._overlaps[shared[:, 2] * scale > _NOTABLE_OVERLAP]] = True

    def _groups(self, level: str, labels: Sequence[str], run: Run) -> list[AreaGroup]:
        earlier, members = defaultdict(list), defaultdict(list)
        for first, second in sorted(self._overlaps.tolist()):
            if labels[first] == labels[second]:
                earlier[second].append(first)
        for area, label in enumerate(labels):
            members[label].append(area)
        return [
            AreaGroup(level, label, own, [self._remainder(a, earlier[a], run) for a in own])
            for label, own in sorted(members.items())
        ]

    def _remainder(self, area: int, earlier: list[int], run: Run) -> int:
        if earlier and (area, *earlier) not in self._remainders:
            run.stop_if_cancelled()
            self._remainders[(area, *earlier)] = len(self.owners)
            self.owners.append(area)
            is_whole = all(self.polygons[n] is self.outlines[n] for n in (area, *earlier))
            self.outlines.append(_without(self.outlines, area, earlier))
            rest = self.outlines[-1] if is_whole else _without(self.polygons, area, earlier)
            self.polygons.append(rest)
        return self._remainders[(area, *earlier)] if earlier else area

    def areas_holding(self, xy: Array, crs: str) -> list[list[int]]:
        """For each point, the areas that it lies in."""
        xy, own = crs_tools.transform(xy, crs, self.crs), self.boxes[: self.count]
        found: list[list[int]] = [[] for _ in xy]
        located = np.flatnonzero(np.isfinite(xy).all(axis=1))
        for group in compact_groups(xy[located], 256) if len(located) else ():
            rows = located[group]
            near = np.flatnonzero(touching(own, joint_box(np.tile(xy[rows], 2))))
            near_boxes = own[near]
            for row, (x, y) in zip(rows.tolist(), xy[rows].tolist(), strict=True):
                point = ogr.Geometry(ogr.wkbPoint)
                point.AddPoint_2D(x, y)
                areas = near[touching(near_boxes, (x, y, x, y))].tolist()
                found[row] = [area for area in areas if self.polygons[area].Intersects(point)]
        return found


def points_by_area(areas_of_points: Iterable[Sequence[int]], count: int) -> list[list[int]]:
    """The other way round from `Land.areas_holding`."""
    found: list[list[int]] = [[] for _ in range(count)]
    for point, areas in enumerate(areas_of_points):
        for area in areas:
            found[area].append(point)
    return found


def _edges(polygon: Any) -> Array:
    return edges(polygon) if polygon else np.empty((0, 4))


def _without(polygons: list[Any], own: int, others: list[int]) -> Any:
    rest = polygons[own]
    for other in filter(None, (polygons[number] for number in others)):
        rest = rest and multipolygon([rest.Difference(other)])
    return rest

"""The areas as sound polygons, and their groups, in which shared land counts once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import limits
from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array, compact_groups, connected, joint_box, touching
from ..geo.gdal import ogr
from ..runtime.run import Run
from ..shapes import Shapes, boxes, edges, multipolygon, valid_polygon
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
    """Polygons in one CRS: first the areas, then the unions of those that overlap.

    `levels` holds each area's label by level. The last group is the whole estate.
    """

    def __init__(
        self, shapes: Shapes, crs: str, levels: Mapping[str, Sequence[str]], run: Run
    ) -> None:
        limits.AREAS.check(len(shapes))
        self.crs, self.count = crs or shapes.crs, len(shapes)
        self.polygons: list[Any] = []
        self.edges: list[Array] = []
        repaired = []
        for part in run.slices(self.count, 1000):
            for geometry in Shapes(shapes.wkb[part], shapes.crs).geometries(self.crs):
                polygon, was_invalid = valid_polygon(geometry)
                self._add(polygon)
                repaired.append(was_invalid)
        if not any(self.polygons):
            raise StandwiseError(
                "None of the areas is a polygon that can be placed. Check the layer and its CRS."
            )
        self.repaired = np.array(repaired)
        own_boxes = boxes(self.polygons)
        middle = np.nanmedian(own_boxes[:, :2], axis=0)[None]
        scale = crs_tools.area_scale(middle, self.crs)[0]
        starts = np.cumsum([0, *map(len, self.edges)])
        solid = np.nan_to_num(own_boxes, nan=np.inf)
        shared = shared_areas(np.concatenate(self.edges), starts, solid, _LEAST_OVERLAP / scale)
        self._overlaps = shared[:, :2].astype(int)
        self.overlapping = np.zeros(self.count, bool)
        self.overlapping[self._overlaps[shared[:, 2] * scale > _NOTABLE_OVERLAP]] = True

        self._unions: dict[tuple[int, ...], int] = {}
        everything = [(ESTATE, ["all"] * self.count)]
        self.groups = [
            group for level in [*levels.items(), *everything] for group in self._groups(*level, run)
        ]
        self.boxes = boxes(self.polygons)
        # Square metres per square map unit
        self.scales = crs_tools.area_scale((self.boxes[:, :2] + self.boxes[:, 2:]) / 2, self.crs)
        planar = [np.nan if polygon is None else polygon.GetArea() for polygon in self.polygons]
        self.square_metres = np.nan_to_num(planar * self.scales)

    def _add(self, polygon: Any) -> int:
        self.polygons.append(polygon)
        self.edges.append(np.empty((0, 4)) if polygon is None else edges(polygon))
        return len(self.polygons) - 1

    def _groups(self, level: str, labels: Sequence[str], run: Run) -> list[AreaGroup]:
        pairs = [(a, b) for a, b in self._overlaps.tolist() if labels[a] == labels[b]]
        clusters: defaultdict[str, defaultdict[int, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for area, cluster in enumerate(connected(self.count, pairs).tolist()):
            clusters[labels[area]][cluster].append(area)
        groups = []
        for label, found in sorted(clusters.items()):
            run.stop_if_cancelled()
            members = sorted(area for cluster in found.values() for area in cluster)
            groups.append(
                AreaGroup(level, label, members, [self._union(c) for c in found.values()])
            )
        return groups

    def _union(self, areas: list[int]) -> int:
        if len(areas) == 1:
            return areas[0]
        if tuple(areas) not in self._unions:
            dissolved = multipolygon([self.polygons[area] for area in areas]).UnionCascaded()
            self._unions[tuple(areas)] = self._add(multipolygon([dissolved]))
        return self._unions[tuple(areas)]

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

"""Sound polygons, and the part of each that lies inside a mask."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..runtime.run import Run
from ..shapes import Shapes, boxes, multipolygon, valid_polygon
from . import crs as crs_tools
from .arrays import touching

_MOST_BYTES = 32_000  # in one piece of a mask; GEOS reads a whole polygon for every cut
_ROUNDING = 1e-3  # of an area; what neighbours that were drawn to share a border overlap by
_LARGEST_ROUNDING = 25.0  # square metres


def sound_polygons(shapes: Shapes, crs: str, run: Run) -> tuple[list[Any], list[bool]]:
    """Each shape's land in `crs` or None, and whether it had to be repaired."""
    found: list[tuple[Any, bool]] = []
    for part in run.slices(len(shapes), 1000):
        some = replace(shapes, wkb=shapes.wkb[part])
        found += map(valid_polygon, some.geometries(crs))
    return [polygon for polygon, _ in found], [was_invalid for _, was_invalid in found]


def dissolved(polygons: Sequence[Any]) -> Any:
    return (
        polygons[0]
        if len(polygons) == 1
        else multipolygon([multipolygon(polygons).UnionCascaded()])
    )


def inside_mask(polygons: Sequence[Any], mask: Shapes, crs: str, run: Run) -> list[Any]:
    """None for a polygon of which nothing is left."""
    pieces = [p for whole in sound_polygons(mask, crs, run)[0] if whole for p in _in_pieces(whole)]
    if not pieces:
        raise StandwiseError("The mask has no polygons.")
    spans, own = boxes(pieces), boxes(polygons)
    scale = crs_tools.area_scale(np.nanmedian(own[:, :2], axis=0)[None], crs)[0]
    found = []
    for polygon, box in zip(polygons, own, strict=True):
        run.stop_if_cancelled()
        cuts = (polygon.Intersection(pieces[n]) for n in np.flatnonzero(touching(spans, box)))
        kept = [cut for cut in (multipolygon([each]) for each in cuts) if cut]
        net = dissolved(kept) if kept else None
        least = polygon and min(_ROUNDING * polygon.GetArea(), _LARGEST_ROUNDING / scale)
        found.append(net if net and net.GetArea() > least else None)
    if not any(found):
        raise StandwiseError(
            "No area has land inside the mask. "
            + crs_tools.compare_extents(crs, {"mask": spans, "areas": own})
        )
    return found


def _in_pieces(polygon: Any, depth: int = 0) -> list[Any]:
    if polygon.WkbSize() <= _MOST_BYTES or depth == 20:
        return [polygon]
    box = boxes([polygon])[0]
    axis, halves = int(np.argmax(box[2:] - box[:2])), np.array([box, box])
    halves[0, axis + 2] = halves[1, axis] = (box[axis] + box[axis + 2]) / 2
    cuts = (multipolygon([polygon.Intersection(h)]) for h in Shapes.of_boxes(halves).geometries())
    return [piece for cut in cuts if cut for piece in _in_pieces(cut, depth + 1)]

"""The lines along which a delivery's cells are cut: the stands' borders, inside any mask."""

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import touching
from ...geo.clipping import inside_mask, sound_polygons
from ...runtime.run import Run
from ...shapes import Shapes, boxes
from ..delivery import Delivery
from ..points import boxes_to_ticks
from .parts import Borders


def stand_borders(stands: Shapes, mask: Shapes | None, delivery: Delivery, run: Run) -> Borders:
    polygons = sound_polygons(stands, delivery.crs, run)[0]
    if not any(polygons):
        raise StandwiseError("No stand has a polygon that can be placed. Check the layer's CRS.")
    spans = boxes(polygons)
    in_ticks = boxes_to_ticks(spans, delivery.unit)
    if not any(touching(in_ticks, box).any() for box in delivery.tick_boxes()):
        raise StandwiseError(
            "No stand touches the lidar. "
            + crs_tools.compare_extents(delivery.crs, {"lidar": delivery.boxes, "stands": spans})
        )
    if mask is not None:
        polygons = inside_mask(polygons, mask, delivery.crs, run)
    return Borders.of(polygons, delivery.unit)

"""Ground filters. Each sees one fixed block with its margin, so tiling cannot matter."""

from ...geo.arrays import Array
from ..points import TICKS
from .cloud import Cloud
from .curvature import multiscale_curvature
from .morphology import progressive_morphology, refined_morphology
from .robust import kraus_pfeifer

FILTER_MARGIN = 40 * TICKS


def _both(cloud: Cloud) -> Array:
    first = progressive_morphology(cloud)
    return first[multiscale_curvature(cloud.only(first))]


FILTERS = {
    "auto": refined_morphology,
    "pmf": progressive_morphology,
    "mcc": multiscale_curvature,
    "pmf-mcc": _both,
    "kraus": kraus_pfeifer,
}


def find_ground(
    points: Array, usable: Array, corner: tuple[int, int], size: tuple[int, int], method: str
) -> Array:
    """The rows of the ground points."""
    cloud, rows = Cloud.of(points, usable, corner, size, FILTER_MARGIN)
    return rows[FILTERS[method](cloud)] if len(rows) else rows

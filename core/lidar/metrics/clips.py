"""Clips points to a plot's outline, and tells how much of it they cover."""

from dataclasses import dataclass

import numpy as np

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import Array
from ...plotoutlines import Circle, Polygon, impossible_radius, plot_outlines
from ...runtime.jit import kernel
from ...shapes import Shapes
from ..points import TICKS, to_ticks

MAX_WIDTH = 2_000.0
_NO_EDGES = np.empty((0, 4))
_PROBES = 48  # across a plot, at least


@dataclass(frozen=True)
class PlotClip:
    """A circle, or a polygon if it has edges. In ticks east and south, edges from `centre`."""

    centre: tuple[int, int]
    radius: float  # of a polygon: half its greater extent
    edges: Array
    area: float  # in square metres

    @property
    def box(self) -> Array:
        return np.add(self.centre * 2, np.array([-1, -1, 1, 1]) * (self.radius + 1))

    def holds(self, east: Array, south: Array) -> Array:
        """Which places, in ticks from the centre, are in the plot. A circle has its boundary."""
        if len(self.edges):
            return in_polygon(self.edges, east.astype(float), south.astype(float))
        return east.astype(float) ** 2 + south.astype(float) ** 2 <= self.radius**2

    def covered_share(self, points: Array) -> float:
        """The share of the plot that is in no gap too wide to be chance at this point density."""
        from scipy.ndimage import distance_transform_edt

        pulses = np.count_nonzero(points["returns"] & 15 <= 1) or len(points)
        spacing = min(np.sqrt(self.area / pulses), 2.0) * TICKS
        gap = max(3 * spacing, 2.5 * TICKS)
        step = min(2 * self.radius / _PROBES, max(gap / 3, self.radius / 500))
        half = int((self.radius + gap) / step) + 2
        empty = np.ones((2 * half, 2 * half), bool)
        rows, columns = (
            (points[axis] / step + half).astype(np.int64) for axis in ("south", "east")
        )
        empty[rows, columns] = False
        gap_centres = distance_transform_edt(empty, step) > gap
        # Less one spacing, which is how far the outermost points fall short of a clip's edge.
        in_gap = distance_transform_edt(~gap_centres, step) < gap - spacing
        east, south = np.meshgrid(*[(np.arange(-half, half) + 0.5) * step] * 2)
        inside = self.holds(east.ravel(), south.ravel())
        return 1 - float(in_gap.ravel()[inside].mean()) if inside.any() else 1.0


def clips(plots: Shapes, radii: Array | float | None, crs: str) -> list[PlotClip | str]:
    """Each plot's clip in `crs`, or the status of a plot that has none."""
    unit, outlines = crs_tools.metres_per_unit(crs), plot_outlines(plots, radii, crs)
    if radii is None and any(isinstance(outline, Circle) for outline in outlines):
        raise StandwiseError(
            "The plots are points, so give their RADIUS in metres or RADIUS_FIELD."
        )
    found: list[PlotClip | str] = []
    for row, outline in enumerate(outlines):
        if isinstance(outline, Circle):
            found.append(_of_circle(outline, unit, row))
        else:
            found.append(outline if isinstance(outline, str) else _of_polygon(outline, unit, row))
    return found


def _of_circle(circle: Circle, unit: float, row: int) -> PlotClip | str:
    if np.isnan(circle.radius):
        return "no radius"
    if not circle.radius:
        raise impossible_radius(row, 0)
    east, south = np.rint(to_ticks(circle.centre, unit)).tolist()
    area = np.pi * circle.radius**2
    return PlotClip((int(east), int(south)), round(circle.radius * TICKS), _NO_EDGES, area)


def _of_polygon(polygon: Polygon, unit: float, row: int) -> PlotClip:
    outline = to_ticks(polygon.edges.reshape(-1, 2), unit)
    low, high = outline.min(axis=0), outline.max(axis=0)
    if (width := (high - low).max()) > MAX_WIDTH * TICKS:
        raise StandwiseError(
            f"The plot in row {row + 1} is {width / TICKS:,.0f} m across, and the limit is "
            f"{MAX_WIDTH:,.0f} m. For stands, compute metrics on a grid instead."
        )
    east, south = np.rint((low + high) / 2).tolist()
    relative = np.rint(outline - [east, south]).reshape(-1, 4)
    return PlotClip((int(east), int(south)), width / 2, relative, polygon.area * unit**2)


@kernel
def in_polygon(outline: Array, east: Array, south: Array) -> Array:
    """A place on an edge goes east and south, as in the grid."""
    inside = np.zeros(len(east), np.bool_)
    for edge in range(len(outline)):
        x0, y0, x1, y1 = outline[edge, 0], outline[edge, 1], outline[edge, 2], outline[edge, 3]
        if y0 > y1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        for place in range(len(east)):
            x, y = east[place], south[place]
            inside[place] ^= (y0 <= y) & (y < y1) & ((x - x0) * (y1 - y0) < (x1 - x0) * (y - y0))
    return inside

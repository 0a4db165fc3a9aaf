"""The land that each plot covers: a circle or a polygon. Lidar and rasters are both cut by it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .basics import allowed
from .errors import StandwiseError
from .geo.arrays import Array
from .shapes import Shapes, boxes, edges, valid_polygon

MAX_RADIUS = allowed.RADIUS.high
_LARGEST_FIELD_RADIUS = 60.0  # A plot of a hectare has 56.4 m.


@dataclass(frozen=True)
class Circle:
    centre: Array
    radius: float  # in metres; 0 or NaN for a bare point


@dataclass(frozen=True)
class Polygon:
    edges: Array
    box: Array
    area: float  # in square map units


def plot_outlines(
    plots: Shapes, radii: Array | float | None, crs: str
) -> list[Circle | Polygon | str]:
    """Each plot's outline in `crs`, or the status of a plot that has none."""
    geometries = plots.geometries(crs)
    each_radius = np.broadcast_to(np.nan if radii is None else radii, len(plots)).tolist()
    return [
        _outline(row, *plot)
        for row, plot in enumerate(zip(geometries, boxes(geometries), each_radius, strict=True))
    ]


def _outline(row: int, shape: Any, box: Array, radius: float) -> Circle | Polygon | str:
    if shape is None:
        return "no geometry"
    if shape.GetDimension() == 1:
        raise StandwiseError("The plots are lines. They must be points or polygons.")
    if shape.GetDimension() == 2:
        polygon, _ = valid_polygon(shape)
        return Polygon(edges(polygon), box, polygon.GetArea()) if polygon else "no geometry"
    if shape.GetGeometryCount() > 1:
        return "several points"
    if radius < 0 or radius > MAX_RADIUS:
        raise impossible_radius(row, radius)
    return Circle(box[:2], radius)


def impossible_radius(row: int, radius: float) -> StandwiseError:
    return StandwiseError(
        f"The plot in row {row + 1} has a radius of {radius:g} m. It must be above 0 and at most "
        f"{MAX_RADIUS:g} m."
    )


def refuse_area_as_radius(radii: Array | float | None) -> None:
    """For plots on which the trees were measured."""
    largest = np.fmax.reduce(np.ravel(0.0 if radii is None else radii), initial=0)
    if largest > _LARGEST_FIELD_RADIUS:
        raise StandwiseError(
            f"A radius of {largest:g} m makes a plot of {np.pi * largest**2 / 10_000:,.1f} ha. If "
            f"{largest:g} is the plot's area in m², its radius is {np.sqrt(largest / np.pi):.2f} m."
        )

"""How many stems per hectare each tree stands for, by the kind of plot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..plotoutlines import refuse_area_as_radius
from ..tables import Table
from .yields.volumes import basal_areas

_SMALLEST_AREA = 1.5  # m²


@dataclass(frozen=True)
class PlotDesign:
    """The table of plots, and exactly one of `radii`, `areas`, `nested`, `baf` and `expansion`."""

    table: Table
    id: str
    radii: Array | float | None = None  # m
    areas: Array | None = None  # m², by plot
    nested: Sequence[tuple[float, float]] = ()  # from this dbh (cm) up, this radius (m)
    baf: float | None = None  # m²/ha for each tree counted with a prism
    expansion: Array | None = None  # stems per hectare, by row of the tree list
    slopes: Array | None = None  # by plot, if the plots were laid out along the slope
    slope_unit: str = "degrees"
    stand: str | None = None  # the field of plots that share a tariff
    is_selection: bool = False

    def __post_init__(self) -> None:
        sizes = (self.radii, self.areas, self.nested or None, self.baf or None, self.expansion)
        if sum(size is not None for size in sizes) != 1:
            raise StandwiseError(
                "Give the plots' size in exactly one way: RADIUS, RADIUS_FIELD, AREA_FIELD, "
                "NESTED, BAF or EXPANSION."
            )

    def square_metres(self) -> Array | None:
        """By plot, if all of a plot's trees are counted on the same land."""
        if self.radii is None:
            return self.areas
        return np.broadcast_to(np.pi * self.radii * np.abs(self.radii), self.table.rows)

    def describe(self) -> str:
        if (areas := self.square_metres()) is not None:
            span = dict.fromkeys(f"{area:,.0f}" for area in (areas.min(), areas.max()))
            return f"Plots of {' to '.join(span)} m²"
        if self.nested:
            return "Nested circles: " + ", ".join(f"{r:g} m from {d:g} cm" for d, r in self.nested)
        return f"A prism of {self.baf:g} m²/ha" if self.baf else "An expansion factor for each tree"

    def check_sizes(self, vouched: Array) -> None:
        if (areas := self.square_metres()) is None:
            return
        self.table.refuse(~(areas > 0), "the plot's size is empty or not above 0")
        if self.radii is not None:
            refuse_area_as_radius(np.sqrt(areas[~vouched] / np.pi))
        self.table.refuse(
            (areas < _SMALLEST_AREA) & ~vouched,
            f"the plot's area is as little as {areas.min():.3g} m²",
            "The size seems to be in hectares or acres. Give areas in m², and radii in m.",
        )

    def per_hectare(self, rows: Array, plot: Array, dbh: Array) -> Array:
        """For the trees in these rows of the tree list."""
        if (areas := self.square_metres()) is not None:
            stems = 10_000 / areas[plot]
        elif self.expansion is not None:
            stems = self.expansion[rows]
        elif self.baf:
            stems = self.baf / basal_areas(dbh)
        else:
            limits, radii = np.array(sorted(self.nested)).T
            if (radii <= 0).any() or len(set(limits)) < len(limits):
                raise StandwiseError(
                    "In NESTED, each diameter must stand once, with a radius above 0."
                )
            refuse_area_as_radius(radii)
            stems = 10_000 / (np.pi * radii[np.searchsorted(limits, dbh, "right") - 1] ** 2)
        return stems if self.slopes is None else stems / np.cos(self._angles(self.slopes)[plot])

    def _angles(self, slopes: Array) -> Array:
        if self.slope_unit == "percent":
            angles = np.arctan(slopes / 100)
        else:
            angles = slopes * np.pi / (200 if self.slope_unit == "grads" else 180)
        self.table.refuse(~(np.abs(angles) < np.radians(75)), "the slope is empty or over 75°")
        return angles

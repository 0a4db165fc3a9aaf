"""Where each plot's trees stand, from its centre."""

from dataclasses import dataclass

import numpy as np

from ..choices import ANGLE_UNITS, HEIGHT_UNITS
from ..errors import StandwiseError
from ..geo.arrays import Array
from ..tables import Table
from .heights import BREAST_HEIGHT, FEWEST_PER_SPECIES, filled_heights
from .treechecks import CountedTrees, check_units
from .treelist import TreeList

_FARTHEST = 100.0  # m from a plot's centre
_FEWEST_ANGLES = 200  # that surely go nearly all the way round


@dataclass(frozen=True)
class Stems:
    plot: Array
    dbh: Array  # cm
    height: Array  # m
    offsets: Array  # metres east and north of the plot's centre; NaN where unknown

    def by_plot(self, count: int) -> list["Stems"]:
        order = np.argsort(self.plot, kind="stable")
        groups = np.split(order, np.searchsorted(self.plot[order], np.arange(1, count)))
        return [Stems(*(values[rows] for values in vars(self).values())) for rows in groups]


def stems_of(source: TreeList, plot: Array, ids: Array, offsets: Array) -> Stems:
    """Those with a diameter that pass the filter. Missing heights come from a curve."""
    wanted = (plot >= 0) & (True if source.wanted is None else source.wanted)
    dbh, height, _ = source.measurements(wanted, np.zeros(len(plot), bool))
    if not len(rows := np.flatnonzero(wanted & (dbh > 0))):
        raise StandwiseError("No tree is left. Check the diameters, and the filter.")
    plot, dbh, height, species = plot[rows], dbh[rows], height[rows], np.zeros(len(rows), np.int64)
    check_units(
        CountedTrees(source, rows, plot, species, dbh, height, ids, np.zeros(len(ids), bool))
    )
    if (height > BREAST_HEIGHT).sum() >= FEWEST_PER_SPECIES:
        height = filled_heights(dbh, height, species, plot, "log").values
    else:  # Only the curve's shape matters to a fit.
        height = BREAST_HEIGHT + (dbh / (1.5 + 0.16 * dbh)) ** 2
    return Stems(plot, dbh, height, offsets[rows])


def from_bearings(
    trees: Table,
    azimuth: str,
    distance: str,
    slope: str | None,
    units: tuple[str, str],
    declination: float,
) -> Array:
    """`units` are those of the angles and of the distances. The declination is in degrees."""
    angle_unit, circle = units[0], ANGLE_UNITS[units[0]]
    angles, lengths = trees.numbers(azimuth), trees.measurements(distance) * HEIGHT_UNITS[units[1]]
    problem = f"{azimuth} is not from 0 to {circle:g} {angle_unit}"
    trees.refuse((angles < 0) | (angles > circle), problem, "Check it, and ANGLE_UNIT.")
    known = angles[np.isfinite(angles)]
    if len(known) >= _FEWEST_ANGLES and known.max() <= 0.901 * circle:
        raise StandwiseError(
            f"In {trees.name}, no {azimuth} is over {known.max():g}, but a circle has {circle:g} "
            f"{angle_unit}. Check ANGLE_UNIT."
        )
    trees.refuse(
        (lengths < 0) | (lengths > _FARTHEST),
        f"{distance} is not from 0 to {_FARTHEST:g} m",
        "Check it, and DISTANCE_UNIT.",
    )
    if slope:
        slopes = np.nan_to_num(trees.numbers(slope))
        trees.refuse(np.abs(slopes) >= circle / 4, f"{slope} is no slope in {angle_unit}")
        lengths *= np.cos(2 * np.pi * slopes / circle)
    bearings = 2 * np.pi * angles / circle + np.radians(declination)
    return lengths[:, None] * np.column_stack([np.sin(bearings), np.cos(bearings)])


def are_offsets(xy: Array) -> bool:
    """Whether coordinates are metres from the plot's centre, and not places on the map."""
    known = xy[np.isfinite(xy).all(axis=1)]
    return bool(
        np.abs(known).max(initial=0) <= _FARTHEST
        and (known < 0).any(axis=0).all()
        and np.ptp(known, axis=0).min() > 3
        and np.abs(known.mean(axis=0)).max() < 5
    )


def refuse_far_stems(trees: Table, offsets: Array, fields: str) -> None:
    trees.refuse(
        np.hypot(*offsets.T) > _FARTHEST,
        f"{fields} put a tree over {_FARTHEST:g} m from its plot",
        "They must be in the plots' CRS, or be metres east and north of the plot's centre.",
    )


def refuse_wider_than_plots(stems: Stems, radii: Array) -> None:
    times = np.hypot(*stems.offsets.T) / radii[stems.plot]
    if len(known := times[np.isfinite(times)]) and np.median(known) > 1.5:
        raise StandwiseError(
            "Most trees stand far outside their plots. Check RADIUS, DISTANCE_UNIT, and that the "
            "trees' places belong to these plot centres."
        )

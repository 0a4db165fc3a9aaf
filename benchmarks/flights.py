"""The simulated demo as other flights would have seen it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from scipy.spatial import cKDTree

from ..core.geo.arrays import Array

Change = Callable[[Any], Any]


def _drawn_pulses(cloud: Any, share: float) -> Array:
    """Flags by point. A pulse's returns follow one another."""
    pulse = np.cumsum(np.array(cloud.return_number) == 1)
    return (np.random.default_rng(1).random(pulse[-1] + 1) < share)[pulse]


def first_returns(cloud: Any) -> Any:
    return cloud[np.array(cloud.return_number) == 1]


def thinned(share: float) -> Change:
    return lambda cloud: cloud[_drawn_pulses(cloud, share)]


def passing(share: float) -> Change:
    """This share of the pulses passes the crowns, and has one return on the ground."""

    def change(cloud: Any) -> Any:
        passes, is_first = _drawn_pulses(cloud, share), np.array(cloud.return_number) == 1
        xy, z = np.column_stack([cloud.x, cloud.y]), np.array(cloud.z)
        ground, moved = np.flatnonzero(np.array(cloud.classification) == 2), passes & is_first
        z[moved] = z[ground[cKDTree(xy[ground]).query(xy[moved])[1]]]
        cloud.z = z
        cloud.classification = np.where(moved, 2, cloud.classification)
        cloud.number_of_returns = np.where(moved, 1, cloud.number_of_returns)
        return cloud[is_first | ~passes]

    return change


FLIGHTS = {
    "a quarter of the pulses": thinned(0.25),
    "first returns only": first_returns,
    **{f"{share:.0%} pass the crowns": passing(share) for share in (0.05, 0.1, 0.2, 0.45)},
}


def reflown(tiles: Path, folder: Path, change: Change) -> Path:
    folder.mkdir(parents=True)
    for path in sorted(tiles.glob("*.laz")):
        change(laspy.read(path)).write(folder / f"{path.stem}.las")
    return folder

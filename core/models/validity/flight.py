"""Whether cells were flown like the model's plots.

Pulses behave differently in different forests too, so a cell is compared only with plots of like
height and crown cover.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import robust_sd
from ...recipe import HEIGHT
from ..plots import Plots

_LEAST_CROWNS = 40  # percent
_NEIGHBOURS, _FEWEST = 6, 3
_HEIGHTS, _CROWNS = np.arange(0, 101, 2.0), np.arange(0, 101, 5.0)
# The least difference that counts, in each of the traits
_TOLERANCES = np.array([0.11, 5.0])
_SPREADS = 1.5  # or so many standard deviations among like plots, if that is more
# One stand can be another forest, so it must differ by so many tolerances.
_FOR_ONE_STAND, FEWEST_FOR_ALL = 3.5, 100
ADVICE = (
    "The model does not hold there. Train it again on this lidar, with plots measured at about the "
    "time of its flight."
)


def _coordinates(height: Array, crowns: Array) -> Array:
    """In which 1 is as far as a plot may be and still be alike."""
    return np.column_stack([np.log(height + 8) / 0.25, crowns / 15])


def _traits(values: Array) -> Array:
    """The root of a pulse's further returns, in which none at all stands out, and passed_pct."""
    return np.array([np.sqrt(np.maximum(values[1] - 1, 0)), values[2]])


@dataclass(frozen=True)
class Flight:
    heights: Array  # the model's columns of canopy height
    expected: Array  # by height, crown cover and trait; NaN without like plots
    tolerances: Array
    chance: float  # by how many pulses in a hundred the plots may differ from their own flight

    @classmethod
    def of(cls, plots: Plots) -> "Flight | None":
        """None if the plots cannot tell."""
        used = np.flatnonzero(plots.flight[:, 0] >= _LEAST_CROWNS)
        used = used[np.isfinite(plots.flight[used]).all(axis=1)]
        if len(used) <= _NEIGHBOURS:
            return None
        from scipy.spatial import cKDTree

        heights = np.flatnonzero([predictor.role == HEIGHT for predictor in plots.predictors])
        tops, traits = (
            plots.x[used][:, heights].max(axis=1, initial=0),
            _traits(plots.flight[used].T).T,
        )
        places = _coordinates(tops, plots.flight[used, 0])
        tree = cKDTree(places)
        others = tree.query(places, _NEIGHBOURS + 1)[1][:, 1:]
        spreads = robust_sd(traits - traits[others].mean(axis=1), axis=0)
        grid = _coordinates(
            *(axis.ravel() for axis in np.meshgrid(_HEIGHTS, _CROWNS, indexing="ij"))
        )
        distances, nearest = tree.query(grid, _NEIGHBOURS)
        alike = distances <= 1
        counts = np.where(alike.sum(axis=1) >= _FEWEST, alike.sum(axis=1), np.nan)
        expected = (traits[nearest] * alike[..., None]).sum(axis=1) / counts[:, None]
        tolerances = np.maximum(_TOLERANCES, _SPREADS * spreads)
        chance = float(spreads[1] * (0.25 + 2 / np.sqrt(len(set(plots.groups[used].tolist())))))
        return cls(heights, expected.reshape(len(_HEIGHTS), len(_CROWNS), -1), tolerances, chance)

    def departures(self, x: Array, values: Array) -> Array:
        """Of shape (2, cells), in tolerances; NaN for a cell that cannot be compared."""
        crowns, tops = (
            np.nan_to_num(values[0]),
            np.nan_to_num(x[:, self.heights].max(axis=1, initial=0)),
        )
        row = np.rint(np.clip(tops, 0, _HEIGHTS[-1]) / _HEIGHTS[1]).astype(np.int64)
        column = np.rint(np.clip(crowns, 0, _CROWNS[-1]) / _CROWNS[1]).astype(np.int64)
        found = (_traits(values) - self.expected[row, column].T) / self.tolerances[:, None]
        return np.where((crowns >= _LEAST_CROWNS) & np.isfinite(found).all(axis=0), found, np.nan)

    def describe(self, mean_departures: Array) -> str:
        returns, passed = mean_departures * self.tolerances
        traits = (
            f"a laser pulse gives {'more' if returns > 0 else 'fewer'} returns",
            f"{abs(passed):.0f} {'more' if passed > 0 else 'fewer'} in 100 pulses reach the ground",
        )
        clear = np.abs(mean_departures) >= min(1, np.abs(mean_departures).max())
        return (
            f"Compared with similar forest on the plots, {' and '.join(compress(traits, clear))}."
        )


def is_other_flight(mean_departures: Array, cells: Array, is_all_land: bool) -> Array:
    """From the means of shape (2, areas) over so many cells."""
    limit = np.where(is_all_land & (cells >= FEWEST_FOR_ALL), 1, _FOR_ONE_STAND)
    return (np.abs(mean_departures) > limit).any(axis=0) & (cells > 0.5)

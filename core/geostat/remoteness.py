"""The error far from the points, which no validation among the points can show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geo.arrays import Array
from .sites import Sites

_GAP = 1.5  # times the distance within which nine points in ten have a neighbour
_REACH = 0.05  # of the points' extent; so far out, two thirds of the error is reached
_BEYOND_ERROR = 0.5  # of the values' range, for a cell that lies a whole range beyond the points


@dataclass(frozen=True)
class Remoteness:
    """Other causes may rule in land that was not sampled, and the trend may mean nothing there."""

    tree: Any
    gap: float  # m; up to here, the validation holds
    reach: float  # m
    variance: float  # of the values and of the predictions: the error if those were unrelated
    span: float

    @classmethod
    def of(cls, sites: Sites, held_out: Array) -> "Remoteness | None":
        """None without a trend: ordinary kriging's own variance grows to the sill."""
        if sites.plots is None:
            return None
        from scipy.spatial import cKDTree

        centres = sites.places[np.unique(sites.groups, return_index=True)[1]]
        spacing = np.percentile(cKDTree(centres).query(centres, 2)[0][:, 1], 90)
        extent = float(np.linalg.norm(np.ptp(sites.places, axis=0)))
        variance = sites.y.var() + np.nanvar(held_out)
        span = float(np.ptp(np.percentile(sites.y, [1, 99])))
        return cls(cKDTree(sites.places), _GAP * spacing, _REACH * extent, variance, span)

    def widened(self, variances: Array, places: Array, distances: Array) -> Array:
        """`distances` are beyond the points' predictors, as a share of their range."""
        away = np.maximum(self.tree.query(places)[0] - self.gap, 0)
        share = 1 - np.exp(-away / self.reach)
        beyond = (_BEYOND_ERROR * self.span * distances) ** 2
        return variances + share * np.maximum(self.variance - variances, 0) + beyond

"""Whether a delivery has pulses enough, and evenly enough, to tell its crowns apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...recipe import ENOUGH_PULSES

FEWEST_PULSES = 2.0
_MOST_UNEVEN = 3.0  # Overlapping strips alone double the density.


@dataclass(frozen=True)
class PulseDensity:
    """Per square metre. A tenth of the land has less than `low`, and a tenth more than `high`."""

    low: float
    typical: float
    high: float

    @classmethod
    def of(cls, counts: Iterable[Array]) -> "PulseDensity":
        """From pairs of pulses and square metres."""
        pairs = np.reshape(list(counts), (-1, 2))
        pulses, areas = pairs[pairs[:, 1] > 0].T
        if not len(areas):
            return cls(0, 0, 0)
        order = np.argsort(pulses / areas, kind="stable")
        rows = order[
            np.searchsorted(np.cumsum(areas[order]), np.array([0.1, 0.5, 0.9]) * areas.sum())
        ]
        return cls(*(pulses / areas)[rows].round(1).tolist())

    def too_sparse(self, least: float = FEWEST_PULSES) -> str:
        """Why, if it is."""
        return (
            f"The lidar has {self.low:g} pulses per m² where it is thin, and crowns can be told "
            f"apart only from {FEWEST_PULSES:g}."
        ) * (self.low < least)

    def too_uneven(self) -> str:
        """Why, if the same forest would have other metrics in one part than in another."""
        return (
            f"The lidar has {self.low:g} pulses per m² in one part and {self.high:g} in another, "
            "so its crowns cannot be compared."
        ) * (min(self.high, ENOUGH_PULSES) > _MOST_UNEVEN * self.low)

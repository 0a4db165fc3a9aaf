"""One way to predict at a place: a trend, kriging, or a trend with its residuals kriged."""

from dataclasses import dataclass

import numpy as np

from ..geo.arrays import Array
from ..models.functions import FittedFunction
from ..runtime.run import Run
from .kriging import Kriging


@dataclass(frozen=True)
class Member:
    name: str
    trend: FittedFunction | None
    kriging: Kriging | None  # of the values, or of the trend's out-of-sample residuals
    held_out: Array  # for each of its points, by what did not see it: the prediction and variance
    summary: str = ""

    def predict(
        self, x: Array, places: Array, run: Run, trends: dict[int, Array] | None = None
    ) -> Array:
        """Predictions and variances, of shape (2, places). `trends` spares shared work."""
        if self.kriging:
            values = self.kriging.predict(places, run)
        else:
            values = np.array([[0.0], [self.held_out[1, 0]]]).repeat(len(places), axis=1)
        if self.trend:
            trends = {} if trends is None else trends
            if id(self.trend) not in trends:
                parts = [self.trend.predict(x[part]) for part in run.slices(len(x))]
                trends[id(self.trend)] = np.concatenate([np.empty(0), *parts])
            values[0] += trends[id(self.trend)]
        return values


def trend_member(
    name: str, trend: FittedFunction, held_out: Array, y: Array, summary: str
) -> Member:
    variance = np.full(len(y), np.mean((held_out - y) ** 2))
    return Member(name, trend, None, np.array([held_out, variance]), summary)


def kriged_member(name: str, base: Member | None, kriging: Kriging, run: Run) -> Member:
    """The residuals are out of sample, so their variogram holds the trend's error too."""
    held_out = kriging.leave_one_out(run)
    if base is None:
        return Member(name, None, kriging, held_out)
    held_out[0] += base.held_out[0]
    return Member(name, base.trend, kriging, held_out, base.summary)

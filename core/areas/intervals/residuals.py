"""What held-out residuals tell about a model's errors: their size, drift and correlation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...geo.arrays import Array, compact_groups
from ...models.functions import FittedFunction, Linear, Subset
from ...models.learners.ridge import ridge, significant, with_partners
from ...models.sample import Sample

RANGES = np.array([50.0, 110, 200, 350, 700])  # metres, of exponential correlation
# Rows of (share shared within a stand, spatial share, range): all that the plots may support.
HYPOTHESES = np.array(
    [
        (stand, spatial, number)
        for stand in (0.0, 0.15, 0.3, 0.5, 0.7)
        for spatial in (0.05, 0.2, 0.35, 0.5, 0.7, 0.9)
        for number in range(len(RANGES))
        if stand + spatial < 0.96
    ]
)
_PLOTS_PER_BLOCK = 48
_FEWEST_FOR_DRIFT = 20
# A held-out prediction differs slightly from a line in the predictors, by its own plot's residual.
# With a weaker penalty, the drift would read the residual off that difference.
_LEAST_PENALTY = 0.1


@dataclass(frozen=True)
class Spread:
    """The residuals' standard deviation: a line in the prediction, level below `lowest`."""

    intercept: float
    slope: float
    lowest: float

    def __call__(self, predicted: Array) -> Array:
        return self.intercept + self.slope * np.maximum(predicted - self.lowest, 0)

    @classmethod
    def of(cls, predicted: Array, residuals: Array) -> "Spread":
        lowest, sizes = float(predicted.min()), np.abs(residuals)
        rise = predicted - lowest
        if not sizes.any():
            return cls(0.0, 0.0, lowest)
        # Each mix of a level and a proportional spread counts by its likelihood.
        mixes = np.linspace(0, 0.85, 18)
        shapes = 1 - mixes[:, None] + mixes[:, None] * rise / (rise.mean() or 1)
        evidence = -np.log(shapes).sum(axis=1) - len(rise) * np.log((sizes / shapes).mean(axis=1))
        weights = np.exp(evidence - evidence.max())
        mix = weights @ mixes / weights.sum()
        shape = cls(1 - mix, mix / (rise.mean() or 1), lowest)
        scale = float(np.sqrt(np.mean((residuals / shape(predicted)) ** 2)))
        return cls(scale * shape.intercept, scale * shape.slope, lowest)


@dataclass(frozen=True)
class Drift:
    """The part of the residuals that the predictors still explain: what the model missed."""

    function: FittedFunction
    lowest: Array
    highest: Array
    left: Array  # what it leaves of each plot's residual, without having seen its cluster

    @staticmethod
    def _table(x: Array, predicted: Array) -> Array:
        return np.column_stack([x, predicted, predicted**2])

    def __call__(self, x: Array, predicted: Array) -> Array:
        return self.function.predict(np.clip(self._table(x, predicted), self.lowest, self.highest))

    @classmethod
    def of(cls, x: Array, predicted: Array, y: Array, groups: Array) -> "Drift":
        plain, sample = Sample.of(x, y), Sample.of(cls._table(x, predicted), y - predicted, groups)
        useful = with_partners(plain, significant(plain.standardised()[0], y))
        columns = np.append(useful, x.shape[1] + np.arange(2))
        line, left = ridge(sample.columns(columns), _LEAST_PENALTY, by_group=True)
        limits = sample.x.min(axis=0), sample.x.max(axis=0)
        if len(y) < _FEWEST_FOR_DRIFT or left @ left > 0.97 * sample.y @ sample.y:
            return cls(Linear(np.zeros(sample.x.shape[1]), 0.0), *limits, sample.y)
        return cls(Subset(line, columns), *limits, left)


@dataclass(frozen=True)
class Correlation:
    """Shares of the residual variance, averaged over the hypotheses by their likelihood.

    Plots are usually too far apart to show correlation at short range. The average then stays
    cautious, where a fitted variogram would find none.
    """

    stand: float
    spatial: Array  # by range
    support: float = 0.0  # how sure the plots make it that there is any, from 0 to 1

    @property
    def independent(self) -> float:
        return float(1 - self.stand - self.spatial.sum())

    def at(self, distances: Array) -> Array:
        """The spatial part."""
        return np.exp(-distances[..., None] / RANGES) @ self.spatial

    @classmethod
    def of(cls, standardised: Array, places: Array, stands: Array) -> "Correlation":
        """`places` are in metres, NaN if unknown. `stands` numbers each plot's; -1 is none."""
        stand, spatial, ranges = HYPOTHESES.T
        located = np.isfinite(places).all(axis=1)
        z, places, stands = standardised[located], places[located], stands[located]
        squares, determinants = np.zeros(len(stand)), np.zeros(len(stand))
        # Correlation between blocks of plots is left out, which keeps the cost linear.
        for rows in compact_groups(places, _PLOTS_PER_BLOCK) if z.any() else []:
            distances = np.linalg.norm(places[rows, None] - places[rows], axis=2)
            together = (stands[rows, None] == stands[rows]) & (stands[rows] >= 0)
            matrices = np.exp(-distances / RANGES[:, None, None])[ranges.astype(np.int64)]
            matrices = spatial[:, None, None] * matrices + stand[:, None, None] * together
            matrices[:, np.arange(len(rows)), np.arange(len(rows))] = 1
            factors = np.linalg.cholesky(matrices)
            whitened = np.zeros((len(stand), len(rows)))
            for row, value in enumerate(z[rows]):
                known = np.einsum("hj,hj->h", factors[:, row], whitened)
                whitened[:, row] = (value - known) / factors[:, row, row]
            squares += (whitened**2).sum(axis=1)
            determinants += np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        evidence = -determinants - len(z) / 2 * np.log(np.maximum(squares, 1e-300))
        weights = np.exp(evidence - evidence.max())
        without = -len(z) / 2 * np.log(max(float(z @ z), 1e-300)) - evidence.max()
        support = expit(np.log(weights.mean()) - without) if z.any() else 0.0
        weights /= weights.sum()
        by_range = np.bincount(ranges.astype(np.int64), weights * spatial)
        return cls(float(weights @ stand), by_range, float(support))

"""Variogram models, and their fit with the weights of R's automap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, kve

from ..geo.arrays import Array

STEIN_KAPPAS = (0.05, *np.round(np.arange(0.2, 2.01, 0.1), 1).tolist(), 5.0, 10.0)
SHAPES = ("spherical", "exponential", "gaussian", "stein")


@dataclass(frozen=True)
class Variogram:
    """`range` is gstat's: the exponential model reaches 95% of its sill at three times that."""

    shape: str
    nugget: float
    psill: float
    range: float
    kappa: float = 0.5

    @property
    def sill(self) -> float:
        return self.nugget + self.psill

    def correlation(self, distances: Array) -> Array:
        """Of the spatial part."""
        t = distances / self.range
        if self.shape == "spherical":
            return np.where(t < 1, 1 - 1.5 * t + 0.5 * t**3, 0.0)
        if self.shape != "stein":
            return np.exp(-t if self.shape == "exponential" else -t * t)
        x = np.clip(2 * np.sqrt(self.kappa) * t, 1e-25, 1e4)
        scale = (1 - self.kappa) * np.log(2) - gammaln(self.kappa) + self.kappa * np.log(x) - x
        return np.where(t > 0, np.minimum(np.exp(scale) * kve(self.kappa, x), 1), 1.0)

    def __call__(self, distances: Array) -> Array:
        return np.where(distances > 0, self.sill - self.psill * self.correlation(distances), 0.0)

    def __str__(self) -> str:
        kappa = f", kappa {self.kappa:g}" if self.shape == "stein" else ""
        return (
            f"{self.shape}, nugget {self.nugget:.4g}, partial sill {self.psill:.4g}, "
            f"range {self.range:,.0f} m{kappa}"
        )


@lru_cache(maxsize=512)
def _rises(shape: str, kappa: float, distances: bytes) -> Array:
    """Bessel functions are slow, and all variables at the same places try the same ranges first."""
    return 1 - Variogram(shape, 0, 1, 1, kappa).correlation(np.frombuffer(distances))


@dataclass(frozen=True)
class SampleVariogram:
    pairs: Array
    distances: Array
    semivariances: Array
    diagonal: float

    def squared_error(self, model: Variogram) -> float:
        return float(self._weights @ (self.semivariances - model(self.distances)) ** 2)

    @property
    def _weights(self) -> Array:
        return self.pairs / np.maximum(self.distances, 1e-6 * self.diagonal) ** 2

    def fit(self, shapes: Sequence[str] = SHAPES) -> Variogram:
        """The model with the least weighted squared error."""
        candidates = [
            self.fit_shape(shape, kappa)
            for shape in shapes
            for kappa in (STEIN_KAPPAS if shape == "stein" else (0.5,))
        ]
        return min(candidates, key=self.squared_error)

    def fit_shape(self, shape: str, kappa: float = 0.5) -> Variogram:
        """For each range the best nugget and sill are exact, so only the range is searched."""
        if not len(self.pairs):
            return Variogram(shape, 0.0, 0.0, max(self.diagonal, 1.0), kappa)
        weights, gamma = self._weights / self._weights.sum(), self.semivariances
        ranges = np.geomspace(self.diagonal / 1000, 10 * self.diagonal, 80)
        for _ in range(4):
            scaled = self.distances / ranges[:, None]
            rises = _rises(shape, kappa, scaled.tobytes()).reshape(scaled.shape)
            centred, level = rises - (rises @ weights)[:, None], weights @ gamma
            psills = centred @ (weights * gamma) / np.maximum(centred**2 @ weights, 1e-300)
            psills = np.maximum(psills, 0) * (centred**2 @ weights > 1e-18)
            nuggets = level - psills * (rises @ weights)
            through_zero = rises @ (weights * gamma) / np.maximum(rises**2 @ weights, 1e-300)
            psills, nuggets = np.where(nuggets < 0, through_zero, psills), np.maximum(nuggets, 0)
            best = int(
                ((gamma - nuggets[:, None] - psills[:, None] * rises) ** 2 @ weights).argmin()
            )
            found = Variogram(
                shape, float(nuggets[best]), float(psills[best]), float(ranges[best]), kappa
            )
            ranges = np.geomspace(
                ranges[max(best - 1, 0)], ranges[min(best + 1, len(ranges) - 1)], 21
            )
        return found

"""The k-NN variance estimator's test for spatial correlation (McRoberts et al. 2007)."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ...variograms.fitting import SampleVariogram, Variogram
from ...variograms.pairs import sample_variograms

_SHUFFLES = 499
_FEWEST_PLOTS = 20


@dataclass(frozen=True)
class SpatialTest:
    p_value: float = np.nan  # NaN if there are too few located plots to test
    sample: SampleVariogram | None = None
    variogram: Variogram | None = None  # only if correlation was found

    def correlation(self, distances: Array) -> Array:
        """Between two different plots."""
        if self.variogram is None or not self.variogram.psill:
            return np.zeros(distances.shape)
        return self.variogram.psill / self.variogram.sill * self.variogram.correlation(distances)


def spatial_test(
    y: Array, predicted: Array, neighbours: Array, places: Array, run: Run
) -> SpatialTest:
    """From each plot's held-out prediction and its nearest other plots in predictor space.

    The test compares the semivariance of the closest pairs with that of shuffled residuals.
    """
    k = neighbours.shape[1]
    squares = ((y[neighbours] - predicted[:, None]) ** 2).sum(axis=1)
    used = np.isfinite(places).all(axis=1) & (squares > 0)
    if used.sum() < _FEWEST_PLOTS or k < 2 or not np.ptp(places[used], axis=0).any():
        return SpatialTest()
    from scipy.spatial import cKDTree

    scaled = ((y - predicted) / np.sqrt(np.where(used, squares, 1)))[used]
    nearest = cKDTree(places[used]).query(places[used], 4)
    own, other = np.repeat(np.arange(len(scaled)), 4), nearest[1].ravel()
    distances = np.where(own < other, nearest[0].ravel(), np.inf)
    closest = np.argsort(distances, kind="stable")[: len(scaled) // 2]
    own, other, rng = own[closest], other[closest], np.random.default_rng(0)
    orders = [scaled, *(rng.permutation(scaled) for _ in range(_SHUFFLES))]
    semivariances = np.array([((z[own] - z[other]) ** 2).sum() for z in orders])
    p_value = float(np.mean(semivariances <= semivariances[0]))

    apart = np.nan_to_num(
        np.linalg.norm(places[neighbours][:, :, None] - places[neighbours][:, None], axis=3),
        nan=np.inf,
    )
    test = SpatialTest(p_value)
    for _ in range(10):  # The correlation changes each plot's sigma, and so the residuals.
        among = test.correlation(apart)
        shared = k + among.sum(axis=(1, 2)) - np.trace(among, axis1=1, axis2=2)
        residuals = scaled * np.sqrt(np.maximum(k - shared / k, 0.05))[used]
        (sample,) = sample_variograms(places[used], residuals[None], run)
        test = SpatialTest(p_value, sample, sample.fit(["exponential"]) if p_value < 0.05 else None)
        if np.abs(test.correlation(apart) - among).max() < 0.01:
            break
    return test

"""All k-NN methods: a space for the plots, a search, and a kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from ...choices import KERNELS
from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import Neighbours, Projected, SharedLeaves, Space
from ..kernels.weights import neighbour_weights
from ..sample import Sample, inner_folds
from .base import Fit, Learner
from .forests import Forest, joined_trees
from .linear import independent_columns

TUNED_K = range(2, 11)


def _whitening(sample: Sample) -> Array:
    """The matrix that turns centred predictors into uncorrelated ones with sd 1."""
    z, _, multiplier = sample.standardised()
    kept = independent_columns(z)
    matrix = np.zeros((z.shape[1], len(kept)))
    matrix[kept] = np.linalg.inv(np.linalg.qr(z[:, kept], mode="r")) * np.sqrt(len(z) - 1)
    return matrix * multiplier[:, None]


def _most_similar(sample: Sample) -> Array:
    """Moeur and Stage's distance: the significant canonical axes, weighted by correlation."""
    responses = Sample.of(
        sample.companions[:, np.isfinite(sample.companions).all(axis=0)], sample.y
    )
    whitening = _whitening(sample)
    x = (sample.x - sample.x.mean(axis=0)) @ whitening
    y = (responses.x - responses.x.mean(axis=0)) @ _whitening(responses)
    if not x.shape[1] or not y.shape[1]:
        return whitening
    axes, correlations, _ = np.linalg.svd(x.T @ y / (len(x) - 1), full_matrices=False)
    # Rao's F for each axis and those after it. As in yaImpute, an axis without a test is dropped.
    a, b = y.shape[1] - np.arange(len(correlations)), x.shape[1] - np.arange(len(correlations))
    wilks = np.cumprod(np.maximum(1 - correlations[::-1] ** 2, 1e-300))[::-1]
    with np.errstate(all="ignore"):
        t = np.sqrt((a * a * b * b - 4) / np.where(a * a + b * b > 5, a * a + b * b - 5, np.nan))
        freedom = (len(x) - 1.5 - (x.shape[1] + y.shape[1]) / 2) * t - a * b / 2 + 1
        p = fdtrc(a * b, freedom, (wilks ** (-1 / t) - 1) * freedom / (a * b))
    count = max(1, int(np.sum((p <= 0.05) & np.logical_and.accumulate(freedom >= 1))))
    return whitening @ axes[:, :count] * correlations[:count]


PROJECTIONS: dict[str, Callable[[Sample], Array]] = {
    "raw": lambda sample: np.ones(sample.x.shape[1]),
    "euclidean": lambda sample: sample.standardised()[2],
    "mahalanobis": _whitening,
    "msn": _most_similar,
    # With every component kept, ICA only rotates whitened predictors, which changes no distance.
    "ica": lambda sample: _whitening(sample) * np.sqrt(len(sample) / (len(sample) - 1)),
}


class NearestNeighbours(Learner):
    """`k`, `kernel` and the Minkowski `power` are tuned on held-out plots where not given."""

    def __init__(
        self,
        distance: str = "euclidean",
        k: int | None = None,
        kernel: str | None = None,
        power: float | None = None,
        n_trees: int = 500,
        seed: int = 1,
    ) -> None:
        self.distance, self.k, self.kernel, self.power = distance, k, kernel, power
        self.n_trees, self.seed = n_trees, seed

    @property
    def fewest_plots(self) -> int:  # type: ignore[override]
        return (self.k or TUNED_K[0] + 1) + 1

    def space(self, sample: Sample, power: float, run: Run) -> Space:
        if self.distance != "rf":
            projection = PROJECTIONS[self.distance](sample)
            return Projected(sample.x.mean(axis=0), projection, sample.x, power)
        responses = [y for y in sample.companions.T if np.isfinite(y).all()]
        count = max(min(50, self.n_trees), self.n_trees // len(responses))
        tries = max(1, int(np.sqrt(sample.x.shape[1])))
        forests = [
            Forest(count, tries, seed=self.seed + number).build(replace(sample, y=y), run).function
            for number, y in enumerate(responses)
        ]
        return SharedLeaves(joined_trees(forests, 1, 0), sample.x)  # type: ignore[arg-type]

    def held_out_neighbours(
        self, sample: Sample, count: int, power: float, run: Run
    ) -> tuple[Array, Array]:
        """Each plot's nearest plots outside its own group, and their distances."""
        groups = sample.groups
        if len(sample) - np.bincount(groups).max() < (self.k or 2):
            groups = np.arange(len(sample))
        if self.distance not in ("msn", "rf"):
            return self.space(sample, power, run).search(sample.x, count, groups, groups)
        # These distances are fitted to the response, so a plot must have no part in its own.
        rows, distances = np.empty((len(sample), count), np.int64), np.empty((len(sample), count))
        for train, test in inner_folds(replace(sample, groups=groups), self.seed):
            space = self.space(sample.rows(train), power, run)
            found, distances[test] = space.nearest(sample.x[test], count)
            rows[test] = np.where(found < 0, -1, train[found])
        return rows, distances

    def errors(self, sample: Sample, run: Run) -> dict[tuple[float, str, int], float]:
        """The held-out mean squared error of each power, kernel and k, in order of preference."""
        tries_powers = self.distance == "euclidean" and self.power is None
        counts = [self.k] if self.k else list(TUNED_K)
        errors = {}
        for power in (2.0, 1.0) if tries_powers else (self.power or 2.0,):
            rows, distances = self.held_out_neighbours(sample, counts[-1] + 1, power, run)
            available = int((rows >= 0).sum(axis=1).min())
            for kernel in [self.kernel] if self.kernel else KERNELS:
                for k in [k for k in counts if k < available] or [min(counts[0], available)]:
                    weights = neighbour_weights(
                        distances[:, :available], k, kernel, _dimensions(sample)
                    )
                    predicted = (weights * sample.y[rows[:, :k]]).sum(axis=1)
                    errors[power, kernel, k] = float(np.mean((predicted - sample.y) ** 2))
        return errors

    def build(self, sample: Sample, run: Run) -> Fit:
        power, kernel, k = self.power or 2.0, self.kernel or KERNELS[0], self.k or 1
        if self.k != 1 and not (self.k and self.kernel):
            errors = self.errors(sample, run)
            power, kernel, k = min(errors, key=errors.__getitem__)
        k = min(self.k or k, len(sample))
        function = Neighbours(
            self.space(sample, power, run), sample.y, k, kernel, _dimensions(sample)
        )
        summary = f"k = {k}, {kernel} kernel" + (f", Minkowski p = {power:g}" if power != 2 else "")
        return Fit(function, summary)


def _dimensions(sample: Sample) -> int:
    numeric = (sample.factors < 0) & (np.ptp(sample.x, axis=0) > 0)
    return max(1, int(numeric.sum()) + len(set(sample.factors[sample.factors >= 0].tolist())))

"""Support vector regression and the small neural network. Both standardise the response too."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.svm import SVR, LinearSVR

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import Network, Radial, logistic
from ..sample import Sample
from .base import Fit, Learner
from .ridge import linear_form

MAX_RADIAL_PLOTS = 20_000
_RIDGE_CENTRES = 200


def _standardised_response(sample: Sample) -> tuple[Array, float, float]:
    mean, spread = float(sample.y.mean()), float(sample.y.std(ddof=min(1, len(sample) - 1))) or 1.0
    return (sample.y - mean) / spread, mean, spread


def _root_gamma(z: Array, width: float) -> float:
    return float(np.sqrt(width / max(1.0, z.var(axis=0, ddof=min(1, len(z) - 1)).sum())))


def kernel_ridge(sample: Sample, width: float, seed: int) -> Radial:
    """Ridge regression on a radial kernel around a fixed number of the plots (Nyström's method)."""
    z, centre, multiplier = sample.standardised()
    root_gamma = _root_gamma(z, width)
    basis = Nystroem(gamma=1.0, n_components=_RIDGE_CENTRES, random_state=seed % 2**32)
    line = RidgeCV(np.geomspace(1e-3, 30, 10)).fit(basis.fit_transform(z * root_gamma), sample.y)
    weights = line.coef_ @ basis.normalization_
    return Radial(
        centre, multiplier * root_gamma, basis.components_, weights, float(line.intercept_)
    )


class SupportVectors(Learner):
    """The defaults are e1071's. `width` is gamma times the number of predictors."""

    def __init__(
        self,
        kernel: str = "radial",
        cost: float = 1.0,
        width: float = 1.0,
        epsilon: float = 0.1,
        tolerance: float = 1e-3,
    ) -> None:
        self.kernel, self.cost, self.width = kernel, cost, width
        self.epsilon, self.tolerance = epsilon, tolerance

    def build(self, sample: Sample, run: Run) -> Fit:
        z, centre, multiplier = sample.standardised()
        y, mean, spread = _standardised_response(sample)
        summary = f"{self.kernel} kernel, cost {self.cost:g}"
        if self.kernel == "linear":
            loss = "squared_epsilon_insensitive"
            line = LinearSVR(epsilon=self.epsilon, C=self.cost, loss=loss, dual=False).fit(z, y)
            level = mean + spread * line.intercept_[0]
            return Fit(linear_form(line.coef_ * spread, centre, multiplier, level), summary)
        if len(sample) > MAX_RADIAL_PLOTS:
            raise StandwiseError(
                f"The radial kernel takes at most {MAX_RADIAL_PLOTS:,} plots, and there are "
                f"{len(sample):,}. Use the linear kernel, or a forest."
            )
        root_gamma = _root_gamma(z, self.width)
        svr = SVR(gamma=1.0, C=self.cost, epsilon=self.epsilon, tol=self.tolerance)
        svr.fit(z * root_gamma, y)
        weights, level = svr.dual_coef_[0] * spread, mean + spread * float(svr.intercept_[0])
        function = Radial(centre, multiplier * root_gamma, svr.support_vectors_, weights, level)
        return Fit(function, summary)

    def grid(self, width: int) -> list[dict[str, Any]]:
        if self.kernel == "linear":
            return [{"cost": cost} for cost in (0.01, 0.25, 1.0)]
        return [{"cost": cost, "width": w} for cost in (0.3, 1.0, 10.0) for w in (0.1, 0.3, 1.0)]


class NeuralNetwork(Learner):
    """One hidden layer, fitted as by R's nnet: squared error plus decay on all weights."""

    def __init__(self, units: int = 7, decay: float = 0.1, steps: int = 100, seed: int = 1) -> None:
        self.units, self.decay, self.steps, self.seed = units, decay, steps, seed

    def build(self, sample: Sample, run: Run) -> Fit:
        z, centre, multiplier = sample.standardised()
        y, mean, spread = _standardised_response(sample)
        inputs = np.column_stack([z, np.ones(len(z))])
        split = inputs.shape[1] * self.units

        def objective(weights: Array) -> tuple[float, Array]:
            run.stop_if_cancelled()
            hidden = logistic(inputs @ weights[:split].reshape(-1, self.units))
            errors = hidden @ weights[split:-1] + (weights[-1] - y)
            slopes = (inputs.T * errors) @ (hidden - hidden * hidden) * weights[split:-1]
            gradient = np.concatenate([slopes.ravel(), errors @ hidden, [errors.sum()]])
            return errors @ errors + self.decay * weights @ weights, 2 * (
                gradient + self.decay * weights
            )

        start = np.random.default_rng(self.seed).uniform(-0.7, 0.7, split + self.units + 1)
        options = {"maxiter": self.steps, "ftol": 1e-6}
        weights = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
        first = weights[:split].reshape(-1, self.units)
        slopes = first[:-1] * multiplier[:, None]
        level = float(mean + weights[-1] * spread)
        function = Network(slopes, first[-1] - centre @ slopes, weights[split:-1] * spread, level)
        return Fit(function, f"{self.units} hidden units, decay {self.decay:g}")

    def grid(self, width: int) -> list[dict[str, Any]]:
        return [{"units": units, "decay": decay} for units in (3, 7) for decay in (0.1, 1.0)]

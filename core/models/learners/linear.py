"""Linear learners."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...runtime.globalstate import ignoring
from ...runtime.run import Run
from ..functions import BackTransformed, FittedFunction, Linear
from ..sample import Sample, inner_folds
from .base import Fit, Learner
from .ridge import linear_form

_COLLINEAR = 1e-7


def independent_columns(z: Array) -> Array:
    """The columns that add something to those before them."""
    diagonal = np.abs(np.diag(np.linalg.qr(z, mode="r")))
    sizes = np.linalg.norm(z, axis=0)
    if len(diagonal) == z.shape[1] and (diagonal > _COLLINEAR * sizes).all():
        return np.arange(z.shape[1])
    rest, kept = z.copy(), []
    for column in range(z.shape[1]):
        size = np.linalg.norm(rest[:, column])
        if size > _COLLINEAR * sizes[column]:
            direction = rest[:, column] / size
            rest -= np.outer(direction, direction @ rest)
            kept.append(column)
    return np.array(kept, np.int64)


def _forward_selection(z: Array, y: Array, count: int) -> Array:
    rest, kept = z.copy(), []
    for _ in range(count):
        squares = (rest**2).sum(axis=0)
        gains = (y @ rest) ** 2 / np.where(squares > _COLLINEAR, squares, np.inf)
        if gains.max() <= 0:
            break
        kept.append(int(gains.argmax()))
        direction = rest[:, kept[-1]] / np.sqrt(squares[kept[-1]])
        rest -= np.outer(direction, direction @ rest)
    return np.array(sorted(kept), np.int64)


def transformed(sample: Sample, transform: str) -> Sample:
    if transform == "none":
        return sample
    if sample.y.min() < 0 or (transform == "log" and sample.y.min() == 0):
        advice = "Use sqrt, which allows zeros" if sample.y.min() == 0 else "Use none"
        raise StandwiseError(
            f"The transform '{transform}' cannot take the response {sample.y.min():g}. {advice}."
        )
    return replace(sample, y=np.log(sample.y) if transform == "log" else np.sqrt(sample.y))


def back_transformed(
    function: FittedFunction, transform: str, y: Array, fitted: Array
) -> FittedFunction:
    """Corrected so that the predictions, of which `fitted` are the transforms, sum to y."""
    if transform == "none":
        return function
    highest = float(fitted.max() + np.ptp(fitted))
    if transform == "log":
        return BackTransformed(function, "log", float(y.sum() / np.exp(fitted).sum()), highest)
    return BackTransformed(
        function, "sqrt", float(np.mean(y - np.maximum(fitted, 0) ** 2)), highest
    )


class LeastSquares(Learner):
    """Collinear predictors are dropped. With too many, those that explain most are kept."""

    def __init__(self, transform_response: str = "none") -> None:
        self.transform_response = transform_response

    def build(self, sample: Sample, run: Run) -> Fit:
        y = transformed(sample, self.transform_response).y
        z, centre, multiplier = sample.standardised()
        kept = independent_columns(z)
        if len(kept) > len(sample) - 2:
            kept = _forward_selection(z, y - y.mean(), len(sample) // 3)
        weights = np.zeros(z.shape[1])
        weights[kept] = np.linalg.lstsq(z[:, kept], y - y.mean(), rcond=None)[0]
        line = linear_form(weights, centre, multiplier, y.mean())
        function = back_transformed(line, self.transform_response, sample.y, line.predict(sample.x))
        dropped = np.setdiff1d(np.flatnonzero(sample.factors < 0), kept)
        summary = {"none": "", "log": "log response", "sqrt": "square-root response"}
        return Fit(function, summary[self.transform_response], tuple(dropped.tolist()))


def _path_errors(
    path: Callable[[Sample], list[Linear]], sample: Sample, seed: int, run: Run
) -> Array:
    """The held-out sum of squares of each function in a series."""
    errors = []
    for train, test in inner_folds(sample, seed):
        run.stop_if_cancelled()
        functions = path(sample.rows(train))
        predicted = sample.x[test] @ np.array([function.weights for function in functions]).T
        predicted += [function.intercept for function in functions]
        errors.append(((predicted - sample.y[test, None]) ** 2).sum(axis=0))
    return np.sum(errors, axis=0)


class PartialLeastSquares(Learner):
    """Without `components`, their number is chosen by five-fold validation."""

    def __init__(self, components: int | None = None, scale: bool = True, seed: int = 1) -> None:
        self.components, self.scale, self.seed = components, scale, seed

    def _forms(self, sample: Sample, most: int) -> list[Linear]:
        """The fits with 1, 2 … `most` components, the last repeated if the data runs out."""
        z, centre, multiplier = sample.standardised()
        if not self.scale:
            z, multiplier = sample.x - centre, np.ones(len(centre))
        mean, steps = sample.y.mean(), np.zeros((most, z.shape[1]))
        # Dayal and MacGregor's algorithm. scikit-learn's fails once nothing is left to explain.
        gram, left = z.T @ z, (sample.y - mean) @ z
        rotations, loadings = np.zeros((2, most, z.shape[1]))
        least = 1e-20 * (left @ left)
        for component in range(min(most, len(independent_columns(z)), len(sample) - 1)):
            rotation = left - (loadings @ left) @ rotations
            spread = rotation @ gram @ rotation
            if left @ left <= least or not spread > 0:
                break
            rotations[component], loadings[component] = rotation, gram @ rotation / spread
            steps[component] = rotation * (rotation @ left) / spread
            left = left - gram @ steps[component]
        return [linear_form(w, centre, multiplier, mean) for w in np.cumsum(steps, axis=0)]

    def tuned(self, sample: Sample, run: Run, seed: int) -> "PartialLeastSquares":
        if self.components is not None:
            return self
        most = min(sample.x.shape[1], 20)
        errors = _path_errors(partial(self._forms, most=most), sample, self.seed, run)
        return PartialLeastSquares(int(errors.argmin()) + 1, self.scale, self.seed)

    def build(self, sample: Sample, run: Run) -> Fit:
        count = self.tuned(sample, run, self.seed).components or 1
        return Fit(self._forms(sample, count)[-1], f"{count} components")


class ElasticNet(Learner):
    """`mixing` and `penalty` are glmnet's alpha and lambda. Those not given are tuned."""

    def __init__(
        self, mixing: float | None = None, penalty: float | None = None, seed: int = 1
    ) -> None:
        self.mixing, self.penalty, self.seed = mixing, penalty, seed

    @staticmethod
    def _path(sample: Sample, mixing: float, penalties: Array, tolerance: float) -> list[Linear]:
        z, centre, multiplier = sample.standardised(ddof=0)
        mean, spread = sample.y.mean(), sample.y.std() or 1.0
        # glmnet penalises the fit to a standardised response.
        y, scaled, gram = (sample.y - mean) / spread, penalties / spread, z.T @ z
        if mixing == 0:
            identity = np.eye(z.shape[1])
            path = np.array([np.linalg.solve(gram + s * len(z) * identity, y @ z) for s in scaled])
        else:
            options: dict[str, Any] = {
                "tol": tolerance,
                "max_iter": 100_000 if tolerance < 1e-6 else 300,
            }
            # Its checks, once for every penalty, take ten times as long as the fits.
            options |= {"precompute": gram, "Xy": y @ z, "check_input": False}
            # Paths run to penalties so small that they need not converge; validation skips those.
            with ignoring(ConvergenceWarning):
                path = enet_path(z, y, l1_ratio=mixing, alphas=scaled, **options)[1].T
        return [linear_form(weights * spread, centre, multiplier, mean) for weights in path]

    def _best_path(self, sample: Sample, run: Run) -> tuple[float, Array]:
        """The mixing, and falling penalties that end at the best."""
        z = sample.standardised(ddof=0)[0]
        strongest = np.abs(z.T @ (sample.y - sample.y.mean())).max() / len(z) or 1.0
        trials = []
        for mixing in [0.03, 0.3, 1.0] if self.mixing is None else [self.mixing]:
            penalties = strongest / max(mixing, 1e-3) * np.geomspace(1, 1e-3, 30)
            penalties = penalties if self.penalty is None else np.array([self.penalty])
            path = partial(self._path, mixing=mixing, penalties=penalties, tolerance=1e-4)
            errors = _path_errors(path, sample, self.seed, run)
            trials.append((errors.min(), mixing, penalties[: errors.argmin() + 1]))
        return min(trials, key=lambda trial: trial[0])[1:]

    def tuned(self, sample: Sample, run: Run, seed: int) -> Learner:
        mixing, penalties = self._best_path(sample, run)
        return ElasticNet(mixing, float(penalties[-1]), self.seed)

    def build(self, sample: Sample, run: Run) -> Fit:
        if self.mixing is None or self.penalty is None:
            (mixing, penalties), tolerance = self._best_path(sample, run), 1e-5
        else:
            mixing, penalties, tolerance = self.mixing, np.array([self.penalty]), 1e-14
        function = self._path(sample, mixing, penalties, tolerance)[-1]
        return Fit(function, f"alpha {mixing:g}, lambda {penalties[-1]:.3g}")

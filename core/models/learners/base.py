"""What all learners share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import validation

from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import FittedFunction
from ..sample import Sample, folds, inner_folds

# Before scikit-learn 1.6, as in Debian 13 and Ubuntu 24.04, this is a method.
_validate_data = getattr(validation, "validate_data", None) or BaseEstimator._validate_data


@dataclass(frozen=True)
class Fit:
    function: FittedFunction
    summary: str = ""  # the settings that were chosen, for the log and the report
    dropped: tuple[int, ...] = ()  # columns that it could not use, or did not select


class Learner(RegressorMixin, BaseEstimator):
    fewest_plots = 5

    def build(self, sample: Sample, run: Run) -> Fit:
        """Fit to a sample whose values are known to be finite."""
        raise NotImplementedError

    def grid(self, width: int) -> list[dict[str, Any]]:
        """The settings to try when asked to tune."""
        return [{}]

    def tuned(self, sample: Sample, run: Run, seed: int) -> "Learner":
        """The learner with the settings that do best in five-fold validation."""
        candidates = [clone(self).set_params(**p) for p in self.grid(sample.x.shape[1])]
        if len(candidates) == 1:
            return self
        splits = inner_folds(sample, seed)
        errors = [np.mean((held_out(c, sample, splits, run) - sample.y) ** 2) for c in candidates]
        best: Learner = candidates[int(np.argmin(errors))]
        return best

    def build_with_held_out(
        self, sample: Sample, run: Run, seed: int, most_folds: int = 10
    ) -> tuple[Fit, Array]:
        """The fit to all plots, and a prediction of each by a fit that did not see it."""
        splits = folds(
            sample.groups,
            most_folds if len(sample) < 1_000 else 5 if len(sample) < 20_000 else 3,
            seed,
        )
        return self.build(sample, run), held_out(self, sample, splits, run)

    def fit(self, X: Any, y: Any, groups: Any = None) -> "Learner":
        x, y = _validate_data(self, X, y, y_numeric=True, dtype=float, ensure_min_samples=2)
        self.form_ = self.build(Sample.of(x, y, groups), Run(threads=1)).function
        return self

    def predict(self, X: Any) -> Array:
        validation.check_is_fitted(self)
        x = _validate_data(self, X, reset=False, dtype=float)
        return self.form_.predict(np.require(x, requirements=["C", "W"]))


def held_out(
    learner: Learner, sample: Sample, splits: list[tuple[Array, Array]], run: Run
) -> Array:
    """Each plot's prediction by a fit that never saw its fold."""
    inner = run.within_task()

    def predict(split: tuple[Array, Array]) -> Array:
        inner.stop_if_cancelled()
        return learner.build(sample.rows(split[0]), inner).function.predict(sample.x[split[1]])

    predicted = np.full(len(sample), np.nan)
    for (_, rows), values in zip(splits, run.map(predict, splits), strict=True):
        predicted[rows] = values
    return predicted

"""A method's name with the user's settings, and the learner that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..basics import allowed
from ..choices import KERNELS, METHODS, SELECTIONS, SVM_KERNELS, TRANSFORMS
from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..runtime.run import Run
from .functions import ByStratum, Subset
from .learners.auto import Auto
from .learners.base import Fit, Learner
from .learners.forests import Boosting, Forest
from .learners.linear import ElasticNet, LeastSquares, PartialLeastSquares
from .learners.mars import Mars
from .learners.neighbours import NearestNeighbours
from .learners.selection import SELECTORS
from .learners.smooth import NeuralNetwork, SupportVectors
from .sample import Sample

MAX_TREES = int(allowed.N_TREES.high)
MIN_PLOTS_PER_STRATUM = 20


@dataclass(frozen=True)
class Method:
    """Settings left at None are tuned, or take the learner's default."""

    name: str = "auto"
    k: int | None = None
    kernel: str | None = None
    minkowski: float | None = None
    n_trees: int | None = None
    mtry: int | None = None
    transform: str = "none"
    svm_kernel: str = "radial"
    tune: bool = False
    selection: str | None = None
    top: int | None = None  # keep at most so many of the selected predictors
    seed: int = 1

    def __post_init__(self) -> None:
        for kind, value, known in (
            ("method", self.name, METHODS),
            ("kernel", self.kernel, KERNELS),
            ("transform", self.transform, TRANSFORMS),
            ("SVM kernel", self.svm_kernel, SVM_KERNELS),
            ("selection", self.selection, SELECTIONS),
        ):
            if value is not None and value not in known:
                raise StandwiseError(
                    f"There is no {kind} '{value}'. Choose from {listing(known, 20)}."
                )
        for name in ("k", "minkowski", "n_trees", "mtry", "top"):
            number = getattr(self, name)
            if number is not None and not 1 <= number <= MAX_TREES:
                raise StandwiseError(
                    f"{name.upper()} is {number}. It must be from 1 to {MAX_TREES:,}."
                )

    def learner(self, stratum: int | None = None) -> Learner:
        """`stratum` is the class predictor that gets a model per class."""
        return Pipeline(self, stratum)


def _neighbours(distance: str) -> Callable[[Method], Learner]:
    return lambda m: NearestNeighbours(
        distance, m.k, m.kernel, m.minkowski, m.n_trees or 500, m.seed
    )


LEARNERS: dict[str, Callable[[Method], Learner]] = {
    "auto": lambda m: Auto(m.seed),
    "ols": lambda m: LeastSquares(m.transform),
    "pls": lambda m: PartialLeastSquares(seed=m.seed),
    "elasticnet": lambda m: ElasticNet(seed=m.seed),
    "mars": lambda m: Mars(),
    "rf": lambda m: Forest(m.n_trees or 500, m.mtry, seed=m.seed),
    "extratrees": lambda m: Forest(m.n_trees or 500, m.mtry, random_cuts=True, seed=m.seed),
    "boosting": lambda m: Boosting(m.n_trees or 200, seed=m.seed),
    "svm": lambda m: SupportVectors(m.svm_kernel),
    "ann": lambda m: NeuralNetwork(seed=m.seed),
    **{name: _neighbours(name[4:]) for name in METHODS if name.startswith("knn-")},
}


class Pipeline(Learner):
    """Selection, tuning and strata around a learner, so that validation repeats them per fold."""

    def __init__(self, method: Method, stratum: int | None = None) -> None:
        self.method, self.stratum = method, stratum

    @property
    def fewest_plots(self) -> int:  # type: ignore[override]
        fewest = LEARNERS[self.method.name](self.method).fewest_plots
        return max(fewest, 8) if self.method.selection or self.method.tune else fewest

    def build(self, sample: Sample, run: Run) -> Fit:
        overall = self._one_model(sample, run)
        if self.stratum is None:
            return overall
        fewest = max(MIN_PLOTS_PER_STRATUM, self.fewest_plots)
        columns = np.flatnonzero(
            (sample.factors == self.stratum) & (sample.x.sum(axis=0) >= fewest)
        )
        members = [self._one_model(sample.rows(sample.x[:, c] == 1), run).function for c in columns]
        summary = f"a model of their own for the {len(columns)} strata with at least {fewest} plots"
        return Fit(ByStratum(tuple(members), columns, overall.function), summary)

    def build_with_held_out(
        self, sample: Sample, run: Run, seed: int, most_folds: int = 10
    ) -> tuple[Fit, Array]:
        if self.stratum is None and not (self.method.selection or self.method.tune):
            learner = LEARNERS[self.method.name](self.method)
            return learner.build_with_held_out(sample, run, seed, most_folds)
        return super().build_with_held_out(sample, run, seed, most_folds)

    def _one_model(self, sample: Sample, run: Run) -> Fit:
        method = self.method
        if method.selection is None:
            return self._fitted(sample, run)
        columns = SELECTORS[method.selection](sample, run, method.seed).columns[: method.top]
        fit = self._fitted(sample.columns(columns), run)
        used = np.delete(columns, list(fit.dropped))
        dropped = np.setdiff1d(np.flatnonzero(sample.factors < 0), used)
        return replace(fit, function=Subset(fit.function, columns), dropped=tuple(dropped.tolist()))

    def _fitted(self, sample: Sample, run: Run) -> Fit:
        learner = LEARNERS[self.method.name](self.method)
        if self.method.tune:
            learner = learner.tuned(sample, run.silent(), self.method.seed)
        return learner.build(sample, run)

"""The papers' ways to choose predictors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ..sample import Sample, inner_folds
from .forests import Forest
from .linear import ElasticNet

_MAX_CORRELATION = 0.9
_COMPONENTS = 5
_MIN_IMPORTANCE = 1.0  # percent
_MAX_INFLATION = 4.0


@dataclass(frozen=True)
class Selection:
    columns: Array  # the chosen ones, best first
    merit: Array  # of every column, by the method's own measure
    measure: str


def correlations(sample: Sample) -> tuple[Array, Array]:
    """Between the columns, and of each with y. A constant has none."""
    z = Sample.of(np.column_stack([sample.x, sample.y]), sample.y).standardised()[0]
    matrix = z.T @ z / (len(z) - 1)
    return matrix[:-1, :-1], matrix[-1, :-1]


def components(matrix: Array) -> tuple[Array, Array]:
    """A correlation matrix's eigenvalues, largest first, and loadings with one column for each."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def uncorrelated(sample: Sample) -> Array:
    """Of each group of strongly correlated columns, the one closest to the response."""
    between, with_y = correlations(sample)
    kept: list[int] = []
    for column in np.argsort(-np.abs(with_y), kind="stable"):
        varies = between[column, column] > 0
        if not kept or (varies and np.abs(between[column, kept]).max() <= _MAX_CORRELATION):
            kept.append(column)
    return np.array(kept)


def top_loadings(matrix: Array) -> list[int]:
    """On each of the first components, the column with the largest loading not yet taken."""
    chosen: list[int] = []
    for loadings in np.abs(components(matrix)[1].T[:_COMPONENTS]):
        loadings[chosen] = -1
        chosen.append(int(loadings.argmax()))
    return chosen


def _by_correlation_and_pca(sample: Sample, run: Run, seed: int) -> Selection:
    between, with_y = correlations(sample)
    kept = uncorrelated(sample)
    chosen = kept[top_loadings(between[np.ix_(kept, kept)])]
    return Selection(chosen, np.abs(with_y), "correlation with the response, |r|")


_IMPORTANCE = "increase in out-of-bag squared error when shuffled (%)"


def _tree_count(sample: Sample, usual: int) -> int:
    """Importances settle with fewer trees when each tree sees many plots."""
    return int(np.clip(250_000 // len(sample), 30, usual))


def _by_importance(sample: Sample, run: Run, seed: int) -> Selection:
    merit = Forest(_tree_count(sample, 500), seed=seed).grow(sample, run, shuffled=True).importance
    count = max(1, np.count_nonzero(merit >= _MIN_IMPORTANCE))
    return Selection(np.argsort(-merit, kind="stable")[:count], merit, _IMPORTANCE)


def _by_recursive_elimination(sample: Sample, run: Run, seed: int) -> Selection:
    """As caret does it: rank within each fold, and score each number of top columns outside it."""
    width, inner = sample.x.shape[1], run.within_task()
    sizes = sorted({min(size, width) for size in (2, 4, 6, 8, 12, 16, 24, 32, width)})
    forest = Forest(_tree_count(sample, 150), seed=seed)

    def in_fold(split: tuple[Array, Array]) -> tuple[Array, list[float]]:
        train, test = sample.rows(split[0]), sample.rows(split[1])
        merit = forest.grow(train, inner, shuffled=True).importance
        errors = []
        for size in sizes:
            top = np.argsort(-merit, kind="stable")[:size]
            function = forest.build(train.columns(top), inner).function
            errors.append(np.sqrt(np.mean((function.predict(test.columns(top).x) - test.y) ** 2)))
        return merit, errors

    merits, errors = zip(*run.silent().map(in_fold, inner_folds(sample, seed)), strict=True)
    merit, size = np.mean(merits, axis=0), sizes[int(np.mean(errors, axis=0).argmin())]
    return Selection(np.argsort(-merit, kind="stable")[:size], merit, _IMPORTANCE)


def _by_lasso_and_vif(sample: Sample, run: Run, seed: int) -> Selection:
    between, with_y = correlations(sample)
    merit = np.abs(with_y)
    weights = vars(ElasticNet(mixing=1.0, seed=seed).build(sample, run).function)["weights"]
    kept = [column for column in np.argsort(-merit, kind="stable") if weights[column]]
    while len(kept) > 1:
        inflation = np.diag(np.linalg.inv(between[np.ix_(kept, kept)] + 1e-10 * np.eye(len(kept))))
        if inflation.max() <= _MAX_INFLATION:
            break
        # Two columns have the same inflation: the weaker one goes.
        kept.pop(int(np.flatnonzero(inflation >= inflation.max() * (1 - 1e-9))[-1]))
    return Selection(
        np.array(kept or [merit.argmax()]), merit, "correlation with the response, |r|"
    )


SELECTORS: dict[str, Callable[[Sample, Run, int], Selection]] = {
    "correlation-pca": _by_correlation_and_pca,
    "importance": _by_importance,
    "rfe": _by_recursive_elimination,
    "lasso-vif": _by_lasso_and_vif,
}

"""Random forest, extra trees and gradient boosting."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import Trees
from ..kernels import trees
from ..sample import Sample
from .base import Fit, Learner

_NO_DEPTH_LIMIT = 2**30
_ROWS_PER_BATCH = 400_000  # rows × trees between two looks at the cancel button


def _seeds(seed: int, count: int) -> Array:
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)


def _sorted_columns(x: Array, needed: bool = True) -> tuple[Array, Array, Array]:
    columns = np.array(x.T, order="C")
    order = np.argsort(columns if needed else columns[:, :0], axis=1, kind="stable")
    ranks = np.argsort(order, axis=1, kind="quicksort")  # A permutation has no ties.
    return columns, order.astype(np.int32), ranks.astype(np.int32)


def joined_trees(parts: list[Trees], factor: float, intercept: float) -> Trees:
    offsets = np.cumsum([0, *(len(part.nodes) for part in parts[:-1])])
    nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(trees.NODE)
    nodes["child"] += np.repeat(offsets, [len(part.nodes) for part in parts]).astype(np.int32)
    roots = np.concatenate(
        [part.roots + offset for part, offset in zip(parts, offsets, strict=True)]
    )
    values = np.concatenate([part.values for part in parts])
    return Trees(nodes, values, roots.astype(np.int32), factor, intercept)


@dataclass(frozen=True)
class Grown:
    function: Trees
    out_of_bag: Array  # each plot's prediction by the trees that did not draw it
    importance: Array  # by column: the percent increase in their squared error when it is shuffled


class Forest(Learner):
    """Breiman's random forest, with the defaults of R's randomForest.

    With `random_cuts` it is ranger's extra trees, which also bootstrap.
    """

    fewest_plots = 8

    def __init__(
        self,
        n_trees: int = 500,
        mtry: int | None = None,
        node_size: int = 5,
        random_cuts: bool = False,
        seed: int = 1,
    ) -> None:
        self.n_trees, self.mtry, self.node_size = n_trees, mtry, node_size
        self.random_cuts, self.seed = random_cuts, seed

    def _tries(self, width: int) -> int:
        return min(self.mtry or max(1, width // 3), width)

    def grow(self, sample: Sample, run: Run, bagged: bool = True, shuffled: bool = False) -> Grown:
        """`bagged` asks for out-of-bag predictions, and `shuffled` for importances too."""
        mean = float(sample.y.mean())
        y, width = sample.y - mean, sample.x.shape[1]
        table = _sorted_columns(sample.x, not self.random_cuts)
        rules = (self._tries(width), self.node_size, _NO_DEPTH_LIMIT, bool(self.random_cuts))

        def batch(seeds: Array) -> tuple[Any, ...]:
            nodes, values, roots, draws = trees.grow(
                *table, y, seeds, rules, (True, 1.0, 1.0), (0.0, 0.0)
            )
            sums: tuple[Any, ...] = (0.0, 0.0, np.zeros(width + 1))
            if bagged:
                sums = trees.out_of_bag(
                    nodes, values, roots, draws, sample.x, y, ~seeds[: len(seeds) * shuffled]
                )
            return Trees(nodes, values, roots, 1, 0), *sums

        seeds = _seeds(self.seed, self.n_trees)
        step = max(1, _ROWS_PER_BATCH // len(y) // (1 + shuffled * width // 10))
        batches = [seeds[start : start + step] for start in range(0, len(seeds), step)]
        parts, *sums = zip(*run.silent().map(batch, batches), strict=True)
        totals, votes, errors = (reduce(np.add, values) for values in sums)
        return Grown(
            joined_trees(list(parts), 1 / self.n_trees, mean),
            mean + totals / np.maximum(votes, 1),
            100 * (errors[:-1] - errors[-1]) / (errors[-1] or 1),
        )

    def _summary(self, sample: Sample) -> str:
        return f"{self.n_trees} trees, mtry {self._tries(sample.x.shape[1])}"

    def build(self, sample: Sample, run: Run) -> Fit:
        return Fit(self.grow(sample, run, bagged=False).function, self._summary(sample))

    def build_with_held_out(
        self, sample: Sample, run: Run, seed: int, most_folds: int = 10
    ) -> tuple[Fit, Array]:
        if self.n_trees < 50 or len(np.unique(sample.groups)) < len(sample):
            return super().build_with_held_out(sample, run, seed, most_folds)
        grown = self.grow(sample, run)
        return Fit(grown.function, self._summary(sample)), grown.out_of_bag

    def grid(self, width: int) -> list[dict[str, Any]]:
        tries = sorted({max(1, round(width * share)) for share in (0.1, 0.2, 1 / 3, 0.55, 0.8)})
        counts = (self.n_trees, 2 * self.n_trees)
        return [
            {"mtry": m, "n_trees": n} for m in ([self.mtry] if self.mtry else tries) for n in counts
        ]

    def tuned(self, sample: Sample, run: Run, seed: int) -> Learner:
        """By out-of-bag error, which needs no folds."""
        candidates = [clone(self).set_params(**p) for p in self.grid(sample.x.shape[1])]
        errors = [np.mean((c.grow(sample, run).out_of_bag - sample.y) ** 2) for c in candidates]
        best: Learner = candidates[int(np.argmin(errors))]
        return best


class Boosting(Learner):
    """XGBoost's exact algorithm for squared error, with its ridge of 1 on the leaves."""

    fewest_plots = 8

    def __init__(
        self,
        n_trees: int = 200,
        depth: int = 2,
        rate: float = 0.3,
        row_share: float = 0.7,
        column_share: float = 0.8,
        seed: int = 1,
    ) -> None:
        self.n_trees, self.depth, self.rate = n_trees, depth, rate
        self.row_share, self.column_share, self.seed = row_share, column_share, seed

    def build(self, sample: Sample, run: Run) -> Fit:
        table, mean = _sorted_columns(sample.x), float(sample.y.mean())
        rules = (sample.x.shape[1], 1, self.depth, False)
        sampling = (False, float(self.row_share), float(self.column_share))
        seeds, step = _seeds(self.seed, self.n_trees), max(1, 2 * _ROWS_PER_BATCH // len(sample))
        residuals, parts = sample.y - mean, []
        for start in range(0, len(seeds), step):
            run.stop_if_cancelled()
            some = seeds[start : start + step]
            nodes, values, roots, _ = trees.grow(
                *table, residuals, some, rules, sampling, (float(self.rate), 1.0)
            )
            parts.append(Trees(nodes, values, roots, 1, 0))
            residuals = residuals - parts[-1].predict(sample.x)
        summary = f"{self.n_trees} trees of depth {self.depth}, learning rate {self.rate:g}"
        return Fit(joined_trees(parts, 1.0, mean), summary)

    def grid(self, width: int) -> list[dict[str, Any]]:
        return [{"depth": depth, "rate": rate} for depth in (2, 4) for rate in (0.03, 0.1, 0.3)]

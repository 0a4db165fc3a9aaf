"""How accuracy grows with the number of plots, by drawing smaller samples from those at hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...runtime.run import Run
from ..method import Method
from ..model import plausible
from ..plots import Observed, Plots
from ..scores import score
from ..validation import Validation, validate

SHARES = tuple(range(10, 100, 10))  # percent of the plots
MEASURES = ("rmse_pct", "r2", "bias_pct")
_FEWEST_PLOTS = 20


@dataclass(frozen=True)
class SampleSizeStudy:
    response: Observed
    methods: list[str]
    plots: Array  # by share: how many are drawn, on average; last, all of them
    scores: Array  # of shape (methods, shares, draws, measures); NaN where plots are too few
    with_all: Array  # of shape (methods, measures)
    # Of shape (methods, shares, 2): the percent of draws whose predictions the Wilcoxon test cannot
    # tell from those made with all plots, and from the field values
    alike_pct: Array

    def summary(self) -> Array:
        """Means over the draws, of shape (methods, shares and then all plots, measures)."""
        return np.concatenate([self.scores.mean(axis=2), self.with_all[:, None]], axis=1)

    def meets(self, rmse: float, bias: float) -> Array:
        means = self.summary()
        return (means[..., 0] <= rmse) & (np.abs(means[..., 2]) <= bias)

    def answer(self, rmse: float, bias: float) -> str:
        """The fewest plots from which on a method meets the target."""
        errors, name = self.summary()[..., 0], self.response.name
        holds = np.logical_and.accumulate(self.meets(rmse, bias)[:, ::-1], axis=1)[:, ::-1]
        target = f"RMSE within {rmse:g}% and bias within {bias:g}%"
        if holds.any():
            size = int(holds.any(axis=0).argmax())
            best = int(np.where(holds[:, size], errors[:, size], np.inf).argmin())
            return (
                f"{name}: {self.plots[size]} plots meet the target of {target}, with "
                f"{self.methods[best]} (RMSE {errors[best, size]:.1f}%)."
            )
        best = int(np.nan_to_num(errors[:, -1], nan=np.inf).argmin())
        enough = int((errors[best] <= 1.05 * errors[best, -1]).argmax())
        return (
            f"{name}: even all {self.plots[-1]} plots miss the target of {target}. The best is "
            f"{self.methods[best]}, with RMSE {errors[best, -1]:.1f}%; {self.plots[enough]} plots "
            "come within a twentieth of that."
        )

    def rows(self, rmse: float, bias: float) -> list[dict[str, Any]]:
        means, meets, rows = self.summary(), self.meets(rmse, bias), []
        for number, method in enumerate(self.methods):
            for size, share in enumerate((*SHARES, 100)):
                drawn = size < len(SHARES)
                row = {"response": self.response.name, "method": method, "share_pct": share}
                row["plots"] = int(self.plots[size])
                for measure, name in enumerate(MEASURES):
                    values = self.scores[number, size, :, measure] if drawn else np.full(1, np.nan)
                    low, high = np.percentile(values, [5, 95]).tolist()
                    stem = name.removesuffix("_pct")
                    row[name] = float(means[number, size, measure])
                    row |= {
                        f"{stem}_sd": float(values.std()),
                        f"{stem}_p5": low,
                        f"{stem}_p95": high,
                    }
                alike = self.alike_pct[number, size].tolist() if drawn else [np.nan] * 2
                row |= dict(zip(("like_all", "like_field"), alike, strict=True))
                rows.append(row | {"meets": int(meets[number, size])})
        return rows


def rank_sum_p(first: Array, second: Array) -> float:
    """The two-sided Wilcoxon–Mann–Whitney test, by the normal approximation with ties.

    scipy's takes longer than most of the fits that it would test.
    """
    pooled, count = np.sort(np.concatenate([first, second])), len(first) + len(second)
    ranks = (pooled.searchsorted(first) + pooled.searchsorted(first, "right") + 1).sum() / 2
    ties = ((pooled.searchsorted(pooled, "right") - pooled.searchsorted(pooled)) ** 2 - 1).sum()
    variance = len(first) * len(second) / 12 * (count + 1 - ties / (count * (count - 1)))
    excess = max(abs(ranks - len(first) * (count + 1) / 2) - 0.5, 0)
    return math.erfc(excess / math.sqrt(2 * variance)) if variance > 0 else 1.0


def study(
    plots: Plots,
    response: Observed,
    names: Sequence[str],
    draws: int = 500,
    protocol: str = "undrawn",
    n_trees: int = 1000,
    seed: int = 1,
    run: Run | None = None,
) -> SampleSizeStudy:
    """Clusters are drawn whole. Every method gets the same draws, and k-NN has k = 1."""
    run, sample = run or Run(), plots.sample(response)
    is_open, inner = plots.is_open[plots.rows_for(response)], run.within_task()
    groups = np.unique(sample.groups, return_inverse=True)[1]
    if len(sample) < _FEWEST_PLOTS or groups.max() < 9:
        raise StandwiseError(
            f"The study needs at least {_FEWEST_PLOTS} plots in 10 groups. {response.name} has "
            f"{len(sample)} in {len(set(groups.tolist()))}."
        )
    counts = [round(share / 100 * (groups.max() + 1)) for share in SHARES]

    def learners(number: int) -> list[Any]:
        trees = {"rf": n_trees, "extratrees": n_trees}
        return [Method(name, k=1, n_trees=trees.get(name), seed=number).learner() for name in names]

    def predict(learner: Any, rows: Array, scored: Array) -> Array:
        function = learner.build(sample.rows(rows), inner).function
        return plausible(function.predict(sample.x[scored]), is_open[scored], response)

    def measures(observed: Array, predicted: Array) -> list[float]:
        scores = score(observed, predicted)
        return [getattr(scores, name) for name in MEASURES]

    everything, fulls = np.arange(len(sample)), []
    for name, learner in zip(names, learners(seed), strict=True):
        if protocol == "paper":
            fulls.append(predict(learner, everything, everything))
        else:
            held = validate(plots, response, learner, name, Validation(), seed, run.silent())
            fulls.append(held[0, plots.rows_for(response)])
    with_all = [measures(sample.y, full) for full in fulls]
    found = np.full((len(names), len(SHARES), draws, len(MEASURES) + 2), np.nan)

    def one_draw(task: tuple[int, int]) -> None:
        (draw, size), rng = task, np.random.default_rng([seed, *task])
        drawn = rng.choice(groups.max() + 1, counts[size], replace=protocol == "paper")
        times = np.bincount(drawn, minlength=groups.max() + 1)[groups]
        rows = np.repeat(everything, times)
        scored = np.flatnonzero((times == 0) | (protocol == "paper"))
        for number, learner in enumerate(learners(int(rng.integers(2**31)))):
            if len(rows) >= learner.fewest_plots:
                predicted, others = predict(learner, rows, scored), (fulls[number], sample.y)
                alike = [100 * (rank_sum_p(predicted, other[scored]) > 0.05) for other in others]
                found[number, size, draw] = *measures(sample.y[scored], predicted), *alike

    list(run.map(one_draw, list(product(range(draws), range(len(SHARES))))))
    scores, alike_pct = found[..., : len(MEASURES)], found[..., len(MEASURES) :].mean(axis=2)
    sizes = np.rint(np.append(counts, groups.max() + 1) * len(sample) / (groups.max() + 1)).astype(
        np.int64
    )
    if short := [
        name for name, own in zip(names, scores, strict=True) if np.isnan(own[..., 0]).any()
    ]:
        run.warn(
            "model",
            f"The smallest samples have too few plots for {listing(short)}, and have no score.",
            "Compare the methods on the larger samples.",
            short,
        )
    return SampleSizeStudy(response, list(names), sizes, scores, np.array(with_all), alike_pct)

"""Which method predicts held-out plots best, and which predictors matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...runtime.run import Run
from ..learners.forests import Forest
from ..learners.selection import SELECTORS, Selection
from ..method import Method
from ..plots import Observed, Plots
from ..scores import Scores, score
from ..training import stratum_number
from ..validation import Validation, validate
from .suspects import report_suspects


@dataclass(frozen=True)
class ValidatedMethod:
    response: Observed
    method: Method
    held_out: Array  # of shape (repeats, plots)

    @property
    def scores(self) -> Scores:
        """The mean over the repeats."""
        each = [score(self.response.values, predicted) for predicted in self.held_out]
        return Scores(each[0].n, *np.mean(each, axis=0)[1:].tolist())

    @property
    def row(self) -> tuple[Any, ...]:
        return (self.response.name, self.method.name, *self.scores)

    @property
    def squared_errors(self) -> Array:
        squares = np.mean((self.held_out - self.response.values) ** 2, axis=0)
        return squares[np.isfinite(squares)]


def compare(
    plots: Plots,
    methods: Sequence[Method],
    validation: Validation | None = None,
    stratum: str | None = None,
    run: Run | None = None,
) -> list[ValidatedMethod]:
    """Every method on the same folds. The trials are by response, and within it best first."""
    run, validation, trials = run or Run(), validation or Validation(), []
    for number, response in enumerate(plots.responses):
        own = []
        for position, method in enumerate(methods):
            step = run.share(number, len(plots.responses)).share(position, len(methods))
            learner = method.learner(stratum_number(plots, stratum))
            held = validate(plots, response, learner, method.name, validation, method.seed, step)
            own.append(ValidatedMethod(response, method, held))
        trials += sorted(own, key=lambda trial: trial.scores.rmse)
    report_suspects(plots, [best.held_out[0] for best in trials[:: len(methods)]], run)
    return trials


def recommendation(trials: Sequence[ValidatedMethod], response: Observed) -> str:
    best, *others = (trial for trial in trials if trial.response is response)
    scores = best.scores
    if not scores.r2 > 0.1:
        return (
            f"{response.name}: no method does much better than the plots' mean (best R² "
            f"{scores.r2:.2f}). Do not map it: look for better predictors, or for misplaced plots."
        )
    text = (
        f"{response.name}: use {best.method.name}. Its held-out RMSE is {scores.rmse_pct:.1f}% of "
        "the mean."
    )
    ties = []
    for other in others:
        excess = other.squared_errors - best.squared_errors
        if excess.mean() <= excess.std() / np.sqrt(len(excess)):
            ties.append(other.method.name)
    return text + (f" These are as good, within the plots' noise: {listing(ties)}." if ties else "")


def importance(plots: Plots, response: Observed, run: Run, seed: int = 1) -> dict[str, float]:
    """By predictor, the percent by which shuffling it raises a random forest's squared error."""
    merit = Forest(seed=seed).grow(plots.sample(response), run, shuffled=True).importance
    return by_predictor(plots, merit)


def by_predictor(plots: Plots, by_column: Array) -> dict[str, float]:
    """A class predictor has the highest value of its columns."""
    values: dict[str, float] = {}
    for column in np.argsort(by_column, kind="stable").tolist():
        values[plots.predictor_names((column,))[0]] = float(by_column[column])
    return values


def select(
    plots: Plots, method: str, top: int | None = None, seed: int = 1, run: Run | None = None
) -> list[tuple[Selection, list[str]]]:
    """For each response, the selection and the names of the chosen predictors, best first."""
    run, found = run or Run(), []
    for number, response in enumerate(plots.responses):
        run.advance(number / len(plots.responses))
        sample = plots.sample(response)
        if len(sample) < Forest.fewest_plots:
            raise StandwiseError(
                f"Selection needs at least {Forest.fewest_plots} plots, and {response.name} has "
                f"{len(sample)}."
            )
        selection = SELECTORS[method](sample, run.silent(), seed)
        found.append((selection, plots.predictor_names(selection.columns)[:top]))
        run.info(f"{response.name}: selected {listing(found[-1][1], 100)}.")
    return found

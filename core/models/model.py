"""A trained model: its plots, and a fitted function with held-out predictions for each response."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..runtime.lazy import lazy
from .functions import FittedFunction, SharedLeaves
from .plots import Observed, Plots, lowest_possible
from .relations.kinds import Relations
from .scores import Scores, score
from .validity.skill import lacks_skill


@dataclass(frozen=True)
class FittedResponse:
    function: FittedFunction
    held_out: Array  # by plot; NaN for those that lack the response
    summary: str
    # The same fitted to the blunders too, which tells what leaving them out has changed
    with_blunders: FittedFunction | None = None
    # For clustered plots with places: each by a fit that lacks it, but has the rest of its cluster
    held_out_alone: Array | None = None


@dataclass(frozen=True)
class Model:
    plots: Plots
    fits: tuple[FittedResponse, ...]  # one for each of the plots' responses
    settings: dict[str, Any]
    relations: Relations = field(default_factory=Relations)
    likeness: SharedLeaves | None = None  # if the plots have their trees

    @property
    def responses(self) -> tuple[Observed, ...]:
        return self.plots.responses

    @property
    def method(self) -> str:
        return str(self.settings["name"])

    def scores(self) -> list[Scores]:
        return [
            score(r.values, fit.held_out) for r, fit in zip(self.responses, self.fits, strict=True)
        ]

    def score_rows(self) -> list[tuple[Any, ...]]:
        return [
            (r.name, self.method, *s) for r, s in zip(self.responses, self.scores(), strict=True)
        ]

    @lazy
    def is_weak(self) -> list[bool]:
        """By response, whether it is predicted no better than by the plots' mean."""
        pairs = zip(self.responses, self.fits, strict=True)
        return [lacks_skill(self.plots, response, fit.held_out) for response, fit in pairs]

    @lazy
    def with_blunders(self) -> "Model | None":
        fits = [replace(fit, function=fit.with_blunders) for fit in self.fits if fit.with_blunders]
        return replace(self, fits=tuple(fits)) if len(fits) == len(self.fits) else None

    def predict(self, x: Array, is_open: Array | None = None) -> Array:
        """Values of shape (responses, rows), for finite predictors in the model's order."""
        if x.shape[1:] != (len(self.plots.predictors),):
            raise StandwiseError(
                f"The model needs a column for each of its {len(self.plots.predictors)} predictors."
            )
        is_open = np.zeros(len(x), bool) if is_open is None else is_open
        wooded = self.plots.encode(x[~is_open] if is_open.any() else x)
        if not np.isfinite(wooded).all():
            raise StandwiseError("A predictor is empty or not a finite number.")
        values = np.zeros((len(self.fits), len(x)))
        for row, response, fit in zip(values, self.responses, self.fits, strict=True):
            row[~is_open] = fit.function.predict(wooded)
            row[:] = plausible(row, is_open, response)
        return self.relations.impose(values)


def plausible(predicted: Array, is_open: Array, response: Observed) -> Array:
    """Open ground has no timber and no tree size, and what was never negative is not."""
    predicted = np.maximum(predicted, lowest_possible(response.values))
    return np.where(is_open, np.nan if response.is_size else 0.0, predicted)

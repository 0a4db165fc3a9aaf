"""The two ways to combine members."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geo.arrays import Array
from ..runtime.run import Run
from .kriging import Kriging, fit_krigings
from .members import Member
from .weighting import LocalValues, local_means, most_useful, stack

MEMBERS = 5


@dataclass(frozen=True)
class Ensemble:
    names: list[str]
    weights: (
        LocalValues | list[Kriging]
    )  # stacked, or each member's absolute errors to take the lowest
    spread: LocalValues  # how the squared errors compare with the members' own variances

    def weights_at(self, places: Array, run: Run) -> Array:
        """Of shape (members, places)."""
        if isinstance(self.weights, LocalValues):
            return self.weights.at(places).T
        errors = [kriging.predict(places, run)[0] for kriging in self.weights]
        return np.eye(len(errors))[:, np.argmin(errors, axis=0)]

    def combine(self, predictions: Array, places: Array, run: Run) -> tuple[Array, Array]:
        """From the members' of shape (members, 2, places): prediction and variance, and weights."""
        weights = self.weights_at(places, run)
        combined = np.einsum("mp,mvp->vp", weights, predictions)
        combined[1] *= self.spread.at(places)[:, 0]
        return combined, weights


def predict_members(members: Sequence[Member], x: Array, places: Array, run: Run) -> Array:
    trends: dict[int, Array] = {}
    return np.array([member.predict(x, places, run, trends) for member in members])


def _spread(places: Array, errors: Array, variances: Array) -> LocalValues:
    # One point with a variance of almost 0 must not set the scale for all.
    floor = max(0.05 * variances.mean(), 1e-300)
    return local_means(places, (errors**2 / np.maximum(variances, floor))[:, None])


def stacked(
    names: list[str],
    predictions: Array,
    y: Array,
    places: Array,
    groups: Array,
    seed: int,
    run: Run,
) -> Ensemble:
    """From all candidates' out-of-sample predictions at some points."""
    errors = (predictions[:, 0] - y).T
    chosen = most_useful(errors, MEMBERS)
    weights, own_errors = stack(places, errors[:, chosen], groups, seed, run)
    variances = (weights.at(places).T * predictions[chosen, 1]).sum(axis=0)
    return Ensemble([names[n] for n in chosen], weights, _spread(places, own_errors, variances))


def lowest_error(
    names: list[str], predictions: Array, y: Array, places: Array, groups: Array, run: Run
) -> Ensemble:
    errors = predictions[:, 0] - y
    chosen = np.argsort((errors**2).mean(axis=1), kind="stable")[:MEMBERS]
    krigings = fit_krigings(places, np.abs(errors[chosen]), run, groups=groups)
    leader = chosen[np.argmin([kriging.leave_one_out(run)[0] for kriging in krigings], axis=0)]
    points = np.arange(len(y))
    spread = _spread(places, errors[leader, points], predictions[leader, 1, points])
    return Ensemble([names[n] for n in chosen], krigings, spread)

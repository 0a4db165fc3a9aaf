"""Changes the weights of plots as little as it can, until their mix gives wanted amounts."""

from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...tables.units import Unit
from ..model import Model
from ..plots import PART

_ANY_PLOT = 1e-4  # the weight that all plots share, so that any mix can be reached
_EXACT, _CLOSE = 1e-12, 1e-6
_MOST_STEPS, _MOST_HALVINGS = 60, 12
_GIVE = 0.3  # of a part's held-out RMSE


@dataclass(frozen=True)
class Raking:
    """The responses that a mix must give exactly, and then the parts that it should come near."""

    numbers: Array
    on_plots: Array  # of shape (plots, those responses)
    give: Array  # how far from its target each may lie; 0 for the exact ones

    @classmethod
    def of(cls, model: Model) -> "Raking":
        plots, trees, scores = model.plots, model.plots.trees, model.scores()
        numbers = [n for n, response in enumerate(model.responses) if response.of_trees]
        numbers.sort(key=lambda number: model.responses[number].of_trees == PART)
        columns, give = [], []
        for number in numbers:
            response = model.responses[number]
            if response.of_trees == PART or trees is None:
                columns.append(response.values)
            else:
                sums = trees.by_plot(trees.of(response.of_trees), len(plots))
                columns.append(sums / Unit.of(response.unit).factor)
            give.append(_GIVE * scores[number].rmse * (response.of_trees == PART))
        return cls(np.array(numbers), np.column_stack(columns), np.array(give))

    def weights(
        self, start: Array, targets: Array, give: Array | None = None
    ) -> tuple[Array, Array]:
        """Of shape (rows, plots), and whether each row's mix gives the exact responses.

        The weights are start × exp(λ·amounts), with λ from Newton's method on the dual. A row
        that is out of reach keeps its start, scaled to its size.
        """
        units = self.on_plots.mean(axis=0) + 1e-300
        z, give = self.on_plots / units, (self.give if give is None else give) / units
        start = start / np.maximum(start.sum(axis=1, keepdims=True), 1e-300)
        is_exact = give == 0
        # A stand that is mostly open ground is the same mix, thinned.
        scales = (targets / units)[:, is_exact].sum(axis=1)
        scales /= np.maximum(start @ z[:, is_exact].sum(axis=1), 1e-300)
        wanted = targets / units / np.where(scales > 0, scales, 1)[:, None]
        weights = _solve(start, z, wanted, np.maximum(give**2, _EXACT))
        gaps = np.abs(weights @ z - wanted) - _CLOSE * (wanted + 1e-3 * wanted.max(axis=1)[:, None])
        is_reached = (gaps[:, is_exact] <= 0).all(axis=1) & (scales > 0)
        return np.where(is_reached[:, None], weights, start) * scales[:, None], is_reached


def widened(shares: Array) -> Array:
    sums = shares.sum(axis=1, keepdims=True)
    return shares / np.where(sums > 0, sums, 1) + _ANY_PLOT / shares.shape[1]


def _solve(start: Array, z: Array, wanted: Array, ridge: Array) -> Array:
    count, width = wanted.shape
    products = (z[:, :, None] * z[:, None]).reshape(len(z), -1)
    weights, factors, rows = start.copy(), np.zeros((count, width)), np.arange(count)
    for _ in range(_MOST_STEPS):
        slopes = weights[rows] @ z - wanted[rows] + ridge * factors[rows]
        is_open = (np.abs(slopes) > 0.01 * _CLOSE * (wanted[rows] + 1e-3)).any(axis=1)
        rows, slopes = rows[is_open], slopes[is_open]
        if not len(rows):
            break
        curvature = (weights[rows] @ products).reshape(-1, width, width) + np.diag(ridge)
        curvature[:, np.arange(width), np.arange(width)] *= 1 + 1e-12
        steps, moving = -np.linalg.solve(curvature, slopes[..., None])[..., 0], rows
        for _ in range(_MOST_HALVINGS):
            change = np.expm1(np.minimum(steps @ z.T, 50)) * weights[moving]
            linear = wanted[moving] - ridge * (factors[moving] + steps / 2)
            is_better = change.sum(axis=1) - (steps * linear).sum(axis=1) <= 1e-14
            weights[moving[is_better]] += change[is_better]
            factors[moving[is_better]] += steps[is_better]
            moving, steps = moving[~is_better], steps[~is_better] / 4
            if not len(moving):
                break
        # Where no mix reaches the target, λ grows without end.
        rows = rows[~np.isin(rows, moving) & (np.abs(factors[rows]).max(axis=1) < 1e4)]
    return weights

"""Non-negative weights for members, which vary in space as far as validation supports."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.spatial import cKDTree

from ..geo.arrays import Array, compact_groups
from ..models.sample import folds
from ..runtime.run import Run

_POINTS_PER_ANCHOR = 24
# How many anchors' points set an anchor's weights, and for how many points the overall errors count
_SMOOTHINGS = ((4, 10), (4, 60), (12, 20), (12, 150), (40, 100), (150, 300))
_SPREAD_SMOOTHING = (12, 80)
_BLENDED_ANCHORS = 5


def best_weights(products: Array) -> Array:
    """The weights, non-negative and summing to 1, for this matrix of the errors' mean products."""
    size = len(products)
    # The ridge shares the weight between members that are almost the same.
    factor = np.linalg.cholesky(products / (np.trace(products) / size or 1) + 0.004 * np.eye(size))
    weights = nnls(np.vstack([factor.T, np.ones(size)]), np.eye(size + 1)[-1])[0]
    return weights / weights.sum()


def _nearby(anchors: Array, places: Array, count: int) -> tuple[Array, Array]:
    """The nearest anchors, with weights that fade to nothing at the next, so nothing jumps."""
    distances, rows = cKDTree(anchors).query(places, np.arange(1, min(count + 1, len(anchors)) + 1))
    return rows, (1 - (distances / (distances[:, -1:] * (1 + 1e-9) + 1e-9)) ** 2) ** 2


@dataclass(frozen=True)
class LocalValues:
    """Values at anchors, blended smoothly between them."""

    anchors: Array
    values: Array  # of shape (anchors, anything)

    def at(self, places: Array) -> Array:
        rows, weights = _nearby(self.anchors, places, _BLENDED_ANCHORS)
        return np.einsum(
            "pa,pav->pv", weights / weights.sum(axis=1, keepdims=True), self.values[rows]
        )


def local_means(
    places: Array, values: Array, smoothing: tuple[int, int] | None = _SPREAD_SMOOTHING
) -> LocalValues:
    """Means of the points' rows of values around each anchor, drawn towards their overall mean."""
    overall = values.mean(axis=0)
    if smoothing is None:
        return LocalValues(places[:1], overall[None])
    groups, (count, prior) = compact_groups(places, _POINTS_PER_ANCHOR), smoothing
    anchors = np.array([places[rows].mean(axis=0) for rows in groups])
    sums = np.array([values[rows].sum(axis=0) for rows in groups])
    sizes = np.array(list(map(len, groups)))
    rows, weights = _nearby(anchors, anchors, count)
    totals = np.einsum("pa,pav->pv", weights, sums[rows]) + prior * overall
    return LocalValues(anchors, totals / ((weights * sizes[rows]).sum(axis=1) + prior)[:, None])


def _weights(places: Array, errors: Array, smoothing: tuple[int, int] | None) -> LocalValues:
    size = errors.shape[1]
    products = local_means(
        places, (errors[:, :, None] * errors[:, None]).reshape(len(errors), -1), smoothing
    )
    return LocalValues(
        products.anchors,
        np.array([best_weights(own.reshape(size, size)) for own in products.values]),
    )


def stack(
    places: Array, errors: Array, groups: Array, seed: int, run: Run
) -> tuple[LocalValues, Array]:
    """The weights, and the ensemble's own held-out errors, from members' of shape (points,
    members).
    """
    splits, trials = folds(groups, 5, seed), {}
    for smoothing in (None, *(s for s in _SMOOTHINGS if s[0] * _POINTS_PER_ANCHOR < len(places))):
        trials[smoothing] = np.empty(len(places))
        for train, test in splits:
            run.stop_if_cancelled()
            weights = _weights(places[train], errors[train], smoothing).at(places[test])
            trials[smoothing][test] = (weights * errors[test]).sum(axis=1)
    best = min(trials, key=lambda smoothing: np.mean(trials[smoothing] ** 2))
    gains = trials[None] ** 2 - trials[best] ** 2
    if gains.mean() <= 1.5 * gains.std() / np.sqrt(len(gains)):
        best = None
    return _weights(places, errors, best), trials[best]


def most_useful(errors: Array, count: int) -> list[int]:
    """The best member, then each time the one that adds most: the five best are often twins."""
    products = errors.T @ errors / len(errors)
    chosen = [int(products.diagonal().argmin())]

    def error_with(member: int) -> tuple[float, float]:
        own = products[np.ix_([*chosen, member], [*chosen, member])]
        weights = best_weights(own)
        return round(
            float(weights @ own @ weights / (products.diagonal().min() or 1)), 5
        ), products[member, member]

    while len(chosen) < min(count, len(products)):
        chosen.append(min(sorted(set(range(len(products))) - set(chosen)), key=error_with))
    return chosen

"""Ridge regression and screening by correlation, quick and without scikit-learn's import."""

import numpy as np
from scipy.special import stdtr

from ...geo.arrays import Array
from ..functions import Linear
from ..sample import Sample


def linear_form(weights: Array, centre: Array, multiplier: Array, mean: float) -> Linear:
    """The function in the predictors' own units, from weights for standardised ones."""
    return Linear(weights * multiplier, float(mean - (weights * multiplier) @ centre))


def ridge(
    sample: Sample, least_penalty: float = 1e-4, by_group: bool = False
) -> tuple[Linear, Array]:
    """Ridge regression with the penalty that does best by leave-one-out, and those residuals.

    With `by_group`, the residuals are those of fits without each plot's whole group.
    """
    z, centre, multiplier = sample.standardised()
    left, singular, right = np.linalg.svd(z, full_matrices=False)
    y = sample.y - sample.y.mean()
    penalties = np.geomspace(least_penalty, 30, 24) * len(y)
    shrinkage = singular[:, None] ** 2 / (singular[:, None] ** 2 + penalties)
    along = y @ left
    leverages = left**2 @ shrinkage + 1 / len(y)
    residuals = (y[:, None] - left @ (shrinkage * along[:, None])) / np.maximum(1 - leverages, 1e-9)
    best = int((residuals**2).sum(axis=0).argmin())
    weights = (singular / (singular**2 + penalties[best]) * along) @ right
    held_out = residuals[:, best]
    if by_group:
        roots = np.column_stack([left * shrinkage[:, best] ** 0.5, np.full(len(y), len(y) ** -0.5)])
        _hold_groups_out(held_out, roots, y, sample.groups)
    return linear_form(weights, centre, multiplier, sample.y.mean()), held_out


def _hold_groups_out(residuals: Array, roots: Array, y: Array, groups: Array) -> None:
    """The hat matrix is roots @ roots.T; Woodbury's identity takes a group out of it."""
    in_sample, sizes = y - roots @ (y @ roots), np.bincount(groups)
    for group in np.flatnonzero((sizes > 1) & (sizes < len(y))):
        own, errors = roots[groups == group], in_sample[groups == group]
        others = np.eye(own.shape[1]) - own.T @ own
        residuals[groups == group] = errors + own @ np.linalg.solve(others, errors @ own)


def significant(z: Array, y: Array) -> Array:
    """The columns correlated with y, at a false discovery rate of 10% (Benjamini–Hochberg)."""
    y = y - y.mean()
    r = y @ z / np.maximum(np.linalg.norm(z, axis=0) * np.linalg.norm(y), 1e-300)
    freedom = max(len(y) - 2, 1)
    p = 2 * stdtr(freedom, -np.abs(r) * np.sqrt(freedom / np.maximum(1 - r * r, 1e-12)))
    ordered = np.sort(p)
    return p <= ordered[ordered <= 0.1 * np.arange(1, len(p) + 1) / len(p)].max(initial=-1)


def with_partners(sample: Sample, kept: Array) -> Array:
    """Add to some flagged columns those that explain what they leave of y."""
    z = sample.standardised()[0]
    for _ in range(2 if kept.any() else 0):
        known = z[:, kept]
        gram = known.T @ known + 0.05 * len(z) * np.eye(known.shape[1])
        unexplained = z - known @ np.linalg.solve(gram, known.T @ z)
        line, _ = ridge(sample.columns(np.flatnonzero(kept)))
        kept = kept | significant(unexplained, sample.y - line.predict(sample.x[:, kept]))
    return np.flatnonzero(kept)

"""Heights for the trees that lack one, from those that were measured."""

from dataclasses import dataclass

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array

BREAST_HEIGHT = 1.3
FEWEST_PER_SPECIES, _FEWEST = 8, 3
_BROKEN = 0.4  # of the height that the curve gives


def _line(x: Array, y: Array) -> tuple[float, float]:
    slope = float(np.cov(x, y)[0, 1] / x.var(ddof=1)) if np.ptp(x) else 0.0
    return float(y.mean() - slope * x.mean()), slope


def _curve(model: str, dbh: Array, height: Array, wanted: Array) -> Array:
    """Heights at the `wanted` diameters. A curve that falls with diameter is made level."""
    if model == "naslund":  # H = 1.3 + (d / (a + b d))²
        a, b = _line(dbh, dbh / np.sqrt(height - BREAST_HEIGHT))
        if a < 0 or b <= 0:
            return _curve("log", dbh, height, wanted)
        fitted, found = ((d / (a + b * d)) ** 2 for d in (dbh, wanted))
        return BREAST_HEIGHT + found * (height - BREAST_HEIGHT).sum() / fitted.sum()
    intercept, slope = _line(1 / dbh, np.log(height))
    if slope > 0:
        return np.full(len(wanted), height.mean())
    residuals = np.log(height) - intercept - slope / dbh
    variance = residuals @ residuals / max(len(dbh) - 2, 1)
    return np.exp(intercept + slope / wanted + variance / 2)


def _curves(dbh: Array, height: Array, species: Array, sample: Array, model: str) -> Array:
    curve = _curve(model, dbh[sample], height[sample], dbh)
    for code in np.flatnonzero(np.bincount(species[sample]) >= FEWEST_PER_SPECIES):
        own = species == code
        curve[own] = _curve(model, dbh[own & sample], height[own & sample], dbh[own])
    return curve


@dataclass(frozen=True)
class Heights:
    """By tree."""

    values: Array  # as measured, or else filled in
    curve: Array  # of its species, before the plot's own sample trees scale it; NaN if unused
    is_sample: Array
    is_broken: Array  # far too short for its diameter, so that it is no guide to the others


def filled_heights(dbh: Array, height: Array, species: Array, plot: Array, model: str) -> Heights:
    """A curve per species, or of all trees for a rare one, scaled to each plot's sample trees."""
    sample, broken = height > BREAST_HEIGHT, np.zeros(len(dbh), bool)
    if not np.isnan(height).any():
        return Heights(height, np.full(len(dbh), np.nan), sample, broken)
    if sample.sum() < _FEWEST:
        raise StandwiseError(
            f"Only {sample.sum()} trees have a height, and a height curve needs at least {_FEWEST}."
        )
    curve = _curves(dbh, height, species, sample, model)
    short = sample & (height < _BROKEN * curve)
    # On a poor site, all of a plot's trees are short.
    broken = short & (2 * np.bincount(plot, short) <= np.bincount(plot, sample))[plot]
    if broken.any() and (sample & ~broken).sum() >= _FEWEST:
        sample &= ~broken
        curve = _curves(dbh, height, species, sample, model)
    ratio = np.ones(len(dbh))
    # First by the plot's sample trees, then by those of the same species where it has any.
    for groups in (plot, np.unique(plot * (species.max() + 1) + species, return_inverse=True)[1]):
        measured, expected = (
            np.bincount(groups, np.where(sample, h, 0))[groups] for h in (height, curve)
        )
        np.divide(measured, expected, out=ratio, where=expected > 0)
    values = np.where(np.isnan(height), np.maximum(curve * ratio, BREAST_HEIGHT), height)
    return Heights(values, curve, sample, broken & ~sample)

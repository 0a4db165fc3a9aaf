"""Accuracy of predictions. Bias is predicted minus observed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..geo.arrays import Array


class Scores(NamedTuple):
    n: int
    rmse: float
    rmse_pct: float
    bias: float
    bias_pct: float
    r2: float  # 1 − SSE/SST, which is not r squared
    r: float
    ioa: float  # Willmott's index of agreement, 1981
    ioa_refined: float  # and his refined one, 2012


SCORE_COLUMNS = ("response", "method", *Scores._fields)


def score_columns(rows: Sequence[Sequence[Any]]) -> dict[str, Sequence[Any]]:
    return dict(zip(SCORE_COLUMNS, zip(*rows, strict=True), strict=True))


def score(observed: Array, predicted: Array) -> Scores:
    """Scores over the rows that have both values. A ratio with nothing to divide by is NaN.

    >>> score(np.array([10.0, 20, 30]), np.array([12.0, 22, 32]))[:6]
    (3, 2.0, 10.0, 2.0, 10.0, 0.94)
    """
    both = np.isfinite(observed) & np.isfinite(predicted)
    observed, predicted = observed[both], predicted[both]
    if not len(observed):
        return Scores(0, *[np.nan] * 8)
    errors, mean = predicted - observed, observed.mean()
    departures, predicted_departures = observed - mean, predicted - predicted.mean()
    squared, total = errors @ errors, departures @ departures
    rmse, bias = np.sqrt(squared / len(errors)), errors.mean()
    absolute, spread = np.abs(errors).sum(), 2 * np.abs(departures).sum()
    potential = ((np.abs(predicted - mean) + np.abs(departures)) ** 2).sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [
            *(rmse, 100 * rmse / abs(mean), bias, 100 * bias / abs(mean), 1 - squared / total),
            departures @ predicted_departures / np.sqrt(total * (predicted_departures**2).sum()),
            1 - squared / potential,
            1 - absolute / spread if absolute <= spread else spread / absolute - 1,
        ]
    return Scores(
        len(errors), *(float(value) if np.isfinite(value) else np.nan for value in values)
    )

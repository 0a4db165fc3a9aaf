"""How well the mixes give the diameters of plots that had no part in them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ..model import Model
from ..validation import Validation
from .likeness import grow_likeness, shares_of_rows
from .raking import Raking, widened


def held_out_mixes(model: Model, run: Run) -> Iterator[tuple[Array, Array, Array]]:
    """For each fold: the held-out plots, the others, and the weights that link them."""
    plots, raking, seed = model.plots, Raking.of(model), int(model.settings["seed"])
    targets = np.nan_to_num([model.fits[number].held_out for number in raking.numbers]).T
    for others, held in Validation().splits(plots, np.arange(len(plots)), seed)[0]:
        known = plots.rows(others)
        if known.trees and len(known.trees.dbh):
            likeness = grow_likeness(known, known.trees, seed, run)
            start = widened(shares_of_rows(likeness, plots.encode(plots.x[held])))
            own = replace(raking, on_plots=raking.on_plots[others])
            yield held, others, own.weights(start, targets[held])[0]


def held_out_sums(model: Model, by_plot: Array, run: Run) -> Array:
    """Predictions of any sums of the plots' trees, of shape (plots, sums)."""
    predicted = np.zeros(by_plot.shape)
    for held, others, weights in held_out_mixes(model, run):
        predicted[held] = weights @ by_plot[others]
    return predicted


def error_index(observed: Array, predicted: Array) -> Array:
    """By row, the share of the stems that are in the wrong class. NaN without stems.

    >>> error_index(np.array([[50.0, 50]]), np.array([[120.0, 80]])).round(3).tolist()
    [0.1]
    """
    sums = [each.sum(axis=1, keepdims=True) for each in (observed, predicted)]
    first, second = (np.where(each > 0, each, np.nan) for each in sums)
    return np.abs(observed / first - predicted / second).sum(axis=1) / 2

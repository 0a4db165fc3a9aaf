"""Estimates that rest on how the plots were drawn, not on the model being right."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..run import Run
from .columns import DESIGN_COLUMNS
from .estate import Estate


def design_based(estate: Estate, run: Run) -> dict[str, Any]:
    """Estimates that rest on the sampling design: from the plots alone, and with the map's help."""
    plots, groups = estate.model.plots, estate.land.groups
    if np.isnan(plots.xy).all():
        run.warn("The plots have no coordinates, so they are all taken to sample the whole estate.")
    holders = estate.areas_of_plots
    columns: dict[str, Any] = {}
    for number, reference in enumerate(estate.references):
        mapped = estate.mean(number)[-len(groups) :]
        table = np.full((len(groups), len(DESIGN_COLUMNS)), np.nan)
        for row, group in enumerate(groups):
            members = set(group.members)
            inside = np.array([not members.isdisjoint(holders[plot]) for plot in reference.rows])
            inside |= np.isnan(plots.xy).all() and group is groups[-1]
            design = plots.weights[reference.rows][inside], reference.sample.groups[inside]
            correction, error = sample_mean(reference.residuals[inside], *design)
            field = sample_mean(reference.y[inside], *design)
            table[row] = inside.sum(), *field, mapped[row] + correction, error
        names = [f"{reference.response.name}_{ending}" for ending in DESIGN_COLUMNS]
        columns |= dict(zip(names, table.T, strict=True))
    return columns


def sample_mean(values: Array, weights: Array, clusters: Array) -> tuple[float, float]:
    """The weighted mean and its standard error, with clusters as the sampling units."""
    if not len(values):
        return np.nan, np.nan
    mean = weights @ values / weights.sum()
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], weights * (values - mean))
    if len(sums) < 2:
        return mean, np.nan
    return mean, np.sqrt(len(sums) / (len(sums) - 1) * (sums @ sums)) / weights.sum()

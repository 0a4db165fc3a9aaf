"""Estimates that rest on how the plots were drawn, not on the model being right."""

from collections import defaultdict
from typing import Any

import numpy as np

from ..geo.arrays import Array
from ..runtime.run import Run
from .columns import DESIGN_COLUMNS
from .estate import Estate


def design_based(estate: Estate, run: Run) -> dict[str, Any]:
    """Estimates that rest on the sampling design: from the plots alone, and with the map's help."""
    plots, groups = estate.model.plots, estate.land.groups
    if np.isnan(plots.xy).all():
        run.warn(
            "plots",
            "The plots have no coordinates, so they are all taken to sample the whole estate.",
            "For such estimates by level, train the model on plots with coordinates.",
        )
    plots_in = defaultdict(list)
    for plot, areas in enumerate(estate.areas_of_plots):
        for area in areas:
            plots_in[area].append(plot)
    columns: dict[str, Any] = {}
    for number, reference in enumerate(estate.references):
        mapped = estate.mean(number)[-len(groups) :]
        table = np.full((len(groups), len(DESIGN_COLUMNS)), np.nan)
        for row, group in enumerate(groups):
            inside = np.isin(reference.rows, [p for area in group.members for p in plots_in[area]])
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

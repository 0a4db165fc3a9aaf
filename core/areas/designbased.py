"""Estimates that rest on how the plots were drawn, not on the model being right."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..geo.arrays import Array
from ..runtime.run import Run
from .columns import DESIGN_COLUMNS
from .estate import Estate
from .land.polygons import points_by_area

_FALSE_ALARMS = 0.001


def sampled_plots(estate: Estate) -> Array:
    """Flags for those on the estate. Plots without coordinates are all taken to be."""
    is_inside = np.array([bool(areas) for areas in estate.areas_of_plots])
    return is_inside | np.isnan(estate.model.plots.xy).all()


def design_based(estate: Estate, run: Run) -> dict[str, Any]:
    """Estimates that rest on the sampling design: from the plots alone, and with the map's help."""
    plots, groups = estate.model.plots, estate.land.groups
    if np.isnan(plots.xy).all():
        run.warn(
            "plots",
            "The plots have no coordinates, so they are all taken to sample the whole estate.",
            "For such estimates by level, train the model on plots with coordinates.",
        )
    plots_in = points_by_area(estate.areas_of_plots, estate.land.count)
    columns: dict[str, Any] = {}
    is_sampled = sampled_plots(estate)
    is_sample = all(_mirrors_land(estate, n, is_sampled, run) for n in range(len(plots.responses)))
    has_open = not is_sample or _samples_open_ground(estate, is_sampled, run)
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
        if not is_sample:
            table[:, 1:] = np.nan
        elif not (has_open or reference.response.is_size):
            table[:, 1:3] = np.nan
        names = [f"{reference.response.name}_{ending}" for ending in DESIGN_COLUMNS]
        columns |= dict(zip(names, table.T, strict=True))
    return columns


def _mirrors_land(estate: Estate, number: int, is_sampled: Array, run: Run) -> bool:
    """On random plots, the map's mean is about that of all its forest."""
    reference, plots = estate.references[number], estate.model.plots
    own = is_sampled[reference.rows] & ~plots.is_open[reference.rows]
    rows, clusters = reference.rows[own], reference.sample.groups[own]
    on_plots, error = sample_mean(
        estate.model.predict(plots.x[rows])[number], plots.weights[rows], clusters
    )
    mapped = estate.on_canopy.mean(estate.predictions.predicted[number])[-1]
    limit = stdtrit(max(len(set(clusters.tolist())) - 1, 1), 1 - _FALSE_ALARMS / 2) * error
    if not abs(on_plots - mapped) > max(limit, 0.02 * abs(mapped)):
        return True
    run.warn(
        "plots",
        f"The plots are no probability sample of this land: the map's {reference.response.name} "
        f"averages {on_plots:,.4g} on them, but {mapped:,.4g} in all the forest. There are no "
        "field-only or model-assisted estimates.",
        "If the plots had unequal chances, give WEIGHT. If they were chosen, leave "
        "PROBABILITY_SAMPLE off.",
    )
    return False


def _samples_open_ground(estate: Estate, is_sampled: Array, run: Run) -> bool:
    """Crews skip clear-cuts. The map knows those, but the plots' own mean is then too high."""
    plots, share = estate.model.plots, estate.everywhere.mean(estate.predictions.is_open)[-1]
    clusters = len(set(plots.groups[is_sampled].tolist()))
    if plots.is_open[is_sampled].any() or (1 - share) ** clusters > _FALSE_ALARMS:
        return True
    run.warn(
        "plots",
        f"{share:.0%} of the land is open ground, but no plot is, so the plots are a sample of "
        "the forest alone. There is no field-only estimate.",
        "Add the plots that fell on open ground as zeros, or take that land out with NOT_FOREST.",
    )
    return False


def sample_mean(values: Array, weights: Array, clusters: Array) -> tuple[float, float]:
    """The weighted mean and its standard error, with clusters as the sampling units."""
    if not len(values):
        return np.nan, np.nan
    mean = weights @ values / weights.sum()
    sums = np.bincount(np.unique(clusters, return_inverse=True)[1], weights * (values - mean))
    if len(sums) < 2:
        return mean, np.nan
    return mean, np.sqrt(len(sums) / (len(sums) - 1) * (sums @ sums)) / weights.sum()

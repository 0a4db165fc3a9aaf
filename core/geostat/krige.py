"""Ordinary kriging and regression kriging, from points to a map."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..models.plots import lowest_possible
from ..models.scores import score
from ..rasters.flags import EXTRAPOLATION_BAND
from ..rasters.writing import Band
from ..runtime.globalstate import fit_for_threads
from ..runtime.run import Run
from .kriging import DEFAULT_NEIGHBOURS, VariogramChoice, fit_krigings
from .members import Member, kriged_member, trend_member
from .remoteness import Remoteness
from .sitemaps import map_sites
from .sites import Sites

if TYPE_CHECKING:
    from ..models.method import Method


def within_two_sd(y: Array, predicted: Array) -> float:
    """The percent of values within 1.96 standard deviations of predictions with variances."""
    return float(100 * np.mean(np.abs(y - predicted[0]) <= 1.96 * np.sqrt(predicted[1]) + 1e-12))


def _prediction_and_variance(
    member: Member, floor: float, x: Array, places: Array, run: Run
) -> Array:
    prediction, variance = member.predict(x, places, run)
    return np.array([np.maximum(prediction, floor), variance])


def krige_map(
    sites: Sites,
    path: str | Path,
    trend: "Method | None" = None,
    choice: VariogramChoice | None = None,
    neighbours: int = DEFAULT_NEIGHBOURS,
    flags_path: str | Path | None = None,
    scheduler: str = "",
    run: Run | None = None,
) -> list[Member]:
    """Write the bands prediction and sd. Returns the trend alone, if any, and then the whole."""
    run, base, residuals = run or Run(), None, sites.y
    if trend and sites.plots:
        learner = trend.learner()
        if len(sites.y) < (needed := learner.fewest_plots + 2):
            raise StandwiseError(
                f"The trend {trend.name} needs {needed} points, and there are {len(sites.y)}."
            )
        sample = sites.plots.sample(sites.plots.responses[0])
        with fit_for_threads():
            fit, held_out = learner.build_with_held_out(sample, run.part(0, 0.2), trend.seed)
        base = trend_member(trend.name, fit.function, held_out, sites.y, fit.summary)
        residuals = sites.y - held_out
    (kriging,) = fit_krigings(
        sites.places, residuals[None], run.part(0.2, 0.3), choice, neighbours, sites.groups
    )
    member = kriged_member(
        f"{base.name}-kriging" if base else "ok", base, kriging, run.part(0.3, 0.4)
    )
    run.info(f"Variogram: {kriging.variogram}.")
    if kriging.note:
        run.warn("model", kriging.note, "Look at the variogram in the report.")
    scores = score(sites.y, member.held_out[0])
    run.info(
        f"Leaving out one {sites.held_out_unit} at a time: RMSE {scores.rmse:.4g}, R² "
        f"{scores.r2:.2f}, and {within_two_sd(sites.y, member.held_out):.0f}% within 1.96 standard "
        "deviations."
    )
    files = [
        (path, {0: Band("prediction", sites.response.unit), 1: Band("sd", sites.response.unit)}),
        (flags_path, {-1: Band(EXTRAPOLATION_BAND)}),
    ]
    map_sites(
        sites,
        partial(_prediction_and_variance, member, lowest_possible(sites.y)),
        Remoteness.of(sites, member.held_out[0]),
        files,
        scheduler,
        run.part(0.4, 1),
    )
    return [base, member] if base else [member]

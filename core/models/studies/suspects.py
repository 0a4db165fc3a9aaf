"""Plots that look wrong."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ...errors import listing
from ...geo.arrays import Array
from ...geo.statistics import robust_sd
from ...recipe import HEIGHT
from ...runtime.run import Run
from ..plots import Plots

_FAR = 4.0  # robust standard deviations


def _outlying(departures: Array) -> Array:
    centre = np.nanmedian(departures)
    spread = robust_sd(departures[np.isfinite(departures)] - centre)
    return (
        np.flatnonzero(np.abs(departures - centre) > _FAR * spread)
        if spread
        else np.empty(0, np.int64)
    )


def suspects(plots: Plots, held_out: Sequence[Array]) -> list[tuple[str, str]]:
    """Labels and reasons, given the held-out predictions of each response."""
    found = []
    heights = plots.x[:, [predictor.role == HEIGHT for predictor in plots.predictors]]
    top = heights.max(axis=1, initial=0)
    for response, predicted in zip(plots.asked, held_out, strict=False):
        observed = np.where(np.isfinite(predicted), response.values, np.nan)
        # Errors may or may not grow with the prediction, so a plot must stand out in every way.
        roots = [np.sign(values) * np.sqrt(np.abs(values)) for values in (observed, predicted)]
        scale = 0.1 * np.nanmean(np.abs(observed)) or 1
        logs = [np.arcsinh(values / scale) for values in (observed, predicted)]
        departures = (observed - predicted, roots[0] - roots[1], logs[0] - logs[1])
        reasons = {
            plot: (
                f"{response.name} is {observed[plot]:.4g}, but the other plots suggest "
                f"{predicted[plot]:.4g}"
            )
            for plot in reduce(np.intersect1d, map(_outlying, departures))
        }
        # A size that stays within 2 m of the lidar's top is a tree height.
        if (
            response.is_size
            and top.any()
            and np.nanmedian(np.abs(observed - top)) < min(2, 0.1 * np.median(top))
        ):
            for plot in _outlying(observed - top):
                if abs(observed[plot] - top[plot]) > 5:
                    reasons[plot] = (
                        f"{response.name} is {observed[plot]:.1f}, but the lidar's top is at "
                        f"{top[plot]:.1f} m"
                    )
        found += [(plots.labels[plot], reason) for plot, reason in reasons.items()]
    return sorted(found)


def report_suspects(plots: Plots, held_out: Sequence[Array], run: Run) -> None:
    if labels := list(dict.fromkeys(label for label, _ in suspects(plots, held_out))):
        run.note(
            "plots",
            f"These plots were used, but fit the others badly: {listing(labels, 30)}.",
            "Check their positions, their values and their dates.",
            labels,
        )

"""The answer of an inventory in words, and what it rests on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from ..areas.designbased import sampled_plots
from ..areas.estimates import Estimates
from ..areas.statuswords import EXTRAPOLATED, WEAK
from ..choices import METHODS
from ..errors import listing
from ..geo import crs as crs_tools
from ..models.model import Model
from ..rasters.flags import DOUBTFUL
from .rounding import number, with_unit
from .tables import main_responses

if TYPE_CHECKING:
    from ..lidar.delivery import Delivery

_GRADES = {"good": (0.8, 35), "fair": (0.6, 50)}  # the least R², and the largest RMSE in percent


def _estate_row(found: Estimates) -> dict[str, Any]:
    return {name: values[-1] for name, values in found.totals.items()}


def _assisted_answers(found: Estimates, most: int | None) -> Iterator[str]:
    """From random plots, this is the estate's best estimate, and needs no trust in the model."""
    estate, plots = _estate_row(found), found.estate.model.plots
    units = len(np.unique(plots.groups[sampled_plots(found.estate)]))
    for response in plots.asked[:most]:
        mean, se = (estate.get(f"{response.name}_assisted_{end}", np.nan) for end in ("mean", "se"))
        if response.is_size or not np.isfinite(mean + se):
            continue
        half = stdtrit(units - 1, 0.5 + found.confidence / 200) * se
        land = estate["net_ha"] / response.hectares
        yield (
            f"{response.label or response.name}, from the map corrected by the random plots "
            "(model-assisted): "
            f"{number(mean)} ± {with_unit(half, response.unit or 'per hectare', mean)} at "
            f"{found.confidence:g}%; in all {number(mean * land)} ± "
            f"{with_unit(half * land, response.total_unit, mean * land)}. Quote this for the "
            "estate. Adding up the stands gives the figure below."
        )


def estate_answers(found: Estimates, most: int | None = None) -> list[str]:
    """A sentence for each response, apart from products and species."""
    estate, answers = _estate_row(found), list(_assisted_answers(found, most))
    hectares, level = estate["net_ha"], f"{found.confidence:g}%"
    for response in main_responses(found.estate.model)[:most]:
        mean, low, high = (estate[f"{response.name}_{end}"] for end in ("mean", "lo", "hi"))
        unit = response.unit or ("" if response.is_size else "per hectare")
        text = f"{response.label or response.name}: {with_unit(mean, unit)}"
        if has_interval := np.isfinite(high):
            text += f" ({level} interval {number(low, mean)} to {number(high, mean)})"
        if not response.is_size:
            total, least, greatest = (
                estate[f"{response.name}_total{end}"] for end in ("", "_lo", "_hi")
            )
            text += f"; in all {with_unit(total, response.total_unit)}"
            text += f" ({number(least)} to {number(greatest)})" * bool(has_interval)
            text += f" on {number(hectares)} ha"
        if DOUBTFUL in estate["status"]:
            share = estate["doubtful_pct"]
            text += f". There is no interval: on {share:.0f}% of the land, the lidar is in doubt"
        elif EXTRAPOLATED in estate["status"]:
            text += ". There is no interval: too much of the land is unlike any plot"
        elif WEAK in estate["status"] and not has_interval:
            text += ". There is no interval: the model has no skill for it, and does little better "
            text += "than the plots' average"
        answers.append(text + ".")
    return answers


def land_remarks(found: Estimates) -> Iterator[str]:
    estate = _estate_row(found)
    if estate["covered_pct"] < 99:
        yield (
            f"Of the {number(estate['area_ha'])} ha, {number(estate['net_ha'])} ha are forest with "
            "data. Means and totals are for this net area alone."
        )
    if estate["extrapolated_pct"] >= 5:
        yield (
            f"{estate['extrapolated_pct']:.0f}% of the net area is unlike any plot. More plots "
            "there would improve the estimates most."
        )


def model_quality(model: Model, position: int = 0) -> str:
    """For the response in this position."""
    response, scores = model.responses[position], model.scores()[position]
    name = re.sub("^[A-Z][a-z]", lambda start: start[0].lower(), response.label) or response.name
    met = (
        word for word, (r2, most) in _GRADES.items() if scores.r2 >= r2 and scores.rmse_pct <= most
    )
    grade = next(met, "rough")
    return (
        f"The model of {name} {'has no skill' if model.is_weak[position] else f'is {grade}'}: on "
        f"plots that it had not seen, it explains {max(scores.r2, 0):.0%} of the differences "
        f"between them (R²), and its typical error on one plot (RMSE) is "
        f"{with_unit(scores.rmse, response.unit)}, or {scores.rmse_pct:.0f}% of the mean."
    )


def interval_meaning(confidence: float) -> str:
    return (
        "If every tree in a stand were measured, the result would lie in the stand's interval "
        f"about {confidence:g} times in 100."
    )


def assumptions(model: Model) -> Iterator[str]:
    yield (
        "The plots are like the mapped forest, and were measured without bias at about the time of "
        "the flight. An error in the volume equation is not in the interval."
    )
    if not np.isfinite(model.plots.xy).all(axis=1).any():
        yield (
            "The plots have no coordinates, so they say nothing about how errors are shared "
            "between neighbouring cells. Cautious, typical shares were assumed."
        )


def data_used(found: Estimates, delivery: Delivery | None) -> dict[str, str]:
    estate, facts = found.estate, {}
    if delivery:
        points, names = sum(t.count for t in delivery.tiles), [t.name for t in delivery.tiles]
        facts["Lidar"] = f"{points:,} points in {len(names):,} files: {listing(names, 6)}"
    plots, method = estate.model.plots, estate.model.method
    return facts | {
        "Coordinate system": crs_tools.name(estate.land.crs),
        "Cells": f"{np.sqrt(estate.cell_areas[-1]):.3g} m across",
        "Plots": f"{len(plots):,} used, {len(plots.left_out):,} left out",
        "Stands": f"{estate.land.count:,}",
        "Method": f"{method}. {METHODS.get(method, '')}.",
    }

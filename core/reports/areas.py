"""Report sections on stands: their estimates, and what the intervals are made of."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..areas.estimates import Estimates
from ..areas.statuses import EXTRAPOLATED
from ..models.plots import Observed
from ..models.validity.skill import WEAK
from ..rasters.flags import COVERED_BAND, DOUBT_BAND, DOUBTFUL
from . import figures
from .flags import flag_bands, flag_map
from .page import Page, number
from .stock import stock_section


def _assisted_verdicts(page: Page, found: Estimates, estate: dict[str, Any]) -> None:
    """From random plots, this is the estate's best estimate, and needs no trust in the model."""
    plots = found.estate.model.plots
    placed = [bool(areas) for areas in found.estate.areas_of_plots]
    units = len(np.unique(plots.groups[placed] if any(placed) else plots.groups))
    for response in plots.asked:
        mean, se = (estate.get(f"{response.name}_assisted_{end}", np.nan) for end in ("mean", "se"))
        if response.is_size or not np.isfinite(mean + se):
            continue
        half, land = (
            stdtrit(units - 1, 0.5 + found.confidence / 200) * se,
            estate["net_ha"] / response.hectares,
        )
        page.verdict(
            f"{response.label or response.name}, model-assisted from the random plots: "
            f"{number(mean)} ± {number(half, mean)} {response.unit or 'per hectare'} at "
            f"{found.confidence:g}%; in all {number(mean * land)} ± "
            f"{number(half * land, mean * land)} "
            f"{response.total_unit}".rstrip()
            + ". Quote this for the estate. The sum of its stands follows."
        )


def estate_verdicts(page: Page, found: Estimates) -> None:
    estate = {name: values[-1] for name, values in found.totals.items()}
    hectares, level = estate["net_ha"], f"{found.confidence:g}%"
    _assisted_verdicts(page, found, estate)
    for response in (r for r in found.estate.model.responses if not r.is_added_part):
        mean, low, high = (estate[f"{response.name}_{end}"] for end in ("mean", "lo", "hi"))
        unit = response.unit or ("" if response.is_size else "per hectare")
        text = f"{response.label or response.name}: {number(mean)} {unit}".strip()
        if has_interval := np.isfinite(high):
            text += f" ({level} interval {number(low, mean)} to {number(high, mean)})"
        if not response.is_size:
            land = hectares / response.hectares
            total, least, most = (number(value * land) for value in (mean, low, high))
            text += f"; in all {total} {response.total_unit}".rstrip()
            text += f"{f' ({least} to {most})' * bool(has_interval)} on {number(hectares)} ha"
        if DOUBTFUL in estate["status"]:
            share = estate["doubtful_pct"]
            text += f". There is no interval: on {share:.0f}% of the land, the lidar is in doubt"
        elif EXTRAPOLATED in estate["status"]:
            text += ". There is no interval: too much of the land is unlike any plot"
        elif WEAK in estate["status"] and not has_interval:
            text += ". There is no interval: the model has no skill for it"
        page.verdict(text + ".")
    if estate["covered_pct"] < 99:
        page.text(
            f"Of the {number(estate['area_ha'])} ha, {number(hectares)} ha are forest with data. "
            "Means and totals are for this net area alone."
        )
    if estate["extrapolated_pct"] >= 5:
        page.text(
            f"{estate['extrapolated_pct']:.0f}% of the net area is unlike any plot. More plots "
            "there would improve the estimates most."
        )


def _estimate_columns(
    table: dict[str, Any], response: Observed, confidence: float
) -> dict[str, Any]:
    titles = {"mean": "Mean", "lo": f"{confidence:g}% from", "hi": f"{confidence:g}% to"}
    titles |= {"pm_pct": "± %", "total": "Total"}
    names = {title: f"{response.name}_{ending}" for ending, title in titles.items()}
    columns = {"Area (ha)": table["area_ha"], "Net (ha)": table["net_ha"]} | {
        t: table[n] for t, n in names.items() if n in table
    }
    for name, title in (("covered", "Covered"), ("open", "Open"), ("extrapolated", "Extrapolated")):
        columns[f"{title} %"] = [
            f"{value:.0f}" if np.isfinite(value) else "–" for value in table[f"{name}_pct"]
        ]
    return columns


def _caption(response: Observed) -> str:
    if response.is_size:
        return response.title
    return response.title + (
        f", with totals in {response.total_unit}" if response.unit else ", per hectare and in all"
    )


def table_sections(page: Page, found: Estimates, labels: Sequence[str]) -> None:
    responses, totals = found.estate.model.responses, found.totals
    page.heading("Stand table")
    for response in responses:
        columns = {
            "Stand": labels,
            **_estimate_columns(found.areas, response, found.confidence),
            "Status": found.areas["status"],
        }
        page.table(columns, _caption(response))
    page.heading("Totals")
    page.text("Land that several stands share counts once, and so do the plots that they rest on.")
    names = {"Level": totals["level"], "Name": totals["name"]}
    for response in responses:
        page.table(
            names | _estimate_columns(totals, response, found.confidence), _caption(response)
        )
        if f"{response.name}_plots" in totals:
            titles = {
                "mean": "Sum of stands",
                "se": "its SE",
                "plots": "Plots",
                "field_mean": "Field only",
            }
            titles |= {
                "field_se": "its SE ",
                "assisted_mean": "Model-assisted",
                "assisted_se": "its SE  ",
            }
            columns = {
                title: totals[f"{response.name}_{ending}"] for ending, title in titles.items()
            }
            columns["Plots"] = columns["Plots"].astype(np.int64)
            page.table(
                names | columns, f"{response.name}: the stands beside the sample's own estimates"
            )


def uncertainty_section(page: Page, found: Estimates) -> None:
    estate, count = found.estate, found.estate.land.count
    page.heading("What the intervals are made of")
    page.text(
        "An interval is for the stand's true mean. Model error would shrink with more plots. The "
        "stand's own variation is what the predictors cannot see, and only measuring in that stand "
        "would remove it. Plots in and near a stand have already corrected its mean. Along the "
        "border, crowns lean across it."
    )
    rows = []
    for response, parts in zip(estate.model.responses, found.intervals, strict=True):
        sources = np.nan_to_num([parts.model, parts.own, parts.edge])
        for name, variances in (
            ("stands, on average", sources[:, :count].sum(axis=1)),
            ("the estate", sources[:, -1]),
        ):
            rows.append((response.name, name, *(100 * variances / (variances.sum() or np.nan))))
    titles = ("Response", "For", "Model error %", "Own variation %", "Border cells %")
    page.table(dict(zip(titles, zip(*rows, strict=True), strict=True)), "Shares of the variance")

    located = np.isfinite(estate.model.plots.xy).all(axis=1).any()
    assumed = [
        "The plots are like the mapped forest, and were measured without bias at about the time of "
        "the flight. An error in the volume equation is not in the interval."
    ]
    if not located:
        assumed.append(
            "The plots have no coordinates, so they say nothing about how errors are shared "
            "between neighbouring cells. Cautious, typical shares were assumed."
        )
    for response, parts, test in zip(
        estate.model.responses, found.intervals, found.tests, strict=True
    ):
        shares = parts.correlation
        text = (
            f"{response.name}: of a cell's residual variance, {shares.stand:.0%} is taken to be "
            f"shared by its whole stand, and {shares.spatial.sum():.0%} with nearby cells."
        )
        if np.isfinite(test.p_value):
            outcome = (
                f"spatial correlation ({test.variogram})"
                if test.variogram
                else "no spatial correlation"
            )
            text += f" The variogram test between plots finds {outcome}, p = {test.p_value:.3f}."
        assumed.append(text)
    page.text("What was assumed:")
    page.items(assumed)
    tested = [(r, t) for r, t in zip(estate.model.responses, found.tests, strict=True) if t.sample]
    if tested:
        figure, every = figures.panels(len(tested), height=2.5)
        for axes, (response, test) in zip(every, tested, strict=True):
            if test.sample:
                figures.variogram(axes, test.sample, test.variogram, response.name)
        page.figure(
            figure, "Variograms of the plots' standardised residuals. A rise means correlation."
        )
    page.text(
        "The columns knn_var and knn_rsd hold the k-NN variance of McRoberts et al. (k = "
        f"{found.k}), and knn_spvar the same with any correlation found between plots. They "
        "describe model error only, and must not be used as a stand's interval."
    )


def area_report(found: Estimates, labels: Sequence[str], dbh_class: float = 5) -> Page:
    page = Page("Stand estimates")
    estate_verdicts(page, found)
    land, flags = found.estate.land, found.estate.flag_bands
    if flags.keys() >= {COVERED_BAND, DOUBT_BAND}:
        page.heading("The lidar")
        outlines = np.concatenate(land.edges[: land.count])
        flag_map(page, *flag_bands(flags[DOUBT_BAND].raster.file.path), outlines)
    table_sections(page, found, labels)
    stock_section(page, found, labels, dbh_class)
    uncertainty_section(page, found)
    return page

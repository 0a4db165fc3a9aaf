"""The reports of kriging and of the site index ensemble."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from ..basics.colours import PALETTE
from ..choices import SELECTIONS
from ..client.rounding import with_unit
from ..errors import listing
from ..geo.arrays import Array
from ..geostat.krige import within_two_sd
from ..geostat.members import Member
from ..geostat.sites import Sites
from ..geostat.titles import model_title
from ..models.scores import score
from ..rasters.flags import EXTRAPOLATION_BAND
from ..tables.quantities import titled
from . import figures
from .model import score_table
from .page import Page

if TYPE_CHECKING:
    from ..geostat.siteindex import SiteIndex


def _verdict(sites: Sites, predicted: Array, what: str) -> str:
    tested, scores = np.isfinite(predicted[0]), score(sites.y, predicted[0])
    return (
        f"{sites.response.label or sites.name}: {what}, the typical error (RMSE) is "
        f"{with_unit(scores.rmse, sites.response.unit)} and R² is "
        f"{scores.r2:.2f}. {within_two_sd(sites.y[tested], predicted[:, tested]):.0f}% of them "
        "lie within 1.96 standard deviations, where about 95% should."
    )


def _maps(page: Page, sites: Sites, path: str | Path) -> None:
    bands, extent = figures.overview(path)
    figure, (left, right) = figures.panels(2, width=4.8, height=4.2)
    figures.raster_map(left, bands["prediction"], extent, sites.response.title)
    figures.raster_map(
        right, bands["sd"], extent, titled("Standard deviation", sites.response.unit), cmap="YlOrBr"
    )
    if len(sites.y) < 3_000:
        right.autoscale(False)
        right.scatter(*sites.xy.T, 1.5, "black", linewidths=0)
    page.heading("Maps")
    page.figure(
        figure, "The standard deviation is that of a new measurement at a place. North is up."
    )


def _variograms(page: Page, members: Sequence[Member]) -> None:
    kriged = {model_title(member.name): member.kriging for member in members if member.kriging}
    if not kriged:
        return
    page.heading("Variograms")
    figure, every = figures.panels(len(kriged), width=3.3 if len(kriged) > 1 else 5.5, height=2.8)
    for axes, (name, kriging) in zip(every, kriged.items(), strict=True):
        if kriging.sample:
            figures.variogram(axes, kriging.sample, kriging.variogram, name)
    page.figure(
        figure,
        "Dots are measured and the line is the model. With a trend, they are of its "
        "out-of-sample residuals.",
    )
    page.items(f"{name}: {kriging.variogram}. {kriging.note}" for name, kriging in kriged.items())


def _errors(page: Page, sites: Sites, predicted: Array) -> None:
    tested = np.isfinite(predicted)
    observed, predicted = sites.y[tested], predicted[tested]
    figure, (first, second, third) = figures.panels(3)
    unit = sites.response.unit
    figures.observed_against_predicted(first, observed, predicted, titled("Unseen points", unit))
    figures.residuals(second, observed, predicted, titled("Errors", unit))
    limit = np.percentile(np.abs(predicted - observed), 95) or 1
    look = {"cmap": "PuOr", "vmin": -limit, "vmax": limit, "linewidths": 0}
    figures.colour_bar(
        third,
        third.scatter(
            *sites.xy[tested].T, 9 if len(observed) < 2000 else 2, predicted - observed, **look
        ),
    )
    figures.map_frame(third, titled("Errors by place", unit))
    page.figure(figure, "An error is predicted minus measured.")


def kriging_report(sites: Sites, members: Sequence[Member], path: str | Path) -> Page:
    page = Page("Kriging")
    page.verdict(
        _verdict(
            sites,
            members[-1].held_out,
            f"leaving out one {sites.held_out_unit} at a time, of {len(sites.y):,} points",
        )
    )
    _maps(page, sites, path)
    _variograms(page, members)
    page.heading("Cross-validation")
    page.text(
        "Each point is predicted from its neighbours. Far from any point the error is larger, as "
        "the standard deviation shows."
    )
    score_table(
        page,
        [
            (sites.response, model_title(member.name), score(sites.y, member.held_out[0]))
            for member in members
        ],
    )
    _errors(page, sites, members[-1].held_out[0])
    return page


def site_index_report(
    found: "SiteIndex", path: str | Path, members_path: str | Path, choice_path: str | Path
) -> Page:
    from ..models.studies.comparison import by_predictor

    sites, names = found.sites, list(map(model_title, found.ensemble.names))
    page, unit = Page(sites.response.label), sites.response.unit
    page.verdict(
        _verdict(sites, found.validated[found.name], "on points that had no part in the ensemble")
    )
    if found.in_blocks:
        far = score(sites.y, found.in_blocks[found.name][0])
        page.verdict(
            "Far from any point, with whole blocks of land held out, the RMSE is "
            f"{with_unit(far.rmse, unit)} and R² is {far.r2:.2f}."
        )
    _maps(page, sites, path)
    members, extent = figures.overview(members_path)
    flags = figures.overview(path)[0][EXTRAPOLATION_BAND]
    low, high = np.nanpercentile(list(members.values()), [1, 99])
    figure, every = figures.panels(len(members), height=2.9)
    for axes, (name, values) in zip(every, members.items(), strict=True):
        figures.raster_map(axes, values, extent, model_title(name), vmin=low, vmax=high)
    page.figure(figure, f"{sites.response.title} by each model of the ensemble.")
    figure, (left, right) = figures.panels(2, width=4.8, height=3.6)
    colours = dict(zip((fill(name, 24) for name in names), PALETTE, strict=False))
    figures.class_map(
        left, figures.overview(choice_path)[0]["choice"], extent, "Leading member", colours, 1
    )
    figures.extrapolation_map(right, flags, extent)
    page.figure(
        figure, "One colour on the left means that the weights were not shown to vary in space."
    )

    page.heading("Validation")
    split = "75% of the points were used to fit, 12.5% to calibrate, and 12.5% only to validate."
    page.text(
        f"{split if found.was_split else 'Everything was repeated in five folds.'} "
        f"The map is that of the {model_title(found.name).lower()}, whose models are: "
        f"{'; '.join(names)}."
    )
    scores = found.scores()
    scores["method"] = list(map(model_title, scores["method"]))
    titles = {"method": "Model", "bias": titled("Bias", unit), "rmse": titled("RMSE", unit)}
    titles |= {"r": "r", "r2": "R²", "ioa": "IOA", "ioa_refined": "Refined IOA"}
    titles |= {
        "within_pct": "Within 1.96 SD (%)",
        "block_rmse": titled("RMSE far from points", unit),
        "block_r2": "R² far from points",
    }
    page.table(
        {title: scores[name] for name, title in titles.items()}, f"On {scores['n'][0]:,} points"
    )
    _errors(page, sites, found.validated[found.name][0])
    _variograms(page, found.members)

    page.heading("Predictors")
    figure, every = figures.panels(2, width=4.8, height=3.6)
    families, chosen = ("Linear models", "Other models"), []
    for axes, family, (method, selection) in zip(
        every, families, found.choices.selections.items(), strict=True
    ):
        if sites.plots:
            merit = by_predictor(sites.plots, selection.merit)
            own = sites.plots.predictor_names(selection.columns)
            figures.ranking(
                axes, list(merit), np.array(list(merit.values())), own, selection.measure
            )
            figures.title(axes, family)
            chosen.append(f"{family}: {listing(own, 100)}. {SELECTIONS[method]}.")
    page.figure(figure, "Importance. Selected predictors are green.")
    page.items(
        [
            *chosen,
            *(
                f"{model_title(member.name)}: {member.summary}."
                for member in found.members
                if member.summary
            ),
        ]
    )
    return page

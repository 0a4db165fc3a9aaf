"""The report of an inventory: the answer first, then maps, tables, and what they rest on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..areas.estimates import Estimates
from ..client import sentences, tables
from ..tables.layer import Layer
from . import figures
from .maps import cell_maps, flag_section, stand_maps
from .model import accuracy_section, plot_sections
from .page import Page
from .stock import stock_section


def area_report(
    found: Estimates,
    labels: Sequence[str],
    stock: Layer | None,
    facts: Mapping[str, str],
    rasters: tuple[Path, Path] | None = None,
) -> Page:
    """`rasters` are the map and the metrics of a whole inventory."""
    page, model = Page("Forest inventory" if rasters else "Stand estimates"), found.estate.model
    for answer in (*sentences.estate_answers(found), sentences.model_quality(model)):
        page.verdict(answer)
    for remark in sentences.land_remarks(found):
        page.text(remark)
    page.heading("Maps")
    stand_maps(page, found, labels)
    if rasters:
        cell_maps(page, found, rasters[0])
    flag_section(page, found, rasters[1] if rasters else None)
    _table_sections(page, found, labels)
    stock_section(page, found, labels, stock)
    accuracy_section(page, model)
    plot_sections(page, model.plots, [fit.held_out for fit in model.fits])
    page.heading("Data used")
    page.facts(facts)
    with page.folded("What the intervals are made of"):
        _uncertainty_section(page, found)
    return page


def _table_sections(page: Page, found: Estimates, labels: Sequence[str]) -> None:
    page.heading("Stand table")
    page.text(f"{sentences.interval_meaning(found.confidence)} Click a heading to sort by it.")
    page.table(tables.stand_table(found, labels, is_short=True))
    page.table(tables.status_table(found), "The stands' statuses")
    page.heading("Totals")
    page.text("Land that several stands share counts once, and so do the plots that they rest on.")
    page.table(tables.level_table(found, is_short=True))
    if sample := tables.sample_table(found):
        page.table(
            sample, "Model-assisted estimates from the random plots, beside the sum of the stands"
        )
    if parts := [r for r in found.estate.model.responses if r.is_added_part]:
        page.table(tables.estate_table(found, parts), "Products and species of the whole estate")


def _uncertainty_section(page: Page, found: Estimates) -> None:
    estate, count = found.estate, found.estate.land.count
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
            rows.append(
                (
                    response.label or response.name,
                    name,
                    *(100 * variances / (variances.sum() or np.nan)),
                )
            )
    titles = ("Response", "For", "Model error (%)", "Own variation (%)", "Border cells (%)")
    page.table(dict(zip(titles, zip(*rows, strict=True), strict=True)), "Shares of the variance")

    assumed = list(sentences.assumptions(estate.model))
    for response, parts, test in zip(
        estate.model.responses, found.intervals, found.tests, strict=True
    ):
        shares = parts.correlation
        text = (
            f"{response.label or response.name}: of a cell's residual variance, {shares.stand:.0%} "
            "is taken to be "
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
                figures.variogram(
                    axes, test.sample, test.variogram, response.label or response.name
                )
        page.figure(
            figure, "Variograms of the plots' standardised residuals. A rise means correlation."
        )
    page.text(
        "The columns knn_var and knn_rsd hold the k-NN variance of McRoberts et al. (k = "
        f"{found.k}), and knn_spvar the same with any correlation found between plots. They "
        "describe model error only, and must not be used as a stand's interval."
    )

"""Report sections on a model: its plots, and how well it predicts those held out."""

from collections.abc import Sequence

import numpy as np

from ..choices import METHODS
from ..client.sentences import model_quality
from ..errors import listing
from ..geo.arrays import Array
from ..models.model import Model
from ..models.plots import Observed, Plots
from ..models.relations.finding import described
from ..models.scores import Scores
from ..models.studies.suspects import suspects
from . import figures
from .page import Page
from .stock import tree_skill

_SCORE_TITLES = {
    **{"n": "Plots", "rmse": "RMSE", "unit": "Unit", "rmse_pct": "RMSE (%)", "bias": "Bias"},
    **{"bias_pct": "Bias (%)", "r2": "R²", "r": "r", "ioa": "IOA", "ioa_refined": "Refined IOA"},
}


def score_table(page: Page, rows: Sequence[tuple[Observed, str, Scores]]) -> None:
    """Each row has a response, a method's name and its scores."""
    responses, methods, scores = zip(*rows, strict=True)
    columns = {"Quantity": [r.label or r.name for r in responses], "Method": methods}
    for name, title in _SCORE_TITLES.items():
        cells = (
            [r.unit for r in responses] if name == "unit" else [getattr(s, name) for s in scores]
        )
        columns |= {title: cells} if any(cells) or name != "unit" else {}
    page.table(columns)


def plot_sections(page: Page, plots: Plots, held_out: Sequence[Array]) -> None:
    page.heading("Plots")
    page.text(
        f"{len(plots):,} plots were used, with these predictors: "
        f"{listing((predictor.name for predictor in plots.predictors), 120)}."
    )
    if plots.left_out:
        columns = {"Plot": list(plots.left_out), "Why": list(plots.left_out.values())}
        page.table(columns, "Plots left out")
    else:
        page.text("No plot was left out.")
    if doubts := suspects(plots, held_out):
        columns = {
            "Plot": [label for label, _ in doubts],
            "What looks wrong": [why for _, why in doubts],
        }
        page.table(columns, "Plots to check")
        page.text(
            "These plots were used. The usual causes are a wrong position, a typing error, or a "
            "felling between the flight and the field work."
        )


def accuracy_section(page: Page, model: Model) -> None:
    page.heading("Accuracy of the model")
    page.text(
        f"Method: {model.method}. {METHODS.get(model.method, '')}. Scores come from "
        f"{model.settings['validation']}, so no plot had a part in its own prediction. They "
        "describe single plots; the mean of a stand is more precise. RMSE is the typical error. "
        "Bias is predicted minus measured, in the same unit."
    )
    score_table(
        page, [(r, model.method, s) for r, s in zip(model.responses, model.scores(), strict=True)]
    )
    pairs = list(zip(model.responses, model.fits, strict=True))
    if relations := described(model.relations, model.responses):
        page.text("These hold in every plot, and so they hold in every cell, stand and level:")
        page.items(relations)
    figure, every = figures.panels(len(pairs))
    for axes, (response, fit) in zip(every, pairs, strict=True):
        observed = np.where(np.isfinite(fit.held_out), response.values, np.nan)
        figures.observed_against_predicted(axes, observed, fit.held_out, response.title)
    page.figure(
        figure,
        "Measured against predicted, for plots that the model had not seen. On the line, they "
        "agree.",
    )
    if chosen := [f"{r.label or r.name}: {fit.summary}" for r, fit in pairs if fit.summary]:
        with page.folded("What each model uses"):
            page.items(chosen)


def model_report(model: Model) -> Page:
    page = Page("Model")
    for position in range(len(model.plots.asked)):
        page.verdict(model_quality(model, position))
    accuracy_section(page, model)
    tree_skill(page, model)
    plot_sections(page, model.plots, [fit.held_out for fit in model.fits])
    return page

"""Report sections on a model: its plots, and how well it predicts those held out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..choices import METHODS
from ..errors import listing
from ..geo.arrays import Array
from ..models.model import Model
from ..models.plots import Plots
from ..models.relations.finding import described
from ..models.scores import SCORE_COLUMNS
from ..models.studies.suspects import suspects
from . import figures
from .page import Page, number
from .stock import tree_skill

_SCORE_TITLES = (
    "Response",
    "Method",
    "Plots",
    "RMSE",
    "RMSE %",
    "Bias",
    "Bias %",
    "R²",
    "r",
    "IOA",
    "Refined IOA",
)


def score_table(page: Page, rows: Sequence[Sequence[Any]], caption: str = "") -> None:
    columns = list(zip(*rows, strict=True))[: len(SCORE_COLUMNS)]
    page.table(dict(zip(_SCORE_TITLES, columns, strict=True)), caption)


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
        "describe single plots; the mean of a stand is more precise. Bias is predicted minus "
        "observed."
    )
    score_table(page, model.score_rows())
    pairs = list(zip(model.responses, model.fits, strict=True))
    if chosen := [f"{response.name}: {fit.summary}" for response, fit in pairs if fit.summary]:
        page.items(chosen)
    if relations := described(model.relations, model.responses):
        page.text("These hold in every plot, and so they hold in every cell, stand and level:")
        page.items(relations)
    figure, every = figures.panels(len(pairs))
    for axes, (response, fit) in zip(every, pairs, strict=True):
        observed = np.where(np.isfinite(fit.held_out), response.values, np.nan)
        figures.observed_against_predicted(axes, observed, fit.held_out, response.title)
    page.figure(
        figure, "Observed against predicted, for held-out plots. The line is perfect agreement."
    )


def model_report(model: Model) -> Page:
    page = Page("Model")
    for response, scores in zip(model.responses, model.scores(), strict=True):
        page.verdict(
            f"{response.title}: on plots that the model had not seen, the typical error (RMSE) is "
            f"{number(scores.rmse)}, or {scores.rmse_pct:.0f}% of the mean, and R² is "
            f"{scores.r2:.2f}."
        )
    accuracy_section(page, model)
    tree_skill(page, model)
    plot_sections(page, model.plots, [fit.held_out for fit in model.fits])
    return page

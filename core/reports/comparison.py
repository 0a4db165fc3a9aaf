"""The report that compares methods."""

from collections.abc import Sequence

from ..models.plots import Plots
from ..models.studies.comparison import ValidatedMethod, recommendation
from ..models.validation import Validation
from . import figures
from .model import plot_sections, score_table
from .page import Page


def comparison_report(
    plots: Plots, trials: Sequence[ValidatedMethod], validation: Validation
) -> Page:
    page, best = Page("Comparison of models"), []
    for response in plots.responses:
        page.verdict(recommendation(trials, response))
    page.text(
        f"Scores come from {validation.describe(plots)}. Selection and tuning were repeated inside "
        "every fold. The best of many methods looks slightly better than it will be on new plots."
    )
    for response in plots.responses:
        own = [trial for trial in trials if trial.response is response]
        best.append(own[0].held_out[0])
        page.heading(response.title)
        score_table(page, [(response, trial.method.name, trial.scores) for trial in own])
        figure, every = figures.panels(len(own), across=4, width=2.5, height=2.5)
        for axes, trial in zip(every, own, strict=True):
            figures.observed_against_predicted(
                axes, response.values, trial.held_out[0], trial.method.name
            )
        page.figure(
            figure,
            f"{response.title}: measured against predicted, for unseen plots.",
        )
    plot_sections(page, plots, best)
    return page

"""The report on which predictors matter."""

from collections.abc import Sequence

import numpy as np

from ..choices import SELECTIONS
from ..errors import listing
from ..models.learners.selection import Selection, components, correlations, uncorrelated
from ..models.plots import Plots
from ..models.studies.comparison import by_predictor, importance
from ..runtime.run import Run
from . import figures
from .page import Page

_MOST_IN_MATRIX = 40


def selection_report(
    plots: Plots, method: str, found: Sequence[tuple[Selection, list[str]]], run: Run
) -> Page:
    page = Page("Selection of predictors")
    for response, (_, names) in zip(plots.responses, found, strict=True):
        page.verdict(f"{response.name}: {listing(names, 100)}.")
    page.text(
        f"Method: {method}. {SELECTIONS[method]}. A model that is trained on these predictors and "
        "scored on the same plots looks too good. For a fair score, give Train model or Compare "
        "models all predictors, and this method as its SELECTION."
    )
    for response, (selection, chosen) in zip(plots.responses, found, strict=True):
        page.heading(response.title)
        rankings = {
            "Forest importance": (
                importance(plots, response, run),
                "Increase in squared error when shuffled (%)",
            )
        }
        if "shuffled" not in selection.measure:
            rankings["Correlation with the response"] = (
                by_predictor(plots, selection.merit),
                "|r|",
            )
        figure, every = figures.panels(len(rankings), width=4.8, height=4)
        for axes, (name, (merit, label)) in zip(every, rankings.items(), strict=True):
            figures.ranking(axes, list(merit), np.array(list(merit.values())), chosen, label)
            figures.title(axes, name)
        page.figure(figure, "The highest twenty. Selected predictors are green.")

        sample = plots.sample(response)
        between, with_y = correlations(sample)
        shown = np.sort(np.argsort(-np.abs(with_y), kind="stable")[:_MOST_IN_MATRIX])
        kept = uncorrelated(sample)
        names = [
            figures.plain(plots.predictor_names((column,))[0]) for column in range(len(with_y))
        ]
        values, loadings = components(between[np.ix_(kept, kept)])
        figure, (matrix, pca) = figures.panels(2, width=4.8, height=4.5)
        image = matrix.imshow(between[np.ix_(shown, shown)], cmap="PuOr", vmin=-1, vmax=1)
        matrix.set_xticks(range(len(shown)), [names[c] for c in shown], rotation=90, fontsize=6)
        matrix.set_yticks(range(len(shown)), [names[c] for c in shown], fontsize=6)
        figures.colour_bar(matrix, image)
        figures.title(matrix, "Correlation between predictors")
        leading = np.argsort(-np.abs(loadings[:, :5]).max(axis=1), kind="stable")[:20]
        image = pca.imshow(loadings[leading, :5], cmap="PuOr", vmin=-1, vmax=1, aspect="auto")
        shares = [f"PC{n}\n{value / values.sum():.0%}" for n, value in enumerate(values[:5], 1)]
        pca.set_xticks(range(len(shares)), shares)
        pca.set_yticks(range(len(leading)), [names[c] for c in kept[leading]])
        figures.colour_bar(pca, image)
        figures.title(pca, "Loadings on the principal components")
        page.figure(
            figure,
            "The components are of the predictors left by the filter at |r| = 0.9, with their "
            "shares of the variance.",
        )
    return page

"""Reports that help to choose: predictors, a method, and the number of plots."""

from collections.abc import Sequence

import numpy as np

from ..choices import PALETTE, PROTOCOLS, SELECTIONS
from ..errors import listing
from ..models.comparison import Trial, by_predictor, importance, recommendation
from ..models.plots import Plots
from ..models.samplesize import SHARES, Study
from ..models.selection import Selection, components, correlations, uncorrelated
from ..models.validation import Validation
from ..run import Run
from . import figures
from .model import plot_sections, score_table
from .page import Page

_MOST_IN_MATRIX = 40
_LINES = ("-", "--")


def comparison_report(plots: Plots, trials: Sequence[Trial], validation: Validation) -> Page:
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
        page.heading(response.name)
        score_table(page, [trial.row for trial in own])
        figure, every = figures.panels(len(own), across=4, width=2.5, height=2.5)
        for axes, trial in zip(every, own, strict=True):
            figures.observed_against_predicted(
                axes, response.values, trial.held_out[0], trial.method.name
            )
        page.figure(figure, "Observed against predicted, for held-out plots.")
    plot_sections(page, plots, best)
    return page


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
        page.heading(response.name)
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
        shown = np.sort(np.argsort(-np.abs(with_y))[:_MOST_IN_MATRIX])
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
        leading = np.abs(loadings[:, :5]).max(axis=1).argsort()[::-1][:20]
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


def sample_size_report(studies: Sequence[Study], protocol: str, rmse: float, bias: float) -> Page:
    page, titles = Page("How many plots"), ("RMSE (%)", "R²", "Bias (%)")
    for study in studies:
        page.verdict(study.answer(rmse, bias))
    page.text(
        f"Each size was drawn {studies[0].scores.shape[2]} times. {PROTOCOLS[protocol]}. The "
        "target applies to the mean over the draws, so a single sample of that size can do worse."
    )
    for study in studies:
        page.heading(study.response.name)
        means = study.summary()
        figure, every = figures.panels(3, height=3.6)
        for measure, (axes, name) in enumerate(zip(every, titles, strict=True)):
            for number, method in enumerate(study.methods):
                look = {
                    "color": PALETTE[number % len(PALETTE)],
                    "linestyle": _LINES[number // len(PALETTE)],
                }
                axes.plot(study.plots, means[number, :, measure], marker=".", label=method, **look)
            axes.set(xlabel="Plots", ylabel=name)
        every[0].axhline(rmse, color=figures.GREY, linestyle=":")
        every[0].set_ylim(
            0,
            max(1.1 * rmse, min(np.nanmax(means[..., 0]) * 1.05, 3 * np.nanmedian(means[..., 0]))),
        )
        every[1].set_ylim(max(-0.5, np.nanmin(means[..., 1], initial=0.9) - 0.05), 1)
        figure.legend(
            *every[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=5,
            frameon=False,
            fontsize=8,
        )
        page.figure(figure, "Means over the draws. The dotted line is the target.")
        for measure, name in enumerate(titles):
            figure, every = figures.panels(len(study.methods), across=4, width=2.5, height=2.1)
            for axes, method, scores in zip(
                every, study.methods, study.scores[..., measure], strict=True
            ):
                axes.boxplot(
                    [draws[np.isfinite(draws)] for draws in scores],
                    showfliers=False,
                    medianprops={"color": figures.GREEN},
                )
                axes.set_xticks(range(1, len(SHARES) + 1), study.plots[:-1], fontsize=6)
                axes.set(xlabel="Plots", ylabel=name)
                figures.title(axes, method)
            page.figure(figure, f"{name} over the draws, without outliers.")
        for caption, values, digits in (
            ("Mean RMSE (%) by number of plots", means[..., 0], 1),
            (
                "Draws (%) with Wilcoxon p > 0.05 against the predictions with all plots",
                study.alike_pct[..., 0],
                0,
            ),
            (
                "Draws (%) with Wilcoxon p > 0.05 against the field values",
                study.alike_pct[..., 1],
                0,
            ),
        ):
            cells = np.where(np.isnan(values), "–", np.char.mod(f"%.{digits}f", values))
            page.table(
                {
                    "Method": study.methods,
                    **dict(zip(map(str, study.plots), cells.T, strict=False)),
                },
                caption,
            )
        page.text(
            "A p above 0.05 does not show that two results are equal, so the advice rests on "
            "RMSE and bias alone."
        )
    return page

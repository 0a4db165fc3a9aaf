"""The report on how many plots are needed."""

from collections.abc import Sequence

import numpy as np

from ..basics.colours import PALETTE
from ..choices import PROTOCOLS
from ..models.studies.samplesize import SHARES, SampleSizeStudy
from . import figures
from .page import Page

_LINES = ("-", "--")


def sample_size_report(
    studies: Sequence[SampleSizeStudy], protocol: str, rmse: float, bias: float
) -> Page:
    page, titles = Page("How many plots"), ("RMSE (%)", "R²", "Bias (%)")
    for study in studies:
        page.verdict(study.answer(rmse, bias))
    page.text(
        f"Each size was drawn {studies[0].scores.shape[2]} times. {PROTOCOLS[protocol]}. The "
        "target applies to the mean over the draws, so a single sample of that size can do worse."
    )
    for study in studies:
        page.heading(study.response.title)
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

"""Reports that test the area estimates: the study of k, and independent plots."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..areas.kstudy import KStudy
from ..areas.validation import Agreement
from ..basics.colours import PALETTE
from . import figures
from .page import Page

_SIZE_LIMITS = (0, 1, 5, 15, 50, 200, np.inf)  # hectares


def _size_classes(hectares: Any) -> dict[str, Any]:
    pairs = pairwise(_SIZE_LIMITS)
    classes = {
        f"{a} to {b} ha" if b < np.inf else f"over {a} ha": (hectares > a) & (hectares <= b)
        for a, b in pairs
    }
    return {name: rows for name, rows in classes.items() if rows.any()}


def rsd_against_area(axes: Any, study: KStudy, ks: Sequence[int]) -> None:
    rsd = study.rsd
    for k in ks:
        position = study.ks.index(k)
        look = {"color": PALETTE[position % len(PALETTE)], "linewidths": 0, "alpha": 0.6}
        axes.scatter(
            study.hectares,
            rsd[position],
            18 if len(study.means) < 500 else 4,
            label=f"k = {k}",
            **look,
        )
    # A clear-cut's RSD is huge only because its mean is near zero, and must not set the scale.
    usual, high = np.nanpercentile(np.append(rsd, 1e-9), [70, 98])
    top = min(1.1 * high, 3 * usual) or 1
    axes.set(xscale="log", xlabel="Area (ha)", ylabel="RSD (%)", ylim=(0, top))
    axes.set_xlim(left=max(axes.get_xlim()[0], min(0.03, study.hectares.max() / 100)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")


def held_out_fit(axes: Any, study: KStudy) -> None:
    axes.plot(study.ks, study.interval_scores, "o-", color=figures.GREY)
    axes.plot(
        study.recommended, study.interval_scores.min(), "*", color=figures.GREEN, markersize=16
    )
    axes.set(
        xticks=study.ks[:: 1 + len(study.ks) // 12],
        xlabel="k",
        ylabel="Held-out interval score (lower is better)",
    )


def k_report(studies: Sequence[KStudy]) -> Page:
    page = Page("Study of k")
    for study in studies:
        page.verdict(study.reason())
    page.text(
        "RSD is twice the square root of the k-NN variance, in percent of the mean. It describes "
        "model error only. A stand's 95% interval is wider, and does not depend on k."
    )
    for study in studies:
        page.heading(study.response)
        figure, (left, right) = figures.panels(2, width=4.8, height=3.6)
        rsd_against_area(left, study, study.ks)
        left.legend(frameon=False, fontsize=8, ncols=2, markerscale=2)
        held_out_fit(right, study)
        page.figure(
            figure,
            "RSD against area, and how well each k's variance fits held-out plots. The star is "
            "the best.",
        )
        columns = {
            "k": study.ks,
            "Held-out plots within 2 SD (%)": study.coverage,
            "Interval score": study.interval_scores,
        }
        rsd = study.rsd
        for name, rows in _size_classes(
            np.where(np.isfinite(rsd[0]), study.hectares, np.nan)
        ).items():
            columns[f"Median RSD, {name} (%)"] = np.median(rsd[:, rows], axis=1)
        page.table(columns)
    return page


def validation_report(agreements: Sequence[Agreement]) -> Page:
    page = Page("Validation of areas")
    for agreement in agreements:
        page.verdict(agreement.verdict())
    page.text(
        "The mean of a few plots is itself uncertain, so an estimate can lie outside the 20% lines "
        "and still be right. The plots are taken to be spread at random over their area."
    )
    for agreement in agreements:
        page.heading(agreement.response)
        tested, errors = np.isfinite(agreement.agrees), agreement.error_pct
        field, estimate = agreement.field_mean[tested], agreement.estimate[tested]
        figure, (left, right) = figures.panels(2, width=4.8, height=4)
        ends = np.array([0, 1.15 * max(field.max(), estimate.max())])
        for factor in (0.8, 1, 1.2):
            left.plot(
                ends, factor * ends, "-" if factor == 1 else "--", color=figures.GREY, linewidth=1
            )
            right.axhline(
                100 * (factor - 1),
                linestyle="-" if factor == 1 else "--",
                color=figures.GREY,
                linewidth=1,
            )
        left.errorbar(
            field,
            estimate,
            xerr=2 * agreement.field_se[tested],
            fmt="o",
            color=figures.GREEN,
            linewidth=0.6,
            markersize=4,
        )
        left.set(xlabel="Mean of the plots", ylabel="Estimate", xlim=ends, ylim=ends)
        figures.dots(right, agreement.hectares[tested], errors[tested])
        right.set(xlabel="Area (ha)", ylabel="Estimate − plots (%)")
        page.figure(
            figure, "Dashed lines are ± 20%. Bars are two standard errors of the plots' mean."
        )
        rows = [
            (
                name,
                int(rows.sum()),
                errors[rows].mean(),
                np.sqrt(np.mean(errors[rows] ** 2)),
                100 * agreement.agrees[rows].mean(),
            )
            for name, rows in _size_classes(
                np.where(np.isfinite(errors), agreement.hectares, np.nan)
            ).items()
        ]
        if rows:
            titles = ("Size", "Areas", "Mean error %", "RMS error %", "Agree %")
            page.table(
                dict(zip(titles, zip(*rows, strict=True), strict=True)), "Error by size of area"
            )
    return page

"""The report of Register plots."""

from typing import Any

import numpy as np
from matplotlib.collections import EllipseCollection

from ..basics.colours import PALETTE
from ..geo.arrays import Array
from ..registration.register import MOVED, Plot, Registration
from . import figures
from .page import Page

_MOST_PICTURES, _PER_FIGURE = 60, 6
_AROUND = 1.3  # plot radii


def registration_report(found: Registration, ids: Array, verdict: str) -> Page:
    page, columns = Page("Plot positions"), found.columns()
    page.verdict(verdict)
    figure, (axes,) = figures.panels(1, width=4, height=4)
    reach = 1.1 * max(np.abs(found.shifts).max(), 2)
    for line in (axes.axhline, axes.axvline):
        line(0, color=figures.GREY, linewidth=1)
    figures.dots(axes, *found.shifts.T)
    axes.set(
        xlim=(-reach, reach),
        ylim=(-reach, reach),
        aspect="equal",
        xlabel="Metres east",
        ylabel="Metres north",
    )
    page.figure(
        figure,
        "How each plot was moved. Errors of GPS scatter around the middle. A wrong datum moves all "
        "plots one way.",
    )
    # The doubtful ones first, and then those that moved furthest
    rows = [row for row, plot in enumerate(found.plots) if plot.match]
    rows.sort(key=lambda row: (found.plots[row].status == MOVED, -columns["shift"][row]))
    if rows:
        page.heading("Before and after")
        page.text(
            "The canopy is light where it is high. The white ring is the plot, and the small rings "
            "are its trees, drawn larger for thicker ones. In the right place, they lie on the "
            "crowns."
            + " Before means after the shift that all plots share." * bool(found.common_shift.any())
            + f" These are the {_MOST_PICTURES} plots most worth a look."
            * (len(rows) > _MOST_PICTURES)
        )
    for start in range(0, min(len(rows), _MOST_PICTURES), _PER_FIGURE):
        shown = rows[start : start + _PER_FIGURE]
        figure, every = figures.panels(2 * len(shown), 4, 2.4, 2.5)
        for number, row in enumerate(shown):
            _before_and_after(every[2 * number : 2 * number + 2], found.plots[row], ids[row])
        page.figure(figure, "")
    page.heading("All plots")
    titles = ("Moved (m)", "East (m)", "North (m)", "Fit", "Confidence")
    numbers = {
        title: np.array(cells, float)
        for title, cells in zip(titles, columns.values(), strict=False)
    }
    page.table(
        {"Plot": ids, "Outcome": columns["registration"], **numbers},
        "The fit is the correlation with the canopy. The confidence tells how clearly the best "
        "place beats all others. Both run from 0 to 1.",
    )
    return page


def _before_and_after(pair: list[Any], plot: Plot, name: str) -> None:
    if plot.window is None or plot.match is None:
        return
    heights, stems, length = plot.window.heights, plot.stems, np.hypot(*plot.match.shift)
    half, (east, south) = len(heights) * plot.window.pixel / 2, plot.window.centre
    after = f"moved {length:.1f} m" if plot.status == MOVED else "best guess, not used"
    mapped = np.isfinite(stems.offsets).all(axis=1)
    sizes, span = stems.dbh[mapped] * 0.06, np.array([-1, 1]) * _AROUND * plot.radius
    for axes, shift, label in zip(
        pair, (np.zeros(2), plot.match.shift), ("before", after), strict=True
    ):
        axes.imshow(heights, "gray", extent=(-half - east, half - east, south - half, south + half))
        rings = (
            (sizes, stems.offsets[mapped] + shift, PALETTE[1]),
            (2 * plot.radius, shift[None], "white"),
        )
        for across, centres, colour in rings:
            look = {"facecolors": "none", "edgecolors": colour, "offset_transform": axes.transData}
            axes.add_collection(
                EllipseCollection(across, across, 0, units="xy", offsets=centres, **look)
            )
        figures.map_frame(axes, f"{name}: {label}")
        axes.title.set_fontsize(9)
        axes.set(xlim=shift[0] + span, ylim=shift[1] + span)

"""Decides where each plot goes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..field.stemmaps import Stems
from ..geo.arrays import Array
from ..lidar.canopy.windows import Window
from ..lidar.metrics.clips import PlotClip
from ..lidar.points import TICKS
from ..runtime.run import Run
from . import commonshift
from .commonshift import CommonShift, common_shift
from .matching import RIM, Match, match, plot_places

MOVED, DOUBTFUL, WITH_ALL = "moved", "doubtful", "moved with all"
NO_MAP, OUTSIDE = "no stem map", "outside the lidar"
_LEAST_CONFIDENCE = 0.7
_FEWEST_STEMS, _LEAST_MAPPED = 3, 0.7  # and of the basal area
_COARSE = 4  # pixels of the canopy model

# From shifts and reaches in metres, for some plots, at a coarseness
Windows = Callable[[Array, Array, Array, int, Run], list[Window]]


@dataclass(frozen=True)
class Plot:
    stems: Stems
    clip: PlotClip | str  # or why it has no place
    status: str = NO_MAP
    window: Window | None = None  # around its place with the common shift
    match: Match | None = None

    @property
    def radius(self) -> float:
        return self.clip.radius / TICKS if isinstance(self.clip, PlotClip) else np.nan

    @property
    def is_mapped(self) -> bool:
        """Most of its timber must be mapped, and inside it, which a wrong unit would spoil."""
        stems = self.stems
        inside = np.hypot(*stems.offsets.T) <= 1.5 * self.radius + 1
        return (
            inside.sum() >= _FEWEST_STEMS
            and (stems.dbh[inside] ** 2).sum() >= _LEAST_MAPPED * (stems.dbh**2).sum()
        )


@dataclass(frozen=True)
class Registration:
    plots: list[Plot]
    common: CommonShift | None
    sought_common: bool

    @property
    def common_shift(self) -> Array:
        return self.common.shift if self.common else np.zeros(2)

    @property
    def statuses(self) -> list[str]:
        together = self.common_shift.any()
        return [
            plot.clip
            if isinstance(plot.clip, str)
            else WITH_ALL
            if together and plot.status != MOVED
            else plot.status
            for plot in self.plots
        ]

    @property
    def shifts(self) -> Array:
        own = [p.match.shift if p.match and p.status == MOVED else np.zeros(2) for p in self.plots]
        placed = np.isfinite([[plot.radius] for plot in self.plots])
        return (np.array(own) + self.common_shift) * placed

    def columns(self) -> dict[str, Any]:
        shifts, together = self.shifts.round(2), self.common if self.common_shift.any() else None
        judges = [
            (p.match if p.status == MOVED else together or p.match or self.common)
            for p in self.plots
        ]
        return {
            "shift": np.hypot(*shifts.T).round(2),
            "shift_east": shifts[:, 0],
            "shift_north": shifts[:, 1],
            "fit": [round(each.fit, 3) if each else None for each in judges],
            "confidence": [round(each.confidence, 3) if each else None for each in judges],
            "registration": self.statuses,
        }


def register(plots: list[Plot], windows: Windows, search: float, run: Run) -> Registration:
    """Where most stem maps fit nothing, or there are none, the plots may share a larger shift."""
    matched = _matched(plots, windows, np.zeros(2), search, run.part(0, 0.4))
    fits = [p.match.fit if p.match else 0 for p in matched if p.status != NO_MAP]
    if fits and np.median(fits) > 0.6 and 2 * sum(p.status == MOVED for p in matched) > len(fits):
        return Registration(matched, None, False)
    rows = np.flatnonzero([np.isfinite(p.radius) and len(p.stems.dbh) > 0 for p in plots])
    if len(rows) < commonshift.FEWEST_PLOTS:
        if not fits:
            raise StandwiseError(
                f"No plot has a stem map, and a shift that all share can be found only from "
                f"{commonshift.FEWEST_PLOTS} plots with trees. Give AZIMUTH and DISTANCE, or "
                "TREE_X and TREE_Y."
            )
        return Registration(matched, None, False)
    rows = rows[:: -(-len(rows) // commonshift.MOST_PLOTS)]
    radii = np.array([plots[row].radius for row in rows])
    reaches = np.full(len(rows), commonshift.REACH + radii.max())
    around = windows(rows, np.zeros(2), reaches, _COARSE, run.part(0.4, 0.8))
    common = common_shift(around, radii, np.array([_traits(plots[row]) for row in rows]))
    if common and common.shift.any():
        again = _matched(plots, windows, common.shift, search, run.part(0.8, 1))
        # Stem maps are the better witness, where they speak against it.
        if _summed_fits(again) < _summed_fits(matched):
            return Registration(matched, None, True)
        matched = again
    return Registration(matched, common, True)


def _summed_fits(plots: list[Plot]) -> float:
    return sum(plot.match.fit for plot in plots if plot.match)


def _traits(plot: Plot) -> tuple[float, float]:
    stems, area = plot.stems, getattr(plot.clip, "area", np.nan)
    volumes = stems.dbh**2 * stems.height
    return np.sqrt(volumes.sum() / area), float(stems.height.max())


def _matched(
    plots: list[Plot], windows: Windows, shift: Array, search: float, run: Run
) -> list[Plot]:
    rows = np.flatnonzero([plot.is_mapped for plot in plots])
    if not len(rows):
        return plots
    reaches = np.array([plots[row].radius for row in rows]) + search + 1
    around = dict(
        zip(rows.tolist(), windows(rows, shift, reaches, 1, run.part(0, 0.8)), strict=True)
    )

    def judged(row: int) -> Plot:
        plot, window = plots[row], around.get(row)
        if window is None or isinstance(plot.clip, str):
            return plot
        places = plot_places(window, plot.radius)
        angles = np.arange(8) * np.pi / 4
        rim = (
            places[..., None, :] + RIM * np.column_stack([np.cos(angles), np.sin(angles)])
        ).reshape(-1, 2)
        inside = (
            plot.clip.holds(rim[:, 0] * TICKS, -rim[:, 1] * TICKS)
            .reshape(*places.shape[:2], 8)
            .all(axis=2)
        )
        found = match(plot.stems, window, places, np.asarray(inside), search)
        is_sure = found and found.confidence >= _LEAST_CONFIDENCE and not found.is_at_limit
        return replace(
            plot,
            window=window,
            match=found,
            status=MOVED if is_sure else DOUBTFUL if found else OUTSIDE,
        )

    return list(run.part(0.8, 1).map(judged, range(len(plots))))

"""The maps in the report of an inventory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap, ListedColormap

from ..areas.estimates import Estimates
from ..basics.colours import GREENS, NO_VALUE, ORANGES, PRECISION_LIMITS
from ..client.rounding import round_limits
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..rasters.flags import COVERED_BAND, DOUBT_BAND, EXTRAPOLATION_BAND
from . import figures
from .flags import flag_bands, flag_map
from .page import Page

_MOST_NAMED, _MOST_MAPPED, _MOST_STANDS = 40, 5, 20_000


def _borders(found: Estimates) -> Array:
    land = found.estate.land
    return np.concatenate(land.edges[: land.count])


def _scale_bar(axes: Any, found: Estimates) -> None:
    estate = found.estate
    figures.scale_bar(axes, crs_tools.axis_scales(estate.grid.centre, estate.land.crs)[0])


def stand_maps(page: Page, found: Estimates, labels: Sequence[str]) -> None:
    land, response = found.estate.land, found.estate.model.responses[0]
    is_wooded = found.areas["net_ha"] > 0
    means, percents = (
        np.where(is_wooded, found.areas[f"{response.name}_{end}"], np.nan)
        for end in ("mean", "pm_pct")
    )
    if not 1 < land.count <= _MOST_STANDS or not np.isfinite(means).any():
        return
    outlines = [figures.outline(edges) for edges in land.edges[: land.count]]
    figure, (left, right) = figures.panels(2, width=4.9, height=4.4)
    limits = round_limits(np.nanmin(means), np.nanmax(means), 7)
    by_mean = {
        "cmap": LinearSegmentedColormap.from_list("", GREENS).with_extremes(bad=NO_VALUE),
        "norm": BoundaryNorm(limits, 256),
    }
    figures.area_map(left, outlines, means, response.title, **by_mean)
    by_precision = {
        "cmap": ListedColormap(ORANGES).with_extremes(bad=NO_VALUE),
        "norm": BoundaryNorm(PRECISION_LIMITS, len(ORANGES), extend="max"),
    }
    title = f"Its {found.confidence:g}% interval (± %)"
    figures.area_map(right, outlines, percents, title, **by_precision)
    for label, outline in (
        zip(labels, land.outlines, strict=False) if land.count <= _MOST_NAMED else ()
    ):
        if outline:
            figures.place_name(left, outline.PointOnSurface().GetPoint_2D(), label)
    _scale_bar(left, found)
    page.figure(
        figure,
        "Each stand's mean, and how precise it is. Grey has no value, and white is no forest. "
        "North is up.",
    )


def cell_maps(page: Page, found: Estimates, path: Path) -> None:
    model, borders = found.estate.model, _borders(found)
    bands, extent = figures.overview(path)
    responses = model.responses[:_MOST_MAPPED]
    figure, (*every, last) = figures.panels(
        len(responses) + 1,
        width=3.3 if len(responses) > 1 else 4.8,
        height=3.0 if len(responses) > 1 else 4.0,
    )
    for axes, response in zip(every, responses, strict=True):
        figures.raster_map(axes, bands[response.name], extent, response.title, borders)
    figures.extrapolation_map(last, bands[EXTRAPOLATION_BAND], extent, borders)
    places = crs_tools.transform(model.plots.xy, model.plots.crs, found.estate.land.crs)
    last.scatter(*places.T, 7, "black", linewidths=0)
    _scale_bar(every[0], found)
    page.figure(
        figure,
        "The same, cell by cell. Stands are outlined in white, and plots are black dots.",
    )


def flag_section(page: Page, found: Estimates, metrics: Path | None) -> None:
    flags = found.estate.flag_bands
    if flags.keys() >= {COVERED_BAND, DOUBT_BAND}:
        path = metrics or flags[DOUBT_BAND].raster.file.path
        flag_map(page, *flag_bands(path), _borders(found))

"""The report of the whole inventory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..choices import PALETTE
from ..errors import listing
from ..geo import crs as crs_tools
from ..inventory import InventoryRun
from ..rasters.maps import EXTRAPOLATION_BAND
from . import figures
from .areas import estate_verdicts, table_sections, uncertainty_section
from .flags import flag_bands, flag_map
from .model import accuracy_section, plot_sections
from .page import Page
from .stock import stock_section


def inventory_report(
    result: InventoryRun,
    map_path: str | Path,
    metrics_path: str | Path,
    labels: Sequence[str],
    dbh_class: float = 5,
) -> Page:
    page, model, tiles = Page("Forest inventory"), result.model, result.delivery.tiles
    land = result.estimates.estate.land
    estate_verdicts(page, result.estimates)
    page.heading("Data used")
    page.facts(
        {
            "Lidar": f"{sum(tile.count for tile in tiles):,} points in {len(tiles):,} files: "
            + listing((tile.name for tile in tiles), 6),
            "CRS": crs_tools.name(result.delivery.crs),
            "Cells": f"{result.cell_size:g} m",
            "Plots": f"{len(model.plots):,} used, {len(model.plots.left_out):,} left out",
            "Stands": f"{land.count:,}",
        }
    )
    page.heading("Maps")
    bands, extent = figures.overview(map_path)
    titles = {response.name: response.title for response in model.responses}
    outlines = np.concatenate(land.edges[: land.count])
    figure, every = figures.panels(len(bands), across=2, width=4.8, height=4.0)
    for axes, (name, values) in zip(every, bands.items(), strict=True):
        if name != EXTRAPOLATION_BAND:
            figures.raster_map(axes, values, extent, titles[name], outlines)
            continue
        colours = {"no": "#c5d3cb", "yes": PALETTE[5]}
        figures.class_map(axes, values, extent, "Unlike any plot", colours, outlines=outlines)
        places = crs_tools.transform(model.plots.xy, model.plots.crs, result.delivery.crs)
        axes.scatter(*places.T, 7, "black", linewidths=0)
    page.figure(
        figure,
        "Stands are outlined in white, and plots are black dots. Grey has no value. North is up.",
    )
    flag_map(page, *flag_bands(metrics_path), outlines)
    table_sections(page, result.estimates, labels)
    stock_section(page, result.estimates, labels, dbh_class)
    accuracy_section(page, model)
    plot_sections(page, model.plots, [fit.held_out for fit in model.fits])
    uncertainty_section(page, result.estimates)
    return page

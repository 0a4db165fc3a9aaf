"""The map of where lidar is missing or in doubt."""

from pathlib import Path

import numpy as np

from ..basics.colours import PALETTE
from ..geo.arrays import Array
from ..rasters.flags import COVERED_BAND, DOUBT_BAND, DOUBTS
from ..rasters.reading import Raster
from . import figures
from .page import Page


def flag_bands(path: str | Path) -> tuple[Array, Array, tuple[float, ...]]:
    """The covered share and the doubts of a raster of lidar metrics, thinned, and their extent."""
    raster = Raster(path)
    numbers = [raster.band_names().index(name) + 1 for name in (COVERED_BAND, DOUBT_BAND)]
    (covered, doubts), grid = raster.overview(figures.MAP_PIXELS, numbers)
    return covered, doubts, tuple(grid.box[[0, 2, 1, 3]])


def flag_map(
    page: Page,
    covered: Array,
    doubts: Array,
    extent: tuple[float, ...],
    outlines: Array | None = None,
) -> None:
    colours = {"sound": "#9cc5ae", "partly covered": PALETTE[4]}
    classes = np.where(np.isnan(covered), np.nan, covered < 100)
    sums = np.nan_to_num(doubts).astype(np.int64)
    for (doubt, (name, _, _)), colour in zip(DOUBTS.items(), (5, 3, 8, 1, 10), strict=True):
        if (is_raised := sums & doubt.value > 0).any():
            classes[is_raised], colours[f"in doubt: {name}"] = len(colours), PALETTE[colour]
    figure, (axes,) = figures.panels(1, width=6.0, height=4.0)
    figures.class_map(axes, classes, extent, "The lidar", colours, outlines=outlines)
    page.figure(figure, "Where the lidar can be trusted. Grey has none, and holds no timber.")

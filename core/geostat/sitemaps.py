"""Maps the cells of the sites' grid."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..geo.arrays import Array
from ..geo.grid import Window
from ..rasters.maps import Files, write_maps
from ..runtime.run import Run
from .sites import Sites

# From the learners' table and the places to values of shape (bands, cells). Must be picklable.
SitePrediction = Callable[[Array, Array, Run], Array]


def _predict(
    sites: Sites, predict: SitePrediction, window: Window, run: Run
) -> tuple[Array, Array]:
    cells, places = sites.cells(window)
    if not len(places):
        return cells.positions, np.empty((1, 0))
    found = predict(sites.plots.encode(cells.x) if sites.plots else cells.x, places, run)
    unlike = sites.plots.extrapolated(cells.x) if sites.plots else np.zeros(len(places))
    return cells.positions, np.vstack([found, unlike])


def map_sites(
    sites: Sites, predict: SitePrediction, files: Files, scheduler: str, run: Run
) -> None:
    """Each file gets the predictor's bands of the given numbers; -1 is the extrapolation flag."""
    task = partial(_predict, sites, predict)
    mapped, flagged = write_maps(sites.grid, task, files, scheduler, run)
    run.info(
        f"Mapped {mapped:,} cells."
        + f" {flagged:,} are unlike any point, and are extrapolation." * bool(sites.plots)
    )

"""Maps the cells of the sites' grid."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..geo.arrays import Array
from ..geo.grid import Window
from ..models.validity.plotrange import UNLIKE
from ..rasters.maps import Files, write_maps
from ..runtime.run import Run
from .remoteness import Remoteness
from .sites import Sites

# From the learners' table and the places to values of shape (bands, cells), of which the second is
# a variance. Must be picklable.
SitePrediction = Callable[[Array, Array, Run], Array]


def _predict(
    sites: Sites, predict: SitePrediction, remoteness: Remoteness | None, window: Window, run: Run
) -> tuple[Array, Array]:
    cells, places = sites.cells(window)
    if not len(places):
        return cells.positions, np.empty((1, 0))
    found = predict(sites.plots.encode(cells.x) if sites.plots else cells.x, places, run)
    distances = sites.plots.spanned.distance(cells.x) if sites.plots else np.zeros(len(places))
    found[1] = np.sqrt(remoteness.widened(found[1], places, distances) if remoteness else found[1])
    return cells.positions, np.vstack([found, distances > UNLIKE])


def map_sites(
    sites: Sites,
    predict: SitePrediction,
    remoteness: Remoteness | None,
    files: Files,
    scheduler: str,
    run: Run,
) -> None:
    """Each file gets the predictor's bands of the given numbers, with an sd for the variance.

    -1 is the extrapolation flag.
    """
    task = partial(_predict, sites, predict, remoteness)
    mapped, flagged = write_maps(sites.grid, task, files, scheduler, run)
    run.info(
        f"Mapped {mapped:,} cells."
        + f" {flagged:,} are unlike any point, and are extrapolation." * bool(sites.plots)
    )

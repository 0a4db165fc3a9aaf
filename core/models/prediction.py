"""Maps each response of a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..geo.arrays import Array
from ..geo.grid import Window
from ..rasters.maps import EXTRAPOLATION_BAND, write_maps
from ..rasters.mask import ForestMask, MaskSource
from ..rasters.reading import RasterFile
from ..rasters.writing import Band
from ..runtime.run import Run
from .cells import PredictorCells
from .model import Model

_LEAST_COVERED = 0.5  # of a cell; the map's cells then add up to the land that has lidar


def _predict(model: Model, source: PredictorCells, window: Window, run: Run) -> tuple[Array, Array]:
    cells = source.read(window)
    rows = np.flatnonzero(source.covered(cells) >= _LEAST_COVERED)
    values = np.empty((len(model.fits) + 1, len(rows)), np.float32)
    for part in run.slices(len(rows)):
        x, is_open = cells.x[rows[part]], cells.is_open[rows[part]]
        values[:-1, part] = model.predict(x, is_open)
        values[-1, part] = model.plots.extrapolated(x) & ~is_open
    return cells.positions[rows], values


def write_map(
    model: Model,
    rasters: Sequence[RasterFile | str | Path],
    path: str | Path,
    mask: MaskSource | ForestMask | None = None,
    scheduler: str = "",
    run: Run | None = None,
) -> None:
    """Write a band per response, then one that is 1 where a cell is unlike every plot."""
    run, source = run or Run(), PredictorCells(model.plots, rasters, mask)
    names = [*(response.name for response in model.responses), EXTRAPOLATION_BAND]
    files = [(path, dict(enumerate(map(Band, names))))]
    mapped, flagged = write_maps(
        source.grid, partial(_predict, model, source), files, scheduler, run
    )
    run.info(
        f"Mapped {mapped:,} cells. {flagged:,} of them ({flagged / mapped:.0%}) are unlike any "
        "plot, and flagged as extrapolation."
    )

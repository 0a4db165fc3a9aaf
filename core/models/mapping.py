"""Maps each response of a model."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..cluster import map_anywhere
from ..errors import StandwiseError
from ..grid import Window
from ..rasters.mask import MaskSource
from ..rasters.reading import RasterFile
from ..rasters.writing import Band, write_raster
from ..run import Run
from .cells import PredictorCells
from .model import Model

EXTRAPOLATION_BAND = "extrapolation"


def _map_window(model: Model, source: PredictorCells, window: Window, run: Run) -> Array | None:
    cells = source.read(window)
    if not len(cells.positions):
        return None
    values = np.full((len(model.fits) + 1, window.rows * window.columns), np.nan, np.float32)
    for part in run.slices(len(cells.positions)):
        x, is_open, positions = cells.x[part], cells.is_open[part], cells.positions[part]
        values[:-1, positions] = model.predict(x, is_open)
        values[-1, positions] = model.plots.extrapolated(x) & ~is_open
    return values.reshape(-1, window.rows, window.columns)


def predict_map(
    model: Model,
    rasters: Sequence[RasterFile | str | Path],
    path: str | Path,
    mask: MaskSource | None = None,
    scheduler: str = "",
    run: Run | None = None,
) -> None:
    """Write a band per response, then one that is 1 where a cell is unlike every plot."""
    run = run or Run()
    source = PredictorCells(model.plots, rasters, mask)
    windows, counts = source.grid.windows(), np.zeros(2, int)

    def pieces() -> Iterator[tuple[Window, Array]]:
        mapped = map_anywhere(partial(_map_window, model, source), windows, scheduler, run)
        for window, values in zip(windows, mapped, strict=True):
            if values is not None:
                counts[:] += np.count_nonzero(values[-1] >= 0), np.count_nonzero(values[-1] == 1)
                yield window, values

    bands = [Band(response.name) for response in model.responses]
    write_raster(path, source.grid, [*bands, Band(EXTRAPOLATION_BAND)], pieces())
    if not counts[0]:
        raise StandwiseError(
            "No cell has all of the model's predictors"
            + (" inside the mask" if mask is not None else "")
            + ". Check that the layers overlap, and that each has the right CRS."
        )
    run.info(
        f"Mapped {counts[0]:,} cells. {counts[1]:,} of them ({counts[1] / counts[0]:.0%}) are "
        "unlike any plot, and flagged as extrapolation."
    )

"""Writes maps of the cells of a site's grid, block by block."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..cluster import map_anywhere
from ..errors import StandwiseError
from ..grid import Window
from ..rasters.writing import Band, raster_writer
from ..run import Run
from .sites import Sites

# From the learners' table and the places to values of shape (bands, cells). Must be picklable.
Predictor = Callable[[Array, Array, Run], Array]


def _map_window(sites: Sites, predict: Predictor, window: Window, run: Run) -> Array | None:
    """The predictor's bands, and last whether a cell is unlike any point."""
    cells, places = sites.cells(window)
    if not len(places):
        return None
    found = predict(sites.plots.encode(cells.x) if sites.plots else cells.x, places, run)
    values = np.full((len(found) + 1, window.rows * window.columns), np.nan, np.float32)
    values[:-1, cells.positions] = found
    values[-1, cells.positions] = sites.plots.extrapolated(cells.x) if sites.plots else 0
    return values.reshape(-1, window.rows, window.columns)


def write_maps(
    sites: Sites,
    predict: Predictor,
    files: Sequence[tuple[str | Path | None, dict[int, Band]]],
    scheduler: str,
    run: Run,
) -> None:
    """Each file gets the predictor's bands of the given numbers; -1 is the extrapolation flag."""
    windows, mapped, flagged = sites.grid.windows(), 0, 0
    with ExitStack() as stack:
        writers = [
            (
                stack.enter_context(raster_writer(path, sites.grid, list(bands.values()))),
                list(bands),
            )
            for path, bands in files
            if path
        ]
        results: Iterator[Array | None] = map_anywhere(
            partial(_map_window, sites, predict), windows, scheduler, run
        )
        for window, values in zip(windows, results, strict=True):
            if values is not None:
                mapped, flagged = (
                    mapped + int((values[-1] >= 0).sum()),
                    flagged + int((values[-1] == 1).sum()),
                )
                for write, numbers in writers:
                    write(window, values[numbers])
    if not mapped:
        raise StandwiseError(
            "No cell has all predictors and lies in the mask. Check that the layers overlap."
        )
    run.info(
        f"Mapped {mapped:,} cells."
        + f" {flagged:,} are unlike any point, and are extrapolation." * bool(sites.plots)
    )


def floor_of(y: Array) -> float:
    """What was never negative is never mapped negative."""
    return 0.0 if y.min() >= 0 else -np.inf

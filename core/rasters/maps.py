"""Writes predicted maps window by window, here or on a cluster."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..runtime.dask import map_anywhere
from ..runtime.run import Run
from .writing import Band, raster_writer

Files = Sequence[tuple[str | Path | None, dict[int, Band]]]


def write_maps(
    grid: Grid,
    predict: Callable[[Window, Run], tuple[Array, Array]],
    files: Files,
    scheduler: str,
    run: Run,
) -> tuple[int, int]:
    """Each file gets the bands of the given numbers. Returns the cells mapped and flagged.

    `predict` must be picklable. It gives positions in the window, and their values of shape
    (bands, cells), of which the last is the extrapolation flag.
    """
    windows, mapped, flagged = grid.windows(), 0, 0
    with ExitStack() as stack:
        writers = [
            (stack.enter_context(raster_writer(path, grid, list(bands.values()))), list(bands))
            for path, bands in files
            if path
        ]
        results = map_anywhere(predict, windows, scheduler, run)
        for window, (positions, values) in zip(windows, results, strict=True):
            mapped, flagged = mapped + len(positions), flagged + int(values[-1].sum())
            for write, numbers in writers if len(positions) else ():
                cells = np.full((len(numbers), window.rows * window.columns), np.nan, np.float32)
                cells[:, positions] = values[numbers]
                write(window, cells.reshape(-1, window.rows, window.columns))
    if not mapped:
        raise StandwiseError(
            "No cell has all predictors over at least half of it, and lies inside the mask if "
            "there is one. Check that the layers overlap, and that each has the right CRS."
        )
    return mapped, flagged

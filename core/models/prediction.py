"""Maps each response of a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..geo.arrays import Array
from ..geo.grid import Window
from ..rasters.flags import EXTRAPOLATION_BAND
from ..rasters.maps import write_maps
from ..rasters.mask import ForestMask, MaskSource
from ..rasters.reading import RasterFile
from ..rasters.writing import Band
from ..runtime.run import Run
from .cells import PredictorCells
from .model import Model
from .validity.flight import ADVICE, is_other_flight

_JUDGED_WINDOWS = 8
_LEAST_COVERED = 0.5  # of a cell; the map's cells then add up to the land that has lidar


def _predict(
    model: Model, source: PredictorCells, is_other: bool, window: Window, run: Run
) -> tuple[Array, Array]:
    cells = source.read(window)
    rows = np.flatnonzero(source.covered(cells) >= _LEAST_COVERED)
    values = np.empty((len(model.fits) + 1, len(rows)), np.float32)
    for part in run.slices(len(rows)):
        x, is_open = cells.x[rows[part]], cells.is_open[rows[part]]
        values[:-1, part] = model.predict(x, is_open)
        values[-1, part] = (model.plots.spanned.is_unlike(x) | is_other) & ~is_open
    return cells.positions[rows], values


def _is_other_flight(source: PredictorCells, run: Run) -> bool:
    """Judged on windows all over the grid."""
    if source.flight is None:
        return False
    windows, departures = source.grid.windows(), [np.empty((2, 0))]
    for number in np.random.default_rng(0).permutation(len(windows)).tolist():
        run.stop_if_cancelled()
        found = source.flight_departures(source.read(windows[number]))
        departures += [found[:, np.isfinite(found[0])]] * bool(found.size)
        if len(departures) > _JUDGED_WINDOWS:
            break
    compared = np.hstack(departures)
    means, count = compared.sum(axis=1) / max(compared.shape[1], 1), np.array(compared.shape[1])
    if is_other := bool(is_other_flight(means, count, True)):
        cause = "This lidar is from another kind of flight than the model's, so all forest on the "
        run.warn("lidar", f"{cause}map is flagged. {source.flight.describe(means)}", ADVICE)
    return is_other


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
    bands = [*(Band(r.name, r.unit) for r in model.responses), Band(EXTRAPOLATION_BAND)]
    predict = partial(_predict, model, source, _is_other_flight(source, run))
    mapped, flagged = write_maps(
        source.grid, predict, [(path, dict(enumerate(bands)))], scheduler, run
    )
    run.info(
        f"Mapped {mapped:,} cells. {flagged:,} of them ({flagged / mapped:.0%}) are unlike any "
        "plot, and flagged as extrapolation."
    )

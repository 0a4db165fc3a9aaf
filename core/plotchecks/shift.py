"""Where plots that fit nothing would fit the canopy, if they were all moved together."""

from pathlib import Path

import numpy as np

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Window
from ..models.model import Model
from ..rasters.stack import Stack
from ..recipe import HEIGHT
from ..runtime.run import Run

_REACH = 500.0  # m; more than any two datums differ by
_MOST_PLOTS, _MOST_CELLS = 300, 40
_CLEAR_FIT = 0.7


def suggest_shift(model: Model, metrics: str | Path, run: Run) -> None:
    plots, stack = model.plots, Stack([metrics])
    heights = [band for band in stack.bands if band.recipe and band.recipe.role == HEIGHT]
    if not heights or not all(model.is_weak[: len(plots.asked)]):
        return
    band, grid = next((b for b in heights if b.name == "zmean"), heights[0]), stack.grid
    side = grid.cell_width * crs_tools.metres_per_unit(grid.crs)
    reach, response = min(round(_REACH / side), _MOST_CELLS), model.responses[0]
    rows = plots.rows_for(response)[:: 1 + len(plots) // _MOST_PLOTS]
    corners = np.floor(grid.in_cells(crs_tools.transform(plots.xy[rows], plots.crs, grid.crs)))
    size = 2 * reach + 1
    around = np.array(
        [
            stack.read([band], Window(column - reach, row - reach, size, size), [False])[0]
            for column, row in corners.astype(np.int64).tolist()
        ]
    )
    known = np.isfinite(around)
    counts = known.sum(axis=0)

    def centred(values: Array) -> Array:
        values = np.where(known, values, 0)
        return (values - values.sum(axis=0) / np.maximum(counts, 1)) * known

    canopy, y = centred(around), centred(response.values[rows, None])
    lengths = np.linalg.norm(canopy, axis=0) * np.linalg.norm(y, axis=0)
    fits = (canopy * y).sum(axis=0) / np.where(lengths > 0, lengths, np.inf)
    fits[counts < max(0.7 * len(rows), 15)] = 0
    if fits.max() > _CLEAR_FIT and fits.argmax() != len(fits) // 2:
        south, east = (np.array(divmod(int(fits.argmax()), size)) - reach) * side
        steps = {"east": east, "west": -east, "south": south, "north": -south}
        moves = " and ".join(f"{metres:.0f} m {way}" for way, metres in steps.items() if metres > 0)
        run.warn(
            "plots",
            f"The plots fit the canopy well (r = {fits.max():.2f}) if all are shifted about "
            f"{moves}.",
            "Check their CRS and its datum.",
        )

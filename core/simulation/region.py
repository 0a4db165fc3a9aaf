"""A simulated region with environmental layers, and plots whose site index they partly explain."""

from pathlib import Path

import numpy as np

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.grid import Grid, Window
from ..rasters.writing import Band, write_raster
from ..shapes import Shapes
from .fields import exponential_field, smooth_field
from .layers import write_simulated


def write_region(
    folder: Path, seed: int = 1, side: int = 200, plots: int = 1_500, layers: int = 6
) -> None:
    """covariates.tif, site_plots.gpkg and true_site_index.tif, on `side`² cells of 90 m.

    In the west, soil and slope decide growth from cell to cell. In the east, a smooth cause that
    no layer shows does. So a learner is best in one half, and kriging in the other.
    """
    folder.mkdir(parents=True, exist_ok=True)
    rng, shape = np.random.default_rng([seed, 3]), (side, side)
    grid = Grid(580_000, 760_000, 90, 90, side, side, crs_tools.horizontal("EPSG:2157"))
    relief = smooth_field(rng, shape, side / 14) + 0.25 * smooth_field(rng, shape, 3)
    wetness, soil = smooth_field(rng, shape, side / 7), smooth_field(rng, shape, 1.2)
    exposure = smooth_field(rng, shape, 1.5)
    bands = {
        "elevation": 300 + 70 * relief,
        "temperature": 9.5 - 0.45 * relief + 0.2 * smooth_field(rng, shape, side / 5),
        "rainfall": 1_300 + 150 * wetness + 60 * relief,
        "soil_depth": np.maximum(70 + 18 * soil, 5),
        "exposure": 12 + 3 * exposure,
    }
    for number in range(len(bands), layers):
        bands[f"unrelated_{number - 4}"] = smooth_field(rng, shape, 1 + number % 9)
    west = 1 / (1 + np.exp((np.arange(side) - side / 2) / (side / 50)))
    truth = 24 - 1.1 * relief + 0.7 * np.tanh(wetness) + 0.4 * exponential_field(rng, shape, 12)
    truth += west * (2.4 * np.tanh(1.5 * soil) - 1.2 * np.maximum(exposure, 0) ** 2 + 0.6)
    truth += (1 - west) * 2.6 * smooth_field(rng, shape, 7)

    crowding = np.exp(0.8 * smooth_field(rng, shape, side / 25)).ravel()
    cells = rng.choice(side * side, plots, p=crowding / crowding.sum())
    places = np.column_stack(np.divmod(cells, side)[::-1]) + rng.uniform(0.01, 0.99, (plots, 2))
    measured = truth.ravel()[cells] + rng.normal(0, 0.8, plots)
    rows = [
        {"plot_id": f"R{n:05}", "site_index": float(value)} for n, value in enumerate(measured, 1)
    ]
    xy = places * [90, -90] + [grid.left, grid.top]
    write_simulated(
        folder / "site_plots.gpkg",
        Shapes.of_points(xy.round(2), grid.crs),
        rows,
        site_index="Site index at age 20 (m)",
    )
    write_bands(folder / "covariates.tif", grid, bands)
    write_bands(folder / "true_site_index.tif", grid, {"site_index": truth})


def write_bands(path: Path, grid: Grid, bands: dict[str, Array]) -> None:
    whole = (Window(0, 0, grid.columns, grid.rows), np.array(list(bands.values()), np.float32))
    write_raster(path, grid, [Band(name) for name in bands], [whole])

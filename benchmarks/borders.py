"""Stand volumes on the simulated demo against its trees, by how border cells are treated.

Arguments are the demo's seeds.
"""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import geopandas
import numpy as np
import shapely

from ..core.api.lidar import grid_metrics, plot_metrics
from ..core.api.models import train_model
from ..core.api.stands import aoi_variance
from ..core.areas.land import borders
from ..core.simulation.demo import CRS, DEFAULT_SIZE, ORIGIN, PLOT_RADIUS
from ..core.simulation.plantation import Plantation
from . import tiles
from .harness import print_table

_LIMITS = (0.0, 0.1, 0.3, 0.5, 0.75)
_SHIFT, _STRIP = 8, 15  # metres


class Demo:
    def __init__(self, seed: int) -> None:
        self.folder, random = tiles.demo(DEFAULT_SIZE, seed), np.random.default_rng(seed)
        self.plantation = Plantation(DEFAULT_SIZE, random)
        plots = plot_metrics(self.folder / "lidar", self.folder / "plots.gpkg", radius=PLOT_RADIUS)
        self.model = train_model(plots, responses="volume")
        stands = np.array([shapely.Polygon(c + ORIGIN) for c in self.plantation.stands])
        angle, whole = random.uniform(0, 2 * np.pi), shapely.box(*ORIGIN, *ORIGIN + DEFAULT_SIZE)
        moved = shapely.transform(
            stands, lambda xy: xy + _SHIFT * np.cos([angle, angle - np.pi / 2])
        )
        inner = shapely.buffer(stands, -30)
        self.layouts = {
            "stands": stands,
            "moved": shapely.intersection(moved, whole),
            "strips": shapely.difference(inner, shapely.buffer(inner, -_STRIP)),
            "rims": shapely.difference(stands, shapely.buffer(stands, -_STRIP)),
        }
        self.grids = {
            n: grid_metrics(self.folder / "lidar", stands=self._frame(n)) for n in self.layouts
        }

    def _frame(self, layout: str) -> Any:
        return geopandas.GeoDataFrame(geometry=self.layouts[layout], crs=CRS)

    def against_truth(self, layout: str, with_parts: bool) -> Any:
        grid, trees = self.grids[layout], self.plantation.trees
        done = aoi_variance(self.model, grid if with_parts else grid.output, self._frame(layout))
        table, (x, y) = done.to_pandas(), (trees.xy + ORIGIN).T
        totals = [trees.volume[shapely.contains_xy(p, x, y)].sum() for p in self.layouts[layout]]
        return table.assign(truth=totals / table["area_ha"]).dropna(subset="volume_mean")


def _bias(table: Any) -> float:
    return float(100 * (table["volume_total"].sum() / (table["truth"] @ table["area_ha"]) - 1))


def _figures(demo: Demo, with_parts: bool) -> list[float]:
    stands, moved, strips, rims = (demo.against_truth(name, with_parts) for name in demo.layouts)
    rmse = [np.sqrt(np.mean((t["volume_mean"] - t["truth"]) ** 2)) for t in (stands, moved)]
    held = moved["truth"].between(moved["volume_lo"], moved["volume_hi"]).mean()
    cuts = stands["volume_mean"][stands["truth"] == 0].mean()
    return [rmse[0], _bias(stands), cuts, rmse[1], 100 * held, _bias(strips), _bias(rims)]


def _rows(demos: dict[int, Demo], limits: tuple[float, ...]) -> Iterator[list[Any]]:
    for seed, demo in demos.items():
        yield [f"seed {seed}, whole cells", *_figures(demo, False)]
        yield [f"seed {seed}, parts", *_figures(demo, True)]
    for limit in limits:
        with patch.object(borders, "SLIVER", limit):
            every = [_figures(demo, True) for demo in demos.values()]
        yield [f"mean, slivers under {limit:.0%}", *np.mean(every, axis=0).tolist()]


def main(arguments: list[str]) -> None:
    demos = {seed: Demo(seed) for seed in map(int, arguments or "1234")}
    header = ["", "RMSE", "bias (%)", "clear-cuts", "RMSE, moved", "held, moved (%)"]
    header += ["bias, strips (%)", "bias, rims (%)"]
    rows = ([name, *(f"{v:.2f}" for v in values)] for name, *values in _rows(demos, _LIMITS))
    print_table("Stand volumes in m³/ha", header, rows)

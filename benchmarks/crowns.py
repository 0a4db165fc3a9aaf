"""What the canopy's crowns are worth: as metrics, as treetops, and to find a plot's place."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import Delaunay, cKDTree

from .. import inventory, plot_metrics, register_plots, train_model, treetops
from ..core.geo.arrays import Array
from ..core.runtime.run import Run
from ..core.shapes import boxes
from ..core.tables.files.reading import read_layer
from . import tiles
from .harness import SHARED, print_table
from .stock import FRANCE

CHABLAIS = SHARED / "data/chablais3"
PRESETS = ("standard", "canopy")


def french_errors(metrics: str, seeds: int = 5) -> dict[str, float]:
    """Held-out RMSE (%), with clusters held out."""
    plots = plot_metrics(
        FRANCE / "plots_norm",
        FRANCE / "plots.gpkg",
        radius=15,
        lidar_crs="EPSG:2154",
        metrics=metrics,
    )
    return {
        name: float(
            np.mean([_error(plots, name, seed, group="cluster_id") for seed in range(seeds)])
        )
        for name in ("N_ha", "G_m2_ha", "QMD_cm")
    }


def _error(plots: Any, name: str, seed: int, **options: Any) -> float:
    role: dict[str, Any] = {"sizes" if name == "QMD_cm" else "responses": name}
    return float(train_model(plots, seed=seed + 1, **role, **options).scores["rmse_pct"][0])


def _points_of(tops: Any) -> Array:
    return np.column_stack([tops.output.shapes.centres(), tops.output["height"]])


def matched_score(tops: Array, trees: Array) -> float:
    """The F-score of pairs taken nearest first, within 2.1 + 0.14 × height metres in 3D."""
    pairs = cKDTree(trees).sparse_distance_matrix(cKDTree(tops), 12, output_type="ndarray")
    pairs = pairs[pairs["v"] <= 2.1 + 0.14 * trees[pairs["i"], 2]]
    found: set[int] = set()
    used: set[int] = set()
    for tree, top, _ in np.sort(pairs, order="v").tolist():
        if tree not in found and top not in used:
            found.add(tree)
            used.add(top)
    return 2 * len(found) / (len(tops) + len(trees))


def french_treetops() -> float:
    """On the plots where heights were measured."""
    plots, trees = read_layer(str(FRANCE / "plots.gpkg"), Run()), pd.read_csv(FRANCE / "trees.csv")
    centres = dict(zip(plots["plot_id"], plots.shapes.centres(), strict=True))
    trees = trees[trees.groupby("plot_id")["height_m"].transform(lambda h: h.notna().mean()) > 0.5]
    distance = trees["ground_dist_m"] * np.cos(trees["slope_gr"] * np.pi / 200)
    angle, own = trees["azimuth_gr"] * np.pi / 200, np.array([*map(centres.get, trees["plot_id"])])
    xy = own + np.column_stack([distance * np.sin(angle), distance * np.cos(angle)])
    stems = np.column_stack([xy, trees["height_m"]])[(trees["height_m"] > 5) & (distance <= 15)]
    tops = _points_of(treetops(FRANCE / "plots_norm", lidar_crs="EPSG:2154"))
    return matched_score(tops[cKDTree(np.unique(own, axis=0)).query(tops[:, :2])[0] <= 15], stems)


def florida_treetops() -> float:
    """One top for each crown's box."""
    folder = SHARED / "data/osbs_crowns"
    crowns = boxes(read_layer(str(folder / "crowns.gpkg"), Run()).shapes.geometries())[:, None]
    tops = _points_of(treetops(folder / "clips", lidar_crs="EPSG:32617"))[:, :2]
    inside = ((crowns[..., :2] <= tops) & (tops <= crowns[..., 2:])).all(axis=2)
    found = np.count_nonzero(maximum_bipartite_matching(csr_matrix(inside)) >= 0)
    return 2 * found / (len(tops) + len(crowns))


def chablais_treetops() -> float:
    """This forest had no part in the choice of the window."""
    trees = pd.read_csv(CHABLAIS / "trees.csv").query("h > 5")[["x", "y", "h"]].to_numpy()
    tops = _points_of(treetops(CHABLAIS / "las_chablais3.laz"))
    return matched_score(tops[Delaunay(trees[:, :2]).find_simplex(tops[:, :2]) >= 0], trees)


def displaced(xy: Array, least: float, most: float, seed: int) -> Array:
    random = np.random.default_rng(seed)
    angles, lengths = random.uniform(0, 2 * np.pi, len(xy)), random.uniform(least, most, len(xy))
    return xy + lengths[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


@dataclass(frozen=True)
class MappedPlots:
    lidar: Path
    crs: str
    ids: Array
    xy: Array
    trees: Any
    options: dict[str, Any]

    def registered(self, xy: Array, **options: Any) -> Any:
        plots = {"plot_id": self.ids, "x": xy[:, 0], "y": xy[:, 1]}
        given: dict[str, Any] = (
            {"plot_id": "plot_id", "plots_crs": self.crs, "lidar_crs": self.crs}
            | self.options
            | options
        )
        return register_plots(self.lidar, plots, self.trees, **given)

    def figures(
        self, least: float, most: float, near: float, seeds: int = 3, **options: Any
    ) -> list[float]:
        """Percent that come back so near, that end further off, and that are left in doubt."""
        shares = []
        for seed in range(seeds):
            start = displaced(self.xy, least, most, seed)
            moved = self.registered(start, **options).output
            before, after = (np.hypot(*(xy - self.xy).T) for xy in (start, moved.shapes.centres()))
            shares.append(
                [
                    after <= near,
                    after > np.maximum(before + 0.01, near),
                    moved["registration"] != "moved",
                ]
            )
        return list(100 * np.mean(shares, axis=(0, 2)))


def _of_files(lidar: Path, folder: Path, crs: str, **options: Any) -> MappedPlots:
    plots = read_layer(str(folder / "plots.gpkg"), Run())
    return MappedPlots(
        lidar, crs, plots["plot_id"], plots.shapes.centres(), folder / "trees.csv", options
    )


def french_stem_maps() -> MappedPlots:
    fields = {
        "dbh": "dbh_cm",
        "azimuth": "azimuth_gr",
        "distance": "ground_dist_m",
        "slope": "slope_gr",
    }
    return _of_files(
        FRANCE / "plots_norm", FRANCE, "EPSG:2154", radius=15, angle_unit="grads", **fields
    )


def demo_stem_maps(folder: Path) -> MappedPlots:
    fields = {"dbh": "dbh_cm", "azimuth": "azimuth_deg", "distance": "distance_m"}
    return _of_files(folder / "lidar", folder, "EPSG:2157", radius=11.28, **fields)


def chablais_stem_maps(radius: float = 12) -> MappedPlots:
    """Overlapping plots, cut out of one stem map."""
    trees = pd.read_csv(CHABLAIS / "trees.csv")
    stems, steps = trees[["x", "y"]].to_numpy(), np.linspace(-11, 11, 4)
    xy = stems.mean(axis=0) + np.reshape(np.meshgrid(steps, steps), (2, -1)).T
    rows = [
        trees.assign(plot_id=number, x=stems[:, 0] - x, y=stems[:, 1] - y).query(
            f"x**2 + y**2 <= {radius**2}"
        )
        for number, (x, y) in enumerate(xy)
    ]
    options = {"dbh": "d", "tree_x": "x", "tree_y": "y", "radius": radius}
    return MappedPlots(
        CHABLAIS / "las_chablais3.laz",
        "EPSG:2154",
        np.arange(len(xy)),
        xy,
        pd.concat(rows),
        options,
    )


def demo_errors(metrics: str, seeds: Sequence[int]) -> list[float]:
    """The RMSE of volume: of the plots when held out (%), and of the stands (m³/ha)."""
    errors = []
    for seed in seeds:
        folder = tiles.demo(1_000, seed)
        done = inventory(
            folder / "lidar",
            folder / "plots.gpkg",
            responses="volume",
            stands=folder / "stands.gpkg",
            radius=11.28,
            metrics=metrics,
        )
        misses = done.stands["volume_mean"] - done.stands["true_volume"]
        errors.append([_error(done.plot_metrics, "volume", 0), np.sqrt(np.mean(misses**2))])
    return list(np.mean(errors, axis=0))


def _metric_rows() -> Iterator[list[Any]]:
    for metrics in PRESETS:
        real = french_errors(metrics).values() if SHARED.exists() else [""] * 3
        yield [metrics, *real, *demo_errors(metrics, range(1, 6))]


def _position_rows() -> Iterator[list[Any]]:
    cases = [("The demo", demo_stem_maps(tiles.demo(1_000, 1)), 5, 10, 2.0)]
    if SHARED.exists():
        cases += [("Quatre Montagnes", french_stem_maps(), 0, 4, 1.5)]
        cases += [(f"Chablais, radius {r} m", chablais_stem_maps(r), 5, 10, 2.0) for r in (10, 15)]
    for name, plots, least, most, near in cases:
        yield [name, f"{least} to {most}", near, *plots.figures(least, most, near, 5)]


def main(_arguments: list[str]) -> None:
    logging.getLogger("standwise").setLevel(logging.ERROR)
    header = ["metrics", "stems", "basal area", "QMD", "demo plots", "demo stands (m³/ha)"]
    print_table("RMSE (%) on Quatre Montagnes, and of the demo's volume", header, _metric_rows())
    if SHARED.exists():
        scores = french_treetops(), florida_treetops(), chablais_treetops()
        print_table(
            "F-score of treetops",
            ["Quatre Montagnes", "OSBS", "Chablais"],
            [[f"{score:.3f}" for score in scores]],
        )
    header = ["plots", "error (m)", "back within (m)", "back", "further off", "left in doubt"]
    print_table("Percent of displaced plots", header, _position_rows())

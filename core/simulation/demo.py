"""The demo data: a simulated plantation as a forester would receive it, with its truth."""

import csv
from pathlib import Path

import numpy as np

from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..runtime.run import Run
from ..shapes import Shapes
from .layers import write_simulated
from .plantation import Plantation
from .region import write_region
from .scanner import Scanner

CRS = "EPSG:2157"
ORIGIN = np.array([625_000.0, 702_000.0])
PLOT_RADIUS = 11.28  # 400 m²
DEFAULT_SIZE, MIN_SIZE, MAX_SIZE = 1_000, 300, 10_000
_TILE_SIDE = 500


def write_demo(
    folder: str | Path, size: float = DEFAULT_SIZE, seed: int = 1, run: Run | None = None
) -> None:
    """A square estate of `size` metres: lidar/, plots.gpkg, trees.csv, stands.gpkg and region/."""
    run, folder, crs = run or Run(), Path(folder), crs_tools.horizontal(CRS)
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise StandwiseError(f"SIZE is the estate's side, from {MIN_SIZE} to {MAX_SIZE:,} metres.")
    rng = np.random.default_rng(seed)
    plantation = Plantation(size, rng)
    (folder / "lidar").mkdir(parents=True, exist_ok=True)
    _write_stands(plantation, folder, crs)
    _write_plots(plantation, folder, crs, rng)
    write_region(folder / "region", seed)

    across, scanner = max(2, round(size / _TILE_SIDE)), Scanner(plantation, ORIGIN, crs)

    def scan(tile: tuple[int, ...]) -> None:
        box = np.add(tile * 2, [0, 0, 1, 1]) * size / across
        path = folder / "lidar" / "tile_{}_{}.laz".format(*tile)
        scanner.write_tile(box, path, np.random.default_rng([seed, *tile]))

    list(run.map(scan, list(np.ndindex(across, across))))
    run.info(
        f"Simulated {size**2 / 10_000:,.0f} ha with {len(plantation.stands)} stands and "
        f"{len(plantation.trees.dbh):,} trees. The plots' radius is {PLOT_RADIUS} m."
    )


def _write_stands(plantation: Plantation, folder: Path, crs: str) -> None:
    trees, rows = plantation.trees, []
    bounds = np.searchsorted(trees.stand, np.arange(len(plantation.stands) + 1))
    for number, age in enumerate(plantation.ages.tolist()):
        truth = trees.per_hectare(
            np.arange(*bounds[number : number + 2]), plantation.stand_area(number)
        )
        rows.append(
            {
                "stand_id": f"S{number + 1:02}",
                "compartment": f"C{plantation.compartments[number] + 1}",
                "land_use": "forest" if age else "clear-cut",
                "age": age,
                **{f"true_{name}": value for name, value in truth.items()},
            }
        )
    rings = [corners + ORIGIN for corners in plantation.stands]
    write_simulated(folder / "stands.gpkg", Shapes.of_rings(rings, crs), rows)


def _plot_centres(plantation: Plantation, rng: np.random.Generator) -> Array:
    """Random places wholly inside standing forest, with no two plots overlapping."""
    wanted = int(np.clip(plantation.size * 0.08, 40, 300))
    candidates = rng.uniform(0, plantation.size, (20 * wanted, 2))
    depths = [
        plantation.depth_in_stand(stand, candidates)
        for stand in np.flatnonzero(plantation.ages).tolist()
    ]
    centres = np.empty((0, 2))
    for candidate in candidates[np.max(depths, axis=0) > PLOT_RADIUS]:
        if len(centres) < wanted and (np.hypot(*(centres - candidate).T) > 2 * PLOT_RADIUS).all():
            centres = np.vstack([centres, candidate.round(2)])
    return centres


def _write_plots(plantation: Plantation, folder: Path, crs: str, rng: np.random.Generator) -> None:
    trees, centres, rows = plantation.trees, _plot_centres(plantation, rng), []
    with (folder / "trees.csv").open("w", newline="", encoding="utf-8") as file:
        tree_list = csv.writer(file)
        tree_list.writerow(["plot_id", "species", "dbh_cm", "height_m"])
        for number, centre in enumerate(centres, 1):
            name = f"P{number:03}"
            inside = np.flatnonzero(np.hypot(*(trees.xy - centre).T) <= PLOT_RADIUS)
            measured = trees.per_hectare(inside, np.pi * PLOT_RADIUS**2)
            rows.append({"plot_id": name, "radius": PLOT_RADIUS, **measured})
            for order, tree in enumerate(inside):  # Every fourth tree has its height measured.
                height = "" if order % 4 else f"{trees.height[tree]:.1f}"
                tree_list.writerow([name, "Sitka spruce", f"{trees.dbh[tree]:.2f}", height])
    write_simulated(folder / "plots.gpkg", Shapes.of_points(centres + ORIGIN, crs), rows)

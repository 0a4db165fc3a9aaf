"""The demo data: a simulated plantation as a forester would receive it, with its truth."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..basics import allowed
from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..runtime.run import Run
from ..shapes import Shapes
from .layers import write_simulated
from .plantation import SPECIES, Plantation
from .region import write_region
from .scanner import Scanner

CRS = "EPSG:2157"
ORIGIN = np.array([625_000.0, 702_000.0])
PLOT_RADIUS = 11.28  # 400 m²
DEFAULT_SIZE, MIN_SIZE, MAX_SIZE = 1_000, allowed.SIZE.low, allowed.SIZE.high
_TILE_SIDE = 500
_DBH_CLASS = 5
# Examples of the tables that Compile plots takes
_SPECIES_TABLE = [
    ("species", "group", "density"),
    *zip(SPECIES, ("conifer", "conifer", "broadleaf"), (0.35, 0.42, 0.56), strict=True),
]
_PRODUCTS = [
    ("name", "top", "length", "species"),
    ("sawlog", 16, 4.9, "conifer"),
    ("pulp", 7, 3, "*"),
]


def write_demo(
    folder: str | Path, size: float = DEFAULT_SIZE, seed: int = 1, run: Run | None = None
) -> None:
    """A square estate of `size` metres."""
    run, folder, crs = run or Run(), Path(folder), crs_tools.horizontal(CRS)
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise StandwiseError(f"SIZE is the estate's side, from {MIN_SIZE} to {MAX_SIZE:,} metres.")
    rng = np.random.default_rng(seed)
    plantation = Plantation(size, rng)
    (folder / "lidar").mkdir(parents=True, exist_ok=True)
    _write_stands(plantation, folder, crs)
    _write_plots(plantation, folder, crs, rng)
    _write_true_stock(plantation, folder)
    _write_csv(folder / "species.csv", _SPECIES_TABLE)
    _write_csv(folder / "products.csv", _PRODUCTS)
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


def _write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def _stand_name(number: int) -> str:
    return f"S{number + 1:02}"


def _write_true_stock(plantation: Plantation, folder: Path) -> None:
    trees = plantation.trees
    keys = np.column_stack([trees.stand, trees.species, trees.dbh // _DBH_CLASS]).astype(np.int64)
    shape = tuple(keys.max(axis=0) + 1)
    kinds, kind = np.unique(np.ravel_multi_index(tuple(keys.T), shape), return_inverse=True)
    sums = np.column_stack(
        [np.bincount(kind, each) for each in (None, trees.basal_area, trees.volume)]
    )
    rows: list[Sequence[Any]] = [
        "level name species dbh_from dbh_to stems basal_area volume".split()
    ]
    for stand, species, size, amounts in zip(*np.unravel_index(kinds, shape), sums, strict=True):
        limits = size * _DBH_CLASS, (size + 1) * _DBH_CLASS
        per_hectare = (amounts * 10_000 / plantation.stand_area(stand)).round(4).tolist()
        rows.append(["stand", _stand_name(stand), SPECIES[species], *limits, *per_hectare])
    _write_csv(folder / "true_stock.csv", rows)


def _write_stands(plantation: Plantation, folder: Path, crs: str) -> None:
    trees, rows = plantation.trees, []
    bounds = np.searchsorted(trees.stand, np.arange(len(plantation.stands) + 1))
    for number, age in enumerate(plantation.ages.tolist()):
        truth = trees.per_hectare(
            np.arange(*bounds[number : number + 2]), plantation.stand_area(number)
        )
        rows.append(
            {
                "stand_id": _stand_name(number),
                "compartment": f"C{plantation.compartments[number] + 1}",
                "land_use": "forest" if age else "clear-cut",
                "age": age,
                "species": plantation.main_species(number),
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
    tree_list: list[Sequence[Any]] = [
        "plot_id species dbh_cm height_m azimuth_deg distance_m x y".split()
    ]
    for number, centre in enumerate(centres, 1):
        name = f"P{number:03}"
        inside = np.flatnonzero(np.hypot(*(trees.xy - centre).T) <= PLOT_RADIUS)
        measured = trees.per_hectare(inside, np.pi * PLOT_RADIUS**2)
        rows.append({"plot_id": name, "radius": PLOT_RADIUS, **measured})
        for order, tree in enumerate(inside):  # Every fourth tree has its height measured.
            height = "" if order % 4 else f"{trees.height[tree]:.1f}"
            east, north = trees.xy[tree] - centre
            place = (
                np.degrees(np.arctan2(east, north)) % 360,
                np.hypot(east, north),
                *trees.xy[tree] + ORIGIN,
            )
            sizes = SPECIES[trees.species[tree]], f"{trees.dbh[tree]:.2f}", height
            tree_list.append([name, *sizes, *(f"{value:.2f}" for value in place)])
    _write_csv(folder / "trees.csv", tree_list)
    write_simulated(folder / "plots.gpkg", Shapes.of_points(centres + ORIGIN, crs), rows)

"""The simulated demo as other flights would have seen it, and with only some of its plots."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from scipy.spatial import cKDTree

from ..core.api.lidar import grid_metrics, plot_metrics
from ..core.api.models import train_model
from ..core.api.stands import aoi_variance
from ..core.geo.arrays import Array
from ..core.simulation.demo import DEFAULT_SIZE, PLOT_RADIUS
from ..core.tables.layer import Layer
from . import tiles
from .harness import print_table

Change = Callable[[Any], Any]


def _drawn_pulses(cloud: Any, share: float) -> Array:
    """Flags by point. A pulse's returns follow one another."""
    pulse = np.cumsum(np.array(cloud.return_number) == 1)
    return (np.random.default_rng(1).random(pulse[-1] + 1) < share)[pulse]


def first_returns(cloud: Any) -> Any:
    return cloud[np.array(cloud.return_number) == 1]


def thinned(share: float) -> Change:
    return lambda cloud: cloud[_drawn_pulses(cloud, share)]


def passing(share: float) -> Change:
    """This share of the pulses passes the crowns, and has one return on the ground."""

    def change(cloud: Any) -> Any:
        passes, is_first = _drawn_pulses(cloud, share), np.array(cloud.return_number) == 1
        xy, z = np.column_stack([cloud.x, cloud.y]), np.array(cloud.z)
        ground, moved = np.flatnonzero(np.array(cloud.classification) == 2), passes & is_first
        z[moved] = z[ground[cKDTree(xy[ground]).query(xy[moved])[1]]]
        cloud.z = z
        cloud.classification = np.where(moved, 2, cloud.classification)
        cloud.number_of_returns = np.where(moved, 1, cloud.number_of_returns)
        return cloud[is_first | ~passes]

    return change


FLIGHTS = {
    "a quarter of the pulses": thinned(0.25),
    "first returns only": first_returns,
    **{f"{share:.0%} pass the crowns": passing(share) for share in (0.05, 0.1, 0.2, 0.45)},
}


_RANGES = {
    "all plots": (-1, np.inf),
    **{f"only plots under {limit} m³/ha": (-1, limit) for limit in (280, 450, 600)},
    "only plots over 300 m³/ha": (300, np.inf),
}


def reflown(tiles: Path, folder: Path, change: Change) -> Path:
    folder.mkdir(parents=True)
    for path in sorted(tiles.glob("*.laz")):
        change(laspy.read(path)).write(folder / f"{path.stem}.las")
    return folder


def _stands(seed: int, methods: Sequence[str]) -> Iterator[tuple[str, Layer]]:
    """The stand table of each case and method."""
    folder = tiles.demo(DEFAULT_SIZE, seed)
    lidar, stands = folder / "lidar", folder / "stands.gpkg"
    plots = plot_metrics(lidar, folder / "plots.gpkg", radius=PLOT_RADIUS).output
    grid = grid_metrics(lidar, stands=stands)
    for name, (low, high) in _RANGES.items():
        rows = np.flatnonzero((plots["volume"] > low) & (plots["volume"] < high)).tolist()
        for method in methods:
            model = train_model(plots.only(rows), responses="volume", method=method)
            yield name, aoi_variance(model, grid, stands).stands
    # Thinned lidar has no metrics of the canopy.
    standard = plot_metrics(lidar, folder / "plots.gpkg", radius=PLOT_RADIUS, metrics="standard")
    models = {
        has_canopy: [train_model(own, responses="volume", method=method) for method in methods]
        for has_canopy, own in ((True, plots), (False, standard))
    }
    for name, change in FLIGHTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            grid = grid_metrics(reflown(lidar, Path(scratch, "lidar"), change), stands=stands)
        for model in models["rumple" in grid.output.bands]:
            yield name, aoi_variance(model, grid, stands).stands


def main(methods: Sequence[str], seeds: Sequence[int]) -> None:
    logging.getLogger("standwise").setLevel(logging.ERROR)
    counts: defaultdict[str, Array] = defaultdict(lambda: np.zeros(4))
    for name, table in (each for seed in seeds for each in _stands(seed, methods)):
        truth, is_ok = table["true_volume"], table["status"] == "ok"
        holds = (table["volume_lo"] <= truth) & (truth <= table["volume_hi"])
        far = np.abs(table["volume_mean"] - truth) > 3 * table["volume_se"]
        counts[name] += len(table), is_ok.sum(), holds[is_ok].sum(), far[is_ok].sum()
    rows = ([name, 100 * n[1] / n[0], *(100 * n[2:] / n[1])] for name, n in counts.items())
    header = ["the demo with", "ok", "of those, held", "over 3 se off"]
    print_table(
        f"Other plots and other flights, in percent of {len(seeds)} demos' stands", header, rows
    )

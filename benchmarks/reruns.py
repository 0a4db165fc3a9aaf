"""What the cache and COPC spare, and how much of a pass cannot run in parallel.

The argument is the side of the simulated estate in metres. By default it is 3,000, for 900 ha.
"""

import cProfile
import gc
import json
import pstats
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from .. import grid_metrics, plot_metrics
from ..core.runtime.cache import empty_cache
from ..core.runtime.run import Run
from ..core.simulation.demo import CRS, ORIGIN, PLOT_RADIUS
from . import tiles
from .harness import algorithm, print_table, start_up
from .server import Server

_DELAY = 0.05  # seconds for each request


def _reruns(size: int, output: Path) -> Iterator[list[Any]]:
    folder, base = tiles.demo(size), start_up()
    job: dict[str, Any] = {
        "LIDAR": folder / "lidar",
        "PLOTS": folder / "plots.gpkg",
        "RADIUS": PLOT_RADIUS,
    }
    job |= {"RESPONSES": "volume", "STANDS": folder / "stands.gpkg", "OUTPUT": output / "out.gpkg"}
    first = algorithm("inventory", 2 if size < 5_000 else 1, **job).seconds - base

    def row(name: str, **changes: Any) -> list[Any]:
        seconds = algorithm("inventory", 1, True, **job | changes).seconds - base
        return [name, seconds, f"{seconds / first:.2f}"]

    yield ["first run", first, "1"]
    yield row("another method", METHOD="rf")
    yield row("another response", RESPONSES="basal_area")
    if size > 5_000:  # The rest would take as long again, and tell nothing new.
        return
    empty_cache()
    with suppress(subprocess.TimeoutExpired):
        inputs = json.dumps({"inputs": job}, default=str).encode()
        command = ["qgis_process", "run", "standwise:inventory", "-"]
        subprocess.run(command, input=inputs, capture_output=True, timeout=base + 0.7 * first)
    yield row("after a kill at 70%")


def _write_copc(side: int, folder: Path) -> None:
    """Squares of so many of the demo's tiles across."""
    paths = sorted((tiles.demo(2_000) / "lidar").glob("*.laz"))
    squares = [tuple(int(n) // side for n in path.stem.split("_")[1:]) for path in paths]
    for number, square in enumerate(sorted(set(squares))):
        own = [str(path) for path, each in zip(paths, squares, strict=True) if each == square]
        writer = {
            "type": "writers.copc",
            "filename": str(folder / f"{number}.copc.laz"),
            "forward": "all",
        }
        stages = json.dumps([*own, {"type": "filters.merge"}, writer])
        subprocess.run(["pdal", "pipeline", "-s"], input=stages, text=True, check=True)


def _downloads() -> Iterator[list[Any]]:
    """A random plot in each 100 ha."""
    for side in (1, 2, 4):
        folder = tiles.built(f"copc-{side}", lambda place, side=side: _write_copc(side, place))  # type: ignore[misc]
        files, figures = sorted(folder.iterdir()), []
        for seed in range(5):
            xy = (
                ORIGIN
                + 1_000 * np.array(list(np.ndindex(2, 2)))
                + np.random.default_rng(seed).uniform(20, 980, (4, 2))
            )
            with Server(folder, _DELAY) as server:
                start, addresses = (
                    time.perf_counter(),
                    [f"{server.address}/{file.name}" for file in files],
                )
                plot_metrics(
                    addresses,
                    {"x": xy[:, 0], "y": xy[:, 1]},
                    radius=PLOT_RADIUS,
                    plots_crs=CRS,
                    cache=False,
                )
                share = 100 * sum(server.sent) / sum(file.stat().st_size for file in files)
                figures.append([share, len(server.requests), time.perf_counter() - start])
        yield [f"{500 * side:,} m", *np.mean(figures, axis=0), np.max(figures, axis=0)[0]]


def _serial_share() -> list[Any]:
    """Kernels run side by side. Of the rest, only numpy's longer steps can."""

    class AtOnce(Executor):
        def submit(self, task: Any, /, *args: Any, **_more: Any) -> "Future[Any]":
            future: Future[Any] = Future()
            future.set_result(task(*args))
            return future

    class OnOneThread(Run):
        def pool(self) -> Any:
            return AtOnce()

    folder, profile = tiles.elevations(), cProfile.Profile()
    grid_metrics(folder, cache=False)
    profile.runcall(grid_metrics, folder, cache=False, run=OnOneThread(threads=1))
    seconds = dict.fromkeys(("decoding", "kernels", "rest"), 0.0)
    kernels = {f.__name__ for f in gc.get_objects() if isinstance(f, Dispatcher)}
    for (_, _, name), (_, _, own, *_) in vars(pstats.Stats(profile))["stats"].items():
        seconds[
            "decoding" if "decompress" in name else "kernels" if name in kernels else "rest"
        ] += own
    return [f"{each:.2f}" for each in seconds.values()]


def main(arguments: list[str]) -> None:
    size = int(arguments[0]) if arguments else 3_000
    with tempfile.TemporaryDirectory() as folder:
        title = f"inventory on {size**2 / 10_000:,.0f} ha, net of start-up"
        print_table(title, ["run", "seconds", "share of the first"], _reruns(size, Path(folder)))
    if not arguments:
        header = ["files", "bytes (%)", "requests", "seconds", "most bytes (%)"]
        print_table("plotmetrics from COPC on a slow server", header, _downloads())
        header = ["decoding, on all cores", "kernels, on one", "Python and numpy"]
        print_table("Seconds in gridmetrics, one step at a time", header, [_serial_share()])

"""aoivariance beside its floor: mapping the same cells, and finding their nearest plots."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from ..core.models.modelfile import load_model, save_model
from ..core.models.training import train
from ..core.rasters.reading import Raster
from ..core.simulation.layers import write_simulated
from .harness import algorithm, print_table, start_up
from .landscapes import simulated
from .tiles import built


def estate(stands: int) -> Path:
    """Simulated stands of 100 cells on average, 25 predictors, and models from 136 plots."""

    def build(folder: Path) -> None:
        land = simulated(folder / "predictors.tif", "100", 1, 22, round(10 * stands**0.5), stands)
        write_simulated(
            folder / "stands.gpkg", land.stands, [{"block": name} for name in land.compartments]
        )
        for method in ("auto", "rf", "ols"):
            save_model(train(land.draw(136, 1), method), folder / f"{method}.swm")

    return built(f"estate-{stands}", build)


def _search_seconds(folder: Path) -> float:
    plots, raster = load_model(folder / "rf.swm").plots.x, Raster(folder / "predictors.tif")
    cells = raster.read(range(1, plots.shape[1] + 1), raster.grid).reshape(plots.shape[1], -1).T
    start = time.perf_counter()
    NearestNeighbors(n_neighbors=5).fit(plots / plots.std(axis=0)).kneighbors(
        np.ascontiguousarray(cells / plots.std(axis=0))
    )
    return time.perf_counter() - start


def _rows(output: Path) -> Iterator[list[Any]]:
    base = start_up()
    for stands, methods in ((3_000, ("auto", "rf", "ols")), (30_000, ("auto",))):
        folder, repeats = estate(stands), 3 if stands < 10_000 else 1
        search = _search_seconds(folder)
        for method in methods:
            inputs: dict[str, Any] = {
                "MODEL": folder / f"{method}.swm",
                "RASTERS": folder / "predictors.tif",
            }
            mapping = (
                algorithm("predictmap", repeats, OUTPUT=output / "map.tif", **inputs).seconds - base
            )
            ours = algorithm(
                "aoivariance",
                repeats,
                AREAS=folder / "stands.gpkg",
                OUTPUT=output / "out.gpkg",
                **inputs,
            )
            net = ours.seconds - base
            yield [
                f"{100 * stands:,}",
                f"{stands:,}",
                method,
                mapping,
                search,
                net,
                f"{net / (mapping + search):.2f}",
                f"{ours.megabytes:.0f}",
            ]


def main(_arguments: list[str]) -> None:
    header = [
        "cells",
        "stands",
        "method",
        "predictmap (s)",
        "k-NN search (s)",
        "aoivariance (s)",
        "× their sum",
        "peak MB",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Stand estimates, net of start-up", header, _rows(Path(folder)))

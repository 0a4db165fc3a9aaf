"""Whole jobs with a piece of our own code, and with the library that could replace it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.spatial import cKDTree
from scipy.stats import mannwhitneyu

from ..core.api.models import predict_map, sample_size
from ..core.api.stands import aoi_variance
from ..core.api.support.files import ModelOutput
from ..core.areas.land import polygons as land
from ..core.geo.arrays import Array, touching
from ..core.models.kernels import plotindex, radial
from ..core.models.studies import samplesize
from ..core.models.training import train
from ..core.runtime.run import Run
from ..core.tables.files.reading import read_layer
from .areas import estate
from .harness import print_table
from .landscapes import simulated
from .models import simulated_metrics


def _timed(job: Callable[[], Array]) -> tuple[float, Array]:
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        values = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), values


def _geos_overlaps(polygons: list[Any]) -> Callable[..., Array]:
    def shared_areas(_edges: Array, _starts: Array, boxes: Array, least: float) -> Array:
        rows = [
            (first, second, polygons[first].Intersection(polygons[second]).GetArea())
            for first, box in enumerate(boxes)
            for second in first + 1 + np.flatnonzero(touching(boxes[first + 1 :], box))
        ]
        return np.array([row for row in rows if row[2] > least]).reshape(-1, 3)

    return shared_areas


def _tree_search() -> Callable[..., tuple[Array, Array]]:
    own, trees = plotindex.PlotIndex.search, {}

    def search(index: Any, x: Array, k: int, groups: Array, barred: Array) -> tuple[Array, Array]:
        if (barred >= 0).any():  # No library can bar a plot's own cluster.
            return own(index, x, k, groups, barred)
        if index not in trees:
            values, rows = index._arrays[:2]
            plots = np.empty((len(groups), values.shape[1]))
            plots[rows] = values.transpose(0, 2, 1)
            trees[index] = cKDTree(plots)
        distances, found = trees[index].query(x, list(range(1, k + 1)))
        return found.astype(np.int32), distances

    return search


def _rows(scratch: Path) -> Iterator[list[Any]]:
    folder = estate(3_000)
    raster, stands = folder / "predictors.tif", folder / "stands.gpkg"
    x, y = simulated_metrics(158, 5, 3)
    plots = {"v": y} | {f"x{number}": column for number, column in enumerate(x.T)}

    simulation = simulated(scratch / "cells.tif", "100", 1, 22, 550, 100)
    model = ModelOutput(train(simulation.draw(500, 1), "auto"))

    def mapping() -> Array:
        return predict_map(model, simulation.raster).read()

    def estimating() -> Array:
        return aoi_variance(folder / "ols.swm", raster, stands).stands["v_se"]

    def studying() -> Array:
        names = list(plots)[1:]
        done = sample_size(plots, responses="v", predictors=names, methods="ols", draws=100)
        return done.output["like_all"]

    def exp(values: Array) -> None:
        np.exp(values, out=values)

    def wilcoxon(first: Array, second: Array) -> float:
        return mannwhitneyu(first, second, method="asymptotic").pvalue

    geos = _geos_overlaps(read_layer(stands, Run()).shapes.geometries())
    for piece, job, owner, name, replacement in (
        ("exp, by numpy", mapping, radial, "exponentiate", exp),
        ("overlaps, by GEOS", estimating, land, "shared_areas", geos),
        ("Wilcoxon test, by scipy", studying, samplesize, "rank_sum_p", wilcoxon),
        ("nearest plots, by scipy", estimating, plotindex.PlotIndex, "search", _tree_search()),
    ):
        ours, expected = _timed(job)
        with patch.object(owner, name, replacement):
            theirs, found = _timed(job)
        is_same = np.allclose(found, expected, rtol=1e-6, equal_nan=True)
        yield [piece, *(f"{s:.2f}" for s in (ours, theirs, theirs / ours)), is_same]


def main(_arguments: list[str]) -> None:
    header = ["piece", "own (s)", "library (s)", "ratio", "same results"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Whole jobs, through the Python API", header, _rows(Path(folder)))

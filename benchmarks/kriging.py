"""Kriging beside gstat, and the site index ensemble.

Arguments choose the parts: gstat, accuracy, national. By default all run.
"""

import csv
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.geo import crs as crs_tools
from ..core.geo.gdal import ogr
from ..core.geo.grid import Grid
from ..core.geostat.siteindex import fit_site_index
from ..core.geostat.sites import prepare_sites
from ..core.rasters.reading import Raster
from ..core.runtime.run import Run
from ..core.shapes import Shapes
from ..core.simulation.fields import exponential_field, smooth_field
from ..core.simulation.layers import write_simulated
from ..core.simulation.region import write_bands, write_region
from ..core.tables import Table
from ..core.variograms.pairs import sample_variograms
from .harness import LIDR_AND_GSTAT, SHARED, algorithm, print_table, rscript, self_timed, start_up
from .tiles import built

_START = """
suppressMessages({{library(gstat); library(sp); library(parallel)}})
points <- read.csv("{folder}/points.csv"); coordinates(points) <- ~x + y; start <- Sys.time()
"""
_END = '\ncat("", as.numeric(Sys.time() - start, units = "secs"))'
_KRIGING = """
cells <- expand.grid(x = 500045 + 90 * 0:999, y = 5089955 - 90 * 0:999)
coordinates(cells) <- ~x + y
out <- mclapply(splitIndices(1e6, {cores}), mc.cores = {cores}, function(rows)
  krige(z ~ 1, points, cells[rows], vgm(6, "Exp", 2500, 2), nmax = 100, debug.level = 0)@data)
out <- do.call(rbind, out); writeBin(c(out$var1.pred, sqrt(out$var1.var)), "{folder}/gstat")
"""
_VARIOGRAM = """
limits <- c(2, 4, 6, 9, 12, 15, 25, 35, 50, 65, 80, 100) * 0.0035 *
  sqrt(sum(apply(bbox(points), 1, diff)^2))
out <- variogram(z ~ 1, points, boundaries = limits)
"""


def _beside_gstat(folder: Path) -> Iterator[list[Any]]:
    random = np.random.default_rng(1)
    grid = Grid(500_000, 5_090_000, 90, 90, 1000, 1000, crs_tools.horizontal("EPSG:32632"))
    crowding = np.exp(1.2 * smooth_field(random, (1000, 1000), 20)).ravel()
    cells = random.choice(10**6, 48_000, p=crowding / crowding.sum())
    xy = grid.centres(cells % 1000, cells // 1000) + random.uniform(-45, 45, (48_000, 2))
    z = (
        29
        + 2.5 * exponential_field(random, (1000, 1000), 28).ravel()[cells]
        + random.normal(0, 1.4, 48_000)
    ).round(3)
    np.savetxt(
        folder / "points.csv", np.column_stack([xy, z]), delimiter=",", header="x,y,z", comments=""
    )
    write_simulated(
        folder / "points.gpkg",
        Shapes.of_points(xy, grid.crs),
        [{"z": value} for value in z.tolist()],
    )
    write_bands(folder / "grid.tif", grid, {"grid": np.ones((1000, 1000))})

    def in_r(script: str) -> float:
        return self_timed(
            rscript(LIDR_AND_GSTAT),
            (_START + script + _END).format(folder=folder, cores=os.cpu_count()),
            1,
        )

    model: dict[str, Any] = {"VARIOGRAM": "exponential", "NUGGET": 2, "PSILL": 6, "RANGE": 2500}
    run = algorithm(
        "krige",
        2,
        POINTS=folder / "points.gpkg",
        RESPONSE="z",
        SNAP=folder / "grid.tif",
        OUTPUT=folder / "k.tif",
        **model,
    )
    ours, theirs = run.seconds - start_up(), in_r(_KRIGING)
    both = Raster(folder / "k.tif").read([1, 2], grid).ravel(), np.fromfile(folder / "gstat")
    differences = np.abs(np.subtract(*both)).reshape(2, -1).max(axis=0)
    difference = f"{differences.max():.0e}; {np.sum(differences > 1e-5):,} cells over 1e-05"
    yield ["a million cells, 100 neighbours", ours, theirs, theirs / ours, difference]
    sample_variograms(xy[:99], z[None, :99], Run())
    start = time.perf_counter()
    sample_variograms(xy, z[None], Run())
    ours, theirs = time.perf_counter() - start, in_r(_VARIOGRAM)
    yield ["sample variogram", ours, theirs, theirs / ours, ""]


def _ensemble_row(name: str, points: Path, response: str, raster: Path) -> list[Any]:
    source = ogr.Open(str(points))
    features, crs = list(source.GetLayer()), source.GetLayer().GetSpatialRef().ExportToWkt()
    table = Table(name, {response: [feature[response] for feature in features]}, len(features))
    shapes = Shapes([bytes(feature.geometry().ExportToWkb()) for feature in features], crs)
    sites, inside = prepare_sites(table, shapes, response, [raster]), []
    errors: dict[str, list[float]] = {}
    for seed in range(1, 6):
        scores = fit_site_index(sites, seed=seed).scores()
        for method, rmse in zip(scores["method"], scores["rmse"], strict=True):
            errors.setdefault(method, []).append(rmse)
        inside.append(scores["within_pct"][scores["method"].index("ensemble")])
    means = {
        method: float(np.mean(values)) for method, values in errors.items() if len(values) == 5
    }
    best = min(
        (method for method in means if not method.startswith("ensemble")), key=means.__getitem__
    )
    named = (f"{means[method]:.3f}" for method in ("ensemble", "ensemble-lowest-error", "ok"))
    return [name, *named, f"{means[best]:.3f} ({best})", f"{min(inside):.1f}–{max(inside):.1f}"]


def _accuracy() -> Iterator[list[Any]]:
    real = SHARED / "data/site_index"
    region = built("region", lambda folder: write_region(folder, 11, plots=3000))
    yield _ensemble_row(
        "simulated region", region / "site_plots.gpkg", "site_index", region / "covariates.tif"
    )
    if real.exists():
        yield _ensemble_row(
            "Pacific Northwest",
            real / "pnw_site_index.gpkg",
            "si50_m",
            real / "pnw_covariates_4km.tif",
        )


def _national(folder: Path) -> Iterator[list[Any]]:
    real = SHARED / "data/site_index/site_index_all.csv"
    if real.exists():
        with real.open() as file:
            rows = [
                {name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)
            ]
        xy = np.array([[row["lon"], row["lat"]] for row in rows])
        write_simulated(folder / "all.gpkg", Shapes.of_points(xy, "EPSG:4326"), rows)
        run = algorithm(
            "krige", 1, POINTS=folder / "all.gpkg", RESPONSE="si50_m", OUTPUT=folder / "all.tif"
        )
        yield [f"krige, {len(rows):,} real points in degrees", run.seconds, f"{run.megabytes:.0f}"]
    region = built("nation", lambda path: write_region(path, 5, 1265, 64_190, 64))
    inputs: dict[str, Any] = {
        "POINTS": region / "site_plots.gpkg",
        "RESPONSE": "site_index",
        "RASTERS": region / "covariates.tif",
    }
    run = algorithm("siteindex", 1, OUTPUT=folder / "si.tif", REPORT=folder / "si.html", **inputs)
    yield [
        "siteindex, 64,190 simulated points, 64 layers, 1.6 million cells",
        run.seconds,
        f"{run.megabytes:.0f}",
    ]


def main(arguments: list[str]) -> None:
    parts = arguments or ["gstat", "accuracy", "national"]
    with tempfile.TemporaryDirectory() as folder:
        if "gstat" in parts:
            header = ["job", "Standwise (s)", "gstat (s)", "times as fast", "largest difference"]
            print_table(
                "48,000 clustered points, net of start-up", header, _beside_gstat(Path(folder))
            )
        if "accuracy" in parts:
            header = [
                "data",
                "ensemble",
                "lowest-error rule",
                "ordinary kriging",
                "best member",
                "% within 1.96 SD",
            ]
            print_table("Validation RMSE (m), mean of five splits", header, _accuracy())
        if "national" in parts:
            print_table("At national scale", ["job", "seconds", "peak MB"], _national(Path(folder)))

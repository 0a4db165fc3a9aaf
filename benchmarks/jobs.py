"""Simulated inputs for every algorithm in three sizes, and deliveries of unusual kinds."""

import csv
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..core.geo import crs as crs_tools
from ..core.geo.arrays import Array
from ..core.geo.gdal import gdal
from ..core.shapes import Shapes
from ..core.simulation import demo
from ..core.simulation.layers import write_simulated
from ..core.simulation.plantation import Plantation
from ..core.simulation.region import write_bands, write_region
from ..core.simulation.scanner import Scanner
from . import tiles
from .harness import algorithm
from .landscapes import Landscape, simulated
from .tiles import built

SIZES = {"small": 0.1, "usual": 1, "ten times": 10}
_SEED = 41


def _metrics(land: Landscape, rng: np.random.Generator) -> dict[str, Array]:
    """25 bands that are as alike as lidar metrics are."""
    height, cover, spread = (land.predictors[name] for name in ("height", "cover", "spread"))
    bands = dict(land.predictors)
    for number, share in enumerate(np.linspace(0, 1, 11)):
        noise = rng.normal(size=(2, *height.shape))
        bands[f"level{number}"] = height - (3 - 4 * share) * spread / 2 + 0.4 * noise[0]
        bands[f"layer{number}"] = share * (100 - cover) + 40 * spread / height + 1.5 * noise[1]
    return {name: values.astype(np.float32) for name, values in bands.items()}


def _write_plots(
    path: Path, land: Landscape, bands: dict[str, Array], count: int, rng: np.random.Generator
) -> None:
    rows, columns = np.divmod(rng.choice(land.truth.size, count, False), land.grid.columns)
    table = {"v": land.truth, "top": bands["height"], **bands}
    cells = np.column_stack([values[rows, columns] for values in table.values()]).tolist()
    records = [
        {"plot": f"P{number}", "age": 15 + number % 40, **dict(zip(table, row, strict=True))}
        for number, row in enumerate(cells)
    ]
    write_simulated(
        path, Shapes.of_points(land.grid.centres(columns, rows), land.grid.crs), records
    )


def _write_trees(path: Path, plots: int, rng: np.random.Generator) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["plot", "species", "dbh", "height"])
        for number, dbh in enumerate(rng.lognormal(3.1, 0.3, 40 * plots)):
            height = "" if number % 4 else f"{35 * np.exp(-11 / dbh):.1f}"
            numbers = [text.replace(".", ",") for text in (f"{dbh:.1f}", height)]
            writer.writerow([f"P{number // 40}", ("SS", "NS", "DF")[number % 3], *numbers])


def _write_estate(scale: float, folder: Path) -> None:
    """At scale 1: 500 plots with 40 trees each, and 5,000 stands of 60 cells."""
    stands, plots, rng = round(5_000 * scale), round(500 * scale), np.random.default_rng(_SEED)
    land = simulated(folder / "cells.tif", "100", _SEED, 0, round((60 * stands) ** 0.5), stands)
    bands = _metrics(land, rng)
    write_bands(land.raster, land.grid, bands)
    write_bands(folder / "grid.tif", land.grid, {"height": bands["height"]})
    # Digitised borders have a corner every few metres.
    outlines = land.stands.geometries()
    for outline in outlines:
        outline.Segmentize(8)
    write_simulated(
        folder / "stands.gpkg",
        Shapes([bytes(outline.ExportToWkb()) for outline in outlines], land.grid.crs),
        [{"block": name, "age": 15 + n % 40} for n, name in enumerate(land.compartments)],
    )
    _write_plots(folder / "plots.gpkg", land, bands, plots, rng)
    _write_plots(folder / "checks.gpkg", land, bands, 10 * plots, rng)
    _write_trees(folder / "trees.csv", plots, rng)
    # As other software writes a satellite scene: finer, in another CRS, and in strips.
    write_bands(folder / "four.tif", land.grid, {f"b{n}": bands[f"layer{n}"] for n in range(4)})
    scene = {"dstSRS": "EPSG:3035", "xRes": 10, "yRes": 10, "creationOptions": ["COMPRESS=LZW"]}
    gdal.Warp(str(folder / "scene.tif"), str(folder / "four.tif"), **scene)
    training = {"PLOTS": folder / "plots.gpkg", "RESPONSES": "v", "PREDICTORS": list(bands)}
    algorithm("trainmodel", 1, MODEL=folder / "model.swm", **training)


def _write_lidar(scale: float, folder: Path) -> None:
    """At scale 1: 100 ha of LAS 1.4 in format 6, with 500 more plots."""
    size = round(1_000 * scale**0.5)
    demo.write_demo(folder, size, _SEED)
    xy = demo.ORIGIN + np.random.default_rng(_SEED).uniform(15, size - 15, (round(500 * scale), 2))
    rows = [{"plot": number} for number in range(len(xy))]
    write_simulated(
        folder / "many.gpkg", Shapes.of_points(xy, crs_tools.horizontal(demo.CRS)), rows
    )


def _lidar(scale: float) -> Path:
    return built(f"sweep-lidar-{scale:g}", partial(_write_lidar, scale))


def jobs(scale: float, output: Path) -> dict[str, dict[str, Any]]:
    """Parameters by algorithm. The usual job has the scale 1."""
    forest, estate = _lidar(scale), built(f"sweep-estate-{scale:g}", partial(_write_estate, scale))
    shape = (round(300 * scale**0.5), round(3_000 * scale), 12)
    region = built(f"sweep-region-{scale:g}", lambda folder: write_region(folder, _SEED, *shape))
    lidar, cells = {"LIDAR": forest / "lidar"}, {"RASTERS": estate / "cells.tif"}
    plots, stands = {"PLOTS": estate / "plots.gpkg"}, estate / "stands.gpkg"
    bands = ["height", "cover", "spread"]
    bands += [f"{kind}{number}" for kind in ("level", "layer") for number in range(11)]
    training = {**plots, "RESPONSES": "v", "PREDICTORS": bands}
    model = {"MODEL": estate / "model.swm", **cells}
    sites = {"POINTS": region / "site_plots.gpkg", "RESPONSE": "site_index"}
    sites |= {"RASTERS": region / "covariates.tif"}
    raster, report = {"OUTPUT": output / "out.tif"}, {"REPORT": output / "report.html"}
    table, folder = {"OUTPUT": output / "out.gpkg"}, {"OUTPUT": output / "out"}
    return {
        "inventory": lidar
        | {"PLOTS": forest / "plots.gpkg", "RADIUS": 11.28, "RESPONSES": "volume"}
        | {"STANDS": forest / "stands.gpkg", **table, **report},
        "demodata": {"SIZE": round(1_000 * scale**0.5), **folder},
        "checklidar": lidar | table | report,
        "classifyground": lidar | folder,
        "normalize": lidar | folder,
        "surfaces": lidar | {name: output / f"{name}.tif" for name in ("DTM", "DSM", "CHM")},
        "gridmetrics": lidar | raster,
        "plotmetrics": {**lidar, "PLOTS": forest / "many.gpkg", "RADIUS": 11.28, **table},
        "compileplots": {"TREES": estate / "trees.csv", **plots, "PLOT_ID": "plot", "DBH": "dbh"}
        | {"HEIGHT": "height", "SPECIES": "species", "RADIUS": 11.28, "VOLUME": "tariff", **table},
        "treetops": lidar | table,
        "registerplots": {**lidar, "PLOTS": forest / "plots.gpkg", "TREES": forest / "trees.csv"}
        | {"PLOT_ID": "plot_id", "DBH": "dbh_cm", "AZIMUTH": "azimuth_deg"}
        | {"DISTANCE": "distance_m", "RADIUS": 11.28, **table, **report},
        "planplots": {**model, "AREAS": stands, "TARGET": 10, **table},
        "designplots": {**cells, "COUNT": round(500 * scale), **table},
        "stackpredictors": {"RASTERS": [estate / "grid.tif", estate / "scene.tif"], **raster}
        | {"POLYGONS": stands, "FIELDS": "age"},
        "samplepredictors": {**plots, "RADIUS": 11.28, **cells, **table},
        "selectpredictors": training | report,
        "comparemodels": training | table | report,
        "trainmodel": {**training, "MODEL": output / "model.swm", **report},
        "predictmap": model | raster,
        "samplesize": {**training, "DRAWS": 3, **table, **report},
        "aoivariance": {**model, "AREAS": stands, "LEVELS": "block", **table, **report},
        "kstudy": {**model, "AREAS": stands, **table, **report},
        "validateareas": {**model, "AREAS": stands, "PLOTS": estate / "checks.gpkg"}
        | {"MIN_PLOTS": 2, **table, **report},
        "krige": sites | raster | report,
        "siteindex": sites | raster | report,
        "siteindexfromheight": {"PLOTS": stands, "AGE": "age", "B": 0.045, "C": 1.6, **table}
        | {"HEIGHT_RASTER": estate / "grid.tif", "MAP": output / "map.tif"},
        "installpackages": {},
    }


def _write_copc(folder: Path) -> None:
    for path in sorted((tiles.demo(1_500, _SEED) / "lidar").glob("*.laz")):
        target = folder / f"{path.stem}.copc.laz"
        subprocess.run(
            ["pdal", "translate", path, target, "--writers.copc.forward=all"], check=True
        )


def _write_tiny_tiles(folder: Path) -> None:
    for path in sorted((tiles.demo(1_500, _SEED) / "lidar").glob("*.laz")):
        cloud = laspy.read(path)
        squares = (cloud.X // 2_500) * 1_000 + cloud.Y // 2_500
        order = np.argsort(squares, kind="stable")
        names, starts = np.unique(squares[order], return_index=True)
        for name, rows in zip(names, np.split(order, starts[1:]), strict=True):
            with laspy.open(folder / f"{name}.laz", "w", header=cloud.header) as writer:
                writer.write_points(cloud.points[rows])


def _write_drone_flight(folder: Path) -> None:
    rng, crs = np.random.default_rng(_SEED), crs_tools.horizontal(demo.CRS)
    scanner = Scanner(Plantation(300, rng), demo.ORIGIN, crs, pulses=300)
    for strip in range(10):
        box = np.array([0, 30 * strip, 300, 30 * strip + 30])
        scanner.write_tile(box, folder / f"strip_{strip}.laz", rng)


DELIVERIES: dict[str, Callable[[], Path]] = {
    "LAS 1.4, format 6": lambda: tiles.demo(1_500, _SEED) / "lidar",
    "the same as COPC": lambda: built("sweep-copc", _write_copc),
    "the same in 3,600 tiles": lambda: built("sweep-tiny", _write_tiny_tiles),
    "a drone flight, 300 pulses per m²": lambda: built("sweep-drone", _write_drone_flight),
}

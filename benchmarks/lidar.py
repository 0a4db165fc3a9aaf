"""The lidar algorithms beside the floor (laspy alone), lidR and PDAL.

Arguments choose the parts: speed, peers, scale, ground. By default all run.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import ground, tiles
from .harness import LIDR_AND_GSTAT, algorithm, print_table, rscript, self_timed, start_up, timed

_FLOOR = """
import glob, laspy, time
start = time.perf_counter()
for path in glob.glob("{folder}/*.laz"):
    cloud = laspy.read(path)
    if {writes}:
        cloud.vlrs[:] = [record for record in cloud.vlrs if record.user_id != "copc"]
        cloud.evlrs = None
        cloud.write("{output}/floor.laz")
print(time.perf_counter() - start)
"""
# lidR spreads tiles over processes, one for each core.
_LIDR = """
suppressMessages(library(lidR))
future::plan(future::multisession, workers = {cores})
tiles <- readLAScatalog("{folder}", progress = FALSE)
start <- Sys.time()
out <- suppressWarnings({{ {job} }})
cat("", as.numeric(Sys.time() - start, units = "secs"))
"""
_BY_TILE = "catalog_map(tiles, function(las) {{ {0} }}, .options = list(raster_alignment = {1}))"
_TO_FILES = 'opt_output_files(tiles) <- "{output}/{{*}}"; opt_laz_compression(tiles) <- TRUE; '
_METRICS = "pixel_metrics({}, .stdmetrics_z, 20)"
_LIDR_JOBS = {
    # The quickest way that its users have: a process for each file, and no buffer.
    "gridmetrics from heights": "parallel::mclapply(tiles$filename, function(file) terra::wrap("
    + _METRICS.format('readLAS(file, select = "xyz")')
    + f"), mc.cores = {os.cpu_count()})",
    "gridmetrics from elevations": _BY_TILE.format(
        _METRICS.format("normalize_height(las, tin())"), 20
    ),
    "surfaces": _BY_TILE.format(
        "c(rasterize_terrain(las, 1, tin()), rasterize_canopy(las, 1, p2r()), "
        "rasterize_canopy(normalize_height(las, tin()), 1, p2r()))",
        1,
    ),
    "normalize": _TO_FILES + "normalize_height(tiles, tin())",
}
_PDAL_FILTERS = {
    "normalize": ["hag_nn", "ferry", "--filters.ferry.dimensions=HeightAboveGround=>Z"],
    "classifyground": ["smrf"],
}


def _jobs(output: Path) -> dict[str, tuple[str, Path, dict[str, Any]]]:
    raw, heights, raster = tiles.elevations(), tiles.heights(), {"OUTPUT": output / "metrics.tif"}
    standard = {**raster, "METRICS": "standard"}
    models = {name: output / f"{name}.tif" for name in ("DTM", "DSM", "CHM")}
    return {
        "gridmetrics from heights": ("gridmetrics", heights, standard),
        "gridmetrics from heights, extended": (
            "gridmetrics",
            heights,
            {**raster, "METRICS": "extended"},
        ),
        "gridmetrics from elevations": ("gridmetrics", raw, standard),
        "gridmetrics from elevations, canopy": ("gridmetrics", raw, raster),
        "treetops from heights": ("treetops", heights, {"OUTPUT": output / "tops.gpkg"}),
        "surfaces": ("surfaces", raw, models),
        "normalize": ("normalize", raw, {"OUTPUT": output / "normalised"}),
        "classifyground": ("classifyground", raw, {"OUTPUT": output / "classified"}),
    }


def _peer_seconds(job: str, folder: Path, output: Path) -> list[Any]:
    lidr = pdal = None
    if job in _LIDR_JOBS:
        call = _LIDR_JOBS[job].replace("{output}", str(output)).replace("{{*}}", "{*}")
        script = _LIDR.format(cores=os.cpu_count(), folder=folder, job=call)
        lidr = self_timed(rscript(LIDR_AND_GSTAT), script, 1)
    if job in _PDAL_FILTERS:
        translate = [
            "pdal",
            "translate",
            f"{folder}/{{}}",
            f"{output}/pdal-{{}}",
            *_PDAL_FILTERS[job],
        ]
        names = "\n".join(path.name for path in folder.glob("*.laz"))
        pdal = timed(["xargs", "-P", os.cpu_count(), "-I{}", *translate], names, 1).seconds
    return [lidr or "", pdal or ""]


def floor_seconds(folder: Path, output: Path, writes: bool, repeats: int = 3) -> float:
    script = _FLOOR.format(folder=folder, writes=writes, output=output)
    return self_timed([sys.executable, "-"], script, repeats)


def _speed(output: Path, peers: bool) -> Iterator[list[Any]]:
    base = start_up()
    for job, (name, folder, outputs) in _jobs(output).items():
        floor = floor_seconds(folder, output, name in ("normalize", "classifyground"))
        ours = algorithm(name, LIDAR=folder, **outputs)
        others = _peer_seconds(job, folder, output) if peers else []
        net = ours.seconds - base
        yield [job, floor, net, f"{net / floor:.2f}", f"{ours.megabytes:.0f}", *others]


def _scale(output: Path) -> Iterator[list[Any]]:
    base = start_up()
    deliveries = {"4 tiles": tiles.elevations(), "40 tiles": tiles.elevations(8, 5)}
    for name, folder in (
        deliveries | {"one file of 100 million points": tiles.one_large_file()}
    ).items():
        ours = algorithm(
            "gridmetrics",
            2 if name == "4 tiles" else 1,
            LIDAR=folder,
            OUTPUT=output / "metrics.tif",
        )
        yield [name, ours.seconds - base, f"{ours.megabytes:.0f}"]


def main(arguments: list[str]) -> None:
    parts = arguments or ["peers", "scale", "ground"]
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in parts or "peers" in parts:
            header = ["job", "floor (s)", "Standwise (s)", "× floor", "peak MB"]
            header += ["lidR (s)", "PDAL (s)"] * ("peers" in parts)
            print_table(
                "23 million points in 4 tiles, net of start-up",
                header,
                _speed(Path(folder), "peers" in parts),
            )
        if "scale" in parts:
            print_table(
                "gridmetrics from elevations", ["input", "seconds", "peak MB"], _scale(Path(folder))
            )
        if "ground" in parts:
            ground.main(Path(folder))

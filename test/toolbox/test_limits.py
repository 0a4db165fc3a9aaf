"""Jobs past a limit are refused before they start, also with little memory."""

import json
import os
import resource
import struct
import subprocess
import sys
from pathlib import Path

from standwise.core import limits
from standwise.test.helpers import ROOT, X0, Y0, box, forest, write_las, write_layer
from standwise.test.jobs import jobs

MEMORY_CAP = 2 * 2**30
SCRIPT = """
import json, sys
from standwise.scripts.headless import start
start()
from standwise.test.toolbox.helpers import run
for name, parameters in json.load(sys.stdin):
    try:
        run(name, **parameters)
        print("done", flush=True)
    except Exception as error:
        print(" ".join(str(error).split()), flush=True)
"""


def claiming(count, source):
    """A layer that says it has so many features."""
    path = Path(f"{source.stem}-{count}.vrt")
    path.write_text(
        f'<OGRVRTDataSource><OGRVRTLayer name="layer"><SrcDataSource>{source}</SrcDataSource>'
        f"<SrcSQL>SELECT * FROM (SELECT * FROM {source.stem})</SrcSQL>"
        f"<FeatureCount>{count}</FeatureCount></OGRVRTLayer></OGRVRTDataSource>"
    )
    return path


def blank_raster(side, names):
    bands = "".join(
        f'<VRTRasterBand dataType="Float32"><Description>{name}</Description></VRTRasterBand>'
        for name in names
    )
    path = Path(f"blank-{side}.vrt")
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>EPSG:32632</SRS>'
        f"<GeoTransform>{X0}, 20, 0, {Y0}, 0, -20</GeoTransform>{bands}</VRTDataset>"
    )
    return path


def declaring(count):
    data = bytearray(write_las("a.laz", forest(), point_format=6).read_bytes())
    struct.pack_into("<Q", data, 247, count)
    Path(f"{count}.laz").write_bytes(data)
    return Path(f"{count}.laz")


def too_large(demo):
    from standwise.core.models.modelfile import load_model

    names = [predictor.name for predictor in load_model(demo / "model.swm").plots.predictors]
    huge = {"RASTERS": blank_raster(100_000, names)}
    for name in (
        "predictmap",
        "stackpredictors",
        "designplots",
        "aoivariance",
        "krige",
        "siteindex",
    ):
        yield name, huge, limits.CELLS
    yield "siteindexfromheight", {"HEIGHT_RASTER": huge["RASTERS"]}, limits.CELLS
    yield "krige", {"CELL_SIZE": 0.01}, limits.CELLS
    wide = forest(width=9_000, depth=9_000, density=0.011)
    for name in ("gridmetrics", "surfaces"):
        yield name, {"LIDAR": write_las("wide.las", wide), "CELL_SIZE": 0.1}, limits.CELLS
    cloud = forest()
    far = cloud | {"x": cloud["x"] + 99_000, "y": cloud["y"] + 99_000}
    apart = [write_las("near.las", cloud), write_las("far.las", far)]
    yield "surfaces", {"LIDAR": apart, "CELL_SIZE": 0.1}, limits.SPANNED_CELLS
    county = write_layer("county.gpkg", [box(0, -300_000, 300_000, 0)])
    for name in ("aoivariance", "kstudy", "validateareas"):
        yield (
            name,
            {"RASTERS": blank_raster(20_000, names), "AREAS": county},
            limits.CELLS_UNDER_AREAS,
        )
    yield "gridmetrics", {"LIDAR": declaring(2**33)}, limits.POINTS_IN_FILE
    yield "gridmetrics", {"LIDAR": declaring(2**31)}, limits.POINTS_IN_BLOCK
    for name, parameter, limit in (
        ("plotmetrics", "PLOTS", limits.PLOTS),
        ("samplepredictors", "PLOTS", limits.PLOTS),
        ("trainmodel", "PLOTS", limits.TRAINING_PLOTS),
        ("compileplots", "TREES", limits.FEATURES),
        ("inventory", "STANDS", limits.AREAS),
        ("aoivariance", "AREAS", limits.AREAS),
        ("krige", "POINTS", limits.POINTS),
        ("siteindex", "POINTS", limits.POINTS),
    ):
        yield name, {parameter: claiming(limit.most + 1, demo / "stands.gpkg")}, limit


def test_limits_are_refused_under_a_memory_cap(demo):
    cases = list(too_large(demo))
    requests = [(name, jobs(demo)[name] | changes) for name, changes, _ in cases]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps(requests, default=str),
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},  # Each thread reserves address space.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
    )
    messages = done.stdout.splitlines()
    for (name, _, limit), message in zip(cases, messages, strict=False):
        assert f"{limit.things}, and the limit is {limit.most:,}." in message, name
    assert len(messages) == len(cases), done.stderr


def test_the_manual_states_every_limit():
    page = (ROOT / "docs/limits.md").read_text()
    stated = [value for value in vars(limits).values() if isinstance(value, limits.Limit)]
    assert [limit for limit in stated if f" {limit.most:,} " not in page] == []

"""Cancels, kills, full disks and outputs that cannot be placed, in every algorithm."""

import ctypes
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsProcessingFeedback

from standwise.core.errors import Cancelled, StandwiseError
from standwise.core.runtime import folders, outputs
from standwise.core.runtime.background import BackgroundWork, wait_for_unfinished
from standwise.core.runtime.run import Run
from standwise.processing_provider.provider import ALGORITHMS
from standwise.test.helpers import files, write_raster
from standwise.test.jobs import first_output, jobs
from standwise.test.toolbox.helpers import refused, run


def earlier_output(parameters):
    path = parameters[first_output(parameters)]
    path = path if path.suffix else path / "tile_0_0.laz"
    path.parent.mkdir(exist_ok=True)
    path.write_text("earlier")
    return path


def started(name, parameters):
    words = [
        f"{key}={value.absolute() if isinstance(value, Path) else value}"
        for key, value in parameters.items()
    ]
    command = ["qgis_process", "run", f"standwise:{name}", "--", *words]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for_file(process, pattern):
    while process.poll() is None and not list(Path().glob(pattern)):
        time.sleep(0.002)


def test_every_algorithm_that_writes_has_a_job():
    assert set(jobs(Path())) == set(ALGORITHMS) - {"installpackages"}


@pytest.mark.parametrize("name", jobs(Path()))
def test_cancelling_leaves_the_earlier_output_and_nothing_else(name, demo):
    parameters = jobs(demo)[name]
    earlier_output(parameters)
    before, feedback = files(), QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _percent: feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(name, feedback, **parameters)
    assert wait_for_unfinished(300)  # It may have been left behind while compiling.
    assert files() == before


def test_work_that_cannot_stop_is_left_behind_and_tidies_up():
    heard, release, tidied = [], threading.Event(), threading.Event()
    background = BackgroundWork(Run(on_info=heard.append, is_cancelled=lambda: bool(heard)))

    def stubborn():
        background.run.info("started")
        release.wait()
        background.run.info("too late")

    with pytest.raises(Cancelled):
        background.call(stubborn, tidied.set)
    assert not tidied.is_set()
    release.set()
    assert tidied.wait(60)
    assert heard == ["started"]


@pytest.mark.parametrize("while_compiling", [False, True])
def test_ctrl_c_stops_qgis_process(demo, while_compiling, monkeypatch, tmp_path_factory):
    if while_compiling:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    parameters = jobs(demo)["samplesize"] | {"METHODS": "auto", "DRAWS": 10_000}
    earlier_output(parameters)
    before = files()
    with started("samplesize", parameters) as process:
        wait_for_file(process, ".standwise-*")
        while while_compiling and "Compiling" not in process.stdout.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert "Cancelled" in process.communicate()[1]
    assert process.returncode == 1
    assert files() == before


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize(
    ("name", "output"),
    [
        *((name, None) for name in jobs(Path())),
        *(("plotmetrics", f"out.{ending}") for ending in ("csv", "shp", "xlsx")),
    ],
)
def test_a_write_that_fails_leaves_no_partial_output(name, output, demo):
    parameters = jobs(demo)[name] | ({"OUTPUT": Path(output)} if output else {})
    run(name, **parameters)  # which also compiles what it needs
    before = files()
    largest = max(len(content) for content in before.values() if content)
    with files_limited_to(0.93 * largest):
        with pytest.raises(QgsProcessingException, match=r"write|written|too large") as caught:
            run(name, **parameters)
    assert "Traceback" not in str(caught.value)
    assert files() == before


@pytest.mark.parametrize("room", [0, 4_096])
def test_a_write_that_fails_leaves_a_geopackage_as_it_was(demo, room):
    shutil.copy(demo / "stands.gpkg", "out.gpkg")
    gdal.VectorTranslate(
        "out.gpkg", str(demo / "metrics.gpkg"), layerName="big", accessMode="update"
    )
    gdal.VectorTranslate("out.gpkg", str(demo / "plots.gpkg"), layerName="out", accessMode="update")
    before = files()
    with files_limited_to(Path("out.gpkg").stat().st_size + room):
        refused("plotmetrics", "Cannot write into", **jobs(demo)["plotmetrics"])
    assert files() == before


def test_a_full_disk_is_named_whatever_the_driver_says(monkeypatch):
    monkeypatch.setattr(folders, "_FULL_BYTES", shutil.disk_usage(".").total + 1)

    def fail_midway():
        with outputs.Outputs() as staged:
            staged.file("out.gpkg", "out").write_text("half")
            raise RuntimeError("COMMIT failed")

    with pytest.raises(StandwiseError, match=r"disk of .* is full"):
        fail_midway()
    assert files() == {}


@pytest.mark.parametrize("name", ["classifyground", "predictmap", "plotmetrics", "trainmodel"])
def test_a_kill_while_writing_leaves_nothing_under_the_final_name(name, demo):
    parameters = jobs(demo)[name]
    parameters |= {"REPORT": Path("out.html")} if name == "trainmodel" else {}
    earlier = earlier_output(jobs(demo)[name])
    with started(name, parameters) as process:
        wait_for_file(process, str(earlier.with_name(".standwise-*") / "*"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    visible = {path: content for path, content in files().items() if ".standwise-" not in str(path)}
    assert {path: content for path, content in visible.items() if content} == {earlier: b"earlier"}


def _lose_the_right_to_write_anywhere():
    """Linux: PR_CAPBSET_DROP of CAP_DAC_OVERRIDE, without which root ignores permissions."""
    ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)


def test_a_read_only_folder_is_refused_for_outputs_and_fine_for_inputs(demo):
    script = f"""
from pathlib import Path
from standwise.scripts.headless import start
start()
from standwise.test.toolbox.helpers import refused, run
from standwise.test.jobs import first_output, jobs
for name, parameters in jobs(Path({str(demo)!r})).items():
    output = first_output(parameters)
    parameters[output] = "locked" / parameters[output]
    refused(name, "Cannot write in .*locked", **parameters)
for name in ("plots.gpkg", "trees.csv"):
    Path(name).write_bytes(Path("locked", name).read_bytes())
    Path(name).chmod(0o444)
    parameters = jobs(Path("locked"))["aoivariance"] | {{"OUTPUT": Path(name)}}
    refused("aoivariance", f"Cannot (replace|write into) .*{{name}}.*read-only", **parameters)
print(run("inventory", **jobs(Path("locked"))["inventory"])["OUTPUT"], flush=True)
"""
    shutil.copytree(demo, "locked")
    for path in (*Path("locked").rglob("*"), Path("locked")):
        path.chmod(0o555)
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        preexec_fn=_lose_the_right_to_write_anywhere,
    )
    assert done.stdout.strip().endswith("out.gpkg"), done.stderr


@pytest.mark.parametrize("name", [name for name in jobs(Path()) if name != "demodata"])
def test_no_input_can_be_an_output(name, demo):
    parameters = jobs(demo)[name]
    inputs = [v for v in parameters.values() if isinstance(v, Path) and v.is_absolute()]
    inputs += [demo / "lidar/tile_0_0.laz"] * ("LIDAR" in parameters)
    output = first_output(parameters)
    is_folder = not parameters[output].suffix
    for path in (path for path in inputs if path.is_dir() == is_folder):
        refused(
            name,
            "would replace the input|in .tif|No format|only tables",
            **parameters | {output: path},
        )


def test_nor_can_an_input_under_another_name(demo):
    parameters = jobs(demo)["aoivariance"]
    Path("link.gpkg").symlink_to(parameters["AREAS"])
    table = f"ogr:dbname='{parameters['AREAS']}' table=\"stands\" (geom)"
    for output in (Path("link.gpkg"), table):
        refused("aoivariance", "would replace the input", **parameters | {"OUTPUT": output})
    gdal.VectorTranslate("stands.shp", str(parameters["AREAS"]), selectFields=["stand_id"])
    shapefile = {"AREAS": Path("stands.shp"), "OUTPUT": Path("stands.dbf")}
    refused("aoivariance", "would replace the input", **parameters | shapefile)
    gdal.BuildVRT("all.vrt", [shutil.copy(demo / "metrics.tif", "part.tif")])
    refused(
        "stackpredictors", "replace the input", RASTERS=Path("all.vrt"), OUTPUT=Path("part.tif")
    )


def test_an_output_below_a_file_is_refused(demo):
    Path("file").touch()
    refused("gridmetrics", "Cannot write in", LIDAR=demo / "lidar", OUTPUT=Path("file/out.tif"))


def test_many_reprojecting_jobs_share_a_few_threads():
    """With QGIS 3.40, threads that end after using PROJ crash later jobs."""
    grid = write_raster("grid.tif", {"a": np.ones((300, 300))})
    gdal.Warp("b.tif", str(write_raster("c.tif", {"": np.ones((300, 300))})), dstSRS="EPSG:4326")
    counts = []
    for _ in range(12):
        run("stackpredictors", RASTERS=[grid, Path("b.tif")], OUTPUT=Path("out.tif"))
        counts.append(sum(thread.name == "standwise" for thread in threading.enumerate()))
    assert counts[0] > 0
    assert counts == counts[:1] * 12

"""How the algorithms behave in QGIS: results, selections, missing packages, and faults."""

import os
import resource
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

from standwise.core.areas.columns import AREA_COLUMNS
from standwise.processing_provider import packages
from standwise.processing_provider.provider import ALGORITHMS, CHAINS
from standwise.test.helpers import (
    assert_same_rasters,
    forest,
    qgis_process,
    read_csv,
    read_table,
    refused,
    run,
    write_las,
    write_layer,
    write_tiles,
)


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()


def jobs(demo):
    """Inputs for every long algorithm, with the name of its first output."""
    lidar, plots = {"LIDAR": demo / "lidar"}, {"PLOTS": demo / "plots.gpkg", "RADIUS": 11.28}
    training = {"PLOTS": demo / "metrics.gpkg", "RESPONSES": "volume"}
    model = {"MODEL": demo / "model.swm", "RASTERS": demo / "metrics.tif"}
    areas = {**model, "AREAS": demo / "stands.gpkg"}
    region = {
        "POINTS": demo / "region/site_plots.gpkg",
        "RESPONSE": "site_index",
        "RASTERS": demo / "region/covariates.tif",
    }
    table, raster, folder = (
        {"OUTPUT": Path("out.gpkg")},
        {"OUTPUT": Path("out.tif")},
        {"OUTPUT": Path("out")},
    )
    return {
        "inventory": {
            **lidar,
            **plots,
            "RESPONSES": "volume",
            "STANDS": demo / "stands.gpkg",
            **table,
        },
        "demodata": {"SIZE": 300, **folder},
        **dict.fromkeys(("classifyground", "normalize"), lidar | folder),
        "checklidar": lidar | table,
        "surfaces": {**lidar, "DTM": Path("out.tif")},
        "gridmetrics": lidar | raster,
        "plotmetrics": lidar | plots | table,
        "designplots": {"RASTERS": demo / "metrics.tif", "COUNT": 9, **table},
        "stackpredictors": {"RASTERS": demo / "metrics.tif", **raster},
        "samplepredictors": {**plots, "RASTERS": demo / "metrics.tif", **table},
        "selectpredictors": {**training, "REPORT": Path("out.html")},
        **dict.fromkeys(("comparemodels", "samplesize"), training | table),
        "trainmodel": {**training, "MODEL": Path("out.swm")},
        "predictmap": model | raster,
        **dict.fromkeys(("aoivariance", "kstudy"), areas | table),
        **dict.fromkeys(("krige", "siteindex"), region | raster),
    }


def test_every_algorithm_is_listed_with_help():
    provider = QgsApplication.processingRegistry().providerById("standwise")
    for _ in range(2):
        assert {algorithm.name() for algorithm in provider.algorithms()} == {*ALGORITHMS, *CHAINS}
        provider.refreshAlgorithms()
    for name in ALGORITHMS:
        algorithm = provider.algorithm(name)
        assert len(algorithm.shortHelpString()) > 150
        assert not algorithm.icon().pixmap(16).isNull()
    assert provider.algorithm("inventorychain").parameterDefinition("estimates").isDestination()


@pytest.mark.parametrize("name", jobs(Path()))
def test_cancelling_leaves_the_earlier_output_and_nothing_else(name, demo):
    parameters = jobs(demo)[name]
    earlier = list(parameters.values())[-1]
    earlier = earlier if earlier.suffix else earlier / "tile_0_0.laz"
    earlier.parent.mkdir(exist_ok=True)
    earlier.write_text("earlier")
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda _percent: feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(name, feedback, **parameters)
    assert earlier.read_text() == "earlier"
    assert set(Path().rglob("*")) <= {earlier, earlier.parent}


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("gridmetrics", "out.tif"),
        ("normalize", "out"),
        ("trainmodel", "out.swm"),
        *(("plotmetrics", f"out.{e}") for e in ("gpkg", "csv", "shp", "xlsx")),
    ],
)
def test_a_write_that_fails_leaves_no_partial_output(name, output, demo):
    parameters = jobs(demo)[name]
    parameters[list(parameters)[-1]] = Path(output)
    run(name, **parameters)  # which also compiles what it needs
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (int(0.93 * max(map(len, before.values()))), limits[1])
    )
    try:
        with pytest.raises(QgsProcessingException, match=r"write|written|too large") as caught:
            run(name, **parameters)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "Traceback" not in str(caught.value)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_a_kill_while_writing_leaves_nothing_under_the_final_name(demo):
    Path("out").mkdir()
    Path("out/tile_0_0.laz").write_text("earlier")
    command = [
        "qgis_process",
        "run",
        "standwise:classifyground",
        "--",
        f"LIDAR={demo / 'lidar'}",
        f"OUTPUT={Path('out').absolute()}",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path("out").glob(".standwise-*/*.laz")):
            time.sleep(0.002)
        process.kill()
    assert [(path.name, path.read_text()) for path in Path("out").glob("*.laz")] == [
        ("tile_0_0.laz", "earlier")
    ]


def test_an_output_that_cannot_be_placed_is_refused(demo):
    Path("file").touch()
    refused("gridmetrics", "Cannot write in", LIDAR=demo / "lidar", OUTPUT=Path("file/out.tif"))
    parameters = jobs(demo)["aoivariance"]
    for output in (
        parameters["AREAS"],
        f"ogr:dbname='{parameters['AREAS']}' table=\"stands\" (geom)",
    ):
        refused("aoivariance", "would replace the input", **parameters | {"OUTPUT": output})


def test_inputs_are_left_as_they_were(demo):
    before = {path: path.stat().st_mtime_ns for path in demo.rglob("*") if path.is_file()}
    for name in ("inventory", "aoivariance", "samplepredictors"):
        assert qgis_process(name, **jobs(demo)[name]).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in demo.rglob("*") if path.is_file()} == before


def test_selected_features_only(demo, project):
    stands = project.addMapLayer(QgsVectorLayer(str(demo / "stands.gpkg"), "stands"))
    stands.selectByIds([2, 5])
    import processing

    parameters = {key: str(value) for key, value in jobs(demo)["aoivariance"].items()}
    results = processing.run(
        "standwise:aoivariance",
        parameters
        | {"AREAS": QgsProcessingFeatureSourceDefinition(stands.id(), True), "OUTPUT": "memory:"},
    )
    assert [feature["stand_id"] for feature in results["OUTPUT"].getFeatures()] == ["S02", "S05"]


def test_users_text_stays_text_in_reports_and_spreadsheets(demo):
    names = ["<script>alert(1)</script>", "=1+1", "-3", "$x^$"]
    square = "POLYGON((625100 702100, 625300 702100, 625300 702300, 625100 702300, 625100 702100))"
    parameters = jobs(demo)["aoivariance"] | {
        "AREAS": write_layer("a.gpkg", [square] * 4, "EPSG:2157", name=names),
        "LEVELS": "name",
    }
    run(
        "aoivariance",
        **parameters
        | {"OUTPUT": Path("out.csv"), "TOTALS": Path("totals.xlsx"), "REPORT": Path("r.html")},
    )
    assert "<script" not in Path("r.html").read_text()
    assert list(read_csv("out.csv")["name"]) == [names[0], "'=1+1", -3, names[3]]
    with zipfile.ZipFile("totals.xlsx") as workbook:
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in workbook.read("xl/sharedStrings.xml")


def test_a_shapefile_keeps_the_columns_apart(demo):
    parameters = jobs(demo)["aoivariance"]
    run("aoivariance", **parameters)
    run("aoivariance", **parameters | {"OUTPUT": Path("out.shp")})
    whole, cut = read_table("out.gpkg"), read_table("out.shp")
    assert set(AREA_COLUMNS) <= set(whole)
    for long, short in {
        "volume_mean": "volume_mea",
        "volume_total": "volume_tot",
        "volume_knn_var": "volum_kvar",
        "volume_knn_rsd": "volum_krsd",
    }.items():
        np.testing.assert_allclose(cut[short], whole[long], rtol=1e-9)


def test_results_arrive_named_and_styled(demo, project):
    import processing

    def loaded(name, **outputs):
        parameters = {key: str(value) for key, value in jobs(demo)[name].items()}
        processing.runAndLoadResults(f"standwise:{name}", parameters | outputs)
        return {layer.name(): layer for layer in project.mapLayers().values()}

    layers = loaded("inventory", OUTPUT="TEMPORARY_OUTPUT", MAP="TEMPORARY_OUTPUT")
    stands, mapped = layers["Stand estimates"], layers["Inventory map"]
    assert stands.renderer().classAttribute() == "volume_mean"
    assert set(stands.styleManager().styles()) == {"volume: mean", "volume: 95% interval"}
    assert stands.fields().field("volume_lo").alias() == "volume: 95% from"
    assert mapped.renderer().type() == "singlebandpseudocolor"
    assert set(mapped.styleManager().styles()) == {"volume", "extrapolation"}
    assert loaded("surfaces", DTM="TEMPORARY_OUTPUT")["Terrain"].renderer().type() == "hillshade"


def test_without_its_packages_the_plugin_loads_and_says_so():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({[*packages.REQUIREMENTS, "threadpoolctl"]}))
from standwise.scripts.headless import start
from qgis.core import QgsApplication
start()
import processing
print(len(QgsApplication.processingRegistry().providerById("standwise").algorithms()), flush=True)
processing.run("standwise:demodata", {{"OUTPUT": "demo"}})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert int(done.stdout) == len(ALGORITHMS) + len(CHAINS)
    assert "lacks: scikit-learn, numba, laspy" in done.stderr
    assert run("installpackages")["INSTALLED"] == ""


def test_only_the_first_run_compiles(demo):
    environment = os.environ | {"XDG_CACHE_HOME": str(Path("cache").absolute())}
    runs = [
        qgis_process("samplepredictors", environment, **jobs(demo)["samplepredictors"])
        for _ in range(2)
    ]
    assert ["Compiling for this computer" in done.stdout for done in runs] == [True, False]


def test_a_dask_cluster_gives_the_same_even_when_a_worker_is_killed(demo):
    from distributed import Client

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    local = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        "cluster.json",
    ]
    processes = [subprocess.Popen(["dask", "scheduler", "--port", "0", *local], **quiet)]
    processes += [
        subprocess.Popen(["dask", "worker", "--nthreads", "1", "--no-nanny", *local], **quiet)
        for _ in range(2)
    ]
    try:
        with Client(scheduler_file="cluster.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
            lidar = write_tiles("tiles", forest(width=650, elevations=True), 130, 5)
            cases = [
                ("normalize", {"LIDAR": lidar}, ""),
                ("predictmap", jobs(demo)["predictmap"], ".tif"),
            ]
            cases += [
                ("krige", jobs(demo)["krige"] | {"TREND": "ols", "NEIGHBOURS": 10}, ".tif"),
                ("gridmetrics", {"LIDAR": lidar}, ".tif"),
            ]
            for name, parameters, ending in cases:
                feedback = QgsProcessingFeedback()
                if name == "gridmetrics":
                    feedback.progressChanged.connect(lambda _percent: processes[1].kill())
                run(name, **parameters | {"OUTPUT": Path(f"here{ending}")})
                run(
                    name,
                    feedback,
                    **parameters | {"OUTPUT": Path(f"there{ending}"), "SCHEDULER": address},
                )
                if ending:
                    assert_same_rasters("here.tif", "there.tif")
            assert processes[1].wait(10) == -signal.SIGKILL
            assert all(
                path.read_bytes() == Path("there", path.name).read_bytes()
                for path in Path("here").iterdir()
            )
            broken = write_las("broken.laz", forest(elevations=True))
            refused(
                "gridmetrics",
                "holds elevations",
                LIDAR=broken,
                HEIGHTS="normalized",
                SCHEDULER=address,
                OUTPUT=Path("no.tif"),
            )
    finally:
        for process in processes:
            process.kill()
            process.wait()

"""How the algorithms behave in QGIS: results, selections, missing packages and Dask."""

import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from qgis.core import (
    QgsApplication,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsVectorLayer,
)

from standwise.core.areas.columns import AREA_COLUMNS
from standwise.processing_provider.packages.requirements import REQUIREMENTS
from standwise.processing_provider.provider import ALGORITHMS, CHAINS
from standwise.test.helpers import (
    assert_same_rasters,
    forest,
    read_csv,
    read_table,
    write_csv,
    write_las,
    write_layer,
    write_tiles,
)
from standwise.test.jobs import jobs
from standwise.test.toolbox.helpers import qgis_process, refused, run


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
    assert Path("r.html").read_text().count("<script") == 1  # the one that sorts the tables
    assert list(read_csv("out.csv")["name"]) == [names[0], "'=1+1", -3, names[3]]
    with zipfile.ZipFile("totals.xlsx") as workbook:
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in workbook.read("xl/sharedStrings.xml")


def test_a_field_named_like_a_formula_stays_text_in_a_csv():
    plots = write_csv("p.csv", **{"=1+1": ["a"], "age": [30], "height": [20]})
    curve = {"AGE": "age", "HEIGHT": "height", "B": 0.05, "C": 1.5}
    run("siteindexfromheight", PLOTS=plots, OUTPUT=Path("out.csv"), **curve)
    assert "'=1+1" in read_csv("out.csv")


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
    assert stands.fields().field("volume_lo").alias() == "Volume: 95% from (m³/ha)"
    assert mapped.renderer().type() == "singlebandpseudocolor"
    assert set(mapped.styleManager().styles()) == {"volume", "extrapolation"}
    assert loaded("surfaces", DTM="TEMPORARY_OUTPUT")["Terrain"].renderer().type() == "hillshade"


def test_without_its_packages_the_plugin_loads_and_says_so():
    script = f"""
import sys
sys.modules.update(dict.fromkeys({[each.module.partition(".")[0] for each in REQUIREMENTS]}))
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
    try:
        with Client(scheduler_file="cluster.json", timeout=60) as client:
            address = client.scheduler.address
            worker = ["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local[:-2]]
            processes += [subprocess.Popen(worker, **quiet) for _ in range(2)]
            client.wait_for_workers(2, timeout=60)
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

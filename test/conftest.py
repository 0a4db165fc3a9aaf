import os

# An index out of range in a kernel would take QGIS down, so here it raises instead.
os.environ["NUMBA_BOUNDSCHECK"] = "1"

import pytest
from hypothesis import settings
from qgis.core import QgsProject

from standwise.scripts.headless import start
from standwise.test.helpers import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also test the installs")
    parser.addoption("--fuzz", type=float, default=0, help="seconds for each fuzzing test")


@pytest.fixture(scope="session", autouse=True)
def plugin():
    return start()[1]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def demo(plugin, tmp_path_factory):
    """A simulated estate of 36 ha, with its metrics and a model."""
    folder = tmp_path_factory.mktemp("demo")
    run("demodata", SIZE=600, SEED=3, OUTPUT=folder)
    lidar = folder / "lidar"
    run("gridmetrics", LIDAR=lidar, OUTPUT=folder / "metrics.tif")
    run(
        "plotmetrics",
        LIDAR=lidar,
        PLOTS=folder / "plots.gpkg",
        RADIUS=11.28,
        OUTPUT=folder / "metrics.gpkg",
    )
    run(
        "trainmodel",
        PLOTS=folder / "metrics.gpkg",
        RESPONSES="volume",
        SIZES="qmd",
        MODEL=folder / "model.swm",
    )
    run(
        "native:extractbyexpression",
        INPUT=folder / "region/site_plots.gpkg",
        EXPRESSION="$id <= 60",
        OUTPUT=folder / "sites.gpkg",
    )
    run(
        "native:translategeometry",
        INPUT=folder / "plots.gpkg",
        DELTA_X=3,
        OUTPUT=folder / "checks.gpkg",
    )
    return folder


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()

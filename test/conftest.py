import os

# An index out of range in a kernel would take QGIS down, so here it raises instead.
os.environ["NUMBA_BOUNDSCHECK"] = "1"

import pytest
from hypothesis import settings

from standwise.scripts.headless import start
from standwise.test.helpers import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also test the installs")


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
    return folder

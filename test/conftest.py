import os
import re
import sys
from collections import Counter

# An index out of range in a kernel would take QGIS down, so here it raises instead.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
# Every test reads its lidar itself, unless it is about the cache.
os.environ["STANDWISE_CACHE_GB"] = "0"

import pytest
from hypothesis import settings
from osgeo import gdal

import standwise as sw

gdal.DontUseExceptions()  # as another plugin may have chosen
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also test the installs")
    parser.addoption("--fuzz", type=float, default=0, help="seconds for each fuzzing test")
    parser.addoption("--without-qgis", action="store_true", help="make importing QGIS or Qt fail")


def pytest_configure(config):
    if config.getoption("without_qgis"):
        sys.modules.update(dict.fromkeys(["qgis", "processing", "PyQt5", "PyQt6"]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The GDAL of `dev.py --windows` has no drivers for spreadsheets and GPS files."""
    try:
        return (yield)
    except (sw.StandwiseError, AssertionError) as error:
        needs_one = re.search(
            r"(No format has the ending of|Cannot read) .*\.(csv|xlsx|ods|gpx|kml)\b", str(error)
        )
        if needs_one and gdal.GetDriverByName(needs_one[2].upper()) is None:
            pytest.skip(f"this GDAL has no driver for .{needs_one[2]}")
        raise


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A simulated estate of 36 ha, with its metrics and a model."""
    folder = tmp_path_factory.mktemp("demo")
    sw.demo_data(folder, size=600, seed=3)
    lidar, plots = folder / "lidar", folder / "plots.gpkg"
    sw.grid_metrics(lidar, output=folder / "metrics.tif")
    measured = sw.plot_metrics(lidar, plots, radius=11.28, output=folder / "metrics.gpkg")
    sw.train_model(measured, responses="volume", sizes="qmd", model=folder / "model.swm")
    standard = sw.plot_metrics(lidar, plots, radius=11.28, metrics="standard")
    sw.train_model(standard, responses="volume", sizes="qmd", model=folder / "standard.swm")
    sites = str(folder / "region/site_plots.gpkg")
    gdal.VectorTranslate(str(folder / "sites.gpkg"), sites, where="fid <= 60")
    moved = ["-ct", "+proj=affine +xoff=3", "-t_srs", "EPSG:2157"]
    gdal.VectorTranslate(str(folder / "checks.gpkg"), str(plots), options=moved)
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STANDWISE_CACHE_GB", "1")
    monkeypatch.setenv("STANDWISE_CACHE_FOLDER", str(tmp_path / "cache"))
    monkeypatch.setattr("standwise.core.runtime.cache._LEFT_FREE", 0)


@pytest.fixture
def reads(monkeypatch):
    """How often each tile's points were read, by its name."""
    from standwise.core.lidar.engine import scheduler

    counts, read = Counter(), scheduler.read_within
    monkeypatch.setattr(
        scheduler,
        "read_within",
        lambda tile, *more: counts.update([tile.name]) or read(tile, *more),
    )
    return counts

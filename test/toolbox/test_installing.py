"""The ZIP and the wheel, and installing them."""

import ast
import configparser
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from standwise import dev
from standwise.core import __version__
from standwise.test.examples import examples
from standwise.test.helpers import ROOT, SOURCES, read_table
from standwise.test.jobs import jobs
from standwise.test.toolbox.helpers import qgis_process, run, slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    assert dev.package(folder, dict(os.environ)) == 0
    return folder / f"standwise-{__version__}.zip", next(folder.glob("*.whl"))


def test_the_zip_and_the_wheel_hold_what_they_should(built):
    in_zip, in_wheel = (set(zipfile.ZipFile(path).namelist()) for path in built)
    assert {f"standwise/{path.relative_to(ROOT)}" for path in SOURCES} | {
        "standwise/LICENSE"
    } <= in_zip
    assert not [name for name in in_zip if re.search("/test/|dev.py|pycache", name)]
    assert {
        name for name in in_zip if name.startswith("standwise/core/") and name[-1] != "/"
    } <= in_wheel


def test_the_zip_meets_the_plugin_repositorys_rules(built):
    archive, parser = zipfile.ZipFile(built[0]), configparser.ConfigParser()
    parser.optionxform = str
    parser.read_string(archive.read("standwise/metadata.txt").decode())
    about = dict(parser.items("general"))
    required = "name description version qgisMinimumVersion author email about tracker repository"
    assert all(about.get(key) for key in required.split())
    assert (about["version"], "/" in about["author"]) == (__version__, False)
    assert archive.read(f"standwise/{about['icon']}")
    assert built[0].stat().st_size < 25e6
    assert [
        n
        for n in archive.namelist()
        if not n.startswith("standwise/") or re.search(r"\.\.|\.pyc|/\.", n)
    ] == []
    for name in ("__init__.py", "unsupported.py"):
        assert " | " not in ast.unparse(
            ast.parse(archive.read(f"standwise/{name}"), feature_version=(3, 9))
        )


def without_checkout(environment):
    paths = [
        path
        for path in environment["PYTHONPATH"].split(os.pathsep)
        if not Path(path, "standwise").exists()
    ]
    clean = {name: value for name, value in environment.items() if name != "QGIS_PLUGINPATH"}
    return clean | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "QGIS_CUSTOM_CONFIG_PATH": str(Path("home").absolute()),
        "QT_QPA_PLATFORM": "offscreen",
    }


def inventory_in_profile(environment, demo):
    inputs = {
        "LIDAR": demo / "lidar",
        "PLOTS": demo / "plots.gpkg",
        "STANDS": demo / "stands.gpkg",
        "RADIUS": 11.28,
    }
    return qgis_process(
        "inventory",
        environment,
        RESPONSES="volume",
        OUTPUT=Path("out.gpkg"),
        REPORT=Path("r.html"),
        **inputs,
    )


PLUGINS = Path("home/profiles/default/python/plugins")


@slow
@pytest.mark.parametrize("source", ["zip", "clone"])
def test_the_plugin_runs_in_a_new_profile(source, built, demo):
    environment = without_checkout(os.environ)
    name = "standwise" if source == "zip" else "Standwise-main"
    if source == "zip":
        shutil.unpack_archive(built[0], PLUGINS)
    else:
        subprocess.run(["git", "clone", "--quiet", ROOT, PLUGINS / name], check=True)
    subprocess.run(["qgis_process", "plugins", "enable", name], env=environment, check=True)
    assert inventory_in_profile(environment, demo).returncode == 0
    assert len(read_table("out.gpkg")["volume_mean"]) == 9


def test_the_wheel_gives_the_toolboxs_numbers_without_qgis(built, demo):
    shutil.unpack_archive(built[1], "site", "zip")
    Path("demo").symlink_to(demo)
    run("inventory", **jobs(demo)["inventory"])
    expected = read_table("out.gpkg")
    start = "import sys; sys.modules.update(qgis=None, PyQt5=None)\n"
    end = "\nassert 'site' in sw.__file__"
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    assert len(examples("python")) == 2
    for script in examples("python"):
        subprocess.run([sys.executable, "-c", start + script + end], check=True, env=environment)
        found = read_table("stands.gpkg")
        assert list(found) == list(expected)
        for name, values in expected.items():
            np.testing.assert_array_equal(found[name], values, name)
        Path("stands.gpkg").unlink()
    assert "Stand table" in Path("report.html").read_text()


@slow
def test_installing_the_packages_leaves_numpy_alone(built, demo):
    bare = [name for name in dev.VARIANTS["--oldest"].conda if not name.startswith("geopandas")]
    environment = without_checkout(dev.activated(dev.conda_prefix(bare)))
    environment["XDG_CACHE_HOME"] = str(Path("cache").absolute())
    shutil.unpack_archive(built[0], PLUGINS)
    subprocess.run(["qgis_process", "plugins", "enable", "standwise"], env=environment, check=True)
    assert "lacks: scikit-learn, numba" in inventory_in_profile(environment, demo).stderr
    installed = qgis_process("installpackages", environment)
    assert installed.returncode == 0, installed.stderr
    done = inventory_in_profile(environment, demo)
    assert done.returncode == 0, done.stderr
    assert "Compiling" not in done.stdout
    assert "numpy 1.26" in Path("r.html").read_text()
    assert not list(Path("home").glob("profiles/default/standwise/*/numpy*"))

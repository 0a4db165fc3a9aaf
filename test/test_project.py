"""The layout, and installing."""

import ast
import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from standwise import dev
from standwise.core import __version__
from standwise.test.helpers import ROOT, qgis_process, read_table
from standwise.test.test_manual import documented

slow = pytest.mark.skipif("not config.getoption('slow')", reason="installs packages; give --slow")
SOURCES = [
    path
    for name in ("core", "processing_provider", "algorithms", "ui")
    for path in (ROOT / name).rglob("*.py")
]
FORBIDDEN = {
    "core": ("qgis", "PyQt5", "processing", "processing_provider", "algorithms", "ui"),
    "processing_provider": ("algorithms", "ui"),
    "algorithms": ("ui",),
    "core.lidar": ("core.field", "core.models", "core.areas", "core.geostat", "core.reports"),
    "core.field": ("core.lidar", "core.models", "core.areas", "core.geostat", "core.reports"),
    "core.models": ("core.lidar", "core.field", "core.areas", "core.geostat", "core.reports"),
    "core.areas": ("core.lidar", "core.geostat", "core.reports"),
    "core.geostat": ("core.lidar", "core.areas", "core.reports"),
}


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module_of(path).split(".")[: -node.level] if node.level else []
            yield from (
                ".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names
            )


def test_imports_point_one_way_and_are_relative():
    wrong = [
        (module_of(path), name)
        for path in SOURCES
        for name in imports_of(path)
        for package, others in FORBIDDEN.items()
        if module_of(path).startswith(f"{package}.")
        and any(f"{name}.".startswith(f"{other}.") for other in (*others, "standwise", "PyQt6"))
    ]
    assert wrong == []


def test_docstring_examples():
    modules = [
        importlib.import_module(f"standwise.{module_of(path)}")
        for path in SOURCES
        if ">>>" in path.read_text()
    ]
    results = [doctest.testmod(module) for module in modules]
    assert all(result.attempted and not result.failed for result in results)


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


@slow
@pytest.mark.parametrize("source", ["wheel", "clone"])
def test_core_runs_from_pip(source, built, demo):
    wanted = built[1] if source == "wheel" else "./clone"
    if source == "clone":
        subprocess.run(["git", "clone", "--quiet", ROOT, wanted], check=True)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", "site", wanted],
        check=True,
    )
    Path("demo").symlink_to(demo)
    environment = os.environ | {"PYTHONPATH": str(Path("site").absolute())}
    printed = subprocess.check_output(
        [sys.executable, "-c", documented("python")], text=True, env=environment
    )
    stands = read_table(demo / "stands.gpkg")
    assert float(printed.strip("[]\n")) == pytest.approx(
        stands["true_volume"].mean() * 36, rel=0.15
    )


@slow
def test_installing_the_packages_leaves_numpy_alone(built, demo):
    environment = without_checkout(dev.activated(dev.conda_prefix([*dev.OLDEST, *dev.BASE])))
    shutil.unpack_archive(built[0], PLUGINS)
    subprocess.run(["qgis_process", "plugins", "enable", "standwise"], env=environment, check=True)
    assert "lacks: scikit-learn, numba" in inventory_in_profile(environment, demo).stderr
    installed = qgis_process("installpackages", environment)
    assert installed.returncode == 0, installed.stderr
    done = inventory_in_profile(environment, demo)
    assert done.returncode == 0, done.stderr
    assert "numpy 1.26" in Path("r.html").read_text()
    assert not list(Path("home").glob("profiles/default/standwise/*/numpy*"))


def test_no_sort_leaves_ties_to_the_processor():
    """numpy's default orders ties differently with AVX-512. A sort that may must say why."""
    loose = [
        f"{module_of(path)}:{node.lineno}"
        for path in SOURCES
        for lines in [path.read_text().splitlines()]
        for node in ast.walk(ast.parse("\n".join(lines)))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("argsort", "argpartition")
        and not re.search("kind='(stable|mergesort)'", ast.unparse(node))
        and not re.search('kind="quicksort".*  # ', lines[node.lineno - 1])
    ]
    assert loose == []


def test_proj_never_reaches_the_network():
    from osgeo import osr

    assert not osr.GetPROJEnableNetwork()

"""Rules for the source itself."""

import ast
import doctest
import importlib
import re
from functools import cache

import pytest

from standwise.test.helpers import ROOT, SOURCES

QT = ("qgis", "PyQt5", "PyQt6", "processing")
FORBIDDEN = {
    "core": (*QT, "processing_provider", "algorithms", "ui"),
    "processing_provider": ("algorithms", "ui"),
    "algorithms": ("ui",),
    "core.lidar": ("core.field", "core.models", "core.areas", "core.geostat", "core.reports"),
    "core.field": ("core.lidar", "core.models", "core.areas", "core.geostat", "core.reports"),
    "core.models": ("core.lidar", "core.field", "core.areas", "core.geostat", "core.reports"),
    "core.areas": ("core.lidar", "core.field", "core.geostat", "core.reports"),
    "core.geostat": ("core.lidar", "core.field", "core.areas", "core.reports"),
    "core.reports": ("core.api",),
}


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module_of(path).split(".")[: -node.level] if node.level else []
            yield from (
                ".".join(filter(None, [*base, node.module, alias.name])) for alias in node.names
            )


@cache
def direct_imports():
    return {module_of(path).removesuffix(".__init__"): set(imports_of(path)) for path in SOURCES}


def reached_from(module):
    """Every name that it imports, also through others."""
    graph, found, waiting = direct_imports(), set(), [module]
    while waiting:
        for name in graph.get(waiting.pop(), set()) - found:
            found.add(name)
            waiting += [name, name.rpartition(".")[0]]
    return found


def is_within(name, packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_point_one_way(package):
    modules = [module for module in direct_imports() if is_within(module, [package])]
    assert len(modules) > 5
    wrong = [(m, n) for m in modules for n in reached_from(m) if is_within(n, FORBIDDEN[package])]
    assert wrong == []


def test_imports_are_relative_and_take_qt_from_qgis():
    names = set().union(*direct_imports().values())
    assert [name for name in names if is_within(name, ["standwise", "PyQt5", "PyQt6"])] == []


def test_folders_stay_small_enough_to_take_in():
    assert len(list((ROOT / "core").glob("*.py"))) <= 12
    sizes = {path.parent: len(list(path.parent.glob("*.py"))) for path in ROOT.glob("core/**/*.py")}
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}


def test_docstring_examples():
    modules = [
        importlib.import_module(f"standwise.{module_of(path)}")
        for path in SOURCES
        if ">>>" in path.read_text("utf-8")
    ]
    results = [doctest.testmod(module) for module in modules]
    assert all(result.attempted and not result.failed for result in results)


def test_no_sort_leaves_ties_to_the_processor():
    """numpy's default orders ties differently with AVX-512. A sort that may must say why."""
    loose = [
        f"{module_of(path)}:{node.lineno}"
        for path in SOURCES
        for lines in [path.read_text("utf-8").splitlines()]
        for node in ast.walk(ast.parse("\n".join(lines)))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") in ("argsort", "argpartition")
        and not re.search("kind='(stable|mergesort)'", ast.unparse(node))
        and not re.search('kind="quicksort".*  # ', lines[node.lineno - 1])
    ]
    assert loose == []


def test_no_array_asks_for_pythons_int():
    """With numpy 1.26 on Windows, that has 32 bits."""
    loose = [
        f"{module_of(path)}:{node.lineno}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and re.search(r"^np\.|\.astype$", ast.unparse(node.func))
        for argument in (*node.args, *(keyword.value for keyword in node.keywords))
        if ast.unparse(argument) == "int"
    ]
    assert loose == []


def test_proj_never_reaches_the_network():
    from osgeo import osr

    assert not osr.GetPROJEnableNetwork()

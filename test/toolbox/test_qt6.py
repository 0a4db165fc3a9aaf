"""What can be known without QGIS 4: our names exist in PyQt6, and our enums are scoped."""

import ast
import json
import os
import re
import subprocess
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path

from qgis.core import QgsApplication

from standwise.test.helpers import ROOT, SOURCES
from standwise.test.toolbox.helpers import slow

REMOVED = {"exec_", "desktop", "qApp", "QRegExp", "QDesktopWidget", "setMargin"}


def trees():
    return [ast.parse(path.read_text()) for path in (*SOURCES, *ROOT.glob("*.py"))]


def qt_names():
    """Each module of Qt or QGIS, with a dotted name that we use from it."""
    for tree in trees():
        imported = {
            alias.asname or alias.name: node.module
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis")
            for alias in node.names
        }
        for node in ast.walk(tree):
            parts = (
                ast.unparse(node).split(".")
                if isinstance(node, (ast.Attribute, ast.Name))
                else [""]
            )
            if parts[0] in imported and all(map(str.isidentifier, parts)):
                yield imported[parts[0]], tuple(parts)


def test_enums_are_scoped():
    members = []
    for module, parts in set(qt_names()):
        value = reduce(getattr, parts, import_module(module))
        if type(type(value)).__name__ in ("enumtype", "EnumType", "EnumMeta"):
            members.append(parts)
            assert parts[-2] == type(value).__name__, parts
    assert len(members) > 40


def test_nothing_that_qt6_removed_is_used():
    used = {getattr(n, "attr", getattr(n, "id", "")) for tree in trees() for n in ast.walk(tree)}
    assert not used & REMOVED
    assert [parts for _, parts in qt_names() if parts[0] == "QVariant" and parts[1:]] == []


def test_no_enum_is_taken_for_a_number():
    """Most of PyQt6's are not."""
    calls = [ast.unparse(n) for tree in trees() for n in ast.walk(tree) if isinstance(n, ast.Call)]
    assert [
        c for c in calls if re.match(r"int\((Q[a-zA-Z]+\.|.*([tT]ype|[fF]lags|State)\(\)\)$)", c)
    ] == []


def test_qgis_4_is_offered_only_geotiff():
    provider = QgsApplication.processingRegistry().providerById("standwise")
    formats = provider.supportedOutputRasterLayerFormatAndExtensions()
    assert formats == [("GTiff", "tif"), ("GTiff", "tiff")]


@slow
def test_under_pyqt6_every_name_exists_and_the_windows_open():
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target=qt6", "PyQt6"], check=True
    )
    names = [(m.replace("qgis.PyQt", "PyQt6"), p) for m, p in set(qt_names()) if "PyQt" in m]
    script = """import sys, json, functools, importlib
sys.path.insert(0, "qt6")
for module, parts in json.load(sys.stdin):
    functools.reduce(getattr, parts, importlib.import_module(module))"""
    assert len(names) > 40
    subprocess.run([sys.executable, "-c", script], input=json.dumps(names), text=True, check=True)

    paths = os.pathsep.join([str(Path("qt6").absolute()), os.environ["PYTHONPATH"]])
    environment = {name: value for name, value in os.environ.items() if name != "QT_PLUGIN_PATH"}
    program = [sys.executable, "-m", "standwise.test.toolbox.under_pyqt6"]
    subprocess.run(program, env=environment | {"PYTHONPATH": paths}, check=True)

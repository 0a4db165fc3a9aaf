"""Outputs cost the user nothing else: other layers, earlier results, or colleagues' access."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from osgeo import gdal, ogr

import standwise as sw
from standwise.core import inventory
from standwise.core.runtime import folders, publishing
from standwise.core.runtime.outputs import Outputs
from standwise.core.runtime.spill import SpillStore
from standwise.core.tables.layer import Layer
from standwise.test.helpers import box, files, refused, write_layer, write_raster

windows = pytest.mark.skipif(os.name != "nt", reason="only Windows locks open files")
unix = pytest.mark.skipif(os.name == "nt", reason="needs the permissions of Unix")


def layers_of(path):
    source = ogr.Open(str(path))
    return {layer.GetName(): [row.ExportToJson() for row in layer] for layer in source}


def users_file(demo, name="estate.gpkg"):
    """With two layers of the user's, a saved style, and a raster if the format takes one."""
    gdal.VectorTranslate(name, str(demo / "stands.gpkg"))
    roads = write_layer("roads.gpkg", [box(0, 0, 5, 90)], name=["Route forestière"])
    for layer in ("roads", "layer_styles"):
        gdal.VectorTranslate(name, str(roads), layerName=layer, accessMode="update")
    if name.endswith(".gpkg"):
        photo = write_raster("photo.tif", {"a": np.full((9, 9), 7)})
        options = ["APPEND_SUBDATASET=YES", "RASTER_TABLE=photo"]
        gdal.Translate(name, str(photo), outputType=gdal.GDT_Float32, creationOptions=options)
    return Path(name)


def estimate(demo, **arguments):
    inputs = {"model": demo / "model.swm", "rasters": demo / "metrics.tif"}
    return sw.aoi_variance(**inputs | {"areas": demo / "stands.gpkg"} | arguments)


@pytest.mark.parametrize("name", ["estate.gpkg", "estate.sqlite"])
def test_only_our_layer_is_replaced(demo, name):
    estate = users_file(demo, name)
    theirs = layers_of(estate)
    Layer.of("", {"secret": ["an earlier client"] * 500}).write(estate)
    estimate(demo, output=estate)
    estimate(demo, output=f"alone{estate.suffix}")
    assert layers_of(estate) == theirs | {"estate": layers_of(f"alone{estate.suffix}")["alone"]}
    assert b"an earlier client" not in estate.read_bytes()
    with closing(sqlite3.connect(estate)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if name.endswith(".gpkg"):
            assert database.execute("SELECT count(*) FROM rtree_estate_geom").fetchone() == (9,)
            assert (gdal.Open(f"GPKG:{name}:photo").ReadAsArray() == 7).all()
            package = ogr.Open(name)
            field = next(f for f in package.GetLayer("estate").schema if f.name == "volume_mean")
            assert "m³/ha" in field.GetAlternativeName()


@pytest.mark.parametrize("exists", [False, True])
def test_outputs_share_a_file_but_not_a_table(demo, exists):
    theirs = layers_of(users_file(demo, "e.gpkg")) if exists else {}
    for other in ("e.gpkg", "e.gpkg|layername=E"):
        refused(estimate, "Two outputs are both named", demo=demo, output="e.gpkg", totals=other)
    estimate(demo, output="e.gpkg|layername=Bestände 2027", totals="e.gpkg")
    sizes = {name: len(rows) for name, rows in layers_of("e.gpkg").items() if name not in theirs}
    assert sizes == {"Bestände 2027": 9, "e": 1}


def test_results_may_join_their_inputs_but_not_replace_them(demo):
    estate = users_file(demo)
    theirs = layers_of(estate)
    for areas in (estate, "estate.gpkg|layername=stands"):
        output = "estate.gpkg|layername=Stands"
        refused(estimate, "would replace the input", demo=demo, areas=areas, output=output)
    for _ in range(2):
        estimate(demo, areas="estate.gpkg|layername=stands", output=estate)
    assert layers_of(estate).items() > theirs.items()


def test_what_is_no_layer_of_ours_is_never_replaced(demo):
    users_file(demo)
    before = files()
    for message, outputs in [
        ("no vector layer", {"output": "estate.gpkg|layername=photo"}),
        ("no vector layer", {"output": "estate.gpkg|layername=layer_styles"}),
        ("only tables", {"report": "estate.gpkg"}),
        ("takes no layer name", {"output": "a.shp|layername=b"}),
        ("Two outputs", {"output": "a.shp", "totals": "a.dbf"}),
        ("Two outputs", {"output": "a.json", "totals": "A.json"}),
    ]:
        refused(estimate, message, demo=demo, **outputs)
    assert files() == before


def test_a_workbooks_other_sheets_are_never_lost(demo):
    book = openpyxl.Workbook()
    book.active.append(["plot"])
    book.create_sheet("Prices").append(["spruce", 95])
    book.save("book.xlsx")
    refused(estimate, "would delete its sheets.*Prices", demo=demo, output="book.xlsx")


def test_a_folder_of_results_keeps_the_layers_that_the_user_added():
    sw.demo_data("demo", size=300)
    Layer.of("", {"note": ["mine"]}).write("demo/stands.gpkg|layername=notes")
    sw.demo_data("demo", size=300, seed=2)
    sw.demo_data("fresh", size=300, seed=2)
    found = layers_of("demo/stands.gpkg")
    assert (len(found.pop("notes")), found) == (1, layers_of("fresh/stands.gpkg"))


def refused_before_the_work(demo, message, **outputs):
    heard = []
    run = sw.Run(on_progress=heard.append)
    refused(estimate, message, demo=demo, run=run, **outputs)
    assert heard == []


@contextmanager
def in_another_program(path, statement):
    script = f"""import sqlite3, sys
rows = sqlite3.connect({str(path)!r}).execute({statement!r})
print(flush=True)
sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        assert process.stdout.readline()
        yield


@pytest.mark.parametrize("statement", ["BEGIN IMMEDIATE", "SELECT * FROM stands"])
def test_a_locked_database_is_found_at_the_start(demo, statement):
    with (
        in_another_program(users_file(demo), statement),
        gdal.config_option("SQLITE_BUSY_TIMEOUT", "50"),
    ):
        refused_before_the_work(demo, "Cannot write into .*estate.gpkg", output="estate.gpkg")


@windows
@pytest.mark.parametrize(("output", "opened"), [("a.geojson", "a.geojson"), ("a.shp", "a.dbf")])
def test_an_open_file_is_found_at_the_start(demo, output, opened):
    estimate(demo, output=output)
    with Path(opened).open("rb"):
        refused_before_the_work(
            demo, f"Cannot replace .*{opened}.*open in a program", output=output
        )


@windows
def test_an_open_geopackage_takes_a_layer(demo):
    shown = ogr.Open(str(users_file(demo)))
    estimate(demo, output="estate.gpkg")
    assert len(layers_of("estate.gpkg")) == shown.GetLayerCount() + 1


@pytest.mark.parametrize("estate", ["estate.gpkg", "estate.sqlite"])
@pytest.mark.parametrize("failing", range(5))
def test_publishing_is_all_or_nothing(demo, estate, failing, monkeypatch):
    """Whichever move fails: of the three earlier files, or of the two new ones."""
    Layer.of("", {"earlier": [1, 2]}).write(users_file(demo, estate))
    for name in ("totals.geojson", "report.html", "report.html.aux.xml"):
        Path(name).write_text("earlier")
    before, moves, move = files(), [], publishing._move

    def fail_once(source, target):
        moves.append(source)
        if len(moves) == failing + 1:
            raise PermissionError(13, "Permission denied")
        move(source, target)

    monkeypatch.setattr(publishing, "_move", fail_once)
    outputs = {"output": estate, "totals": "totals.geojson", "report": "report.html"}
    refused(estimate, "Cannot replace", demo=demo, **outputs)
    assert files() == before


def test_a_failed_commit_puts_the_other_files_back(demo):
    users_file(demo)
    Path("report.html").write_text("earlier")
    before, put = files(), publishing._Swaps.put
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:

        def put_as_a_reader_comes(swaps, moves):
            put(swaps, moves)
            stack.enter_context(in_another_program("estate.gpkg", "SELECT * FROM stands"))

        patch.setattr(publishing._Swaps, "put", put_as_a_reader_comes)
        stack.enter_context(gdal.config_option("SQLITE_BUSY_TIMEOUT", "50"))
        refused(
            estimate, "Cannot write into", demo=demo, output="estate.gpkg", report="report.html"
        )
    assert files() == before


def test_outputs_never_pass_through_a_private_folder(monkeypatch):
    """On Windows, a file keeps the access list of the folder that it was made in."""
    modes, mkdir = [], os.mkdir
    monkeypatch.setattr(
        os, "mkdir", lambda path, mode=0o777: modes.append(mode) or mkdir(path, mode)
    )
    Layer.of("", {"a": [1]}).write("shared/a.gpkg")
    assert set(modes) == {0o777}


@unix
def test_results_have_their_folders_usual_permissions():
    Path("usual").touch()
    sw.demo_data("demo", size=300)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in Path("demo").rglob("*.la*")}
    assert modes == {stat.S_IMODE(Path("usual").stat().st_mode)}


def test_a_folder_that_refuses_is_tried_once(monkeypatch):
    tries = []

    def refuse(path, _mode=0):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", refuse)
    with pytest.raises(sw.StandwiseError, match=r"Cannot write in .*Access is denied"):
        Outputs().file("a.csv")
    assert len(tries) <= 2


@pytest.fixture
def temporary(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("temp")))
    return folder


def small_inventory(demo, **arguments):
    plots = {"plots": demo / "plots.gpkg", "radius": 11.28, "responses": "volume"}
    return sw.inventory(demo / "lidar", method="ols", **plots | arguments)


@pytest.mark.parametrize("outputs", [{}, {"metric_grid": "grid.tif"}])
def test_a_failure_with_the_metrics_open_names_its_cause(demo, temporary, outputs, monkeypatch):
    def fail(_model, rasters, *_rest, **_keywords):
        opened = inventory.Stack(rasters)
        raise sw.StandwiseError(f"The cause, with {len(opened.bands)} bands open.")

    monkeypatch.setattr(inventory, "write_map", fail)
    refused(small_inventory, "^The cause", demo=demo, **outputs)
    assert list(temporary.iterdir()) == []


def test_results_hold_no_file_open(demo):
    for name in ("metrics.tif", "stands.gpkg", "model.swm"):
        shutil.copy(demo / name, name)
    kept = [
        estimate(Path(), output="a.gpkg", report="a.html"),
        sw.k_study("model.swm", "metrics.tif", "stands.gpkg", report="k.html"),
        sw.predict_map("model.swm", "metrics.tif", output="map.tif"),
        small_inventory(demo, map="m.tif", metric_grid="g.tif", report="i.html"),
    ]
    assert all(map(repr, kept))
    for path in Path().iterdir():
        path.unlink()


def test_a_full_temporary_folder_is_named(demo, temporary, monkeypatch):
    def fail(*_arguments, **_keywords):
        raise OSError("TIFFAppendToStrip:Write error")

    monkeypatch.setattr(folders, "_FULL_BYTES", shutil.disk_usage(temporary).total + 1)
    monkeypatch.setattr(inventory.GridJob, "write", fail)
    monkeypatch.setattr(np, "save", fail)
    refused(small_inventory, "^The disk of the temporary folder .* is full.*again.$", demo=demo)
    with closing(SpillStore(0)) as store, pytest.raises(sw.StandwiseError, match="temporary"):
        store.add("key", np.ones(9))
    assert list(temporary.iterdir()) == []

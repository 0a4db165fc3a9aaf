"""The Python API: its inputs, its results, and what it refuses."""

import datetime
import gc
import inspect
import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from osgeo import gdal, ogr

import standwise as sw
from standwise.core.areas.estate import Estate
from standwise.core.areas.estimates import estimate
from standwise.core.models.modelfile import load_model
from standwise.core.tables.files.reading import read_layer
from standwise.test.helpers import read_frame, read_raster, read_table, refused
from standwise.test.jobs import FUNCTIONS, call, jobs


@pytest.fixture(scope="module")
def done(demo):
    plots, stands = demo / "plots.gpkg", demo / "stands.gpkg"
    return sw.inventory(demo / "lidar", plots, radius=11.28, responses="volume", stands=stands)


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_parameter_is_described(function):
    described = " ".join(function.__doc__.partition("Args:")[2].split())
    for name in inspect.signature(function).parameters:
        text = described.partition(f"{name}: ")[2]
        assert re.match(r"[^:]{12}", text), name
        assert not text.startswith(("From ", "Choose from")), name
    assert function.__name__ in sw.__doc__


def test_frames_give_what_paths_give(done, demo):
    plots = read_frame(demo / "plots.gpkg").set_index("plot_id")
    stands = read_frame(demo / "stands.gpkg").to_crs(4326)
    other = sw.inventory(demo / "lidar", plots, radius=11.28, responses=["volume"], stands=stands)
    frame = other.stands.to_geopandas()
    np.testing.assert_allclose(frame["volume_mean"], done.stands["volume_mean"], 1e-4, 1e-2)
    assert frame.crs == stands.crs
    assert frame.geom_equals(stands).all()
    assert list(other.totals.to_pandas()["level"]) == ["estate"]


def test_a_dataframe_with_gaps_trains_a_model():
    a = np.arange(20.0)
    plots = pd.DataFrame({"a": a, "v": pd.array([None, *(3 * a[1:] + 5)], "Float64")})
    trained = sw.train_model(plots, responses="v", predictors="a", method="ols")
    assert trained.scores["n"].tolist() == [19]
    np.testing.assert_allclose(
        load_model(trained.write("m.swm")).predict(np.array([[10.0]])), [[35]]
    )


def test_outputs_can_be_saved_afterwards(done):
    done.stands.write("stands.xlsx")
    np.testing.assert_allclose(read_table("stands.xlsx")["volume_mean"], done.stands["volume_mean"])
    saved = read_raster(done.map.write("map.tif"))
    assert list(saved) == done.map.bands
    np.testing.assert_array_equal(saved["volume"], done.map.read("volume"))
    assert "standwise.inventory" in done.report("r.html").read_text("utf-8")
    refused(done.stands.write, "No format has the ending", path="stands.docx")


def test_a_temporary_raster_lasts_as_long_as_its_result(demo):
    grid = sw.grid_metrics(demo / "lidar/tile_0_0.laz", metrics="zmax").output
    path = Path(grid)
    gc.collect()
    assert path.exists()
    del grid
    gc.collect()
    assert not path.parent.exists()


def test_results_print_as_tables_in_which_text_stays_text(done):
    assert "S01" in repr(done)
    assert "Held-out RMSE: volume" in repr(done)
    plots = {"id": ["<b>x</b>"], "h": [20], "age": [20]}
    shown = sw.site_index_from_height(plots, height="h", age="age", b=0.05, c=2)._repr_html_()
    assert "<table" in shown
    assert "&lt;b&gt;x" in shown


def test_findings_reach_the_result_and_logging(demo, caplog):
    with caplog.at_level(logging.WARNING, "standwise"):
        found = sw.plot_metrics(demo / "lidar/tile_0_0.laz", demo / "plots.gpkg", radius=11.28)
    (finding,) = [each for each in found.findings if each.severity == "warning"]
    assert caplog.messages == [str(finding)]
    assert (finding.subject, bool(finding.advice)) == ("plots", True)
    assert set(finding.items) == set(found.output["plot_id"][found.output["status"] != "ok"])


@pytest.mark.parametrize("name", ["inventory", "checklidar", "gridmetrics", "aoivariance"])
def test_clean_data_raises_no_warning(name, demo):
    assert [f for f in call(name, jobs(demo)[name]).findings if f.severity == "warning"] == []


def test_a_run_follows_and_cancels(demo):
    shares = []
    sw.grid_metrics(demo / "lidar", run=sw.Run(on_progress=shares.append))
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(sw.Cancelled):
        sw.grid_metrics(demo / "lidar", output="out.tif", run=sw.Run(is_cancelled=lambda: True))
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        (
            "gridmetrics",
            {"CELL_SIZE": -1},
            "CELL_SIZE is '-1'. It must be a number from 0.1 to 500",
        ),
        ("gridmetrics", {"LIDAR": 7}, "LIDAR is a int"),
        ("gridmetrics", {"OUTPUT": "out.png"}, r"\.tif"),
        ("plotmetrics", {"RADIUS": np.nan}, "RADIUS is 'nan'"),
        ("plotmetrics", {"PLOTS": "nowhere.gpkg"}, "does not exist"),
        ("trainmodel", {"K": 2.5}, "whole number"),
        ("trainmodel", {"PLOTS": [1, 2]}, "must be a path, a DataFrame"),
        ("aoivariance", {"K": 1}, "from 2 to 50"),
        ("predictmap", {"MODEL": None}, "MODEL must be given"),
    ],
)
def test_arguments_are_checked(name, changes, message, demo):
    refused(call, message, name=name, parameters=jobs(demo)[name] | changes)


def test_a_misspelt_keyword_is_named(demo):
    with pytest.raises(TypeError, match=r"no parameter raduis.*radius"):
        sw.plot_metrics(demo / "lidar", demo / "plots.gpkg", raduis=10)


def test_no_kernel_reads_more_neighbours_than_were_found(demo):
    stands = read_layer(demo / "stands.gpkg", sw.Run()).shapes
    estate = Estate(load_model(demo / "model.swm"), [demo / "metrics.tif"], stands)
    refused(estimate, "only 5 neighbours were found", estate=estate, k=10)


def test_users_columns_keep_their_types_and_values():
    plots = pd.DataFrame(
        {
            "name": ["Forêt", None],
            "count": pd.array([2**40, None], "Int64"),
            "marked": [True, False],
            "visited": [datetime.date(2026, 5, 17), None],
            "h": [20.5, 21],
            "age": [20, 20],
        }
    )
    curve = {"height": "h", "age": "age", "b": 0.05, "c": 2}
    sw.site_index_from_height(plots, output="first.gpkg", **curve)
    sw.site_index_from_height("first.gpkg", output="second.gpkg", **curve)
    source = ogr.Open("second.gpkg")
    first, second = (list(feature.items().values())[:4] for feature in source.GetLayer())
    assert first == ["Forêt", 2**40, True, "2026/05/17"]
    assert second == [None, None, False, None]


def test_a_files_layer_is_chosen_by_name(demo):
    for name in ("plots", "stands"):
        mode = "update" if name == "stands" else None
        gdal.VectorTranslate("both.gpkg", str(demo / f"{name}.gpkg"), accessMode=mode)
    parameters = jobs(demo)["aoivariance"]
    assert (
        len(call("aoivariance", parameters | {"AREAS": "both.gpkg|layername=stands"}).stands) == 9
    )
    wrong = parameters | {"AREAS": "both.gpkg|layername=x"}
    refused(call, "It has: plots, stands", name="aoivariance", parameters=wrong)

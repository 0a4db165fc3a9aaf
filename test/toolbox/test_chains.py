"""The whole job through qgis_process, and the modeler chains."""

import json
from pathlib import Path

import numpy as np
import pytest

from standwise.test.helpers import ROOT, box, read_raster, read_table, write_layer, write_raster
from standwise.test.toolbox.helpers import qgis_process, refused, run


@pytest.fixture
def inputs(demo):
    layers = {"LIDAR": demo / "lidar", "PLOTS": demo / "plots.gpkg", "STANDS": demo / "stands.gpkg"}
    return {**layers, "RADIUS": 11.28, "RESPONSES": ["volume"], "SIZES": ["qmd"]}


def test_it_equals_its_steps_and_their_chain(inputs, demo):
    run("inventory", OUTPUT=Path("whole.gpkg"), **inputs)
    grid = {"RASTERS": Path("grid.tif"), "PARTS": Path("parts.gpkg")}
    run(
        "gridmetrics",
        LIDAR=inputs["LIDAR"],
        STANDS=inputs["STANDS"],
        OUTPUT=grid["RASTERS"],
        PARTS=grid["PARTS"],
    )
    run(
        "aoivariance",
        MODEL=demo / "model.swm",
        AREAS=inputs["STANDS"],
        OUTPUT=Path("steps.gpkg"),
        **grid,
    )
    outputs = {
        "scores": Path("s.csv"),
        "map": Path("m.tif"),
        "estimates": Path("chain.gpkg"),
        "report": Path("r.html"),
    }
    done = qgis_process(str(ROOT / "chains/inventorychain.model3"), **inputs, **outputs)
    assert done.returncode == 0, done.stderr
    for other in ("whole.gpkg", "chain.gpkg"):
        for name, values in read_table("steps.gpkg").items():
            if values.dtype == object:
                assert list(read_table(other)[name]) == list(values)
            else:
                np.testing.assert_allclose(read_table(other)[name], values, 1e-12, err_msg=name)


def test_not_forest_is_a_qgis_expression_and_stands_are_optional(inputs):
    inputs |= {"METHOD": "ols", "TOTALS": Path("totals.gpkg")}
    run("inventory", NOT_FOREST="\"land_use\" ILIKE 'CLEAR%'", OUTPUT=Path("out.gpkg"), **inputs)
    found = read_table("out.gpkg")
    assert list(found["status"] == "not forest") == list(found["land_use"] == "clear-cut")
    assert read_table("totals.gpkg")["net_ha"][0] < 35
    for text, message in (("$area < 500", "only fields"), ("kind = 'lake'", "kind")):
        refused("inventory", message, NOT_FOREST=text, **inputs)
    run("inventory", MAP=Path("map.tif"), **inputs | {"STANDS": None})
    assert read_table("totals.gpkg")["net_ha"][0] == pytest.approx(36)


def test_the_sample_size_chain(inputs):
    del inputs["STANDS"], inputs["SIZES"]
    done = qgis_process(
        "samplesizechain", DRAWS=2, accuracy=Path("a.gpkg"), report=Path("r.html"), **inputs
    )
    assert done.returncode == 0, done.stderr
    assert len(set(read_table("a.gpkg")["method"])) == 10


def test_the_site_index_chain_derives_slope_and_aspect():
    random, (rows, columns) = np.random.default_rng(1), np.indices((40, 40))
    dem = 200 + 30 * np.sin(columns / 3) * (rows > 3) + 20 * np.sin(rows / 4) * (rows > 3)
    south, east = np.gradient(dem)
    northness = south / np.maximum(np.hypot(east, south), 1e-9)
    cells = random.choice(1600, 90, replace=False)
    x, y = (
        axis.ravel()[cells] for axis in read_raster(write_raster("dem.tif", {"": dem})).centres()
    )
    plots = write_layer(
        "p.gpkg",
        [f"POINT({a} {b})" for a, b in zip(x, y, strict=True)],
        si=(25 + 4 * northness).ravel()[cells],
    )
    inputs = {
        "POINTS": plots,
        "RESPONSE": "si",
        "DEM": Path("dem.tif"),
        "RASTERS": [write_raster("rain.tif", {"": random.random((40, 40))})],
    }
    done = qgis_process(
        "siteindexchain", map=Path("si.tif"), scores=Path("s.gpkg"), report=Path("r.html"), **inputs
    )
    assert done.returncode == 0, done.stderr
    prediction = read_raster("si.tif")["prediction"]
    assert np.isfinite(prediction).all()
    assert np.corrcoef(prediction.ravel(), northness.ravel())[0, 1] > 0.95


def test_bad_input_exits_non_zero_and_leaves_nothing(inputs):
    outputs = {
        "OUTPUT": Path("new/out.gpkg"),
        "MAP": Path("new/map.tif"),
        "REPORT": Path("new/r.html"),
    }
    done = qgis_process("inventory", **inputs | {"RESPONSES": "vol"}, **outputs)
    assert done.returncode != 0
    assert "has no field 'vol'" in done.stderr + done.stdout
    assert not Path("new").exists()
    refused(
        "inventory",
        "No stand touches the lidar",
        **inputs | {"STANDS": write_layer("far.gpkg", [box(0, 0, 9, 9)])},
        **outputs,
    )
    refused(
        "inventory", "RESPONSES or SIZES", **inputs | {"RESPONSES": None, "SIZES": None}, **outputs
    )
    refused("inventory", "Two outputs", **inputs, **outputs, TOTALS=outputs["OUTPUT"])


def test_qgis_process_prints_clean_json(inputs):
    done = qgis_process("inventory", OUTPUT=Path("out.csv"), **inputs)
    assert json.loads(done.stdout)["results"] == {"OUTPUT": str(Path("out.csv").absolute())}

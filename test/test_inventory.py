"""The whole job, and the modeler chains."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from osgeo import ogr

from standwise.core.lidar.engine import scheduler
from standwise.core.models.modelfile import load_model
from standwise.test.helpers import (
    DATA,
    ROOT,
    box,
    needs_shared,
    qgis_process,
    read_raster,
    read_table,
    refused,
    run,
    write_layer,
    write_raster,
)


@pytest.fixture
def inputs(demo):
    layers = {"LIDAR": demo / "lidar", "PLOTS": demo / "plots.gpkg", "STANDS": demo / "stands.gpkg"}
    return {**layers, "RADIUS": 11.28, "RESPONSES": ["volume"], "SIZES": ["qmd"]}


def test_the_demo_against_its_truth(inputs, demo, monkeypatch):
    reads, read_records = Counter(), scheduler.read_records
    monkeypatch.setattr(
        scheduler,
        "read_records",
        lambda tile, fields: reads.update([tile.name]) or read_records(tile, fields),
    )
    outputs = {
        "OUTPUT": Path("out.gpkg"),
        "MAP": Path("map.tif"),
        "MODEL": Path("m.swm"),
        "REPORT": Path("r.html"),
        "TOTALS": Path("t.gpkg"),
    }
    run("inventory", **inputs, **outputs)
    assert list(reads.values()) == [1] * 4
    found, mapped = read_table("out.gpkg"), read_raster("map.tif")
    assert read_table("t.gpkg")["volume_total"][-1] == pytest.approx(
        found["true_volume"] @ found["area_ha"], rel=0.1
    )
    assert (
        np.mean(
            (found["volume_lo"] <= found["true_volume"])
            & (found["true_volume"] <= found["volume_hi"])
        )
        > 0.85
    )
    assert (read_table(demo / "plots.gpkg")["volume"] > 0).all()
    stands = ogr.Open(str(demo / "stands.gpkg"))
    cuts = [
        feature.geometry().Buffer(-20)
        for feature in stands.GetLayer()
        if feature["land_use"] == "clear-cut"
    ]
    centres = [
        ogr.CreateGeometryFromWkt(f"POINT({x} {y})")
        for x, y in zip(*(axis.ravel() for axis in mapped.centres()), strict=True)
    ]
    inside = np.array([any(cut.Contains(centre) for cut in cuts) for centre in centres])
    assert inside.sum() > 30
    assert (mapped["volume"].ravel()[inside] == 0).all()
    assert np.isnan(mapped["qmd"].ravel()[inside]).all()
    report = Path("r.html").read_text()
    assert all(
        text in report
        for text in ("Data used", "Stand table", "S09", "No plot was left out", "RADIUS")
    )
    assert report.count("<img") == report.count('src="data:') == 3


def test_it_equals_its_steps_and_their_chain(inputs, demo):
    run("inventory", OUTPUT=Path("whole.gpkg"), **inputs)
    run(
        "aoivariance",
        MODEL=demo / "model.swm",
        RASTERS=demo / "metrics.tif",
        AREAS=inputs["STANDS"],
        OUTPUT=Path("steps.gpkg"),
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
            np.testing.assert_array_equal(read_table(other)[name], values, name)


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


def test_other_rasters_join_the_metrics(inputs, demo):
    run(
        "stackpredictors",
        RASTERS=demo / "metrics.tif",
        POLYGONS=inputs["STANDS"],
        FIELDS="age",
        OUTPUT=Path("all.tif"),
    )
    bands = read_raster("all.tif")
    age = write_raster(
        "age.tif",
        {"": np.kron(bands["age"], np.ones((2, 2)))},
        10,
        bands.transform[0],
        bands.transform[3],
        "EPSG:2157",
    )
    run("inventory", RASTERS=age, MODEL=Path("m.swm"), OUTPUT=Path("out.gpkg"), **inputs)
    assert load_model("m.swm").plots.predictors[-1].name == "age"
    found = read_table("out.gpkg")
    assert found["volume_mean"] @ found["area_ha"] == pytest.approx(
        found["true_volume"] @ found["area_ha"], rel=0.1
    )


def test_plots_off_the_lidar_are_named_and_stands_there_get_a_row(inputs, demo):
    inputs["LIDAR"] = sorted((demo / "lidar").iterdir())[:3]
    run("inventory", OUTPUT=Path("out.gpkg"), REPORT=Path("r.html"), **inputs)
    assert {"ok", "partial", "outside"} == set(read_table("out.gpkg")["status"])
    assert "<td>outside the lidar</td>" in Path("r.html").read_text()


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


def test_the_demo_data_is_the_same_for_a_seed():
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        run("demodata", SIZE=300, SEED=seed, OUTPUT=Path(name))
    first, again, other = (Path(name, "lidar/tile_0_0.laz").read_bytes() for name in "abc")
    assert first == again != other


@needs_shared
def test_quatre_montagnes_from_raw_clips():
    folder = DATA / "quatre_montagnes"
    stands = run(
        "native:buffer", INPUT=folder / "plots.gpkg", DISTANCE=15, OUTPUT=Path("stands.gpkg")
    )["OUTPUT"]
    inputs = {
        "LIDAR": folder / "plots_raw",
        "PLOTS": folder / "plots.gpkg",
        "RADIUS": 15,
        "GROUP": "cluster_id",
    }
    run(
        "inventory",
        RESPONSES="G_m2_ha",
        STANDS=stands,
        OUTPUT=Path("out.gpkg"),
        MODEL=Path("m.swm"),
        REPORT=Path("r.html"),
        **inputs,
    )
    (scores,), found = load_model("m.swm").scores(), read_table("out.gpkg")
    assert scores.n == len(found["status"]) == 96
    assert scores.rmse_pct <= 26
    assert found["G_m2_ha_mean"].mean() == pytest.approx(found["G_m2_ha"].mean(), rel=0.15)

"""The whole job, and the modeler chains."""

from pathlib import Path

import numpy as np
import pytest
from osgeo import ogr

import standwise as sw
from standwise.core.models.modelfile import load_model
from standwise.test.helpers import (
    DATA,
    needs_shared,
    read_frame,
    read_raster,
    read_table,
    write_raster,
)


@pytest.fixture
def inputs(demo):
    layers = {"lidar": demo / "lidar", "plots": demo / "plots.gpkg", "stands": demo / "stands.gpkg"}
    return {**layers, "radius": 11.28, "responses": ["volume"], "sizes": ["qmd"]}


def test_the_demo_against_its_truth(inputs, demo, reads):
    outputs = {
        "output": "out.gpkg",
        "map": "map.tif",
        "model": "m.swm",
        "report": "r.html",
        "totals": "t.gpkg",
    }
    sw.inventory(**inputs, **outputs)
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
    report = Path("r.html").read_text("utf-8")
    assert all(
        text in report
        for text in ("Data used", "Stand table", "S09", "No plot was left out", "RADIUS")
    )
    assert report.count("<img") == report.count('src="data:') == 5


def test_other_rasters_join_the_metrics(inputs, demo):
    sw.stack_predictors(
        rasters=demo / "metrics.tif",
        polygons=inputs["stands"],
        fields="age",
        output="all.tif",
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
    sw.inventory(rasters=age, model="m.swm", output="out.gpkg", **inputs)
    assert load_model("m.swm").plots.predictors[-1].name == "age"
    found = read_table("out.gpkg")
    assert found["volume_mean"] @ found["area_ha"] == pytest.approx(
        found["true_volume"] @ found["area_ha"], rel=0.1
    )


def test_plots_off_the_lidar_are_named_and_stands_there_get_a_row(inputs, demo):
    inputs["lidar"] = sorted((demo / "lidar").iterdir())[:3]
    sw.inventory(output="out.gpkg", report="r.html", **inputs)
    assert {"ok", "partial", "outside"} <= set(
        ", ".join(read_table("out.gpkg")["status"]).split(", ")
    )
    assert "<td>outside the lidar</td>" in Path("r.html").read_text("utf-8")


def test_the_demo_data_is_the_same_for_a_seed():
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        sw.demo_data(size=300, seed=seed, output=Path(name))
    first, again, other = (Path(name, "lidar/tile_0_0.laz").read_bytes() for name in "abc")
    assert first == again != other


@needs_shared
def test_quatre_montagnes_from_raw_clips():
    folder = DATA / "quatre_montagnes"
    plots = read_frame(folder / "plots.gpkg")
    stands = plots.set_geometry(plots.buffer(15))
    inputs = {
        "lidar": folder / "plots_raw",
        "plots": folder / "plots.gpkg",
        "radius": 15,
        "group": "cluster_id",
    }
    sw.inventory(
        responses="G_m2_ha",
        stands=stands,
        output="out.gpkg",
        model="m.swm",
        report="r.html",
        **inputs,
    )
    (scores,), found = load_model("m.swm").scores(), read_table("out.gpkg")
    assert scores.n == len(found["status"]) == 96
    assert scores.rmse_pct <= 26
    assert found["G_m2_ha_mean"].mean() == pytest.approx(found["G_m2_ha"].mean(), rel=0.15)

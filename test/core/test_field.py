"""Tree lists, plot design, predictors from rasters, and site curves."""

from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal

import standwise as sw
from standwise.core.field.heights import filled_heights
from standwise.test.helpers import (
    DATA,
    X0,
    Y0,
    box,
    needs_shared,
    points,
    read_csv,
    read_raster,
    read_table,
    refused,
    write_csv,
    write_layer,
    write_raster,
)

DBH, HEIGHT = np.array([40.0, 30, 20, 10, 5]), np.array([30.0, 26, 20, 12, 6])
BASAL = np.pi * (DBH / 200) ** 2


@pytest.fixture
def inputs():
    trees = write_csv(
        "trees.csv",
        plot=[7] * 5,
        d=DBH,
        h=HEIGHT,
        sp=["SS", "SS", "Scots pine", "SS", "SS"],
        alive=[1, 1, 0, 1, 1],
    )
    plots = write_csv("plots.csv", plot=["007", "8"], m2=[250, 250], slope=[60, 0])
    return {
        "trees": trees,
        "plots": plots,
        "plot_id": "plot",
        "dbh": "d",
        "height": "h",
        "output": "out.gpkg",
    }


def compiled(inputs, **parameters):
    sw.compile_plots(**(inputs | parameters))
    return read_table("out.gpkg")


def test_a_plot_worked_out_on_paper(inputs):
    found = compiled(
        inputs, area_field="m2", min_dbh=7, species="sp", volume="form-factor", coefficients=0.5
    )
    expected = {
        "trees": 4,
        "stems": 160,
        "basal_area": 3 * np.pi,
        "qmd": 750**0.5,
        "top_height": (30 * 40 + 26 * 40 + 20 * 20) / 100,
    }
    expected |= {
        "lorey_height": 80_600 / 3000,
        "volume": 40.3 * np.pi,
        "stems_ss": 120,
        "volume_scots_pine": 4 * np.pi,
    }
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)
    assert list(found["plot"]) == ["007", "8"]
    treeless = {name: values[1] for name, values in list(found.items())[3:]}
    assert {v for name, v in treeless.items() if name.startswith(("stems", "basal", "vol"))} == {0}
    assert np.isnan([treeless[name] for name in ("qmd", "top_height", "lorey_height_ss")]).all()


@pytest.mark.parametrize(
    ("design", "stems"),
    [
        ({"radius": 10}, [100 / np.pi] * 5),
        ({"nested": "7:5, 20:10"}, [100 / np.pi] * 3 + [400 / np.pi, 0]),
        ({"baf": 2}, 2 / BASAL),
        ({"area_field": "m2", "slope_field": "slope"}, [80] * 5),
        (
            {"area_field": "m2", "slope_field": "slope", "slope_unit": "percent"},
            [40 * 1.36**0.5] * 5,
        ),
        (
            {"area_field": "m2", "filter": lambda trees: (trees["alive"] == 1) & (trees["d"] > 9)},
            [40, 40, 0, 40, 0],
        ),
        ({"area_field": "m2", "count": "alive"}, [40, 40, 0, 40, 40]),
    ],
)
def test_plot_designs(inputs, design, stems):
    found = compiled(inputs, **design)
    assert (found["stems"][0], found["basal_area"][0]) == pytest.approx((sum(stems), BASAL @ stems))


def test_volume_equations(inputs):
    inputs |= {"area_field": "m2", "species": "sp"}
    expected = 40 * np.exp(-10) * DBH**1.9 @ HEIGHT**1.1
    table = write_csv("c.csv", Species=["ss", "*"], b0=[-10, -10], b1=[1.9, 1.9], b2=[1.1, 1.1])
    assert compiled(inputs, volume="schumacher-hall", coefficient_table=table)["volume"][
        0
    ] == pytest.approx(expected)
    assert compiled(
        inputs,
        volume="expression",
        expression=lambda trees, _, h: np.exp(-10) * trees["d"] ** 1.9 * h**1.1,
    )["volume"][0] == pytest.approx(expected)
    # The spruces' own tariffs are 45, 42 and 25, so the stand's is 37.
    slope = 0.315049301 * (37 - 0.138763302)
    tariff = 40 * (3 * (0.0360541 * 37 - 0.118288 * slope) + slope * BASAL[[0, 1, 3]].sum())
    assert compiled(inputs, volume="tariff", min_dbh=7)["volume_ss"][0] == pytest.approx(tariff)


def test_other_units_give_the_same(inputs):
    metric = compiled(inputs, radius=10)
    trees = write_csv("us.csv", plot=["7.0"] * 5, d=DBH / 2.54, h=HEIGHT / 0.3048)
    other = compiled(inputs, trees=trees, radius=10, dbh_unit="in", height_unit="ft")
    assert [other[name][0] for name in ("basal_area", "top_height")] == pytest.approx(
        [metric[name][0] for name in ("basal_area", "top_height")]
    )


@pytest.mark.parametrize(
    ("trees", "more", "message"),
    [
        ({"d": DBH * 10}, {}, "read as cm.*median of 200 cm"),
        ({}, {"dbh_unit": "mm"}, "times as tall as they are thick"),
        ({"h": HEIGHT * 10}, {}, "is impossible: rows 1, 2, 3"),
        ({"d": [40, "thirty", 20, 10, 5]}, {}, "'thirty' in the field d, row 2 .line 3.*no"),
        ({"plot": [7, 7, 9, 7, "x"]}, {}, "'9' in row 3 .*'x' in row 5"),
        ({"sp": ["SS", "oak", "SS", "oak", "SS"]}, {"volume": "tariff"}, "species 'oak' in row 2"),
        ({}, {"volume": "expression", "expression": lambda _, d, h: d**2 * h / 25}, "must give m³"),
        ({}, {"volume": "expression", "expression": "@dbh"}, "In Python, EXPRESSION is a function"),
        ({}, {"baf": 2}, "exactly one way"),
    ],
)
def test_bad_tree_lists_name_their_rows(inputs, trees, more, message):
    write_csv("trees.csv", **({"plot": [7] * 5, "d": DBH, "h": HEIGHT, "sp": ["SS"] * 5} | trees))
    refused(sw.compile_plots, message, **inputs, radius=10, species="sp", **more)


def test_ambiguous_plot_ids_stop(inputs):
    write_csv("plots.csv", plot=["007", "07"])
    refused(sw.compile_plots, "7 could be any of the plots 007, 07", radius=10, **inputs)


@pytest.mark.parametrize("model", ["log", "naslund"])
def test_missing_heights_follow_species_and_plot(model):
    dbh = np.tile(np.linspace(10, 50, 12), 4)
    species = np.repeat([0, 1, 0, 1], 12)
    plot = np.repeat([0, 1], 24)
    curve = 30 * np.exp(-12 / dbh) if model == "log" else 1.3 + (dbh / (1.5 + 0.18 * dbh)) ** 2
    truth = curve * np.where(species, 0.7, 1) * np.where(plot, 1.2, 1)
    found = filled_heights(dbh, np.where(np.arange(48) % 2, np.nan, truth), species, plot, model)
    np.testing.assert_allclose(found.values, truth, rtol=0.015)


def test_the_demos_tree_list_gives_its_plots(demo):
    inputs = {
        "trees": demo / "trees.csv",
        "plots": demo / "plots.gpkg",
        "plot_id": "plot_id",
        "dbh": "dbh_cm",
        "height": "height_m",
    }
    found = compiled(
        inputs,
        radius_field="radius",
        volume="form-factor",
        coefficients="0.48",
        output="out.gpkg",
    )
    assert found["basal_area"] == pytest.approx(found["basal_area_in"], rel=1e-3)
    assert found["volume"].mean() == pytest.approx(found["volume_in"].mean(), rel=0.03)


@needs_shared
def test_quatre_montagnes_basal_area():
    folder = DATA / "quatre_montagnes"

    def inside(trees):
        distance = trees["ground_dist_m"] * np.cos(trees["slope_gr"] * np.pi / 200)
        return np.isin(trees["state"], (1, 2)) & (distance + trees["dbh_cm"] / 200 <= 15)

    inputs = {
        "trees": folder / "trees.csv",
        "plots": folder / "plots.gpkg",
        "plot_id": "plot_id",
        "dbh": "dbh_cm",
    }
    found = compiled(
        inputs,
        height="height_m",
        species="species",
        min_dbh=7.5,
        radius=15,
        filter=inside,
        output="out.gpkg",
    )
    assert np.sum(np.abs(found["basal_area"] - found["G_m2_ha"]) < 1e-3) >= 92


def test_rasters_are_sampled_by_area():
    raster = write_raster("r.tif", {"a": [[10, 30], [np.nan, 50]], "soil": [[1, 2], [3, 3]]})
    x, y = X0 + np.array([20, 25, 20, 5, 900]), Y0 - np.array([10, 10, 20, 30, 0])
    plots = write_layer("p.gpkg", points(x, y), r=[8.0, 10, 9, 5, 5])
    sw.sample_predictors(
        plots=plots,
        radius_field="r",
        rasters=raster,
        categories="soil",
        output="out.gpkg",
    )
    found, segment = read_table("out.gpkg"), (np.pi / 3 - 3**0.5 / 4) / np.pi
    assert found["a"] == pytest.approx(
        [20, 30 - 20 * segment, 30, np.nan, np.nan], abs=0.01, nan_ok=True
    )
    assert list(found["soil"][1:4]) == [2, 3, 3]
    refused(
        sw.sample_predictors,
        "No plot has data in r.tif",
        plots=write_layer("q.gpkg", points([Y0], [X0])),
        rasters=raster,
        output="no.gpkg",
    )


def test_stacked_bands_and_stand_attributes_reach_the_map(demo):
    fine = write_raster(
        "ndvi.tif",
        {"": np.tile([0.2, 0.4], (60, 30)) + np.arange(60)[:, None] // 2 / 100},
        10,
        625_000,
        702_600,
        "EPSG:2157",
    )
    fields = {"polygons": demo / "stands.gpkg", "fields": ["age", "stand_id"]}
    sw.stack_predictors(
        rasters=fine,
        snap=demo / "metrics.tif",
        output="extra.tif",
        **fields,
    )
    bands = read_raster("extra.tif")
    np.testing.assert_allclose(bands["ndvi"][:, 3], 0.3 + np.arange(30) / 100, rtol=1e-6)
    assert set(np.unique(bands["age"][np.isfinite(bands["age"])])) == set(
        read_table(demo / "stands.gpkg")["age"]
    )
    sw.sample_predictors(
        plots=demo / "metrics.gpkg",
        radius=11.28,
        rasters="extra.tif",
        output="p.gpkg",
    )
    assert read_table("p.gpkg")["stand_id"][0].startswith("S0")
    sw.train_model(plots="p.gpkg", responses="volume", method="rf", model="m.swm")
    refused(
        sw.predict_map,
        "no band named ndvi, age, stand_id",
        model="m.swm",
        rasters=demo / "metrics.tif",
        output="map.tif",
    )
    sw.predict_map(
        model="m.swm",
        rasters=[Path("extra.tif"), demo / "metrics.tif"],
        output="map.tif",
    )
    assert np.nanmean(read_raster("map.tif")["extrapolation"]) < 0.5
    refused(
        sw.stack_predictors,
        "metrics cannot be resampled",
        rasters=[fine, demo / "metrics.tif"],
        output="no.tif",
    )


def test_classes_are_never_averaged():
    classes = write_raster("c.tif", {"soil": np.tile([1, 9, 9], (6, 2))}, 10)
    gdal.Warp("moved.tif", str(classes), dstSRS="EPSG:3035", dstNodata=-1)
    sw.stack_predictors(
        rasters="moved.tif",
        names="soil",
        snap=write_raster("g.tif", {"": np.zeros((3, 3))}),
        categories="soil",
        output="s.tif",
    )
    assert set(read_raster("s.tif")["soil"].ravel()) <= {1, 9}


@pytest.mark.parametrize("method", ["spread", "stratified"])
def test_new_plots_cover_the_range_inside_the_mask(method):
    values = np.random.default_rng(1).lognormal(2, 0.5, (60, 60))
    inputs = {
        "rasters": write_raster("r.tif", {"a": values}),
        "mask": write_layer("m.gpkg", [box(0, -1200, 800, 0)]),
    }
    sw.design_plots(count=40, method=method, edge=35, output="new.gpkg", **inputs)
    found, eligible = read_table("new.gpkg"), values[2:-2, 2:38]
    sampled = read_raster("r.tif").at("a", found["x"], found["y"])
    assert len(set(sampled)) == 40
    assert np.isin(sampled, eligible).all()
    assert found["weight"].sum() == pytest.approx(eligible.size * 0.04)
    assert list(
        np.histogram(sampled, np.quantile(eligible, np.linspace(0, 1, 6)))[0]
    ) == pytest.approx([8] * 5, abs=1)
    low = sampled < np.median(eligible)
    existing = write_layer("old.gpkg", points(found["x"][low], found["y"][low]))
    sw.design_plots(
        count=20,
        method=method,
        edge=35,
        existing=existing,
        seed=2,
        output="more.gpkg",
        **inputs,
    )
    more = read_table("more.gpkg")
    assert np.mean(read_raster("r.tif").at("a", more["x"], more["y"]) > np.median(eligible)) >= 0.8
    refused(sw.design_plots, "too few for 5,000 plots", count=5000, output="no.gpkg", **inputs)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        ({"b": 0.05, "c": 2}, 30 / (1 + np.exp(-1)) ** 2),
        ({"curve": "schumacher", "b": 10}, 30 * np.exp(-0.25)),
        (
            {"curve": "expression", "expression": lambda h, age, base: h * (base / age) ** 0.5},
            30 / 2**0.5,
        ),
    ],
)
def test_site_index_of_plots(curve, expected):
    plots = write_csv("p.csv", h=[30, 22, 1, ""], age=[40, 20, 2, 30])
    sw.site_index_from_height(plots=plots, height="h", age="age", output="out.csv", **curve)
    assert read_csv("out.csv")["site_index"] == pytest.approx(
        [expected, 22, np.nan, np.nan], nan_ok=True
    )


def test_site_index_of_a_height_raster_and_its_sample():
    heights = np.full((6, 12), 30.0)
    heights[0] = 0
    stands = write_layer(
        "s.gpkg", [box(0, -120, 120, 0), box(120, -120, 240, 0)], age=[20, 40], planted=[2006, 1986]
    )
    inputs = {
        "plots": stands,
        "height_raster": write_raster("h.tif", {"zq95": heights}),
        "curve": "schumacher",
        "b": 10,
    }
    sw.site_index_from_height(
        age="age",
        count=10,
        output="out.gpkg",
        map="map.tif",
        **inputs,
    )
    mapped, sample = read_raster("map.tif")["site_index"], read_table("out.gpkg")
    assert np.isnan(mapped[0]).all()
    assert mapped[3, [0, -1]] == pytest.approx([30, 30 * np.exp(-0.25)])
    assert sample["site_index"] == pytest.approx(
        np.where(sample["age"] == 20, 30, 30 * np.exp(-0.25))
    )
    assert len(sample["age"]) == 10
    refused(
        sw.site_index_from_height,
        "not years of planting",
        age="planted",
        output="no.gpkg",
        **inputs,
    )

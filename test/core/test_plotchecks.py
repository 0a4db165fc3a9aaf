"""Plots' values: their units, and blunders planted in the demo's."""

import re
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr

import standwise as sw
from standwise.benchmarks.accuracy import TABLES, real_plots
from standwise.core.plotchecks.blunders import blunders
from standwise.core.plotchecks.canopy import Canopy
from standwise.core.tables.units import Unit
from standwise.test.core.estate import DemoEstate
from standwise.test.helpers import needs_shared, read_frame, refused

CUBIC_FEET_PER_ACRE = 14.291339  # in 1 m³/ha


@pytest.fixture(scope="module")
def plots(demo):
    return read_frame(demo / "metrics.gpkg")


def train(plots, **more):
    return sw.train_model(plots, **{"responses": "volume", "method": "ols"} | more)


def inventory(demo, plots, **more):
    usual = {"radius": 11.28, "responses": "volume", "stands": demo / "stands.gpkg"}
    return sw.inventory(plots=plots, **{"lidar": demo / "lidar"} | usual | more)


def with_values(plots, values, field="volume"):
    plots = plots.copy()
    plots.loc[list(values), field] = list(values.values())
    return plots


def left_out(done):
    return done.model.fitted.plots.blunders


@pytest.mark.parametrize(
    ("text", "shown", "factor"),
    [
        ("m3/ha", "m³/ha", 1),
        ("m³ ha⁻¹", "m³/ha", 1),
        ("cu ft/acre", "ft³/ac", 1 / CUBIC_FEET_PER_ACRE),
        ("sq. ft per ac", "ft²/ac", 0.2295684),
        ("TPA", "stems/ac", 2.4710538),
        ("Inches", "in", 0.0254),
        ("€/ha", "€/ha", 1),
    ],
)
def test_units_as_they_are_typed(text, shown, factor):
    assert (str(Unit.of(text)), Unit.of(text).factor) == (shown, pytest.approx(factor))


def test_imperial_values_stay_imperial_in_every_output(demo):
    plots = read_frame(demo / "plots.gpkg")
    metric = inventory(demo, plots, sizes="qmd", method="ols")
    assert metric.stands.aliases["volume_total"] == "Volume: total (m³)"
    us = plots.assign(vol=plots.volume * CUBIC_FEET_PER_ACRE, qmd=plots.qmd / 2.54)
    job = {"responses": "vol", "sizes": "qmd", "method": "ols"}
    refused(inventory, "far too much.*UNITS", demo=demo, plots=us, **job)
    files = {"output": "s.gpkg", "map": "m.tif", "report": "r.html", "model": "m.swm"}
    done = inventory(demo, us, units="vol=ft3/ac, qmd=in", **job, **files)
    for ours, theirs, factor in (
        ("vol_mean", "volume_mean", CUBIC_FEET_PER_ACRE),
        ("vol_hi", "volume_hi", CUBIC_FEET_PER_ACRE),
        ("vol_total", "volume_total", 35.314667),
        ("qmd_mean", "qmd_mean", 1 / 2.54),
    ):
        np.testing.assert_allclose(done.stands[ours], metric.stands[theirs] * factor, 1e-4, 1e-6)
    source, raster = ogr.Open("s.gpkg"), gdal.Open("m.tif")
    labels = {field.GetName(): field.GetAlternativeName() for field in source.GetLayer().schema}
    assert (labels["vol_mean"], labels["vol_total"]) == ("vol: mean (ft³/ac)", "vol: total (ft³)")
    assert [raster.GetRasterBand(n).GetUnitType() for n in (1, 2)] == ["ft³/ac", "in"]
    assert f"in all {done.totals['vol_total'][0]:,.0f} ft³" in Path("r.html").read_text("utf-8")
    again = sw.aoi_variance("m.swm", done.metric_grid, demo / "stands.gpkg")
    acres = again.totals["net_ha"] * 2.4710538
    assert again.totals["vol_total"] == pytest.approx(again.totals["vol_mean"] * acres)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (dict.fromkeys([3, 9, 20], 9999), "holds 9999.*rows 4, 10, 21"),
        (dict.fromkeys([3, 9, 20], 999), "holds 999"),
        (dict.fromkeys([3, 9, 20], -1), "negative, down to -1: rows 4, 10, 21"),
        ({3: -999, 9: -9999}, "holds -9999, -999"),
        ({3: 31_000}, "above 20,000 m³/ha"),
    ],
)
def test_codes_and_impossible_values_stop_before_the_lidar_is_read(demo, plots, values, message):
    shares, wrong = [], with_values(plots, values)
    refused(inventory, message, demo=demo, plots=wrong, run=sw.Run(on_progress=shares.append))
    assert shares == []
    assert train(wrong, exclude=plots.plot_id[list(values)]).scores["n"] == 48 - len(values)


@pytest.mark.parametrize(
    ("expression", "more", "message"),
    [
        ("volume = volume * 0.04", {}, "far too little. It may be per plot"),
        ("vol = volume * 0.04", {"responses": "vol"}, "per plot"),
        ("volume = volume / 4", {}, "diameter may have been given as their radius"),
        ("basal_area = basal_area * 9.87", {"responses": "basal_area"}, "girths"),
        ("top_height = zmax / 0.3048", {"sizes": "top_height"}, "3.3 times the height"),
        ("a = 1", {"responses": "qmd", "sizes": "volume"}, "qmd is a size.*belongs in SIZES"),
        ("a = 1", {"responses": None, "sizes": "volume"}, "belongs in RESPONSES"),
        ("a = 1", {"units": "volume=m3"}, "must be per hectare"),
        ("ba_per_acre = basal_area * 4.356", {"responses": "ba_per_acre"}, "imperial"),
        ("a = 1", {"keep": "P999"}, "no plot P999, which KEEP names"),
    ],
)
def test_wrong_scales_and_kinds_name_the_slip(plots, expression, more, message):
    refused(train, message, plots=plots.eval(expression), **more)


def test_a_user_can_vouch_for_an_odd_forest(plots):
    assert train(plots.eval("volume = volume / 4"), keep="*").scores["n"] == 48


def test_stands_and_areas_are_no_plots(demo):
    stands = demo / "stands.gpkg"
    refused(inventory, "seems to hold stands", demo=demo, plots=stands, responses="true_volume")
    job = {"lidar": demo / "lidar", "plots": demo / "plots.gpkg", "radius": 400}
    refused(inventory, "its radius is 11.28", demo=demo, **job)
    refused(sw.plot_metrics, "its radius is 11.28", **job)


@pytest.mark.parametrize("is_located", [True, False])
def test_a_row_for_each_species_stops_unless_grouped(plots, is_located):
    rows = pandas.concat([plots.eval("volume = volume * 0.7"), plots.eval("volume = volume * 0.3")])
    rows = rows if is_located else pandas.DataFrame(rows.drop(columns="geometry"))
    refused(train, "96 rows share.*rows for each species", plots=rows)
    assert train(rows, group="plot_id").scores["n"] == 96


def test_a_blunder_is_named_with_the_total_with_and_without_it(demo):
    plots = read_frame(demo / "plots.gpkg")
    wrong = with_values(plots, {4: 10 * plots.volume[4]})
    done = inventory(demo, wrong, report="r.html")
    without, kept = (inventory(demo, wrong, **{key: "P005"}) for key in ("exclude", "keep"))
    np.testing.assert_equal(done.stands["volume_mean"], without.stands["volume_mean"])
    assert (left_out(done), left_out(kept)) == (("P005",), ())
    totals = [each.totals["volume_total"][0] for each in (done, kept)]
    top = Path("r.html").read_text("utf-8").partition("<h2>")[0]
    said = re.search(r"([\d,]+) m³ without them, and about ([\d,]+) with them", top).groups()
    assert [float(text.replace(",", "")) for text in said] == pytest.approx(totals, rel=0.04)
    assert f"P005: volume is {wrong.volume[4]:,.5g}, but a canopy of" in top
    refused(inventory, "probability sample. P005", demo=demo, plots=wrong, probability_sample=True)
    step = {"model": done.model, "rasters": done.metric_grid, "areas": demo / "stands.gpkg"}
    assert "with them" in str(sw.aoi_variance(**step).findings)
    refused(sw.aoi_variance, "no longer a probability sample", probability_sample=True, **step)


def test_plots_missing_from_the_tree_list_go_and_dead_ones_stay(demo):
    trees = pandas.read_csv(demo / "trees.csv")
    trees["live"] = 1 - trees.plot_id.isin(["P011", "P012", "P013"])

    def trained(last_missing):
        job = {"plot_id": "plot_id", "dbh": "dbh_cm", "species": "species", "filter": "live = 1"}
        listed = trees[trees.plot_id > last_missing]
        compiled = sw.compile_plots(listed, demo / "metrics.gpkg", radius=11.28, **job)
        return train(compiled, responses="basal_area_sitka_spruce", sizes="qmd")

    done = trained("P004")
    assert left_out(done) == ("P001", "P002", "P003", "P004")
    assert done.scores["n"].tolist() == [44, 41]
    refused(trained, "10 of 48 plots contradict.*over a tenth", last_missing="P010")


def test_plots_felled_before_the_flight_go(demo, plots):
    estate, felled = DemoEstate(demo), plots[[n in (2, 7, 19, 30) for n in range(48)]]
    cloud = estate.cloud()
    near = [np.hypot(cloud["x"] - p.x, cloud["y"] - p.y) < 12 for p in felled.geometry]
    cut = np.any(near, axis=0) & (cloud["classification"] == 5)
    cloud["z"][cut] = estate.ground_at(cloud["x"][cut], cloud["y"][cut])
    done = inventory(demo, demo / "plots.gpkg", lidar=estate.write(cloud), method="ols")
    assert left_out(done) == tuple(felled.plot_id)


def test_a_species_or_a_poor_fit_is_no_blunder(plots):
    spruce = with_values(plots.eval("spruce = volume"), {3: 0, 8: 0, 9: 0}, "spruce")
    assert left_out(train(spruce, responses="spruce")) == ()
    done = train(with_values(plots, {3: 2.5 * plots.volume[3], 8: 0.3 * plots.volume[8]}))
    assert left_out(done) == ()


def test_zeros_for_the_sizes_of_no_trees_train_nothing(plots):
    empty = with_values(with_values(plots, {0: 0}, "qmd"), {0: 0}).eval("Dg = qmd")
    empty.loc[0, ["stems", "basal_area"]] = 0
    assert train(empty, sizes="qmd, Dg", keep="P001").scores["n"].tolist() == [48, 47, 47]


@given(st.integers(0, 10**6), st.floats(0.05, 0.3), st.booleans())
def test_simulated_plots_without_blunders_stay(seed, noise, knows_canopy):
    """A tenth are dead, and a tenth lie in openings under the crowns of an edge."""
    random, count = np.random.default_rng(seed), 500
    height, cover = random.uniform(4, 28, count), random.beta(8, 2, count)
    kind = random.choice(3, count, p=[0.8, 0.1, 0.1])
    cover = np.where(kind == 2, random.uniform(0, 0.45, count), cover)
    y = 12 * height**1.3 * cover * random.lognormal(0, noise, count) * (kind == 0)
    canopy = Canopy(1.5 * height, height, cover) if knows_canopy else None
    x = np.column_stack([height, cover, height * cover])
    has_rows = kind == 1 if knows_canopy else kind > 0
    assert len(blunders("v", y, x, canopy, has_rows)) <= 1


@needs_shared
@pytest.mark.parametrize("name", TABLES)
def test_real_plots_are_not_stopped_and_hardly_thinned(name):
    plots = real_plots(name)
    assert len(plots.blunders) <= 0.02 * len(plots)

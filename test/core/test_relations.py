"""Equalities that hold in all the plots hold in every cell, stand and level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import standwise as sw
from standwise.benchmarks import stock
from standwise.core.models import training
from standwise.core.models.plots import Observed
from standwise.core.models.relations.finding import described, find_relations
from standwise.core.models.relations.kinds import Relations
from standwise.test.helpers import (
    DATA,
    X0,
    Y0,
    box,
    log_of,
    needs_shared,
    write_layer,
    write_raster,
)

PER_TREE = np.pi / 40_000


def found_in(sizes=(), labels=None, **columns):
    responses = [
        Observed(name, name in sizes, np.array(values, float), "", (labels or {}).get(name, ""))
        for name, values in columns.items()
    ]
    relations = find_relations(responses, np.array([r.values for r in responses]))
    return relations, described(relations, responses)


def parts(seed, count=3, plots=40):
    random = np.random.default_rng(seed)
    return random.gamma(2, 60, (count, plots)) * (random.random((count, plots)) < 0.7)


@given(st.integers(0, 999), st.sampled_from([0, 1, 2, 12]))
def test_sums_are_found_through_rounding_and_nothing_else(seed, decimals):
    (a, b, c), other = parts(seed), parts(seed + 1000)[0]
    columns = {"fir": a, "v": a + b + c, "g": (a + b + c) / (9 + other / 99), "oak": b, "ash": c}
    columns = {name: values.round(decimals) for name, values in columns.items()}
    assert found_in(**columns, other=other)[1] == ["v is the sum of fir, oak, ash."]
    columns["v"][0] += 9
    assert found_in(**columns)[1] == []


@given(st.integers(0, 999))
def test_crossed_sums_and_multiples_all_hold(seed):
    a, b, c, d = parts(seed, 4)
    table = {"fir_saw": a, "fir_pulp": b, "oak_saw": c, "oak_pulp": d, "carbon_fir": 0.2 * (a + b)}
    table |= {"fir": a + b, "oak": c + d, "saw": a + c, "pulp": b + d, "v": a + b + c + d}
    relations, _ = found_in(**table)
    random = np.random.default_rng(seed)
    guesses = random.gamma(2, 60, (len(table), 30)) * (random.random((len(table), 30)) < 0.9)
    a, b, c, d, carbon, fir, oak, saw, pulp, v = relations.impose(guesses)
    for left, right in [(fir, a + b), (oak, c + d), (saw, a + c), (pulp, b + d), (v, saw + pulp)]:
        np.testing.assert_allclose(left, right, rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(carbon, 0.2 * fir, rtol=1e-3, atol=1e-6)


def test_a_total_stays_and_its_parts_follow():
    a, b, _ = parts(1)
    relations, _ = found_in(v=a + b, a=a, b=b)
    fitted = relations.impose(np.array([[100.0, 100, 0], [30, 0, 5], [90, 0, 5]]))
    share = 100 * a.sum() / (a + b).sum()
    np.testing.assert_allclose(fitted, [[100, 100, 0], [25, share, 0], [75, 100 - share, 0]])


def test_only_known_parts_stay_below_their_whole():
    a, b, c = parts(2)
    table = {"volume": a + b + c, "volume_fir": a, "volume_oak": b}
    assert found_in(**table)[1] == []
    labels = {"volume": "Volume", "volume_fir": "Volume of fir", "volume_oak": "Volume of oak"}
    relations, words = found_in(labels=labels, **table)
    assert words == ["volume_fir + volume_oak is never more than volume."]
    fitted = relations.impose(np.array([[100.0, 100], [30, 50], [20, 150]]))
    np.testing.assert_allclose(fitted, [[100, 100], [30, 25], [20, 75]])


@pytest.mark.parametrize("factor", [PER_TREE, np.pi / 576])
def test_qmd_is_found_in_any_unit_and_after_rounding(factor):
    random = np.random.default_rng(3)
    n, d = random.uniform(200, 1500, 50), random.uniform(10, 45, 50)
    table = {
        "a": n.round(),
        "b": (factor * n * d**2).round(1),
        "c": d.round(1),
        "mean": 0.9 * d + n / 999,
    }
    relations, words = found_in(sizes=("c", "mean"), **table)
    assert words == ["c follows from b and a."]
    assert relations.ratios[0].factor == pytest.approx(1 / factor)
    n, g, d, _ = relations.impose(
        np.array([[500.0, 0, 500, 1], [20, 20, 0, 20], [22] * 4, [20] * 4])
    )
    np.testing.assert_allclose(g, factor * n * d**2)
    assert ((d > 22 / 1.31) & (d < 22 * 1.31)).all()


@pytest.mark.parametrize("responses", ["stems,basal_area", "basal_area", "stems", "volume"])
def test_a_stands_qmd_is_that_of_its_trees(responses):
    """Half has 2,000 trees of 10 cm a hectare, and half 250 of 40 cm: √(600,000 / 2,250) cm."""
    d = np.tile([10, 15, 20, 25, 30, 35, 40, 45.0], 6)
    n = np.interp(d, [10, 40], [2000, 250])
    g = PER_TREE * n * d**2
    plots = {"top": d, "qmd": d, "stems": n, "basal_area": g, "volume": g * d**0.7}
    model = sw.train_model(
        plots,
        responses=responses,
        sizes="qmd",
        predictors="top",
        method="knn-raw",
        k=1,
        kernel="rectangular",
    )
    write_raster("top.tif", {"top": [[10, 40]] * 2})
    stand = sw.aoi_variance(model, "top.tif", write_layer("s.gpkg", [box(0, -40, 40, 0)])).stands
    assert stand["qmd_mean"] == pytest.approx([(600_000 / 2_250) ** 0.5])


def test_they_hold_on_the_map_in_stands_and_in_levels(demo):
    compiled = stock.compiled_demo(demo)
    plots = sw.plot_metrics(demo / "lidar", compiled, radius=11.28)
    amounts = "volume,stems,basal_area,volume_conifer,volume_broadleaf,biomass,co2e"
    trained = sw.train_model(plots, responses=amounts, sizes="qmd", model="m.swm", report="r.html")
    assert "volume is the sum of volume_conifer, volume_broadleaf" in log_of(trained)
    mapped = sw.predict_map("m.swm", demo / "metrics.tif")
    done = sw.aoi_variance(
        "m.swm", demo / "metrics.tif", demo / "stands.gpkg", levels="compartment"
    )
    for read in (mapped.read, *(lambda n, t=t: t[f"{n}_mean"] for t in (done.stands, done.totals))):
        np.testing.assert_allclose(
            read("volume_conifer") + read("volume_broadleaf"), read("volume"), 1e-5
        )
        np.testing.assert_allclose(read("co2e"), read("biomass") * 0.47 * 44 / 12, 1e-5)
        sized = np.isfinite(read("qmd"))
        implied = PER_TREE * read("stems") * read("qmd") ** 2
        np.testing.assert_allclose(implied[sized], read("basal_area")[sized], 1e-5)


def trained_both_ways(monkeypatch, plots, **options):
    """The model, after checking that its relations cost no response over 3% of its RMSE."""
    model = sw.train_model(plots, **options).model
    monkeypatch.setattr(training, "find_relations", lambda *_: Relations())
    free = sw.train_model(plots, **options).model.fitted
    assert (
        max(a.rmse / b.rmse for a, b in zip(model.fitted.scores(), free.scores(), strict=True))
        <= 1.03
    )
    return model, described(model.fitted.relations, model.fitted.responses)


@needs_shared
def test_quatre_montagnes(monkeypatch):
    compiled, lidar = stock.french_plots(), {"lidar_crs": "EPSG:2154"}
    species = [name for name in compiled.output.columns if name.startswith("basal_area_")]
    plots = sw.plot_metrics(stock.FRANCE / "plots_norm", compiled, radius=15, **lidar)
    roles = {"responses": ["basal_area", "stems", *species], "sizes": "qmd", "group": "cluster_id"}
    model, words = trained_both_ways(monkeypatch, plots, **roles)
    assert [text[:25] for text in words] == [
        "basal_area is the sum of ",
        "qmd follows from basal_ar",
    ]
    grid = sw.grid_metrics(stock.FRANCE / "plots_norm", cell_size=26, **lidar)
    squares = [
        box(x - X0 - 30, y - Y0 - 30, x - X0 + 30, y - Y0 + 30) for x, y in model.fitted.plots.xy
    ]
    stands = sw.aoi_variance(model, grid, write_layer("s.gpkg", squares, "EPSG:2154")).stands
    whole = stands["basal_area_mean"]
    np.testing.assert_allclose(sum(stands[f"{name}_mean"] for name in species), whole, 1e-6)
    np.testing.assert_allclose(
        PER_TREE * stands["stems_mean"] * stands["qmd_mean"] ** 2, whole, 1e-6
    )


@needs_shared
def test_romeo_malette(monkeypatch):
    folder = DATA / "romeo_malette"
    roles = {"responses": "V_ha,Vmerch_ha,ba_ha,dens,AGB_ha", "sizes": "qmdbh,top_height,lor"}
    model, words = trained_both_ways(
        monkeypatch, folder / "plots.csv", predictors="avg,std,p20,p95,cov", **roles
    )
    assert words == ["qmdbh follows from ba_ha and dens."]
    stands = sw.aoi_variance(model, folder / "metrics_20m.tif", folder / "stands.gpkg").stands
    sized = np.isfinite(stands["qmdbh_mean"])
    implied = PER_TREE * stands["dens_mean"] * stands["qmdbh_mean"] ** 2
    assert sized.sum() > 500
    np.testing.assert_allclose(implied[sized], stands["ba_ha_mean"][sized], 1e-3)

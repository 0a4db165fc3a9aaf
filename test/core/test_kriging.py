from pathlib import Path

import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pykrige.ok import OrdinaryKriging
from scipy.spatial.distance import cdist, pdist

import standwise as sw
from standwise.core.geostat.kriging import Kriging
from standwise.core.geostat.weighting import best_weights, stack
from standwise.core.runtime.run import Run
from standwise.core.simulation.fields import exponential_field
from standwise.core.variograms.fitting import Variogram
from standwise.core.variograms.pairs import sample_variograms
from standwise.test.helpers import (
    REFERENCE,
    X0,
    Y0,
    log_of,
    needs_shared,
    points,
    read_csv,
    read_raster,
    read_table,
    refused,
    write_layer,
    write_raster,
)

GSTAT = {
    "Sph": Variogram("spherical", 0.05, 0.59, 900),
    "Exp": Variogram("exponential", 0.02, 0.70, 450),
    "Gau": Variogram("gaussian", 0.12, 0.50, 400),
    "Ste": Variogram("stein", 0.08, 0.58, 550, 1.3),
}


def places_in(table):
    return np.column_stack([table["x"], table["y"]])


def by_the_book(places, values, target, model, k):
    near = np.argsort(cdist([target], places)[0], kind="stable")[:k]
    system = np.ones((k + 1, k + 1)) - np.diag([0] * k + [1])
    system[:k, :k] = model(cdist(places[near], places[near]))
    right = np.append(model(cdist([target], places[near])[0]), 1)
    weights = np.linalg.solve(system, right)
    return weights[:k] @ values[near], weights @ right


@needs_shared
@pytest.mark.parametrize("case", ["log_zinc", "elev", "log_zinc_every3"])
def test_variograms_equal_automaps(case):
    meuse = read_csv(REFERENCE / "meuse_input.csv")
    rows = slice(None, None, 3 if "3" in case else 1)
    (sample,) = sample_variograms(
        places_in(meuse)[rows], meuse[case.removesuffix("_every3")][None, rows], Run()
    )
    bins = read_csv(REFERENCE / "automap_sample_variogram.csv")
    fits = read_csv(REFERENCE / "automap_fits.csv")
    for ours, name in (
        (sample.pairs, "np"),
        (sample.distances, "dist"),
        (sample.semivariances, "gamma"),
    ):
        np.testing.assert_allclose(ours, bins[name][bins["case"] == case], atol=1e-7)
    own = (fits["case"] == case) & np.isfinite(fits["sserr"])
    for name, kappa, error in zip(
        fits["model"][own], fits["kappa"][own], fits["sserr"][own], strict=True
    ):
        assert sample.squared_error(sample.fit_shape(GSTAT[name].shape, kappa)) <= 1.002 * error
    assert sample.squared_error(sample.fit()) <= 1.002 * fits["sserr"][own].min()


@needs_shared
@pytest.mark.parametrize("name", GSTAT)
@pytest.mark.parametrize(("neighbours", "table"), [(20, "nmax20"), (155, "global"), (0, "global")])
def test_kriging_equals_gstat(name, neighbours, table):
    meuse = read_csv(REFERENCE / "meuse_input.csv")
    grid = read_csv(REFERENCE / "meuse_grid_input.csv")
    found = Kriging(places_in(meuse), meuse["log_zinc"], GSTAT[name], neighbours).predict(
        places_in(grid), Run()
    )
    expected = read_csv(REFERENCE / f"gstat_ok_{table}.csv")
    untied = ~np.isin(expected["id"], [921, 958, 1077])
    np.testing.assert_allclose(
        found[:, untied],
        np.array([expected[f"{name}_pred"], expected[f"{name}_var"]])[:, untied],
        atol=1e-8,
        rtol=0,
    )


def test_the_sample_variogram_equals_the_sum_over_pairs():
    random = np.random.default_rng(1)
    places, values = random.uniform(0, 1, (2500, 2)) ** 3 * 9000, random.normal(50, 3, (2, 2500))
    limits = (
        np.array([2, 4, 6, 9, 12, 15, 25, 35, 50, 65, 80, 100])
        * 0.0035
        * np.linalg.norm(np.ptp(places, axis=0))
    )
    bins = np.searchsorted(limits, pdist(places))
    for sample, own in zip(sample_variograms(places, values, Run()), values, strict=True):
        np.testing.assert_array_equal(sample.pairs, np.bincount(bins)[:-1])
        np.testing.assert_allclose(
            sample.distances * sample.pairs, np.bincount(bins, pdist(places))[:-1]
        )
        np.testing.assert_allclose(
            2 * sample.semivariances * sample.pairs,
            np.bincount(bins, pdist(own[:, None]) ** 2)[:-1],
        )


def test_our_kernel_agrees_with_pykrige():
    random = np.random.default_rng(2)
    places, values = random.uniform(0, 1, (700, 2)) ** 2 * 3000, random.normal(20, 3, 700)
    targets = np.indices((30, 30)).reshape(2, -1).T * 17.0
    theirs = OrdinaryKriging(
        *places.T, values, "exponential", {"psill": 7, "range": 900, "nugget": 2}
    )
    expected = theirs.execute("points", *targets.T, backend="loop", n_closest_points=100)
    np.testing.assert_allclose(
        Kriging(places, values, Variogram("exponential", 2, 7, 300)).predict(targets, Run()),
        expected,
        atol=1e-8,
    )


@given(
    st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=2),
    st.integers(1, 12),
    st.sampled_from(list(GSTAT.values())),
)
def test_ties_lines_and_targets_on_points(corners, k, model):
    places = np.array(sorted(corners)) * 128.0
    values = np.sin(places @ [1, 3])
    model = Variogram(model.shape, model.nugget, model.psill, 512, model.kappa)
    kriging = Kriging(places, values, model, k)
    targets = np.indices((9, 9)).reshape(2, -1).T * 32.0
    expected = [
        by_the_book(places, values, target, model, min(k, len(places))) for target in targets
    ]
    np.testing.assert_allclose(kriging.predict(targets, Run()).T, expected, atol=1e-8)
    others = by_the_book(places[1:], values[1:], places[0], model, min(k, len(places) - 1))
    np.testing.assert_allclose(kriging.leave_one_out(Run())[:, 0], others, atol=1e-8)


@pytest.fixture
def field():
    """A surface on 60 × 60 cells of 20 m, partly explained by a raster, and 500 noisy points."""
    random = np.random.default_rng(5)
    cause, cells = random.normal(size=(60, 60)), random.choice(3600, 500, replace=False)
    truth = (
        30
        + 2 * cause
        + 2 * exponential_field(random, (60, 60), 8)
        + random.normal(0, 0.4, (60, 60))
    )
    x, y = X0 + cells % 60 * 20 + 10.5, Y0 - cells // 60 * 20 - 10.5
    inputs = {
        "points": write_layer("p.gpkg", points(x, y), z=truth.ravel()[cells]),
        "response": "z",
        "output": "k.tif",
    }
    return truth, x, y, truth.ravel()[cells], inputs, write_raster("r.tif", {"cause": cause})


def test_a_trend_helps_and_the_standard_deviation_holds(field):
    truth, *_, inputs, raster = field
    errors = {}
    for trend in ("none", "ols", "rf"):
        sw.krige(rasters=raster, trend=trend, report="r.html", **inputs)
        bands = read_raster("k.tif")
        assert list(bands) == ["prediction", "sd"]
        assert 0.91 < np.mean(np.abs(bands["prediction"] - truth) < 1.96 * bands["sd"]) < 0.99
        errors[trend] = np.std(bands["prediction"] - truth)
    assert errors["ols"] < 0.55 * errors["none"]
    assert errors["rf"] < 0.9 * errors["none"]
    assert "out-of-sample residuals" in Path("r.html").read_text("utf-8")


def test_repeated_places_are_averaged_and_degrees_are_metres(field):
    _, x, y, z, inputs, raster = field
    inputs |= {"snap": raster, "variogram": "spherical", "nugget": 1, "psill": 4, "range": 300}
    sw.krige(**inputs)
    clean = read_raster("k.tif")
    expected = by_the_book(
        np.column_stack([x, y]), z, [X0 + 70, Y0 - 30], Variogram("spherical", 1, 4, 300), 100
    )
    assert (clean["prediction"][1, 3], clean["sd"][1, 3] ** 2) == pytest.approx(expected, rel=1e-5)
    degrees = pyproj.Transformer.from_crs(32632, 4326, always_xy=True).transform(
        np.tile(x, 2), np.tile(y, 2)
    )
    inputs["points"] = write_layer(
        "twice.gpkg", points(*degrees), "EPSG:4326", z=np.concatenate([z - 1, z + 1])
    )
    assert "Averaged 500 repeated" in log_of(sw.krige(**inputs))
    assert np.median(np.abs(read_raster("k.tif")["prediction"] - clean["prediction"])) < 1e-4
    for neighbours in (100, 0):
        sw.krige(**inputs | {"snap": None, "cell_size": 40, "neighbours": neighbours})
        bands = read_raster("k.tif")
        assert bands["sd"].shape == pytest.approx((30, 30), abs=2)
        assert np.median(bands["sd"]) == pytest.approx(np.median(clean["sd"]), rel=0.03)


def test_flat_and_gaussian_variograms_give_sound_maps(field):
    _, x, y, z, inputs, raster = field
    log = log_of(
        sw.krige(snap=raster, variogram="gaussian", nugget=0, psill=8, range=300, **inputs)
    )
    prediction = read_raster("k.tif")["prediction"]
    assert "without a nugget" in log
    assert z.min() < prediction.min() < prediction.max() < z.max()
    for name, values in (
        ("noise", np.random.default_rng(1).permutation(z)),
        ("constant", 0 * z + 7),
    ):
        log = log_of(
            sw.krige(
                snap=raster,
                **inputs | {"points": write_layer(f"{name}.gpkg", points(x, y), z=values)},
            )
        )
        assert "variogram is flat" in log
        np.testing.assert_allclose(read_raster("k.tif")["prediction"], values.mean(), rtol=1e-6)


def test_impossible_requests_stop_at_once(field):
    *_, x, y, z, inputs, raster = field
    refused(sw.krige, "the limit is 2,000,000,000", cell_size=0.001, **inputs)
    refused(sw.krige, "give both PSILL and RANGE", nugget=1, **inputs)
    refused(sw.krige, "A trend needs RASTERS", trend="rf", **inputs)
    refused(
        sw.krige,
        "far from the grid",
        snap=raster,
        **inputs | {"points": write_layer("swapped.gpkg", points(y, x), z=z)},
    )


def test_points_own_predictors_are_used_and_nodata_drops_a_point(field):
    _, x, y, z, inputs, _ = field
    cause = np.full((60, 60), 15.0)
    cause[0] = np.nan
    own = np.where(y > Y0 - 40, np.nan, z / 2)
    inputs["points"] = write_layer(
        "own.gpkg", points(x, y), z=np.where(np.isnan(own), 30, z), cause=own
    )
    log = log_of(
        sw.krige(rasters=write_raster("flat.tif", {"cause": cause}), trend="ols", **inputs)
    )
    assert "own values are used for cause" in log
    assert f"Left out {np.sum(y > Y0 - 20)} plots, no value for cause" in log
    np.testing.assert_allclose(read_raster("k.tif")["prediction"], 2 * cause, rtol=1e-5)


def test_weights_vary_in_space_only_where_that_is_shown_to_help():
    assert best_weights(np.diag([1.0, 3.0])) == pytest.approx([0.75, 0.25], abs=0.005)
    random = np.random.default_rng(1)
    places, errors = random.uniform(0, 1000, (2000, 2)), random.normal(size=(2000, 2))
    ends = np.array([[100.0, 500], [900, 500]])
    assert np.ptp(stack(places, errors, np.arange(2000), 1, Run())[0].at(ends), axis=0).max() < 1e-9
    errors[places[:, 0] < 500, 1] *= 3
    errors[places[:, 0] >= 500, 0] *= 3
    assert stack(places, errors, np.arange(2000), 1, Run())[0].at(ends).diagonal().min() > 0.7


def test_the_ensemble_beats_its_members_on_the_simulated_region(demo):
    folder = demo / "region"
    outputs = {name: Path(f"{name}.tif") for name in ("output", "members", "choice")}
    inputs = {
        "points": folder / "site_plots.gpkg",
        "response": "site_index",
        "rasters": folder / "covariates.tif",
    }
    sw.site_index(scores="s.gpkg", report="r.html", **inputs, **outputs)
    truth = read_raster(folder / "true_site_index.tif")["site_index"]
    found = read_raster("output.tif")
    members = read_raster("members.tif")

    def error(values):
        return np.sqrt(np.mean((values - truth) ** 2))

    assert len(members) == 5
    assert error(found["prediction"]) <= 0.97 * min(map(error, members.values()))
    measured = truth + np.random.default_rng(1).normal(0, 0.8, truth.shape)
    assert 0.92 <= np.mean(np.abs(measured - found["prediction"]) <= 1.96 * found["sd"]) <= 0.98
    choice = read_raster("choice.tif")["choice"]
    assert np.median(choice[:, :80]) != np.median(choice[:, 120:])
    scores = read_table("s.gpkg")
    assert {
        "ok",
        "ensemble",
        "ensemble-lowest-error",
        "pls-kriging-opt",
        "rf-kriging-opt",
        "mars-opt",
    } <= set(scores["method"])
    assert set(scores["n"]) == {188}
    assert (scores["block_rmse"] > scores["rmse"])[scores["method"] == "ok"].all()


def test_few_points_use_folds_and_the_papers_rule_picks_one_member(field):
    _, x, y, z, inputs, raster = field
    inputs |= {
        "points": write_layer("few.gpkg", points(x[:60], y[:60]), z=z[:60]),
        "rasters": raster,
    }
    outputs = {"members": "m.tif", "choice": "c.tif", "scores": "s.gpkg"}
    assert "five folds replace" in log_of(
        sw.site_index(ensemble="lowest-error", **inputs, **outputs)
    )
    assert set(read_table("s.gpkg")["n"]) == {60}
    members = np.array(list(read_raster("m.tif").values()))
    choice = read_raster("c.tif")["choice"].astype(int)
    np.testing.assert_allclose(
        read_raster("k.tif")["prediction"],
        np.take_along_axis(members, choice[None] - 1, 0)[0],
        rtol=1e-6,
    )
    refused(
        sw.site_index,
        "At least 40 points",
        **inputs | {"points": write_layer("less.gpkg", points(x[:20], y[:20]), z=z[:20])},
    )

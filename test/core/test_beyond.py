"""Models beyond their plots: outside their range, on another flight, and without skill."""

import numpy as np
import pandas
import pytest

import standwise as sw
from standwise.benchmarks import flights, intervals
from standwise.test.helpers import (
    DATA,
    X0,
    Y0,
    box,
    log_of,
    needs_shared,
    read_frame,
    read_raster,
    refused,
    write_layer,
    write_raster,
)


@pytest.fixture(scope="module")
def plots(demo):
    return read_frame(demo / "metrics.gpkg")


def estimates(demo, model, lidar="lidar"):
    grid = sw.grid_metrics(demo / lidar, stands=demo / "stands.gpkg")
    done = sw.aoi_variance(model, grid, demo / "stands.gpkg")
    table = done.stands.to_pandas()
    table.attrs = {"findings": str(done.findings), "grid": grid.output, "totals": done.totals}
    return table


def assert_vouched_stands_hold(table):
    is_ok = table.status == "ok"
    assert table.true_volume.between(table.volume_lo, table.volume_hi)[is_ok].all()
    assert table.loc[~is_ok, ["volume_se", "volume_lo", "volume_hi"]].isna().all(axis=None)


def test_little_of_the_clean_demo_is_unlike_any_plot(demo):
    table = estimates(demo, demo / "model.swm")
    assert set(table.status) == {"ok"}
    assert table.attrs["totals"]["extrapolated_pct"][0] <= 5


@pytest.mark.parametrize("method", ["auto", "rf"])
@pytest.mark.parametrize("limit", ["< 280", "< 450", "> 300"])
def test_stands_beyond_the_plots_are_flagged_or_hold(demo, plots, limit, method):
    model = sw.train_model(plots.query(f"volume {limit}"), responses="volume", method=method)
    table = estimates(demo, model)
    assert_vouched_stands_hold(table)
    assert {"ok", "extrapolated"} == set(table.status)


@pytest.mark.parametrize("end", ["top", "bottom"])
def test_intervals_hold_where_crews_passed_over_the_extremes(end):
    name = f"stand effect, missing the {end} 50% of truth"
    case = next(case for case in intervals.cases() if case.name == name)
    for *_, ok, held, far, _ in intervals.experiment(case, ("ols", "knn-euclidean"), 136, 4):
        assert (ok > 50, held >= 90, far <= 2) == (True, True, True)


def test_poor_land_widens_no_interval_if_the_plots_reach_down_to_nothing():
    heights, noise = np.linspace(0.2, 30, 100), np.random.default_rng(1).normal(1, 0.1, 100)
    plots = {"h": heights, "w": 20 * heights * noise}
    model, errors = sw.train_model(plots, responses="w", predictors="h", method="ols"), []
    for land in (heights, np.linspace(0.2, 3, 100)):
        cells = np.tile(land, (40, 1))
        cells[:10, :10] = 5
        areas = write_layer(f"{len(errors)}.gpkg", [box(0, -200, 200, 0)])
        done = sw.aoi_variance(model, write_raster(f"{len(errors)}.tif", {"h": cells}), areas)
        errors.append(done.stands["w_se"][0])
    assert errors[1] < 1.5 * errors[0]


@pytest.mark.parametrize(
    "name", ["first returns only", "45% pass the crowns", "20% pass the crowns"]
)
def test_another_flight_is_flagged(demo, name, tmp_path):
    lidar = flights.reflown(demo / "lidar", tmp_path / "lidar", flights.FLIGHTS[name])
    table = estimates(demo, demo / "model.swm", lidar)
    assert set(table.status[table.true_volume > 0]) == {"doubtful lidar"}
    assert "another kind of flight" in table.attrs["findings"]
    assert_vouched_stands_hold(table)
    mapped = sw.predict_map(demo / "model.swm", table.attrs["grid"])
    assert "another kind of flight" in str(mapped.findings)
    assert (mapped.read("extrapolation")[mapped.read() > 0] == 1).all()


@pytest.mark.parametrize("name", ["a quarter of the pulses", "5% pass the crowns"])
def test_a_flight_that_differs_little_still_holds(demo, name, tmp_path):
    lidar = flights.reflown(demo / "lidar", tmp_path / "lidar", flights.FLIGHTS[name])
    if "quarter" in name:
        refused(estimates, "METRICS=standard", demo=demo, model=demo / "model.swm", lidar=lidar)
    table = estimates(demo, demo / ("standard.swm" if "quarter" in name else "model.swm"), lidar)
    assert set(table.status) == {"ok"}
    assert_vouched_stands_hold(table)


def test_of_two_flights_side_by_side_only_the_other_is_flagged(demo, tmp_path):
    lidar = flights.reflown(demo / "lidar", tmp_path / "lidar", flights.first_returns)
    for path in demo.glob("lidar/tile_0_*"):
        (lidar / f"{path.stem}.las").unlink()
        (lidar / path.name).write_bytes(path.read_bytes())
    table, bounds = (
        estimates(demo, demo / "model.swm", lidar),
        read_frame(demo / "stands.gpkg").bounds,
    )
    assert set(table.status[bounds.maxx < 625_300]) == {"ok"}
    assert set(table.status[(bounds.minx > 625_300) & (table.true_volume > 0)]) == {
        "doubtful lidar"
    }


def model_of_cells(lidar, grid, is_chosen, radius):
    """From plots on some cells of real lidar, with a made-up response."""
    x, y = (axis.ravel() for axis in grid.centres())
    rows = np.flatnonzero(is_chosen(x, y) & (grid["covered_pct"].ravel() == 100))[::3]
    measured = sw.plot_metrics(lidar, {"x": x[rows], "y": y[rows]}, radius=radius).to_geopandas()
    return sw.train_model(measured.eval("w = zmean * cover"), responses="w", method="pls")


@needs_shared
@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("lidar", ["bcts_tiles", "quatre_montagnes/plots_norm"])
def test_one_half_of_a_real_flight_raises_no_doubt_about_the_other(lidar, side):
    made = sw.grid_metrics(DATA / lidar)
    grid = read_raster(made.output.path)
    x, y = (axis[np.isfinite(grid["zmax"])] for axis in grid.centres())
    middle = np.median(y)
    if lidar == "bcts_tiles":
        model = model_of_cells(DATA / lidar, grid, lambda _, y: side * (y - middle) > 0, 11.28)
    else:
        plots = sw.plot_metrics(DATA / lidar, DATA / "quatre_montagnes/plots.gpkg", radius=15)
        plots = plots.to_geopandas()
        model = sw.train_model(plots[side * (plots.geometry.y - middle) > 0], responses="G_m2_ha")
    corners = np.unique(np.column_stack([x, y])[side * (y - middle) < 0] // 100 * 100, axis=0)
    squares = [box(a - X0, b - Y0, a - X0 + 100, b - Y0 + 100) for a, b in corners]
    crs = model.model.fitted.plots.crs
    done = sw.aoi_variance(model, made, write_layer("a.gpkg", squares, crs))
    assert "flight" not in log_of(done)


@needs_shared
def test_a_real_flight_without_leaves_is_noticed():
    folder = DATA / "leaf_on_off"
    places = {"x": 364_562.4 + 3.3 * np.arange(23), "y": [4_305_790] * 23}
    measured = sw.plot_metrics(folder / "drone.laz", places, radius=2.2).to_geopandas()
    model = sw.train_model(measured.eval("w = zmean"), responses="w", method="pls", keep="*")
    for name, is_other in (("drone.laz", False), ("drone_leafoff.laz", True)):
        mapped = sw.predict_map(model, sw.grid_metrics(folder / name, cell_size=4))
        assert ("another kind of flight" in log_of(mapped)) == is_other


def test_misplaced_plots_vouch_for_no_stand_and_suggest_the_shift(demo):
    plots = read_frame(demo / "plots.gpkg")
    plots.geometry = plots.geometry.translate(-140, 140)
    job = {"radius": 11.28, "responses": "volume", "stands": demo / "stands.gpkg"}
    done = sw.inventory(demo / "lidar", plots, **job)
    assert all("weak model" in status for status in done.stands["status"])
    assert np.isnan([*done.stands["volume_hi"], *done.totals["volume_hi"]]).all()
    assert "shifted about 140 m east and 140 m south" in log_of(done)


def test_one_weak_response_loses_only_its_own_interval(demo):
    model = sw.train_model(demo / "metrics.gpkg", responses="volume, fid")
    table = estimates(demo, model)
    assert set(table.status) == {"weak model"}
    assert (table.volume_hi.notna().all(), table.fid_hi.isna().all()) == (True, True)


def test_chosen_plots_give_no_sample_estimates(demo, plots):
    def totals(plots, **more):
        model = sw.train_model(plots, responses="volume", method="pls")
        areas = demo / "stands.gpkg"
        done = sw.aoi_variance(model, demo / "metrics.tif", areas, probability_sample=True, **more)
        return [done.totals[f"volume_{n}_mean"][0] for n in ("field", "assisted")], log_of(done)

    found, log = totals(plots, not_forest="age = 0")
    assert found[0] == pytest.approx(plots.volume.mean())
    found, log = totals(plots.query("volume < 330"))
    assert np.isnan(found).all()
    assert "no probability sample" in log


@pytest.fixture(scope="module")
def region(demo):
    points = read_frame(demo / "region/site_plots.gpkg")
    return points, demo / "region/covariates.tif", read_raster(demo / "region/true_site_index.tif")


def against_new_plots(done, truth):
    """The RMSE, and the share within two sd, of plots with the simulation's own noise."""
    errors = done.read() - truth - np.random.default_rng(0).normal(0, 0.8, truth.shape)
    return np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors) < 2 * done.read("sd"))


@pytest.mark.parametrize("function", ["krige", "site_index"])
def test_subplots_are_held_out_together(region, function):
    (_, rasters, truth), random = region, np.random.default_rng(1)
    centres = random.uniform(100, 17_900, (100, 1, 2)) * [1, -1] + [580_000, 760_000]
    x, y = (centres + np.array([[0, 0], [15, 0], [0, 15], [15, 15]])).reshape(-1, 2).T
    noise = np.repeat(random.normal(0, 0.7, 100), 4) + random.normal(0, 0.4, 400)
    points = {"x": x, "y": y, "si": truth.at("site_index", x, y) + noise}
    done = getattr(sw, function)(points, "si", rasters=rasters)
    if function == "krige":
        claimed = float(log_of(done).partition("one cluster at a time: RMSE ")[2][:4])
    else:
        claimed = done.scores["rmse"][done.scores["method"] == "ensemble"][0]
    real, within = against_new_plots(done, truth["site_index"])
    assert claimed == pytest.approx(real, rel=0.3)
    assert within > 0.9


def test_a_group_is_held_out_as_if_it_were_not_there():
    from standwise.core.geostat.kriging import Kriging
    from standwise.core.variograms.fitting import Variogram

    random, model = np.random.default_rng(2), Variogram("exponential", 0.2, 1, 30)
    places, values = random.uniform(0, 100, (150, 2)), random.normal(size=150)
    groups = random.integers(0, 9, 150)
    held = Kriging(places, values, model, 20, groups=groups).leave_one_out(sw.Run())
    for own in groups == np.arange(9)[:, None]:
        rest = Kriging(places[~own], values[~own], model, 20)
        np.testing.assert_allclose(held[:, own], rest.predict(places[own], sw.Run()), atol=1e-9)


def test_the_sd_holds_where_there_are_no_points(region):
    points, rasters, truth = region
    done = sw.krige(points[points.geometry.x < 589_000], "site_index", rasters=rasters, trend="rf")
    assert against_new_plots(done, truth["site_index"])[1] > 0.92


@pytest.mark.parametrize("slip", ["place", "value"])
def test_a_wild_point_is_named_and_left_out(region, slip):
    points = region[0][:200]
    table = pandas.DataFrame({"id": points.plot_id, "x": points.geometry.x, "y": points.geometry.y})
    table["si"] = points.site_index
    clean = sw.krige(table[1:], "si", cell_size=500, plots_crs=2157)
    table.loc[0, ["x", "y"] if slip == "place" else "si"] *= 0 if slip == "place" else 10
    done = sw.krige(table, "si", cell_size=500, plots_crs=2157)
    np.testing.assert_equal(done.read(), clean.read())
    assert ([f.items for f in done.findings], clean.findings) == ([("R00001",)], [])
    assert "Left out" not in log_of(sw.krige(table, "si", cell_size=5000, keep="R00001"))


def test_a_field_in_feet_beside_a_band_in_metres_stops():
    raster = write_raster("r.tif", {"elevation": np.add.outer(np.arange(20), np.arange(20)) + 300})
    x, y = np.random.default_rng(1).uniform(0, 400, (2, 50)) * [[1], [-1]] + [[X0], [Y0]]
    metres = read_raster(raster).at("elevation", x, y) + np.random.default_rng(2).normal(0, 2, 50)
    job = {"response": "si", "rasters": raster, "trend": "ols"}
    points = {"x": x, "y": y, "si": 60 - metres / 10}
    assert "own values are used" in log_of(sw.krige(points | {"elevation": metres}, **job))
    refused(sw.krige, "not feet and metres", points=points | {"elevation": metres / 0.3048}, **job)

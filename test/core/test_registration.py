"""Plots find their true places."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

import standwise as sw
from standwise.benchmarks import crowns
from standwise.test.helpers import log_of, needs_shared, read_frame, refused


@pytest.fixture(scope="module")
def plots(demo):
    return crowns.demo_stem_maps(demo)


@pytest.fixture
def trees(demo):
    return pandas.read_csv(demo / "trees.csv")


def errors(plots, done):
    return np.hypot(*(done.output.shapes.centres() - plots.xy).T)


def test_displaced_plots_come_back(plots):
    start = crowns.displaced(plots.xy, 5, 10, 1)
    done = plots.registered(start, report="r.html")
    found = done.to_pandas()
    assert np.mean(errors(plots, done) < 1) > 0.95
    np.testing.assert_allclose(
        start + found[["shift_east", "shift_north"]], found[["x", "y"]], 0, 0.01
    )
    np.testing.assert_allclose(done.output.shapes.centres(), found[["x", "y"]], 0, 1e-6)
    assert found.confidence.min() > 0.7
    assert Path("r.html").read_text("utf-8").count("<img") == 9


def test_true_places_stay_and_raise_no_alarm(plots):
    for options in ({}, {"azimuth": None, "distance": None}):
        done = plots.registered(plots.xy, **options)
        assert errors(plots, done).max() < 1
        assert [finding for finding in done.findings if finding.subject == "plots"] == []


def test_every_way_to_write_a_stem_map_gives_the_same(plots, trees):
    start = crowns.displaced(plots.xy, 2, 6, 2)
    expected, row = (
        plots.registered(start).output.shapes.centres(),
        trees.plot_id.str[1:].astype(int) - 1,
    )
    offsets = trees[["x", "y"]].to_numpy() - plots.xy[row]
    by_place = {"azimuth": None, "distance": None, "tree_x": "x", "tree_y": "y"}
    slopes = 30 * np.cos(np.radians(trees.azimuth_deg))
    for changes, options in (
        ({"azimuth_deg": trees.azimuth_deg / 0.9}, {"angle_unit": "grads"}),
        ({"azimuth_deg": (trees.azimuth_deg - 14) % 360}, {"declination": 14}),
        ({"distance_m": trees.distance_m / 0.3048}, {"distance_unit": "ft"}),
        (
            {"distance_m": trees.distance_m / np.cos(np.radians(slopes)), "s": slopes},
            {"slope": "s"},
        ),
        (dict(zip("xy", offsets.T, strict=True)), by_place),
        (dict(zip("xy", (offsets + start[row]).T, strict=True)), by_place),
        ({}, {"radius": None}),
    ):
        done = replace(plots, trees=trees.assign(**changes)).registered(start, **options)
        np.testing.assert_allclose(
            done.output.shapes.centres(), expected, 0, 0.2, err_msg=str(options)
        )


def test_polygons_in_degrees_are_moved_in_their_own_crs(plots, demo):
    given = read_frame(demo / "plots.gpkg")
    given = given.set_geometry(given.translate(4, -3).buffer(11.28)).to_crs(4326)
    options = plots.options | {"radius": None}
    moved = sw.register_plots(
        plots.lidar, given, plots.trees, plot_id="plot_id", **options
    ).to_geopandas()
    assert moved.crs == given.crs
    moved = moved.to_crs(2157)
    assert np.hypot(*(moved.centroid.get_coordinates() - plots.xy).to_numpy().T).max() < 1
    np.testing.assert_allclose(moved.area, 399, 0.01)


def test_wrong_stem_maps_and_plots_beyond_the_search_stay(plots, trees):
    turned = replace(plots, trees=trees.assign(azimuth_deg=(200 - trees.azimuth_deg) % 360))
    far = plots.xy + np.where(np.arange(48)[:, None] < 10, [15, 0], 0)
    for done, start, rows in (
        (turned.registered(plots.xy), plots.xy, slice(None)),
        (plots.registered(far), far, slice(10)),
    ):
        stays = done.output["registration"] != "moved"
        assert stays[rows].mean() >= 0.9
        np.testing.assert_array_equal(done.output.shapes.centres()[stays], start[stays])
        assert "stay where they are" in log_of(done)


@pytest.mark.parametrize("is_mapped", [True, False])
def test_a_wrong_datum_is_found(plots, is_mapped):
    options = {} if is_mapped else {"azimuth": None, "distance": None}
    done = plots.registered(plots.xy + np.array([-70, 45]), report="r.html", **options)
    assert np.median(errors(plots, done)) < (0.5 if is_mapped else 3)
    assert "datum" in str(done.findings)


def test_plots_that_fit_nowhere_are_not_moved(plots):
    start = np.random.default_rng(1).permutation(plots.xy)
    done = plots.registered(start, azimuth=None, distance=None)
    assert not done.output["shift"].any()
    assert "at no place" in log_of(done)


def test_slips_are_named(plots, trees):
    def attempt(changes, **options):
        return replace(plots, trees=trees.assign(**changes)).registered(plots.xy, **options)

    by_place = {"azimuth": None, "distance": None, "tree_x": "y", "tree_y": "x"}
    for message, changes, options in (
        ("not from 0 to 360 degrees.*ANGLE_UNIT", {"azimuth_deg": trees.azimuth_deg / 0.9}, {}),
        ("a circle has 400 grads", {}, {"angle_unit": "grads"}),
        ("DISTANCE_UNIT", {"distance_m": 100 * trees.distance_m}, {}),
        ("DISTANCE_UNIT", {"distance_m": trees.distance_m / 0.3048}, {}),
        ("over 100 m from its plot", {}, by_place),
        ("both AZIMUTH and DISTANCE", {}, {"distance": None}),
        ("DBH_UNIT", {"dbh_cm": 10 * trees.dbh_cm}, {}),
    ):
        refused(attempt, message, changes=changes, **options)
    refused(plots.registered, "near the lidar", xy=plots.xy + 5_000)


@needs_shared
def test_real_plots_come_back():
    assert crowns.french_stem_maps().figures(0, 4, 1.5, 1)[0] >= 90
    back, further, _ = crowns.chablais_stem_maps().figures(5, 10, 2)
    assert back >= 80
    assert further <= 3

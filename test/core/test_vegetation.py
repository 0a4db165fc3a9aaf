"""Only vegetation is canopy, and all vegetation is."""

import laspy
import numpy as np
import pytest

import standwise as sw
from standwise.test.helpers import (
    DATA,
    X0,
    Y0,
    assert_same_rasters,
    forest,
    grid_metrics,
    log_of,
    needs_shared,
    part,
    read_raster,
    refused,
    with_points,
    write_las,
    write_tiles,
)

RANDOM = np.random.default_rng(1)
SINGLE = {"return_number": 1, "number_of_returns": 1}


def open_land(density=3.0, side=230):
    count, random = int(side**2 * density), np.random.default_rng(2)
    x, y = random.uniform(0, side, (2, count))
    ones = np.ones(count, int)
    z = random.normal(0, 0.03, count)
    return {"x": X0 + x, "y": Y0 + y, "z": z, "classification": 2 * ones} | dict.fromkeys(
        SINGLE, ones
    )


def wires(height, spacing, apart, angle=0.5, count=3, seed=1):
    """Sagging spans of 100 m, across the whole of `open_land`."""
    random = np.random.default_rng(seed)
    along = np.concatenate([random.uniform(-100, 100, int(200 / spacing)) for _ in range(count)])
    beside = np.repeat(np.arange(count) * apart, len(along) // count)
    x, y = (
        along * np.cos(angle) - beside * np.sin(angle),
        along * np.sin(angle) + beside * np.cos(angle),
    )
    noise = random.normal(0, 0.03, (3, len(x)))
    z = height + 3 * (along / 100) ** 2
    return {"x": X0 + 115 + x + noise[0], "y": Y0 + 115 + y + noise[1], "z": z + noise[2]} | SINGLE


def haze(centre, radius, density, low, high, seed=1):
    random, count = np.random.default_rng(seed), int(np.pi * radius**2 * density)
    distance, angle = radius * random.random(count) ** 0.5, random.uniform(0, 2 * np.pi, count)
    x, y = centre[0] + distance * np.cos(angle), centre[1] + distance * np.sin(angle)
    return {"x": x, "y": y, "z": random.uniform(low, high, count), "classification": 1} | SINGLE


def with_trees(cloud, spacing, radius, base, top, stopped=0.7, seed=1):
    """Conical crowns at random places, which stop a share of the pulses that meet them."""
    from scipy.spatial import cKDTree

    random = np.random.default_rng(seed)
    stems = random.uniform(0, 260, (int((260 / spacing) ** 2), 2)) + np.array([X0, Y0])
    outward = cKDTree(stems).query(np.column_stack([cloud["x"], cloud["y"]]))[0] / radius
    hit = (outward < 1) & (random.random(len(outward)) < stopped)
    surface = top - (top - base) * outward - random.exponential(0.7, len(hit))
    changes = {"z": np.maximum(surface, base), "classification": 1}
    return cloud | {name: np.where(hit, value, cloud[name]) for name, value in changes.items()}


@pytest.mark.parametrize("label", [6, 13, 14, 15, 16, 17, 19, 64, 67])
def test_structures_are_no_canopy(label):
    cloud = open_land(side=100)
    if label in (6, 17, 64):
        roof = (abs(cloud["x"] - X0 - 50) < 14) & (abs(cloud["y"] - Y0 - 50) < 12)
        cloud["z"][roof], cloud["classification"][roof] = 9, label
    else:
        line = np.linspace(5, 95, 400)
        cloud = with_points(cloud, x=X0 + line, y=Y0 + 50, z=12 + 0 * line, classification=label)
    lidar = write_las("a.laz", cloud, point_format=6)
    assert np.nanmax(grid_metrics(lidar)["zmax"]) == 0
    assert np.nanmax(sw.surfaces(lidar).chm.read()) < 0.3
    kept = grid_metrics(lidar, drop_classes="none", drop_isolated=False)
    assert np.nanmax(kept["zmax"]) >= 9
    assert len(laspy.read(sw.normalize(lidar, "out").output_files[0])) == len(cloud["x"])


def test_a_roof_over_a_clear_cut_holds_no_timber_and_is_still_land(estate):
    cloud, roof = estate.cloud(), estate.distances(estate.cut) < 25
    cloud["z"][roof] += 12
    cloud["classification"][roof] = 6
    found = estate.estimates(cloud).iloc[estate.cut]
    assert (found["status"], found["covered_pct"]) == ("ok", pytest.approx(100))
    assert found["volume_mean"] == pytest.approx(estate.clean["volume_mean"][estate.cut])


def test_drop_classes_chooses_them():
    cloud = forest()
    extra = with_points(cloud, z=cloud["z"][:9000] + 1, classification=12)
    grid_metrics(write_las("clean.laz", cloud), "clean.tif")
    grid_metrics(write_las("a.laz", extra), drop_classes="10-12; 40")
    assert_same_rasters("clean.tif", "metrics.tif")
    for text in ("roofs", "1-3", "256"):
        refused(sw.grid_metrics, "DROP_CLASSES has", lidar="a.laz", drop_classes=text)


def test_an_old_deliverys_own_use_of_a_class_stays_vegetation():
    cloud = with_trees(open_land(density=8), 5, 3, 10, 20)
    grid_metrics(write_las("clean.laz", cloud), "clean.tif")
    cloud["classification"][(cloud["z"] > 2) & (RANDOM.random(len(cloud["z"])) < 0.3)] = 15
    assert "class 15 lie all through the crowns" in grid_metrics(write_las("a.laz", cloud)).log
    assert_same_rasters("clean.tif", "metrics.tif")


@pytest.mark.parametrize(
    ("height", "spacing", "apart", "angle"),
    [(9, 0.7, 1.0, 0.5), (25, 0.3, 6, 0), (15, 1.0, 3, 2.2), (12, 0.1, 0.4, 0.8)],
)
def test_unclassed_wires_are_left_out_or_in_doubt(height, spacing, apart, angle):
    cloud = with_points(open_land(), **wires(height, spacing, apart, angle), classification=1)
    bands = grid_metrics(write_las("a.laz", cloud))
    assert "power lines" in bands.log
    assert (bands["zmax"][bands["doubts"] == 0] == 0).all()
    assert np.mean(bands["zmax"] > 0) < 0.03
    grid_metrics(write_tiles("tiles", part(cloud, slice(None, None, -1)), 60), "tiled.tif")
    np.testing.assert_array_equal(bands["n"], grid_metrics("tiles")["n"])


@pytest.mark.parametrize(
    ("density", "low", "high"), [(0.3, 50, 90), (0.06, 50, 90), (1.0, 70, 78), (0.2, 42, 110)]
)
def test_haze_is_left_out(estate, density, low, high):
    cloud = estate.cloud()
    for stand in (estate.cut, estate.forest):
        extra = haze(estate.centre(stand), 90, density, low, high)
        inside = (abs(extra["x"] - 625_300) < 300) & (abs(extra["y"] - 702_300) < 300)
        extra |= {axis: extra[axis][inside] for axis in "xyz"}
        extra["z"] += estate.ground_at(extra["x"], extra["y"])
        cloud = with_points(cloud, **extra)
    found = estate.estimates(cloud)
    assert "points of haze" in found.attrs["findings"]
    assert set(found["status"]) == {"ok"}
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"], 0.005, 0.5)


def test_haze_that_reaches_into_the_crowns_is_in_doubt():
    cloud = with_trees(open_land(), 4, 3, 15, 28)
    bands = grid_metrics(
        write_las("a.laz", with_points(cloud, **haze((X0 + 110, Y0 + 110), 70, 0.4, 20, 80)))
    )
    assert (bands["doubts"][bands["zmax"] > 40] == 8).mean() > 0.9


def on_a_grid(is_fine):
    """As a surface model's cells, with ground under each: level crowns of two sizes."""
    x, y = np.indices((100, 100)).reshape(2, -1) * (1.0 if is_fine else 2.0)
    wooded = (x < 45) | ((abs(x - 75) < 9) & (abs(y - 50) < 9))
    x, y, z = np.append(x, x[wooded]), np.append(y, y[wooded]), np.append(0 * x, 20 + 0 * x[wooded])
    return {"x": X0 + x, "y": Y0 + y, "z": z, "classification": np.where(z, 1, 2)}


FORESTS = {
    "giants": lambda land: with_trees(land, 12, 6, 50, 80),
    "open giants": lambda land: with_trees(land, 20, 7, 55, 85, stopped=0.4),
    "emergents": lambda land: with_trees(with_trees(land, 4, 3, 15, 25), 30, 5, 48, 55, seed=2),
    "retention trees": lambda land: with_trees(land, 25, 3, 18, 30),
    "an even shelterwood": lambda land: with_trees(land, 6, 2.2, 18, 25),
    "snags": lambda land: with_trees(land, 7, 0.5, 1, 30, stopped=1),
    "a level canopy on a grid": lambda land: on_a_grid(len(land["x"]) > 100_000),
    "a bare bog": lambda land: land,
}


@pytest.mark.parametrize("density", [1, 8])
@pytest.mark.parametrize("name", FORESTS)
def test_odd_forests_stay_as_they_are(name, density):
    done = sw.grid_metrics(write_las("a.las", FORESTS[name](open_land(density))))
    assert not [word for word in ("haze", "power lines") if word in log_of(done)]
    assert np.nanmax(done.read("doubts")) == 0


@needs_shared
def test_real_roofs_and_wires():
    town = sw.grid_metrics(DATA / "built_up/williams.laz", metrics="cover,n_first")
    cover = np.average(
        np.nan_to_num(town.read("cover")), weights=np.nan_to_num(town.read("n_first"))
    )
    assert cover == pytest.approx(24.3, abs=0.5)
    line = sw.grid_metrics(DATA / "built_up/wires.laz")
    bands = read_raster(line.output.path)
    x, y = bands.centres()
    under_wires = abs((y - 5_481_330) * 0.858 - (x - 267_000) * 0.513 - 38) < 50
    is_sound = under_wires & (bands["doubts"] == 0)
    assert np.sum(bands["zmax"][is_sound] > 12) <= 0.02 * is_sound.sum()  # a few trees, and birds
    assert is_sound.sum() > 2 * np.sum(bands["doubts"] > 0)


def test_haze_over_a_pond_without_returns_is_no_forest():
    land = open_land()
    land = part(land, np.hypot(land["x"] - X0 - 100, land["y"] - Y0 - 100) > 22)
    cloud = with_points(land, **haze((X0 + 100, Y0 + 100), 80, 0.3, 50, 90))
    assert np.nanmax(grid_metrics(write_las("a.laz", cloud))["zmax"]) == 0

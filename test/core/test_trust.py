"""Terrain and flights that cannot be trusted are mended, flagged or stopped."""

from pathlib import Path

import numpy as np
import pytest

import standwise as sw
from standwise.test.core.estate import SOUTH, WEST
from standwise.test.helpers import (
    DATA,
    REFERENCE,
    X0,
    Y0,
    assert_same_rasters,
    forest,
    grid_metrics,
    needs_shared,
    part,
    refused,
    write_las,
)

YEAR, IN_2019 = 365.25 * 86_400, 2.4e8


def assert_flagged_or_right(estate, found, flagged):
    is_doubtful = found["status"].str.contains("doubtful lidar")
    assert is_doubtful[flagged].all()
    assert found["volume_hi"][is_doubtful].isna().all()
    assert not is_doubtful.all()
    expected = estate.clean["volume_mean"][~is_doubtful]
    np.testing.assert_allclose(found["volume_mean"][~is_doubtful], expected, 0.03, 1)


def stops(lidar, message):
    refused(sw.grid_metrics, message, lidar=lidar, output="out.tif")
    checked = sw.check_lidar(lidar)
    assert checked.verdict.startswith("Not usable")
    assert [f for f in checked.findings if f.severity == "warning"]


@pytest.mark.parametrize("classes", ["vegetation", "unclassified", "none at all"])
def test_canopy_without_ground_under_it_is_no_terrain(estate, classes):
    cloud = estate.cloud()
    cloud = part(cloud, (estate.distances(estate.forest) > 90) | (cloud["classification"] == 5))
    if classes != "vegetation":
        cloud["classification"][(cloud["classification"] != 2) | (classes == "none at all")] = 1
    found = estate.estimates(cloud)
    assert_flagged_or_right(estate, found, [estate.forest])
    assert "ground was not seen" in found.attrs["findings"]
    assert "no interval" in sw.check_lidar("lidar").verdict


def test_plots_on_doubtful_lidar_stay_out_of_the_model(estate):
    cloud = estate.cloud()
    cloud = part(cloud, (estate.distances(estate.forest) > 90) | (cloud["classification"] == 5))
    plots = estate.folder / "plots.gpkg"
    done = sw.inventory(
        estate.write(cloud), plots, radius=11.28, responses="volume", stands=estate.stands
    )
    assert "on lidar that is in doubt" in done.model.fitted.plots.left_out.values()
    assert "There is no interval" in done.report("r.html").read_text("utf-8")


@pytest.mark.parametrize(("side", "smoothing"), [(0.5, 3), (0.5, 9), (1, 1), (1, 5), (2, 3)])
def test_a_top_surface_needs_a_terrain_model(estate, side, smoothing):
    from scipy.ndimage import grey_closing

    cloud, count = estate.cloud(), int(600 / side)
    tops = np.zeros((count, count))
    rows, columns = (
        ((cloud["y"] - SOUTH) / side).astype(int),
        ((cloud["x"] - WEST) / side).astype(int),
    )
    np.maximum.at(tops, (rows, columns), cloud["z"])
    y, x = (np.indices(tops.shape).reshape(2, -1) + 0.5) * side
    z = grey_closing(tops, smoothing).ravel()
    lidar = estate.write({"x": WEST + x, "y": SOUTH + y, "z": z})
    stops(lidar, "only the top of the canopy.*TERRAIN")
    terrain = sw.surfaces(estate.folder / "lidar", dtm="dtm.tif").dtm
    assert np.nanmax(sw.grid_metrics(lidar, terrain=terrain).read("doubts")) == 0


def test_single_returns_that_reach_the_ground_are_lidar(estate):
    cloud = estate.cloud()
    found = estate.estimates(
        {axis: cloud[axis] for axis in "xyz"}
        | dict.fromkeys(("return_number", "number_of_returns"), np.ones(len(cloud["x"])))
    )
    assert found.attrs["warnings"] == []
    assert "another kind of flight" in found.attrs["findings"]


def test_swapped_classes_stop_until_the_ground_is_classified_anew(estate):
    cloud = estate.cloud()
    cloud["classification"] = np.where(cloud["classification"] == 2, 1, 2)
    stops(estate.write(cloud), "swapped with class 1.*Classify ground")
    found = estate.estimates(sw.classify_ground("lidar", "anew"))
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"], 0.02, 0.5)


def quarters(estate, cloud, change):
    """Four tiles, of which `change` gets the one under the best stand."""
    east, north = cloud["x"] >= WEST + 300, cloud["y"] >= SOUTH + 300
    x, y = estate.centre(estate.forest)
    chosen = (x >= WEST + 300) + 2 * (y >= SOUTH + 300)
    for number in range(4):
        tile = part(cloud, east + 2 * north == number)
        name = "odd" if number == chosen else number
        estate.write(change(tile) if number == chosen else tile, f"tiles/{name}.las")
    return Path("tiles")


@pytest.mark.parametrize("renumbered", [False, True])
def test_a_tile_with_only_its_ground_points_is_in_doubt(estate, renumbered):
    def stripped(tile):
        tile = part(tile, tile["classification"] == 2)
        ones = np.ones(len(tile["x"]))
        return tile | ({"return_number": ones, "number_of_returns": ones} if renumbered else {})

    found = estate.estimates(quarters(estate, estate.cloud(), stripped))
    assert_flagged_or_right(estate, found, [estate.forest])
    assert "in odd.las, the returns from vegetation" in found.attrs["findings"]


def test_ground_points_alone_show_by_their_pulses(estate):
    cloud = estate.cloud()
    found = estate.estimates(part(cloud, cloud["classification"] == 2))
    assert found["status"].str.contains("doubtful")[estate.stands["true_volume"] > 100].all()


@pytest.mark.parametrize(
    "change",
    [lambda z: z / 0.3048, lambda z: z + 55, lambda z: z - 8],
    ids=["feet", "ellipsoid", "lower"],
)
@pytest.mark.parametrize("is_classed", [True, False])
def test_a_tile_whose_ground_does_not_meet_its_neighbours_stops(estate, change, is_classed):
    cloud = estate.cloud()
    cloud["classification"] = cloud["classification"] if is_classed else 0 * cloud["x"] + 1
    tiles = quarters(estate, cloud, lambda tile: tile | {"z": change(tile["z"])})
    stops(tiles, "ground does not meet.*odd.las")


def test_a_normalised_tile_in_feet_stops(estate):
    cloud = estate.cloud()
    cloud["z"] -= estate.ground_at(cloud["x"], cloud["y"])
    cloud["z"][cloud["classification"] == 2] = 0
    stops(quarters(estate, cloud, lambda tile: tile | {"z": tile["z"] / 0.3048}), "odd.las.*feet")


def two_flights(estate, start, later, rise=0):
    """The second covers the best stand, which has been felled."""
    old, inside = estate.cloud(), estate.stands.geometry[estate.forest].buffer(4)
    west, south, east, north = inside.buffer(20).bounds
    new = part(old, (old["x"] > west) & (old["x"] < east) & (old["y"] > south) & (old["y"] < north))
    import shapely

    felled = shapely.contains_xy(inside, new["x"], new["y"])
    new["z"][felled] = estate.ground_at(new["x"][felled], new["y"][felled])
    for name, value in {"classification": 2, "return_number": 1, "number_of_returns": 1}.items():
        new[name][felled] = value
    new |= {"x": new["x"] + 0.01, "z": new["z"] + rise, "gps_time": new["gps_time"] + start + later}
    return old | {"gps_time": old["gps_time"] + start}, new


def test_the_newer_flight_counts_alone_in_any_files(estate):
    old, new = two_flights(estate, IN_2019, 5 * YEAR)
    files = [estate.write(new, "two/a.las"), estate.write(old, "two/b.las")]
    found = estate.estimates(files, output="apart.tif")
    assert found["volume_mean"][estate.forest] < 1
    assert set(found["status"]) == {"ok"}
    assert "several flights: 2019-04-22 to 2019-04-23, 2024-04-22" in found.attrs["findings"]
    merged = estate.write({name: np.append(old[name], new[name]) for name in old})
    sw.grid_metrics(merged, output="merged.tif")
    assert_same_rasters("apart.tif", "merged.tif")
    checked = sw.check_lidar(files)
    assert "several flights" in checked.verdict
    assert [text[:4] for text in checked.output["flown"]] == ["2024", "2019"]


@pytest.mark.parametrize(("start", "later"), [(0, 90_000), (IN_2019, 20 * 86_400)])
def test_files_that_disagree_without_telling_dates_are_in_doubt(estate, start, later):
    old, new = two_flights(estate, start, later)
    found = estate.estimates([estate.write(new, "two/a.las"), estate.write(old, "two/b.las")])
    assert found["status"][estate.forest] == "doubtful lidar"


def test_a_second_flight_on_another_datum_stops(estate):
    old, new = two_flights(estate, IN_2019, 5 * YEAR, rise=55)
    stops(
        [estate.write(new, "two/a.las"), estate.write(old, "two/b.las")], r"a.las.* 5\d.\d m above"
    )
    stops(estate.write({name: np.append(old[name], new[name]) for name in old}), "flown 2024")


def test_strips_of_one_campaign_all_count_and_adjoining_flights_are_named(estate):
    cloud = estate.cloud()
    for strip in range(2):
        half = part(cloud, slice(strip, None, 2))
        estate.write(
            half | {"gps_time": half["gps_time"] + IN_2019 + strip * 60 * 86_400},
            f"strips/{strip}.las",
        )
    found = estate.estimates("strips")
    assert found.attrs["warnings"] == []
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"])
    cloud["gps_time"] += IN_2019
    found = estate.estimates(
        quarters(estate, cloud, lambda t: t | {"gps_time": t["gps_time"] + 3 * YEAR})
    )
    assert ["several flights" in finding.cause for finding in found.attrs["warnings"]] == [True]
    assert set(found["status"]) == {"ok"}
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"], 0.002, 0.01)


def test_the_demo_is_ready(estate):
    checked = sw.check_lidar(estate.folder / "lidar")
    assert (checked.verdict[:5], checked.findings) == ("Ready", [])


CLEAN = ["bcts_tiles", "chablais3", "quatre_montagnes/plots_raw", "quatre_montagnes/plots_norm"]
CLEAN += ["osbs_crowns", "las_variety/lidR_MixedConifer.laz", "las_variety/lidR_Topography.laz"]


@needs_shared
@pytest.mark.parametrize(
    "path",
    [*(DATA / name for name in CLEAN), REFERENCE / "Megaplot.laz"],
    ids=lambda path: path.name,
)
@pytest.mark.parametrize("is_classed", [True, False])
def test_real_forests_raise_no_alarm(path, is_classed):
    import laspy

    files = sorted(path.rglob("*.la[sz]"))[:40] if path.is_dir() else [path]
    for number, file in enumerate(() if is_classed else files):
        cloud, files[number] = laspy.read(file), Path(file.name).with_suffix(".las")
        cloud.classification[:] = np.where(
            np.isin(cloud.classification, (7, 9)), cloud.classification, 1
        )
        cloud.write(files[number])
    done = sw.grid_metrics(path if is_classed else files)
    assert np.nanmax(done.read("doubts")) == 0
    assert [
        str(f)
        for f in done.findings
        if f.severity == "warning" or "haze" in f.cause or "power" in f.cause
    ] == []


def test_an_undated_flight_under_a_dated_one_stops(estate):
    old, new = two_flights(estate, 0, IN_2019)
    stops([estate.write(new, "two/a.las"), estate.write(old, "two/b.las")], "not all of them dated")


def test_ground_that_only_lacks_its_class_is_found_without_doubt(estate):
    cloud = estate.cloud()
    cloud["classification"][cloud["classification"] == 2] = 1
    found = estate.estimates(cloud)
    assert set(found["status"]) == {"ok"}
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"], 0.02, 0.5)


def test_a_bare_tile_beside_a_forest_is_open_ground():
    bare = forest(2)
    ones = np.ones(len(bare["x"]))
    bare |= {"x": bare["x"] - 260, "z": 0 * ones, "classification": 2 * ones}
    bare |= {"return_number": ones, "number_of_returns": ones}
    done = sw.grid_metrics([write_las("a.laz", forest()), write_las("bare.laz", bare)])
    assert (np.nanmax(done.read("doubts")), done.findings) == (0, [])


def test_ground_and_vegetation_in_separate_files_are_one_flight(estate):
    cloud = estate.cloud()
    is_ground = cloud["classification"] == 2
    cloud["classification"][~is_ground] = 1
    files = [estate.write(part(cloud, is_ground == n), f"split/{n}.las") for n in range(2)]
    found = estate.estimates(files)
    assert set(found["status"]) == {"ok"}
    np.testing.assert_allclose(found["volume_mean"], estate.clean["volume_mean"])


def test_terrain_that_bridges_a_wide_gap_is_in_doubt():
    cloud = forest(depth=200, elevations=True)
    gap = (abs(cloud["x"] - X0 - 110) < 26) & (abs(cloud["y"] - Y0 - 100) < 26)
    bands = grid_metrics(write_las("a.laz", part(cloud, ~gap | (cloud["classification"] != 2))))
    assert bands.at("doubts", X0 + 110, Y0 + 100) == 1
    assert np.sum(bands["doubts"] > 0) <= 16

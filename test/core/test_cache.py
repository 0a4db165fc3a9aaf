"""A rerun reads only what has changed, and never gives a stale result."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pytest

import standwise as sw
from standwise.core.api.support.shared import LIDAR_OPTIONS
from standwise.core.errors import Cancelled
from standwise.core.lidar.engine import reuse
from standwise.core.runtime.cache import cache_folder, empty_cache
from standwise.test.core.estate import SOUTH, WEST, DemoEstate
from standwise.test.helpers import (
    X0,
    Y0,
    box,
    contents,
    forest,
    part,
    points,
    read_frame,
    refused,
    terrain,
    with_points,
    write_las,
    write_layer,
    write_raster,
    write_tiles,
)

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def cloud():
    cloud = forest(width=700, depth=90, density=2.5, elevations=True)
    cloud["classification"][::50] = 6
    return with_points(cloud, z=np.add(cloud["z"][:2], [90, -9]), classification=1)


@pytest.fixture
def tiles(cloud):
    return write_tiles("tiles", cloud, 100)


def rerun(function, reads, *inputs, **options):
    """The tiles that it reads. Its result must be that of a first pass."""
    expected = contents(function(*inputs, **options | {"cache": False}))
    reads.clear()
    np.testing.assert_equal(contents(function(*inputs, **options)), expected)
    return set(reads)


@pytest.mark.parametrize("name", ["grid_metrics", "surfaces", "check_lidar", "treetops"])
@pytest.mark.parametrize("kind", ["ground", "none", "some", "low", "heights"])
def test_a_second_run_gives_the_same_without_reading(name, kind, cloud, reads):
    lacking = {"none": True, "some": cloud["x"] > X0 + 450}.get(kind, False)
    cloud["classification"] = np.where(lacking, 1, cloud["classification"])
    cloud["z"] -= {"low": cloud["z"].min(), "heights": terrain(cloud["x"], cloud["y"])}.get(kind, 0)
    function, tiles = getattr(sw, name), write_tiles("tiles", cloud, 100, 5)
    assert len(rerun(function, reads, tiles)) == 7
    # A wrong first guess costs the tiles that show it to be wrong.
    assert len(rerun(function, reads, tiles)) <= {"none": 1, "low": 7}.get(kind, 0)


def test_every_setting_is_noticed(tiles, reads):
    x, y = np.meshgrid(X0 - 95 + 10 * np.arange(90), Y0 + 195 - 10 * np.arange(30))
    dtm = write_raster("dtm.tif", {"z": terrain(x, y) - 1}, 10, X0 - 100, Y0 + 200)
    changes = [
        *({"lidar_crs": 32632}, {"heights": "ground"}, {"terrain": dtm}, {"ground_filter": "pmf"}),
        *({"drop_classes": "none"}, {"drop_isolated": False}, {"max_height": 20}, {"max_depth": 1}),
        *({"lowest_z": 1}, {"highest_z": 8_000}, {"cell_size": 10}, {"min_height": 5}),
        *({"metrics": "standard"}, {"metrics": "zq50"}, {"metrics": "zq50,rumple"}),
        {"snap": write_raster("snap.tif", {"a": np.ones((2, 2))}, left=X0 + 3)},
        {"stands": write_layer("s.gpkg", [box(15, 15, 290, 70)])},
    ]
    assert LIDAR_OPTIONS.keys() - {key for each in changes for key in each} == {
        "scheduler",
        "cache",
    }
    for change in [{}, *changes]:
        assert rerun(sw.grid_metrics, reads, tiles, **change) or "lidar_crs" in change, change
    write_raster(dtm, {"z": terrain(x, y) - 2}, 10, X0 - 100, Y0 + 200)
    assert len(rerun(sw.grid_metrics, reads, tiles, terrain=dtm)) == 7
    for interpolation in ("natural", "tin"):
        assert rerun(sw.surfaces, reads, tiles, interpolation=interpolation)


def test_new_code_is_noticed(tiles, reads, monkeypatch):
    sw.grid_metrics(tiles)
    monkeypatch.setattr(reuse, "code_version", lambda: "another")
    assert len(rerun(sw.grid_metrics, reads, tiles)) == 7


def test_replaced_removed_and_added_tiles_cost_only_their_neighbours(tiles, reads):
    sw.grid_metrics(tiles)
    first = tiles / "tile_0_0.laz"
    edited = laspy.read(first)
    edited.z = np.where(edited.classification == 5, edited.z + 1, edited.z)
    for change in (
        lambda: edited.write(first),
        first.unlink,
        lambda: edited.write(tiles / "a.laz"),
    ):
        change()
        assert 1 <= len(rerun(sw.grid_metrics, reads, tiles)) <= 3


def test_an_edit_that_keeps_the_size_the_header_and_the_time_is_noticed(cloud, reads):
    path = write_las("a.las", cloud)
    sw.grid_metrics(path)
    before, edited = path.stat(), laspy.read(path)
    edited.classification[:-1] = np.where(edited.classification == 6, 5, edited.classification)[:-1]
    edited.write(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rerun(sw.grid_metrics, reads, path)


def test_wrong_bounds_never_leave_a_stale_block(tiles, cloud, reads):
    sw.grid_metrics(tiles)
    added = part(cloud, (cloud["x"] > X0 + 650) & (cloud["classification"] == 5))
    path = write_las(
        tiles / "z.laz", added | {"z": added["z"] + 2, "gps_time": added["gps_time"] + 0.1234567}
    )
    with path.open("r+b") as file:
        file.seek(179)
        file.write(np.array([X0 + 9, X0, Y0 + 9, Y0], "<f8").tobytes())
    plots = write_layer("p.gpkg", points([X0 + 20, X0 + 675], [Y0 + 30] * 2))
    for _ in range(2):
        rerun(sw.grid_metrics, reads, tiles)
        rerun(sw.plot_metrics, reads, tiles, plots, radius=10)
    assert not rerun(sw.grid_metrics, reads, tiles)


def test_only_the_tiles_of_new_plots_and_edited_stands_are_read(demo, reads):
    plots, stands = read_frame(demo / "plots.gpkg"), read_frame(demo / "stands.gpkg")
    lidar = retiled(demo, 200)

    def read_for(plots, stands, **options):
        return rerun(
            sw.inventory,
            reads,
            lidar,
            plots,
            radius=11.28,
            stands=stands,
            **{"responses": "volume", "method": "ols"} | options,
        )

    assert len(read_for(plots, stands)) == 9
    assert not read_for(plots[::-1], stands[::-1], responses="stems", method="pls")
    corner = (plots.geometry.x + plots.geometry.y).idxmin()
    plots.loc[corner, "geometry"] = plots.geometry.translate(1)[corner]
    assert 1 <= len(read_for(plots, stands)) <= 4
    row = stands.distance(plots.geometry[corner]).idxmin()
    stands.loc[row, "geometry"] = stands.geometry[row].difference(plots.geometry[corner].buffer(9))
    assert 1 <= len(read_for(plots, stands)) < 9
    assert rerun(sw.plot_metrics, reads, lidar, plots, radius=12)


def retiled(demo, side):
    estate = DemoEstate(demo)
    cloud = estate.cloud()
    squares = (cloud["x"] - WEST) // side * 10 + (cloud["y"] - SOUTH) // side
    for square in np.unique(squares):
        estate.write(part(cloud, squares == square), f"tiles/{square:02.0f}.las")
    return "tiles"


def test_a_cancelled_run_resumes(tiles, reads):
    with pytest.raises(Cancelled):
        sw.grid_metrics(tiles, run=sw.Run(is_cancelled=lambda: len(reads) == 7, threads=1))
    assert len(rerun(sw.grid_metrics, reads, tiles)) < 7


def test_damaged_and_missing_entries_are_made_again(tiles, reads):
    sw.grid_metrics(tiles)
    random = np.random.default_rng(1)
    for attempt in range(12):
        entries = sorted(cache_folder().iterdir())
        for path in random.choice(entries, 3, False):
            content = bytearray(path.read_bytes())
            content[random.integers(len(content))] ^= 1
            spoilt = (content, content[: len(content) // 2], b"", entries[0].read_bytes())
            path.write_bytes(spoilt[attempt % 4]) if attempt < 9 else path.unlink()
        rerun(sw.grid_metrics, reads, tiles)
    assert not rerun(sw.grid_metrics, reads, tiles)


def test_runs_can_share_it_while_it_is_emptied(tiles):
    expected = contents(sw.grid_metrics(tiles, cache=False))
    assert not cache_folder().exists()
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(sw.grid_metrics, tiles) for _ in range(8)]
        for run in runs:
            np.testing.assert_equal(contents(run.result()), expected)
            empty_cache()


def test_it_is_bounded_and_touches_no_other_file(tiles, reads, monkeypatch):
    cache_folder().mkdir()
    theirs = Path(shutil.copy(tiles / "tile_0_0.laz", cache_folder()))
    monkeypatch.setenv("STANDWISE_CACHE_GB", "0.0001")
    for cell in (20, 25, 20):
        rerun(sw.grid_metrics, reads, tiles, cell_size=cell)
    assert 0 < empty_cache() <= 100_000
    assert list(cache_folder().iterdir()) == [theirs]
    monkeypatch.setenv("STANDWISE_CACHE_FOLDER", str(theirs))  # where nothing can be written
    assert len(rerun(sw.grid_metrics, reads, tiles)) == 7
    monkeypatch.setenv("STANDWISE_CACHE_GB", "lots")
    refused(sw.grid_metrics, "must be a number", lidar=tiles)


def test_without_a_map_only_the_tiles_under_stands_and_plots_are_read(demo, reads):
    lidar = retiled(demo, 100)
    plots, stands = (
        read_frame(demo / "plots.gpkg").cx[:625_185, :],
        read_frame(demo / "stands.gpkg"),
    )
    given = {
        "radius": 11.28,
        "responses": "volume",
        "stands": stands.clip([625_020, 702_020, 625_190, 702_390]),
        "cache": False,
    }
    reads.clear()
    some = sw.inventory(lidar, plots, **given)
    assert len(reads) == 18
    every = sw.inventory(lidar, plots, map="map.tif", **given)
    assert (some.map.read().shape, every.map.read().shape) == ((30, 10), (30, 30))
    for name in ("volume_mean", "volume_se", "net_ha"):
        np.testing.assert_allclose(some.stands[name], every.stands[name])

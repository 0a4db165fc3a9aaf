"""Lidar as it is really delivered."""

import json
import shutil
import struct
from pathlib import Path

import laspy
import numpy as np
import pytest

import standwise as sw
from standwise.core.lidar.engine import scheduler
from standwise.core.lidar.io import records
from standwise.test.helpers import (
    DATA,
    UTM,
    X0,
    Y0,
    assert_same_rasters,
    forest,
    grid_metrics,
    log_of,
    needs_shared,
    part,
    points,
    read_table,
    refused,
    terrain,
    with_points,
    write_las,
    write_layer,
    write_raster,
    write_tiles,
)


@pytest.fixture(params=[False, True], ids=["heights", "elevations"])
def cloud(request):
    cloud = forest(elevations=request.param)
    if request.param:  # Rough ground, on which the triangulation matters
        cloud["z"] += np.random.default_rng(0).integers(-20, 20, len(cloud["z"])) / 100
    grid_metrics(write_las("clean.laz", cloud), "clean.tif")
    return cloud


def same_as_clean(lidar, **parameters):
    log = grid_metrics(lidar, **parameters).log
    assert_same_rasters("clean.tif", "metrics.tif")
    return log


def stops(lidar, message, **parameters):
    refused(sw.grid_metrics, message, lidar=lidar, output="out/metrics.tif", **parameters)


def set_bounds(path, *bounds):
    """The greatest and least x, y and z, as a header orders them."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<6d", data, 179, *bounds)
    path.write_bytes(data)


@pytest.mark.parametrize(("side", "buffer", "threads"), [(70, 0, 1), (33, 0, 4), (100, 15, 2)])
def test_tiling_order_and_threads_change_nothing(cloud, side, buffer, threads):
    shuffled = part(cloud, np.random.default_rng(side).permutation(len(cloud["x"])))
    files = sorted(write_tiles("tiles", shuffled, side, buffer).iterdir(), reverse=True)
    log = same_as_clean(files, run=sw.Run(threads=threads))
    extra = sum(laspy.read(file).header.point_count for file in files) - len(cloud["x"])
    assert (f"{extra:,} duplicate" in log) == bool(buffer)


def test_small_chunks_and_spilling_to_disk_change_nothing(cloud, monkeypatch):
    monkeypatch.setattr(scheduler, "MEMORY_BUDGET", 20_000)
    monkeypatch.setattr(records, "CHUNK_POINTS", 7_000)
    assert "Used 62,400 points" in same_as_clean(Path("clean.laz"))


@pytest.mark.parametrize(
    ("point_format", "version", "name"),
    [(0, "1.1", "a.las"), (3, "1.3", "Forêt é/A B.LAZ"), (6, "1.4", "a.laz"), (8, "1.4", "a.las")],
)
def test_every_format_gives_the_same(cloud, point_format, version, name):
    write_las(Path("in", name), cloud, point_format=point_format, version=version, scale=0.001)
    assert "Used 62,400" in same_as_clean(Path("in", name).parent)


def test_a_tile_given_twice_counts_once(cloud):
    Path("in").mkdir()
    for name in ("a.laz", "a.copc.laz", "copy of a.laz"):
        shutil.copy("clean.laz", Path("in", name))
    assert same_as_clean([Path("in"), Path("in/a.laz")]).count("duplicate") == 2


def test_overlapping_flight_lines_all_count(cloud):
    for line in range(3):
        write_las(f"lines/{line}.laz", part(cloud, slice(line, None, 3)), point_format=6)
    assert "duplicate" not in same_as_clean(Path("lines"))


def test_a_virtual_point_cloud_lists_its_files(cloud):
    features = [
        {"assets": {"data": {"href": f"./{file}"}}}
        for file in write_tiles("tiles", cloud).iterdir()
    ]
    Path("all.vpc").write_text(json.dumps({"features": features}))
    assert "from 8 lidar files" in same_as_clean(Path("all.vpc"))


@pytest.mark.parametrize("point_format", [1, 6])
def test_flagged_points_are_left_out_and_counted(cloud, point_format):
    noisy = with_points(cloud, z=cloud["z"][:3] + 9, classification=[7, 18, 5], withheld=[0, 0, 1])
    assert "Left out 3 points that are withheld" in same_as_clean(
        write_las("a.laz", noisy, point_format=point_format)
    )


def test_wild_points_are_left_out_and_counted(cloud):
    x, y, z = (cloud[axis][:1] for axis in "xyz")
    noisy = with_points(
        cloud, x=x + np.arange(300) % 5 / 10, y=y, z=z + 200, classification=1
    )  # a cloud
    noisy = with_points(
        noisy, z=np.add(cloud["z"][:4], [60, 65, -45, 90]), classification=[1, 1, 2, 2]
    )
    noisy = with_points(noisy, z=[-(2**31) / 100], classification=2)
    noisy = with_points(noisy, x=x + 3e6, y=y - 2e6, classification=2)
    assert "Left out 306 wild points" in same_as_clean(write_las("a.laz", noisy))


def test_a_lone_tree_in_a_clear_cut_stays():
    random = np.random.default_rng(1)
    crown = {
        axis: origin + 20 + random.uniform(-2, 2, 25) for axis, origin in (("x", X0), ("y", Y0))
    }
    cloud = with_points(forest(), **crown, z=np.linspace(22, 31, 25), classification=5)
    bands = grid_metrics(write_las("a.laz", cloud))
    assert (bands["zmax"][:, :2].max(), "wild" in bands.log) == (31, False)


def test_noise_limits_can_be_set():
    lidar = write_las("a.laz", forest(elevations=True))
    assert grid_metrics(lidar, max_height=15)["zmax"].max() <= 15
    assert grid_metrics(lidar, highest_z=450)["n"].sum() == np.sum(
        forest(elevations=True)["z"] <= 450 + 1e-9
    )


@pytest.mark.parametrize(
    "bounds", [(0,) * 6, (X0 + 1, X0, Y0 + 1, Y0, 900, 800), (9e6, 8e6, 9e6, 8e6, 0, 0)]
)
def test_wrong_header_bounds_change_nothing(cloud, bounds):
    folder = write_tiles("tiles", cloud)
    for name in ("tile_3_1.laz", "tile_0_0.laz"):
        set_bounds(folder / name, *bounds)
    assert "Used 62,400" in same_as_clean(folder)


def test_blocks_far_apart_take_no_room_between_them():
    cloud = forest(elevations=True)
    far = cloud | {"x": cloud["x"] + 30_000, "y": cloud["y"] + 30_000, "z": cloud["z"] + 500}
    bands = grid_metrics([write_las("a.laz", cloud), write_las("b.laz", far)], metrics="zmax")
    assert np.isfinite(bands["zmax"]).sum() == 2 * 78
    np.testing.assert_array_equal(bands["zmax"][:6, -13:], bands["zmax"][-6:, :13])
    assert Path("metrics.tif").stat().st_size < 100_000


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_truncated_files_stop(name):
    whole = write_las(name, forest()).read_bytes()
    for size in (0, 100, 400, len(whole) // 2, len(whole) - 30):
        Path(name).write_bytes(whole[:size])
        stops(Path(name), f"{name} is (truncated|not a LAS)")


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
@pytest.mark.parametrize("extra", [50, 100_000])
def test_fewer_points_than_declared_stop(name, extra):
    data = bytearray(write_las(name, forest()).read_bytes())
    struct.pack_into("<I", data, 107, 62_400 + extra)
    Path(name).write_bytes(data)
    stops(Path(name), "truncated or damaged")


@pytest.mark.parametrize("point_format", [1, 6])
def test_damage_inside_a_laz_stops_or_changes_no_height(point_format):
    whole = write_las("a.laz", forest(), point_format=point_format).read_bytes()
    grid_metrics(Path("a.laz"), "clean.tif", metrics="zmax,zmean,n")
    stopped = 0
    for position in np.linspace(3000, len(whole) - 2000, 25).astype(int):
        Path("a.laz").write_bytes(whole[:position] + bytes(64) + whole[position + 64 :])
        try:
            same_as_clean(Path("a.laz"), metrics="zmax,zmean,n")
        except Exception as error:
            if "a.laz is truncated or damaged" not in str(error):
                raise
            stopped += 1
    assert stopped > 10


def test_empty_and_water_tiles_are_named():
    cloud = forest(elevations=True)
    lake = cloud | {
        "x": cloud["x"] - 260,
        "z": 0 * cloud["z"] + 380,
        "classification": 0 * cloud["z"] + 9,
    }
    files = [
        write_las("a.laz", cloud),
        write_las("empty.laz", part(cloud, slice(0))),
        write_las("lake.laz", lake),
    ]
    bands = grid_metrics(files)
    assert "empty.laz holds no points" in bands.log
    assert "All water: lake.laz" in bands.log
    assert (bands["zmax"][:, :12] == 0).all()
    assert (bands["zmax"][:, 16:] > 10).all()


def test_bad_return_numbers_spoil_only_their_metrics():
    cloud = forest()
    cloud["return_number"] = np.where(
        cloud["x"] >= X0 + 200, np.arange(62_400) % 2 * 5, cloud["return_number"]
    )
    bands = grid_metrics(write_las("a.laz", cloud))
    assert np.isnan(bands["cover"][:, 10:]).all()
    assert np.isfinite(bands["cover"][:, :10]).all()
    assert np.isfinite(bands["zq95"]).all()
    assert "In 18 cells, return numbers are 0" in bands.log


@pytest.mark.parametrize(
    ("crs", "across", "up", "point_format"),
    [
        ("+proj=utm +zone=32 +datum=WGS84 +units=ft", 0.3048, 0.3048, 6),
        ("+proj=utm +zone=32 +datum=WGS84 +units=us-ft", 1200 / 3937, 1200 / 3937, 6),
        ("EPSG:32632+6360", 1, 1200 / 3937, 6),
    ],
)
def test_feet_give_the_same_in_metres(crs, across, up, point_format):
    cloud = forest(elevations=True)
    cloud["x"], cloud["y"] = cloud["x"] + 0.03, cloud["y"] - 0.03
    metres = grid_metrics(write_las("m.laz", cloud), "m.tif")
    scaled = cloud | {"x": cloud["x"] / across, "y": cloud["y"] / across, "z": cloud["z"] / up}
    feet = grid_metrics(write_las("f.laz", scaled, crs, point_format, scale=0.0001))
    np.testing.assert_array_equal(feet["n"], metres["n"])
    np.testing.assert_allclose(feet["zq95"], metres["zq95"], atol=0.001)
    assert feet.transform[1] == pytest.approx(20 / across)


def test_crss_are_compared_by_meaning(cloud):
    west = cloud["x"] < X0 + 130
    keys, other = write_las("a.laz", part(cloud, west)), part(cloud, ~west)
    assert "CRS" not in same_as_clean([keys, write_las("b.laz", other, "EPSG:32632+3855", 6)])
    stops([keys, write_las("c.laz", other, "EPSG:32633")], "different CRSs.*Reproject")


def test_degrees_and_web_mercator_stop():
    cloud = forest()
    degrees = cloud | {"x": 9 + (cloud["x"] - X0) / 1e5, "y": 45 + (cloud["y"] - Y0) / 1e5}
    stops(write_las("a.laz", degrees, "EPSG:4326", scale=1e-7), "in degrees.*Reproject")
    stops(write_las("b.laz", degrees, None, scale=1e-7), "in degrees")
    stops(write_las("c.laz", cloud, "EPSG:3857"), "areas are 17.% of their true size")


def test_a_missing_crs_comes_from_the_parameter_or_the_plots(tmp_path):
    lidar = write_las("a.laz", forest(), None)
    assert grid_metrics(lidar).crs is None
    assert grid_metrics(lidar, lidar_crs=UTM).crs.GetAuthorityCode(None) == "32632"
    inputs = {"lidar": lidar, "radius": 10, "output": tmp_path / "out.gpkg"}
    assert "takes the plots'" in log_of(
        sw.plot_metrics(plots=write_layer("p.gpkg", points([X0 + 99], [Y0 + 60])), **inputs)
    )
    assert read_table("out.gpkg")["n"][0] > 500
    refused(
        sw.plot_metrics,
        "LIDAR_CRS",
        plots=write_layer("q.gpkg", points([9], [45]), "EPSG:4326"),
        **inputs,
    )


def test_elevations_become_the_true_heights():
    grid_metrics(write_las("heights.laz", forest()), "clean.tif", metrics="zmax,zq50,cover,n")
    lidar = write_las("a.laz", forest(elevations=True))
    grid_metrics(lidar, metrics="zmax,zq50,cover,n")
    assert_same_rasters("clean.tif", "metrics.tif", 0.03)
    stops(lidar, "holds elevations", heights="normalized")


def test_low_land_is_not_taken_for_heights():
    cloud = forest()
    cloud["z"] += (
        np.maximum(cloud["x"] - X0 - 200, 0) / 10
    )  # At sea level, except in the last block
    bands = grid_metrics(write_tiles("tiles", cloud), metrics="zmax")
    np.testing.assert_allclose(
        bands["zmax"], grid_metrics(write_las("a.laz", forest()))["zmax"], atol=0.1
    )


@pytest.mark.parametrize("from_x", [0, 130])
def test_missing_ground_is_classified_first(from_x):
    cloud = forest(elevations=True)
    cloud["classification"][cloud["x"] >= X0 + from_x] = 1
    bands = grid_metrics(write_tiles("tiles", cloud, 130))
    assert "ground was classified" in bands.log
    np.testing.assert_allclose(
        bands["zq95"], grid_metrics(write_las("a.laz", forest()))["zq95"], atol=0.1
    )


def test_a_terrain_model_is_never_subtracted_where_it_has_no_data():
    from osgeo import gdal

    x, y = np.meshgrid(X0 - 19 + 2 * np.arange(120), Y0 + 139 - 2 * np.arange(80))
    model = write_raster(
        "dtm.tif",
        {"z": np.where(x < X0 + 60, -9999, terrain(x, y))},
        2,
        X0 - 20,
        Y0 + 140,
        nodata=-9999,
    )
    gdal.Warp(
        "other.tif", "dtm.tif", dstSRS="EPSG:3035", resampleAlg="bilinear", xRes=0.5, yRes=0.5
    )
    lidar = write_las("a.laz", forest(elevations=True))
    truth = grid_metrics(write_las("h.laz", forest()))
    bands = grid_metrics(lidar, terrain=model)
    np.testing.assert_allclose(bands["zq50"], truth["zq50"][:, 3:11], atol=1e-3)
    assert f"{62_400 - int(bands['n'].sum()):,} points with no terrain" in bands.log
    warped = grid_metrics(lidar, terrain="other.tif")
    assert warped.at("zq50", X0 + 150, Y0 + 50) == pytest.approx(
        truth.at("zq50", X0 + 150, Y0 + 50), abs=0.03
    )
    stops(Path("h.laz"), "m from the terrain model", terrain=model)


def test_nothing_is_left_beside_the_lidar():
    folder = write_tiles("tiles", forest())
    before = sorted(folder.iterdir())
    grid_metrics(before)
    assert sorted(folder.iterdir()) == before


@needs_shared
@pytest.mark.parametrize(
    "path", sorted((DATA / "las_variety").glob("*")), ids=lambda path: path.name
)
def test_real_files_of_many_kinds(path):
    if "-dd" in path.name:
        stops(path, "in degrees")
        return
    bands = grid_metrics(path, metrics="zmax,n")
    cloud = laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)
    unit = (
        0.3048 if any(word in path.name for word in ("autzen", "both_wkt", "mvk", "simple")) else 1
    )
    assert np.nanmax(bands["zmax"]) <= min(np.ptp(cloud.z) * unit * 1.1, 120)
    assert bands.transform[1] == pytest.approx(20 if "simple" in path.name else 20 / unit, rel=1e-5)
    # Points more than 30 m from any ground point have no height, and class 129 is no vegetation.
    least = (
        0.2
        if "simple" in path.name
        else 0.8
        if "mvk" in path.name or "pdrf6" in path.name
        else 0.97
    )
    assert least * len(cloud) <= np.nansum(bands["n"]) <= len(cloud)


def test_dense_ground_is_thinned_without_bias_and_whatever_the_tiling():
    shape = {"width": 45, "depth": 20, "density": 150}
    cloud = forest(elevations=True, **shape)
    for axis, low, high in (("x", 0, 10), ("y", -9, 1), ("z", -5, 6)):
        cloud[axis] += np.random.default_rng(ord(axis)).integers(low, high, 135_000) / 100
    bands = grid_metrics(write_las("clean.laz", cloud), "clean.tif", metrics="lidr")
    assert np.abs(bands["zmean"][:, :2]).max() < 0.003
    shuffled = part(cloud, np.random.default_rng(1).permutation(len(cloud["x"])))
    same_as_clean(write_tiles("tiles", shuffled, 17, 2), metrics="lidr")


def test_a_header_that_puts_its_tile_far_away_is_not_past_the_limit():
    folder = write_tiles("tiles", forest(), 130)
    set_bounds(folder / "tile_0_0.laz", 131, 1, 121, 1, 30, 0)
    assert grid_metrics(folder, cell_size=2, metrics="n")["n"].shape == (60, 130)

"""Triangulation, surfaces, ground filters, rewritten tiles and the lidar check."""

from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import cKDTree

import standwise as sw
from standwise.benchmarks import ground
from standwise.core.choices import GROUND_FILTERS
from standwise.core.lidar.terrain.tin import NO_VALUE, Tin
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
    read_table,
    refused,
    terrain,
    with_points,
    write_las,
    write_tiles,
)

SIDE = 2_000_000


def tin_of(xy, z):
    return Tin(*np.reshape(xy, (-1, 2)).T, np.array(z), (0, 0, SIDE, SIDE), SIDE, SIDE)


def surfaces(lidar, prefix="", **parameters):
    sw.surfaces(
        lidar=lidar,
        **{name: Path(f"{prefix}{name}.tif") for name in ("dtm", "dsm", "chm")},
        **parameters,
    )
    return [read_raster(f"{prefix}{name}.tif") for name in ("dtm", "dsm", "chm")]


def test_linear_interpolation_equals_scipy():
    random = np.random.default_rng(1)
    xy = random.integers(0, SIDE, (3000, 2))
    z = random.integers(0, 10**6, 3000)
    asked = random.integers(SIDE // 10, SIDE * 0.9, (5000, 2))
    np.testing.assert_allclose(
        tin_of(xy, z).at(*asked.T), LinearNDInterpolator(xy, z)(asked), atol=0.51
    )


def test_natural_neighbours_weigh_by_the_area_taken_from_each():
    random = np.random.default_rng(2)
    xy = random.integers(0, SIDE, (60, 2))
    z = random.integers(0, 10**6, 60)
    asked = random.integers(0.4 * SIDE, 0.6 * SIDE, (6, 2))
    probes = np.stack(np.meshgrid(*[np.linspace(0, SIDE, 900)] * 2), axis=-1).reshape(-1, 2)
    distances, owners = cKDTree(xy).query(probes)
    counted = [z[owners[np.hypot(*(probes - place).T) < distances]].mean() for place in asked]
    np.testing.assert_allclose(tin_of(xy, z).at(*asked.T, natural=True), counted, atol=2000)


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(0, 10**5)), max_size=40),
    st.booleans(),
)
def test_few_collinear_or_coincident_points_give_one_surface_in_any_order(triples, natural):
    table = np.array(triples, int).reshape(-1, 3) * [300_000, 300_000, 1]
    asked = np.indices((13, 13)).reshape(2, -1) * 150_000
    values = tin_of(table[:, :2], table[:, 2]).at(*asked, natural)
    np.testing.assert_array_equal(
        values, tin_of(table[::-1, :2], table[::-1, 2]).at(*asked, natural)
    )
    assert (values == NO_VALUE).all() == (not triples)
    for x, y, _ in table:
        lowest = table[(table[:, 0] == x) & (table[:, 1] == y), 2].min()
        assert values[(asked[0] == x) & (asked[1] == y)] == lowest


@pytest.mark.parametrize("interpolation", ["natural", "tin"])
def test_surfaces_of_a_known_forest(interpolation):
    cloud = forest(density=6, elevations=True)
    wooded = cloud["classification"] == 5
    cloud["z"][wooded] = terrain(cloud["x"], cloud["y"])[wooded] + 20
    x, y = cloud["x"] - X0, cloud["y"] - Y0
    holes = ((abs(x - 100) < 1.5) & (abs(y - 60) < 1.5)) | (
        (abs(x - 200) < 10) & (abs(y - 60) < 10)
    )
    dtm, dsm, chm = surfaces(write_las("a.laz", part(cloud, ~holes)), interpolation=interpolation)
    assert dtm["dtm"].shape == (120, 260)
    np.testing.assert_allclose(
        dtm["dtm"][3:-3, 3:-3], terrain(*dtm.centres())[3:-3, 3:-3], atol=1e-3
    )
    assert np.nanmax(chm["chm"][:, :38]) < 0.05
    assert np.mean(abs(chm["chm"][2:-2, 45:180] - 20) < 0.1) > 0.999  # 1% of these cells were pits.
    assert dsm.at("dsm", X0 + 100, Y0 + 60) == pytest.approx(terrain(X0 + 100, Y0 + 60) + 20, abs=4)
    assert np.isnan(chm.at("chm", X0 + 200, Y0 + 60))


def test_surfaces_and_classes_do_not_depend_on_tiling(demo):
    las = laspy.read(demo / "lidar/tile_0_0.laz")
    names = ("x", "y", "z", "return_number", "number_of_returns", "gps_time")
    cloud = {name: np.array(las[name]) for name in names}
    cloud |= {"x": cloud["x"] - 625_000 + X0, "y": cloud["y"] - 702_000 + Y0}
    cloud = part(cloud, cloud["y"] < Y0 + 100)
    surfaces(write_las("one.laz", cloud), "one")
    surfaces(write_tiles("tiles", part(cloud, slice(None, None, -1)), 83, 9), "many")
    for name in ("dtm", "dsm", "chm"):
        assert_same_rasters(f"one{name}.tif", f"many{name}.tif")


@pytest.mark.parametrize("method", GROUND_FILTERS)
def test_each_filter_finds_the_simulated_ground(method, demo, tmp_path):
    las = laspy.read(demo / "lidar/tile_1_0.laz")
    las.points = las.points[(las.x < las.x.min() + 120) & (las.y < las.y.min() + 120)]
    las.write("truth.laz")
    assert ground.terrain_error([Path("truth.laz")], tmp_path / "out", method) < (
        0.06 if method == "auto" else 0.2
    )
    written = laspy.read("out/truth.laz")
    np.testing.assert_array_equal(written.gps_time, las.gps_time)
    assert np.mean(written.classification[las.classification == 2] == 2) > 0.9
    assert np.mean(written.classification[las.classification == 5] == 2) < 0.005


@needs_shared
def test_the_default_filter_on_real_data(tmp_path):
    samples = (DATA / "isprs_ground").glob("*.laz")
    assert np.mean([ground.total_error(path, tmp_path, "auto") for path in samples]) <= 4.0
    for files in ("chablais3/*.laz", "bcts_tiles/bcts_1.laz"):
        assert ground.terrain_error(sorted(DATA.glob(files)), tmp_path, "auto") <= 0.15
    assert (
        ground.terrain_error([DATA / "las_variety/lidR_Topography.laz"], tmp_path, "auto") <= 0.25
    )


def test_classifying_keeps_every_point_in_its_order(tmp_path):
    cloud = with_points(
        forest(elevations=True), z=[600, 430, 430], classification=[2, 6, 18], withheld=0
    )
    truth, cloud["classification"][:-3] = cloud["classification"].copy(), 0
    results = sw.classify_ground(lidar=write_las("in/a.laz", cloud), output="out")
    assert results.output_files == [Path("out/a.laz")]
    written = laspy.read("out/a.laz")
    np.testing.assert_allclose(written.z, cloud["z"])
    assert list(written.classification[-3:]) == [7, 6, 18]
    assert np.mean((written.classification[:-3] == 2) == (truth[:-3] == 2)) > 0.995


@pytest.mark.parametrize("point_format", [3, 7])
def test_normalising_keeps_everything_but_z(point_format, tmp_path):
    cloud, random = forest(elevations=True), np.random.default_rng(1)
    cloud |= {name: random.random(62_400) < 0.05 for name in ("synthetic", "key_point", "withheld")}
    cloud["red"] = random.integers(0, 60_000, 62_400)
    folder = write_tiles("in", cloud, 100, 10, point_format=point_format)
    extra = laspy.read(folder / "tile_0_0.laz")
    extra.add_extra_dim(laspy.ExtraBytesParams("width", "f4"))
    extra.width = random.random(len(extra))
    extra.write(folder / "tile_0_0.laz")
    sw.normalize(lidar=folder, output="out")
    for path in folder.iterdir():
        before, after = laspy.read(path), laspy.read(tmp_path / "out" / path.name)
        for name in set(before.point_format.dimension_names) - {"Z"}:
            np.testing.assert_array_equal(after[name], before[name], name)
        assert np.percentile(abs(after.z - (before.z - terrain(before.x, before.y))), 97) < 1e-6
        assert after.header.parse_crs() == before.header.parse_crs()
        assert (after.header.maxs[2], after.header.mins[0]) == pytest.approx(
            (max(after.z), min(after.x))
        )
        np.testing.assert_array_equal(
            after.header.number_of_points_by_return, before.header.number_of_points_by_return
        )
    assert "already normalised" in grid_metrics(tmp_path / "out").log
    refused(sw.normalize, "would replace the input", lidar=folder, output=folder)


@needs_shared
@pytest.mark.parametrize(
    "name",
    ["laspy_simple.copc.laz", "lasR_nocrs.las", "laspy_append-bug.laz", "lasR_las14_pdrf6.laz"],
)
def test_odd_files_can_be_rewritten(name, tmp_path):
    source = DATA / "las_variety" / name
    (path,) = sw.classify_ground(lidar=source, output="out").output_files
    np.testing.assert_array_equal(laspy.read(path).X, laspy.read(source).X)


def test_the_check_finds_what_was_planted(tmp_path):
    cloud = with_points(forest(elevations=True), z=[700, 710], classification=[1, 7])
    hole = (abs(cloud["x"] - X0 - 69.95) < 20) & (abs(cloud["y"] - Y0 - 60.05) < 20)
    folder = write_tiles("tiles", part(cloud, ~hole), 130, 5)
    results = sw.check_lidar(lidar=folder, output="tiles.gpkg", report="check.html")
    found, report = read_table("tiles.gpkg"), Path("check.html").read_text("utf-8")
    assert found["points_m2"] == pytest.approx([2, 2], abs=0.15)
    in_both_files = abs(cloud["x"] - X0 - 129.95) < 5
    assert found["duplicates"].sum() == in_both_files[:-1].sum()
    assert (found["wild"].sum(), found["flagged"].sum()) == (1, 1 + in_both_files[-1])
    assert "0.160 ha without points" in report
    assert "0.119 ha shared" in report  # 9.9 m by 120 m
    assert "Ready: elevations" in log_of(results)
    cloud["classification"][:] = 1
    assert "ground class is missing" in log_of(sw.check_lidar(lidar=write_las("raw.laz", cloud)))

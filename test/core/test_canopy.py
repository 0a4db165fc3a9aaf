"""The canopy's metrics and its treetops."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

import standwise as sw
from standwise.benchmarks import crowns
from standwise.core.lidar.metrics.definitions import CANOPY_FAMILIES, MetricSet
from standwise.core.simulation.demo import ORIGIN
from standwise.core.simulation.plantation import Plantation
from standwise.test.core.estate import DemoEstate
from standwise.test.helpers import (
    UTM,
    X0,
    Y0,
    box,
    forest,
    log_of,
    needs_shared,
    part,
    read_raster,
    refused,
    write_las,
    write_layer,
    write_tiles,
)


def cones(spacing=10, width=260, depth=40, step=0.25):
    """Trees of 20 m on a square grid, with crowns 6 m across that fall 2 m in each metre."""
    x, y = (
        axis.ravel()
        for axis in np.meshgrid(*(np.arange(0.1, side, step) for side in (width, depth)))
    )
    distance = np.hypot(x % spacing - spacing / 2 - 0.1, y % spacing - spacing / 2 - 0.1)
    z = np.where(distance < 3, 20 - 2 * distance, 0)
    return {"x": X0 + x, "y": Y0 + y, "z": z, "classification": np.where(z > 0, 5, 2)}


def test_the_default_holds_all_of_standard():
    assert MetricSet().names == [*MetricSet("standard").names, *CANOPY_FAMILIES]


def test_metrics_of_cones():
    grid = sw.grid_metrics(write_las("a.laz", cones()))
    for window in (15, 25, 35):
        np.testing.assert_allclose(grid.read(f"tops{window}"), 100)
        height = grid.read(f"tops{window}_h")
        np.testing.assert_allclose(height, 19.5, atol=0.4)
        np.testing.assert_allclose(grid.read(f"tops{window}_sh"), 100 * height)
        np.testing.assert_allclose(grid.read(f"tops{window}_sh2"), 100 * height**2)
    # A crown's mean height is 16 m. The highest return of each pixel widens it by about 0.15 m.
    np.testing.assert_allclose(grid.read("chm_mean"), 16 * np.pi * 3.15**2 / 100, rtol=0.05)


def test_a_sloping_roof_of_leaves_has_the_surface_of_its_slope():
    cloud = cones(width=60, depth=60)
    cloud["z"] = np.where(np.arange(len(cloud["z"])) % 7, 10 + 0.75 * (cloud["x"] - X0), 0)
    cloud["classification"] = np.where(cloud["z"] > 0, 5, 2)
    grid = sw.grid_metrics(write_las("a.laz", cloud))
    middle = {name: grid.read(name)[1, 1] for name in CANOPY_FAMILIES}
    assert middle["rumple"] == pytest.approx(1.25, abs=0.01)
    assert middle["chm_sd"] == pytest.approx(0.75 * 20 / 12**0.5, rel=0.01)
    assert (middle["tops15"], middle["chm_rough"]) == (0, pytest.approx(0, abs=0.02))


@pytest.mark.parametrize("cell", [20, 12.5])
def test_cells_plots_and_tilings_agree(cell):
    cloud = forest(density=4, elevations=True)
    lidar = write_las("a.laz", cloud)
    sw.grid_metrics(lidar, cell_size=cell, output="whole.tif")
    sw.grid_metrics(write_tiles("tiles", cloud, 37), cell_size=cell, output="tiled.tif")
    whole, tiled = read_raster("whole.tif"), read_raster("tiled.tif")
    columns = np.arange(int(260 / cell))
    top = np.ceil(120 / cell) * cell
    squares = write_layer(
        "p.gpkg", [box(n * cell, top - 3 * cell, (n + 1) * cell, top - 2 * cell) for n in columns]
    )
    plots = sw.plot_metrics(lidar, squares).output
    for name in CANOPY_FAMILIES:
        np.testing.assert_array_equal(whole[name], tiled[name], name)
        np.testing.assert_allclose(plots[name], whole[name][2, columns], 1e-9, err_msg=name)


def test_a_part_of_a_cell_has_only_its_own_treetops():
    cloud = cones(width=40)
    cloud["z"] = np.where(cloud["x"] < X0 + 10, 0, cloud["z"])
    stands = write_layer("s.gpkg", [box(-10, -10, 10, 50), box(10, -10, 50, 50)])
    parts = sw.grid_metrics(write_las("a.laz", cloud), stands=stands).parts.to_pandas()
    west = parts.stand_x < X0 + 10
    assert list(parts.tops35[west]) == [0, 0]
    np.testing.assert_allclose(parts.tops35[~west], 100, rtol=0.2)


def test_sparse_lidar_gets_the_standard_metrics():
    lidar = write_las("a.laz", forest(density=0.8))
    grid = sw.grid_metrics(lidar)
    assert "rumple" not in grid.output.bands
    assert "treetops are left out" in log_of(grid)
    refused(sw.grid_metrics, "Do without rumple", lidar=lidar, metrics="zmax,rumple")
    refused(sw.treetops, "pulses per m²", lidar=write_las("b.laz", forest(density=0.5)))


def test_an_inventory_on_lidar_with_a_thin_part_does_without_the_canopy(demo):
    estate = DemoEstate(demo)
    cloud = estate.cloud()
    is_kept = (cloud["x"] > ORIGIN[0] + 200) | ((cloud["gps_time"] * 1e5).round() % 4 == 0)
    lidar = estate.write(part(cloud, is_kept))
    done = sw.inventory(
        lidar, demo / "plots.gpkg", radius=11.28, responses="volume", stands=estate.stands
    )
    assert not {p.name for p in done.model.fitted.plots.predictors} & set(CANOPY_FAMILIES)
    table = done.stands.to_pandas().query("status == 'ok'")
    assert len(table) > 6
    assert table.true_volume.between(table.volume_lo, table.volume_hi).all()


def test_a_model_refuses_lidar_of_another_density(demo):
    grid = sw.grid_metrics(write_las("a.laz", cones(width=60)))
    refused(
        sw.predict_map,
        "16 pulses per m², not 3.*METRICS=standard",
        model=demo / "model.swm",
        rasters=grid,
    )


@pytest.mark.parametrize(
    ("crs", "unit"), [(UTM, 1), ("+proj=utm +zone=32 +datum=WGS84 +units=ft", 0.3048)]
)
def test_treetops_of_cones(crs, unit):
    cloud = cones()
    cloud |= {axis: cloud[axis] / unit for axis in "xyz"}
    tops = sw.treetops(write_las("a.laz", cloud, crs, 6, scale=0.001)).output
    assert len(tops) == 26 * 4
    np.testing.assert_allclose((tops.shapes.centres() * unit - [X0, Y0]) % 10, 5.1, atol=0.26)
    np.testing.assert_allclose(tops["height"], 20, atol=0.01)
    np.testing.assert_allclose(tops["crown_area"], np.pi * 9, rtol=0.1)


def test_treetops_do_not_depend_on_tiles_and_crowns_do_not_overlap():
    cloud = forest(density=5, elevations=True)
    whole, tiled = (
        sw.treetops(lidar).to_geopandas()
        for lidar in (write_las("a.laz", cloud), write_tiles("t", cloud, 37))
    )
    assert whole.equals(tiled)
    assert whole.geometry.is_unique
    assert 0.8 < whole.crown_area.sum() / (220 * 120) <= 1.01


def test_the_demos_treetops_are_its_trees(demo):
    trees, tops = (
        Plantation(600, np.random.default_rng(3)).trees,
        sw.treetops(demo / "lidar").output,
    )
    distances, near = cKDTree(trees.xy + ORIGIN).query(tops.shapes.centres())
    assert np.mean(distances < 1) > 0.9
    assert np.median(np.abs(tops["height"] - trees.height[near])) < 1.2
    assert 0.6 < len(tops) / np.count_nonzero(trees.height > 5) < 1


def test_bare_land_has_no_treetops():
    cloud = cones(width=40)
    done = sw.treetops(write_las("a.laz", cloud | {"z": 0 * cloud["z"]}), output="tops.gpkg")
    assert (len(done.output), done.output.columns) == (0, ["height", "crown_area"])


@needs_shared
def test_treetops_in_two_real_forests():
    assert min(crowns.french_treetops(), crowns.florida_treetops()) >= 0.57


@needs_shared
def test_the_canopys_metrics_tell_stems_in_a_real_forest():
    standard, canopy = (crowns.french_errors(name, 2) for name in crowns.PRESETS)
    assert canopy["N_ha"] <= 0.88 * standard["N_ha"]
    assert canopy["G_m2_ha"] <= 1.02 * standard["G_m2_ha"]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import standwise as sw
from standwise.core.lidar.metrics.definitions import PRESETS, MetricSet
from standwise.core.lidar.points import POINT, TICKS
from standwise.test.helpers import (
    REFERENCE,
    X0,
    Y0,
    box,
    forest,
    grid_metrics,
    log_of,
    needs_shared,
    part,
    points,
    read_csv,
    read_table,
    refused,
    write_las,
    write_layer,
    write_raster,
    write_tiles,
)


def metrics_of(asked, heights, min_height=None, **columns):
    cloud = np.zeros(len(heights), POINT)
    cloud["returns"] = 0x11
    for name, values in columns.items():
        cloud[name] = values
    metrics = MetricSet(asked, min_height)
    ticks = np.rint(np.array(heights) * TICKS).astype(np.int32)
    return dict(
        zip(
            metrics.names,
            metrics.compute(cloud, ticks, np.zeros(len(cloud), np.int32), 1)[:, 0],
            strict=True,
        )
    )


def assert_like_lidr(name, ours, theirs):
    # Where lidR has no value for too few returns, ours is 0, so that the cell stays in its stand.
    expected = theirs if name == "zentropy" else np.nan_to_num(theirs)
    ours = np.where(np.isnan(expected) & (ours == 0), np.nan, ours)
    np.testing.assert_allclose(ours, expected, rtol=1e-8, atol=1e-12, err_msg=name)


@needs_shared
@pytest.mark.parametrize(("table", "cut_off"), [("all", None), ("above1.3", 1.3)])
def test_the_lidr_preset_equals_lidr_in_cells(table, cut_off):
    expected = read_csv(REFERENCE / f"lidr_pixel_20m_{table}.csv")
    bands = grid_metrics(REFERENCE / "Megaplot.laz", metrics="lidr", min_height=cut_off)
    assert (len(bands), *bands["n"].shape) == (56 + 5, 13, 12)
    assert "wild" not in bands.log
    x, y = expected.pop("x"), expected.pop("y")
    for name, values in expected.items():
        assert_like_lidr(name, bands.at(name, x, y), values)


@needs_shared
def test_the_lidr_preset_equals_lidr_on_plots(tmp_path):
    expected = read_csv(REFERENCE / "lidr_plots.csv")
    plots = write_layer("plots.gpkg", points(expected["x"], expected["y"]), "EPSG:26917")
    sw.plot_metrics(
        lidar=REFERENCE / "Megaplot.laz",
        plots=plots,
        radius=11.28,
        metrics=["lidr"],
        output="out.gpkg",
    )
    found = read_table("out.gpkg")
    for name in MetricSet("lidr").names:
        assert_like_lidr(name, found[name], expected[name])


def test_metrics_worked_out_on_paper():
    found = metrics_of(
        "plantation,n,pzabove2,zmin_last,zmean_veg,dens_4to10,dens_veg_4to10,zq50_2to5,zdom,acov_4to6,itot_first",
        [0, 1.3, 2, 4, 4, 10],
        returns=[0x22, 0x11, 0x11, 0x21, 0x22, 0x21],
        label=[2, 1, 1, 1, 1, 1],
        intensity=[1, 2, 4, 8, 16, 32],
        east=np.array([0, 0.5, 1.5, 2.5, 6.5, 6.6]) * TICKS,
    )
    expected = {
        "zmax": 10,
        "zmean": 5,
        "zvar": 12,
        "zcv": 12**0.5 / 5,
        "zq25": 3.5,
        "ziq": 2,
        "crr": 3 / 8,
    }
    expected |= {
        "zmode": 2 + 15 * 8 / 63,
        "cover": 75,
        "n": 6,
        "pzabove2": 50,
        "zmin_last": 2,
        "zmean_veg": 5,
    }
    expected |= {
        "dens_4to10": 50,
        "dens_veg_4to10": 60,
        "zq50_2to5": 4,
        "zdom": 7,
        "acov_4to6": 50,
        "itot_first": 44,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(st.lists(st.integers(-900, 11_000), min_size=1, max_size=300))
def test_height_statistics_equal_numpy_and_scipy(centimetres):
    heights = np.array(centimetres) / 100
    found, above = metrics_of("standard,extended,zq97.5", heights), heights[heights > 2]
    assert np.isfinite(list(found.values())).all()
    assert found["pzabove2"] == found["cover"] == pytest.approx(100 * len(above) / len(heights))
    if not len(above):
        assert found["zmax"] == found["zq50"] == found["zskew"] == 0
    elif np.ptp(above):
        expected = [
            np.percentile(above, 97.5),
            above.std(ddof=1),
            stats.skew(above),
            stats.kurtosis(above, fisher=False),
        ]
        assert [found[name] for name in ("zq97p5", "zsd", "zskew", "zkurt")] == pytest.approx(
            expected, abs=1e-9
        )
        assert found["zqsd_veg"] == pytest.approx(
            np.percentile(above, range(10, 101, 10)).std(ddof=1), abs=1e-6
        )


def test_presets_have_their_published_sizes():
    assert [len(MetricSet(name).names) for name in PRESETS] == [28, 56, 26, 90, 45]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("zq101", "from 0 to 100"),
        ("zmx", "no metric or preset named 'zmx'"),
        ("dens_9to3", "low to high"),
    ],
)
def test_bad_metric_names_are_refused(name, message, tmp_path):
    refused(
        sw.grid_metrics,
        message,
        lidar=write_las("a.laz", forest()),
        metrics=name,
        output="m.tif",
    )


def test_no_lidar_open_ground_and_canopy_stay_distinct():
    cloud = forest()
    bands = grid_metrics(
        write_las("a.laz", part(cloud, (cloud["x"] < X0 + 100) | (cloud["x"] >= X0 + 120)))
    )
    for name in ("zmax", "zq95", "cover"):
        assert (bands[name][:, :2] == 0).all()
        assert np.isnan(bands[name][:, 5]).all()
        assert (bands[name][:, 6:] > 10).all()
    assert (bands["n"][:, :2] > 500).all()


def test_a_point_on_an_edge_goes_east_and_south():
    cloud = forest()
    bands = grid_metrics(write_las("a.laz", cloud), metrics="n")
    columns = np.rint((cloud["x"] - X0) * 10) // 200
    rows = np.rint((Y0 + 120 - cloud["y"]) * 10) // 200
    np.testing.assert_array_equal(
        bands["n"].ravel(), np.bincount((rows * 13 + columns).astype(int))
    )


def test_cells_snap_to_a_raster():
    snap = write_raster("snap.tif", {"a": [[1]]}, cell=25, left=X0 + 7, top=Y0 + 1003)
    bands = grid_metrics(write_las("a.laz", forest()), snap=snap)
    assert bands.transform == (X0 - 18, 25, 0, Y0 + 128, 0, -25)
    assert np.nansum(bands["n"]) == len(forest()["x"])


def test_a_square_plot_has_its_cells_metrics(tmp_path):
    lidar = write_tiles("tiles", forest(elevations=True))
    plots = write_layer("plots.gpkg", [box(60, 60, 80, 80), box(200, 20, 220, 40)])
    sw.plot_metrics(lidar=lidar, plots=plots, metrics="extended,n", output="out.gpkg")
    found, bands = read_table("out.gpkg"), grid_metrics(lidar, metrics="extended,n")
    for name in list(bands)[:-2]:
        np.testing.assert_array_equal(
            found[name], bands.at(name, X0 + np.array([70, 210]), Y0 + np.array([70, 30])), name
        )


def test_every_plot_gets_a_row_a_status_and_its_share(tmp_path):
    cloud = forest()
    x = X0 + np.array([200, 205, 260, 900, 20])
    y = Y0 + np.array([70, 70, 60, 60, 60])
    plots = write_layer(
        "plots.gpkg",
        [*points(x, y), None],
        name=list("abcdef"),
        N=[1] * 6,
        r=[10.0, 12, 10, 10, 10, 10],
    )
    results = sw.plot_metrics(
        lidar=write_tiles("tiles", cloud),
        plots=plots,
        radius_field="r",
        output="out.gpkg",
    )
    found = read_table("out.gpkg")
    assert list(found["status"]) == ["ok", "ok", "partial", "outside", "ok", "no geometry"]
    assert found["covered_pct"] == pytest.approx([100, 100, 50, 0, 100, 0], abs=6)
    for plot, radius in ((0, 10), (1, 12)):
        assert found["n"][plot] == np.sum(
            np.hypot(cloud["x"] - x[plot], cloud["y"] - y[plot]) <= radius + 1e-7
        )
    assert (found["zmax"][4], found["cover"][4]) == (0, 0)
    assert list(found["N_in"]) == [1] * 6
    assert "c (partial), d (outside)" in log_of(results)


def test_plots_in_degrees_get_their_radius_in_metres(tmp_path):
    import pyproj

    lidar, counts = write_las("a.laz", forest()), []
    for crs in ("EPSG:32632", "EPSG:4326"):
        x, y = pyproj.Transformer.from_crs(32632, crs, always_xy=True).transform(
            [X0 + 100.03], [Y0 + 60.04]
        )
        plots = write_layer(f"{crs[5:]}.gpkg", points(x, y), crs)
        sw.plot_metrics(lidar=lidar, plots=plots, radius=15, output="out.gpkg")
        counts.append(read_table("out.gpkg")["n"][0])
    assert counts[0] == counts[1] > 1300


def test_only_the_tiles_near_plots_are_read(tmp_path):
    lidar = write_tiles("tiles", forest(elevations=True))
    far = lidar / "tile_3_0.laz"
    far.write_bytes(far.read_bytes()[:-3000])
    sw.plot_metrics(
        lidar=lidar,
        plots=write_layer("p.gpkg", points([X0 + 60], [Y0 + 60])),
        radius=10,
        output="out.gpkg",
    )
    assert list(read_table("out.gpkg")["status"]) == ["ok"]


def test_plots_that_cannot_be_measured_are_refused(tmp_path):
    inputs = {"lidar": write_las("a.laz", forest()), "output": tmp_path / "out.gpkg"}
    swapped = write_layer("swapped.gpkg", points([Y0 + 60], [X0 + 60]))
    refused(
        sw.plot_metrics,
        "x 500000 to 500260.*x 5000060.*swapped",
        plots=swapped,
        radius=10,
        **inputs,
    )
    refused(sw.plot_metrics, "give their RADIUS", plots=swapped, **inputs)
    refused(sw.plot_metrics, "RADIUS is '11,28'", plots=swapped, radius="11,28", **inputs)

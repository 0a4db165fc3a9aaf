"""Each hectare as it is: borders, gaps in the lidar, masks, and land that is no forest."""

import geopandas
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import standwise as sw
from standwise.test.core.estate import CRS, SOUTH, WEST
from standwise.test.helpers import (
    DATA,
    UTM,
    X0,
    Y0,
    forest,
    needs_shared,
    part,
    read_frame,
    read_raster,
    refused,
    write_las,
    write_tiles,
)


def frame(polygons, crs=CRS, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(polygons), crs=crs)


def inventory(estate, **options):
    inputs = (estate.folder / "lidar", estate.folder / "plots.gpkg")
    return sw.inventory(*inputs, radius=11.28, responses="volume", method="ols", **options)


def test_a_clear_cut_holds_no_timber_and_has_no_tree_size(estate):
    found, truth = estate.clean, estate.stands["true_volume"]
    cuts = found[truth == 0]
    assert cuts["volume_mean"].mean() <= 1.5
    assert (cuts["volume_lo"] == 0).all()
    assert cuts["qmd_mean"].isna().all()
    assert found["qmd_mean"][truth > 0].notna().all()
    assert found.attrs["estate"]["volume_total"] == pytest.approx(found["volume_total"].sum())


def test_without_parts_border_cells_are_blended_and_a_note_says_so(estate):
    inputs = (estate.folder / "model.swm", estate.folder / "metrics.tif", estate.stands)
    done = sw.aoi_variance(*inputs)
    assert done.stands["volume_mean"][estate.cut] > 2 * estate.clean["volume_mean"][estate.cut]
    assert "PARTS" in done.findings[0].advice


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_a_part_has_the_metrics_of_a_plot_with_its_outline_less_the_overhang(seed):
    corners = np.random.default_rng(seed).uniform([150, 5], [250, 115], (5, 2)) + np.array([X0, Y0])
    stand = shapely.make_valid(shapely.Polygon(corners)).difference(
        shapely.Point(X0 + 203, Y0 + 61).buffer(6.01)
    )
    lidar = write_las("a.laz", forest(elevations=True))
    stand = stand.union(shapely.Point(X0 + 120, Y0 + 61).buffer(25.01))
    parts = sw.grid_metrics(lidar, stands=frame([stand], UTM)).parts.to_pandas()
    cells = shapely.box(parts["x"] - 10, parts["y"] - 10, parts["x"] + 10, parts["y"] + 10)
    outlines = shapely.intersection(cells, stand)
    np.testing.assert_allclose(parts["cell_pct"], shapely.area(outlines) / 4, atol=1e-5)
    inner = shapely.intersection(cells, stand.buffer(-1.25, 64))
    is_wide = shapely.area(inner) > np.maximum(0.6 * shapely.area(outlines), 30)
    parts, plots = parts[is_wide], sw.plot_metrics(lidar, frame(inner[is_wide], UTM)).to_pandas()
    # Rounding a plot's corners to ticks can move a point that lies on its edge.
    is_same = np.isclose(
        parts[["n", "zq95", "cover"]], plots[["n", "zq95", "cover"]], equal_nan=True
    )
    assert is_same.all(axis=1).mean() > 0.85
    np.testing.assert_allclose(parts["n"], plots["n"], atol=2)


def test_parts_do_not_depend_on_tiling():
    cloud, stands = (
        forest(elevations=True),
        frame([shapely.Point(X0 + 190, Y0 + 60).buffer(45)], UTM),
    )
    whole = sw.grid_metrics(write_las("a.laz", cloud), stands=stands).parts.to_pandas()
    tiles = write_tiles("tiles", part(cloud, slice(None, None, -1)), 47, 6)
    assert sw.grid_metrics(tiles, stands=stands).parts.to_pandas().equals(whole)


def test_parts_serve_any_order_or_selection_of_their_stands_but_no_other_raster(estate):
    sw.grid_metrics(estate.folder / "lidar", stands=estate.stands, output="g.tif", parts="p.csv")
    model, some = estate.folder / "model.swm", estate.stands.iloc[::-2].to_crs(4326)
    done = sw.aoi_variance(model, "g.tif", some, parts="p.csv")
    np.testing.assert_allclose(
        done.stands["volume_map_mean"], estate.clean["volume_map_mean"][::-2], 1e-4, 1e-3
    )
    assert done.findings == []
    moved = sw.aoi_variance(model, "g.tif", some.set_geometry(some.translate(1e-4)), parts="p.csv")
    assert [f.severity for f in moved.findings if "PARTS" in f.advice] == ["warning"]
    other = sw.grid_metrics(estate.folder / "lidar/tile_0_0.laz")
    refused(
        sw.aoi_variance,
        "not from the same run",
        model=model,
        rasters=other,
        areas=some,
        parts="p.csv",
    )
    refused(
        sw.aoi_variance,
        "not the table of cell parts",
        model=model,
        rasters=other,
        areas=some,
        parts=some,
    )


def test_overlapping_stands_count_their_shared_land_once(estate):
    twice = estate.stands.iloc[[*range(len(estate.stands)), estate.forest]].reset_index(drop=True)
    found = estate.estimates(estate.folder / "lidar", twice)
    assert found["volume_mean"].iloc[-1] == pytest.approx(
        estate.clean["volume_mean"][estate.forest]
    )
    for name in ("net_ha", "volume_total"):
        assert found.attrs["estate"][name] == pytest.approx(estate.clean.attrs["estate"][name])


@pytest.mark.parametrize(("width", "angle", "kept"), [(24, 0.4, 1), (12, 1.2, 1), (24, 0.4, 0.12)])
def test_a_river_without_returns_holds_no_timber(estate, width, angle, kept):
    cloud, centre = estate.cloud(), estate.centre(estate.forest)
    way = 900 * np.array([np.cos(angle), np.sin(angle)])
    river = shapely.LineString([centre - way, centre + way]).buffer(width / 2)
    is_dry = ~shapely.contains_xy(river, cloud["x"], cloud["y"])
    found = estate.estimates(
        part(cloud, is_dry & (np.random.default_rng(1).random(len(is_dry)) < kept))
    )
    dry = 100 * estate.stands.difference(river).area / estate.stands.area
    np.testing.assert_allclose(found["covered_pct"], dry, atol=1.5)
    row, clean = found.iloc[estate.forest], estate.clean.iloc[estate.forest]
    assert row["status"] == "partial"
    assert row["volume_total"] == pytest.approx(
        clean["volume_total"] * dry[estate.forest] / 100, rel=0.04
    )


@pytest.mark.parametrize("density", [0.1, 0.3, 1, 5])
def test_sparse_lidar_is_covered_all_the_same(density):
    covered = sw.grid_metrics(write_las("a.laz", forest(density=density, depth=240))).read(
        "covered_pct"
    )
    assert (covered[1:-1, 1:-1] == 100).all()
    assert covered.mean() > (99 if density >= 0.3 else 97)


def test_a_cell_that_lidar_only_grazes_is_not_on_the_map(estate):
    cloud = estate.cloud()
    grid = sw.grid_metrics(estate.write(part(cloud, cloud["x"] < WEST + 201)))
    assert np.nanmax(grid.read("covered_pct")[:, -1]) < 10
    assert np.isnan(sw.predict_map(estate.folder / "model.swm", grid).read()[:, -1]).all()


def test_a_polygon_mask_cuts_exactly(estate):
    road = shapely.LineString([(WEST, SOUTH + 50), (WEST + 600, SOUTH + 500)]).buffer(3)
    kept = estate.stands.drop(estate.forest).difference(road).segmentize(0.2)
    mask = frame([kept.union_all()])
    masked = inventory(estate, stands=estate.stands, mask=mask)
    cut = inventory(estate, stands=frame(kept))
    found = masked.stands.to_pandas()
    np.testing.assert_allclose(found["net_ha"].drop(estate.forest), kept.area / 1e4, 1e-6)
    np.testing.assert_allclose(
        found["volume_total"].drop(estate.forest), cut.stands["volume_total"], 1e-5
    )
    assert list(found.iloc[estate.forest][["status", "net_ha", "volume_total"]]) == [
        "not forest",
        0,
        0,
    ]
    assert [f for f in masked.findings if f.severity == "warning"] == []


@pytest.mark.parametrize("condition", ["age > 40", lambda stands: stands["age"] > 40])
def test_stands_that_are_not_forest_leave_the_net_area(estate, condition):
    done = inventory(estate, stands=estate.stands, not_forest=condition, levels="compartment")
    found, is_out = done.stands.to_pandas(), estate.stands["age"] > 40
    assert list(found["status"]) == list(np.where(is_out, "not forest", "ok"))
    assert (found.loc[is_out, ["net_ha", "volume_mean", "volume_total", "volume_hi"]] == 0).all(
        axis=None
    )
    totals = done.totals.to_pandas().iloc[-1]
    assert totals["status"] == "ok"
    assert (totals["area_ha"], totals["net_ha"]) == pytest.approx(
        (36, estate.stands.area[~is_out].sum() / 1e4)
    )
    assert totals["volume_total"] == pytest.approx(found["volume_total"].sum())
    assert totals["volume_total"] == pytest.approx(totals["volume_mean"] * totals["net_ha"])
    assert np.isnan(read_raster(done.map.path).at("volume", *estate.centre(estate.forest)))


def test_a_condition_that_cannot_be_right_stops(estate):
    for condition, message in (
        ("kind = 'lake'", "no valid condition.*land_use"),
        ("age >= 0", "no forest is left"),
    ):
        refused(
            sw.aoi_variance,
            message,
            model=estate.folder / "model.swm",
            rasters=estate.folder / "metrics.tif",
            areas=estate.stands,
            not_forest=condition,
        )


def test_without_stands_all_land_is_one_area(estate):
    done = inventory(estate, report="r.html")
    totals = done.totals.to_pandas().iloc[-1]
    assert (totals["area_ha"], totals["net_ha"], totals["status"]) == (
        pytest.approx(36),
        pytest.approx(36),
        "ok",
    )
    assert 36 * totals["volume_map_mean"] == pytest.approx(np.nansum(done.map.read()) * 0.04)
    assert totals["volume_lo"] < totals["volume_mean"] < totals["volume_hi"]
    one = estate.stands.iloc[[estate.forest]]
    assert inventory(estate, mask=one).totals["volume_total"] == pytest.approx(
        inventory(estate, stands=one).totals["volume_total"]
    )


@pytest.mark.parametrize("size", [2, 5, 50, 100])
def test_cells_must_be_about_as_large_as_the_plots(estate, size):
    message = "CELL_SIZE from 10 to 40 m, best 20 m"
    refused(inventory, message, estate=estate, cell_size=size)
    grid = sw.grid_metrics(estate.folder / "lidar/tile_0_0.laz", cell_size=size)
    refused(sw.predict_map, message, model=estate.folder / "model.swm", rasters=grid)


@needs_shared
def test_real_clips_cover_their_own_area():
    lidar, plots = (
        DATA / "quatre_montagnes/plots_raw",
        read_frame(DATA / "quatre_montagnes/plots.gpkg"),
    )
    true = plots.buffer(15, 64).union_all().area / 1e4
    assert np.nansum(sw.grid_metrics(lidar).read("covered_pct")) * 4e-4 == pytest.approx(
        true, rel=0.04
    )
    tiles = sw.check_lidar(lidar).to_pandas()
    assert (tiles["points_m2"] / (tiles["points"] / 707)).median() == pytest.approx(1, abs=0.04)


@needs_shared
def test_romeo_malette_without_its_lakes():
    folder = DATA / "romeo_malette"
    raster, stands = folder / "metrics_20m.tif", read_frame(folder / "stands.gpkg")
    model = sw.train_model(
        folder / "plots.csv", responses="V_ha", predictors=list(read_raster(raster)), method="ols"
    )
    is_forest = (stands["POLYTYPE"] == "FOR").to_numpy()
    plain = sw.aoi_variance(model, raster, stands).to_pandas()
    for options in ({"mask": stands[is_forest]}, {"not_forest": "POLYTYPE <> 'FOR'"}):
        done = sw.aoi_variance(model, raster, stands, **options)
        found = done.to_pandas()
        assert (found["V_ha_total"][~is_forest] == 0).all()
        assert list(found["status"][is_forest]) == list(plain["status"][is_forest])
        assert done.totals["V_ha_total"][-1] == pytest.approx(
            plain["V_ha_total"][is_forest].sum(), rel=1e-4
        )


def test_borders_on_cell_edges_cut_nothing(estate):
    squares = frame([shapely.box(WEST + 100, SOUTH + 100, WEST + 300, SOUTH + 200)])
    sw.grid_metrics(estate.folder / "lidar", stands=squares, output="g.tif", parts="p.gpkg")
    done = sw.aoi_variance(estate.folder / "model.swm", "g.tif", squares, parts="p.gpkg")
    mapped = sw.predict_map(estate.folder / "model.swm", "g.tif").read()
    assert done.stands["volume_map_mean"] == pytest.approx([mapped[20:25, 5:15].mean()])


def test_strips_and_tiny_stands_take_their_own_forest(estate):
    inner = estate.stands.geometry[estate.forest].buffer(-2)
    strips = [inner.difference(inner.buffer(-width)) for width in (15, 6)]
    found = estate.estimates(estate.folder / "lidar", frame([*strips, inner.centroid.buffer(0.3)]))
    expected = estate.clean["volume_mean"][estate.forest]
    np.testing.assert_allclose(found["volume_mean"][:2], expected, 0.1)
    assert found["volume_mean"][2] == pytest.approx(expected, rel=0.3)


def test_flags_are_no_predictors_but_survive_stacking(estate):
    grid = sw.grid_metrics(estate.folder / "lidar", stands=estate.stands)
    sampled = sw.sample_predictors(estate.folder / "plots.gpkg", grid, radius=11.28)
    assert not {"covered_pct", "doubts"} & set(sampled.output.columns)
    stack = sw.stack_predictors(grid, polygons=estate.stands, fields="age")
    done = sw.aoi_variance(estate.folder / "model.swm", stack, estate.stands, parts=grid)
    np.testing.assert_allclose(done.stands["volume_mean"], estate.clean["volume_mean"])

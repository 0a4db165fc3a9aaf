from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr

import standwise as sw
from standwise.benchmarks import intervals
from standwise.benchmarks.landscapes import simulated
from standwise.core.areas.estate import Estate
from standwise.core.areas.estimates import estimate
from standwise.core.areas.intervals.residuals import Drift
from standwise.core.areas.intervals.sums import DISTANCES, shared_plot_variance
from standwise.core.areas.land.overlaps import shared_areas
from standwise.core.models.learners.ridge import ridge
from standwise.core.models.sample import Sample
from standwise.core.models.training import train
from standwise.core.rasters.coverage import covered_cells
from standwise.core.shapes import boxes, edges, valid_polygon
from standwise.test.helpers import (
    DATA,
    X0,
    Y0,
    box,
    log_of,
    needs_shared,
    points,
    read_raster,
    read_table,
    refused,
    write_csv,
    write_layer,
    write_raster,
)

polygons = (
    st.lists(st.tuples(st.integers(-4, 24), st.integers(-4, 24)), min_size=3, max_size=9)
    .map(
        lambda corners: valid_polygon(
            ogr.CreateGeometryFromWkt(
                f"POLYGON(({', '.join(f'{x / 4} {y / 4}' for x, y in [*corners, corners[0]])}))"
            )
        )[0]
    )
    .filter(bool)
)


def estimates(areas, model="model.swm", rasters="r.tif", **parameters):
    sw.aoi_variance(
        model=Path(model),
        rasters=rasters,
        areas=areas,
        output="out.gpkg",
        totals="totals.gpkg",
        **parameters,
    )
    return read_table("out.gpkg"), read_table("totals.gpkg")


@pytest.fixture
def small():
    """A model, and 8 × 8 cells whose first column is open ground."""
    random = np.random.default_rng(1)
    x = random.uniform(5, 25, (40, 2)) * [1, 10]
    cells = random.uniform(5, 25, (2, 8, 8)) * [[[1]], [[10]]]
    cells[:, :, 0] = 0
    y = x @ [10, 1] + random.normal(0, 25, 40)
    plots = write_layer(
        "p.gpkg",
        points(X0 + random.uniform(0, 160, 40), Y0 - random.uniform(0, 160, 40)),
        a=x[:, 0],
        b=x[:, 1],
        v=y,
        d=y / 10,
    )
    sw.train_model(
        plots=plots,
        responses="v",
        sizes="d",
        predictors="a;b",
        method="rf",
        model="model.swm",
    )
    sw.predict_map(
        model="model.swm",
        rasters=write_raster("r.tif", {"a": cells[0], "b": cells[1]}),
        output="map.tif",
    )
    return x, y, cells, read_raster("map.tif")


@given(polygons)
def test_cell_shares_equal_geos(polygon):
    flipped = edges(polygon) * [1, -1, 1, -1] + [0, 5, 0, 5]
    positions, shares = covered_cells(flipped, (1, 0, 4, 5))
    found = np.bincount(positions, shares, 20).reshape(5, 4)
    for row, column in np.ndindex(5, 4):
        x, y = column + 1, 4 - row
        cell = ogr.CreateGeometryFromWkt(
            f"POLYGON(({x} {y}, {x + 1} {y}, {x + 1} {y + 1}, {x} {y + 1}, {x} {y}))"
        )
        assert found[row, column] == pytest.approx(polygon.Intersection(cell).Area(), abs=1e-8)


@given(polygons, polygons)
def test_shared_areas_equal_geos(first, second):
    outlines = [edges(first), edges(second)]
    found = shared_areas(
        np.concatenate(outlines), np.cumsum([0, *map(len, outlines)]), boxes([first, second]), 0.0
    )
    assert found[:, 2].sum() == pytest.approx(first.Intersection(second).Area(), abs=1e-8)


def test_the_worked_example():
    plots = write_csv("p.csv", a=[1, 2, 3, 9], v=[10, 14, 20, 30])
    sw.train_model(
        plots=plots,
        responses="v",
        predictors="a",
        method="knn-euclidean",
        k=2,
        kernel="rectangular",
        model="model.swm",
    )
    write_raster("r.tif", {"a": [[1.4, 2.4, 2.6]]})
    found, _ = estimates(write_layer("a.gpkg", [box(0, -20, 60, 0)]), k=2)
    assert [found[f"v_{name}"][0] for name in ("mean", "total", "knn_var")] == pytest.approx(
        [46 / 3, 0.12 * 46 / 3, 52 / 9]
    )
    assert found["v_knn_rsd"][0] == pytest.approx(31.35, abs=0.005)


@pytest.mark.parametrize("k", [2, 5])
def test_the_knn_variance_equals_the_sum_over_pairs_of_cells(small, k):
    x, y, cells, mapped = small
    found, _ = estimates(write_layer("a.gpkg", [box(25, -90, 130, -10)]), k=k)
    shares = np.outer([0.5, 1, 1, 1, 0.5, 0, 0, 0], [0, 0.75, 1, 1, 1, 1, 0.5, 0]).ravel()
    mu = mapped["v"].ravel().astype(float)
    distances = np.linalg.norm((cells.reshape(2, -1).T[:, None] - x) / x.std(axis=0), axis=2)
    nearest = np.argsort(distances, kind="stable")[:, :k]
    sigma = np.sqrt(((y[nearest] - mu[:, None]) ** 2).sum(axis=1) / (k - 1))
    literal = sum(
        shares[i] * shares[j] * len(set(nearest[i]) & set(nearest[j])) * sigma[i] * sigma[j] / k**2
        for i, j in np.ndindex(64, 64)
    )
    assert found["v_map_mean"][0] == pytest.approx(shares @ mu / shares.sum())
    assert found["v_knn_var"][0] == pytest.approx(literal / shares.sum() ** 2)
    assert found["v_hi"][0] - found["v_mean"][0] > 1.96 * found["v_se"][0]


def test_the_interval_does_not_depend_on_k(small):
    areas = write_layer("a.gpkg", [box(25, -90, 130, -10)])
    assert estimates(areas, k=2)[0]["v_se"] == pytest.approx(estimates(areas, k=9)[0]["v_se"])


def test_open_ground_counts_for_amounts_but_not_for_sizes(small):
    mapped = small[3]
    found, _ = estimates(write_layer("a.gpkg", [box(0, -160, 40, 0), box(0, -160, 20, 0)]))
    assert found["v_map_mean"] == pytest.approx([mapped["v"][:, 1].mean() / 2, 0])
    assert found["v_mean"][1] == 0
    assert found["d_map_mean"] == pytest.approx([mapped["d"][:, 1].mean(), np.nan], nan_ok=True)
    assert list(found["open_pct"]) == [50, 100]
    assert found["v_hi"][1] == 0
    assert "d_total" not in found


def test_every_kind_of_stand_gets_a_row_and_a_status(small):
    def shifted(text):
        pairs = (pair.split() for pair in text.split(","))
        return "(" + ",".join(f"{X0 + float(x)} {Y0 - float(y)}" for x, y in pairs) + ")"

    outer, hole = shifted("70 0,150 0,150 60,70 60,70 0"), shifted("80 10,90 10,90 20,80 20,80 10")
    stands = {
        "repaired": f"POLYGON({shifted('20 0,60 40,60 0,20 40,20 0')})",
        "ok": f"MULTIPOLYGON(({outer},{hole}),({shifted('20 50,50 50,50 70,20 70,20 50')}))",
        "tiny": box(30, -81, 31, -80),
        "partial": box(140, -100, 180, -80),
        "outside": box(900, 0, 990, 90),
        "overlap": box(20, -150, 80, -110),
        "overlap ": box(60, -150, 120, -110),
        "no geometry": None,
    }
    found, totals = estimates(write_layer("a.gpkg", list(stands.values()), name=list(stands)))
    assert list(found["status"]) == [name.strip() for name in found["name"]]
    assert found["area_ha"] * 1e4 == pytest.approx([800, 5300, 1, 800, 8100, 2400, 2400, 0])
    assert found["covered_pct"] == pytest.approx([100, 100, 100, 50, 0, 100, 100, 0])
    assert found["v_total"] == pytest.approx(
        found["v_mean"] * found["area_ha"] * found["covered_pct"] / 100, nan_ok=True
    )
    assert list(np.isfinite(found["v_hi"])) == list(found["covered_pct"] > 0)
    assert totals["area_ha"][0] == pytest.approx(found["area_ha"].sum() - 0.08)
    refused(
        sw.aoi_variance,
        "No area has a cell with data",
        model="model.swm",
        rasters="r.tif",
        areas=write_layer("b.gpkg", [stands["outside"]]),
        output="no.gpkg",
    )


def test_a_level_equals_its_dissolved_polygon(small):
    parts = [
        box(5, -70, 75, -5),
        box(75, -70, 120, -5),
        box(50, -130, 110, -45),
        box(100, -150, 155, -90),
    ]
    _, totals = estimates(write_layer("a.gpkg", parts, owner=["x", "x", "x", "y"]), levels="owner")
    assert list(zip(totals["level"], totals["name"], totals["areas"], strict=True)) == [
        ("owner", "x", 3),
        ("owner", "y", 1),
        ("estate", "all", 4),
    ]
    union = [ogr.CreateGeometryFromWkt(parts[0])]
    for wkt in parts[1:]:
        union.append(union[-1].Union(ogr.CreateGeometryFromWkt(wkt)))
    dissolved, _ = estimates(
        write_layer("b.gpkg", [union[2].ExportToWkt(), parts[3], union[3].ExportToWkt()])
    )
    for name in ("area_ha", "v_map_mean", "v_knn_var", "d_map_mean", "d_knn_var"):
        assert totals[name] == pytest.approx(dissolved[name]), name
    assert totals["v_total"] == pytest.approx(dissolved["v_total"], rel=0.01)


def test_stands_in_degrees_and_a_mask(small):
    areas = write_layer("a.gpkg", [box(20, -100, 140, -20)])
    gdal.VectorTranslate("degrees.gpkg", str(areas), dstSRS="EPSG:4326")
    assert estimates(Path("degrees.gpkg"))[0]["v_total"] == pytest.approx(
        estimates(areas)[0]["v_total"]
    )
    masked, _ = estimates(areas, mask=write_layer("m.gpkg", [box(0, -200, 80, 0)]))
    assert masked["covered_pct"][0] == pytest.approx(50)
    assert masked["v_map_mean"][0] == pytest.approx(small[3]["v"][1:5, 1:4].mean())
    assert masked["v_total"][0] == pytest.approx(masked["v_mean"][0] * 12 * 0.04)


def test_hectares_are_true_in_a_stretched_projection(small):
    cells = small[2]
    write_raster("r.tif", {"a": cells[0], "b": cells[1]}, crs="EPSG:3857")
    found, _ = estimates(write_layer("a.gpkg", [box(0, -100, 100, 0)], "EPSG:3857"))
    assert found["area_ha"][0] == pytest.approx(np.cos(np.radians(40.916)) ** 2, rel=0.005)


def test_a_probability_sample_adds_the_design_based_estimates(small):
    from standwise.core.models.modelfile import load_model

    y, held_out = small[1], load_model("model.swm").fits[0].held_out
    _, totals = estimates(
        write_layer("a.gpkg", [box(0, -160, 160, 0)]),
        probability_sample=True,
        report="r.html",
    )
    assert [
        totals[f"v_{name}"][0] for name in ("plots", "field_mean", "field_se")
    ] == pytest.approx([40, y.mean(), y.std(ddof=1) / 40**0.5])
    assert totals["v_assisted_mean"] == pytest.approx(totals["v_map_mean"] + np.mean(y - held_out))
    assert totals["v_assisted_se"] == pytest.approx(np.std(y - held_out, ddof=1) / 40**0.5)
    assert "Model-assisted" in Path("r.html").read_text("utf-8")


def test_correlated_plots_are_detected_and_enter_mcroberts_form(tmp_path):
    found = {}
    for residual in ("independent", "250"):
        land = simulated(tmp_path / "r.tif", residual, 2, side=60, stand_count=20)
        estate = Estate(train(land.draw(300, 1), "ols"), [land.raster], land.stands)
        found[residual] = estimate(estate)
    np.testing.assert_array_equal(
        found["independent"].areas["v_knn_spvar"], found["independent"].areas["v_knn_var"]
    )
    (test,), reference, predictions = found["250"].tests, estate.references[0], estate.predictions
    assert test.p_value < 0.01
    rho = test.correlation(np.linalg.norm(reference.places[:, None] - reference.places, axis=2))
    np.fill_diagonal(rho, 1)
    first = slice(*predictions.area_cells.starts[:2])
    cells, shares = predictions.area_cells.cells[first], predictions.area_cells.shares[first]
    nearest = predictions.neighbours[0][cells]
    shared = rho[nearest[:, None, :, None], nearest[None, :, None, :]].sum(axis=(2, 3))
    squares = ((reference.y[nearest] - predictions.predicted[0, cells, None]) ** 2).sum(axis=1)
    loads = shares / shares.sum() * np.sqrt(squares / (5 - shared.diagonal() / 5))
    assert found["250"].areas["v_knn_spvar"][0] == pytest.approx(
        loads @ shared @ loads / 25, rel=0.01
    )


@pytest.mark.parametrize(
    "name", ["range 250 m", "stand effect, clusters", "range 100 m, 80 useless"]
)
def test_intervals_hold_and_the_papers_do_not(name):
    case = next(case for case in intervals.cases() if case.name == name)
    for row in intervals.experiment(case, ("ols", "knn-euclidean"), 136, 6):
        assert row[[0, 1, 2, 3]].min() >= 90
        assert row[5] >= 85
        assert row[6:9].mean() < row[:3].mean() - 5
        assert row[-1] <= 1.5


def test_the_k_study_equals_single_runs_and_does_not_choose_the_smallest_rsd(demo):
    inputs = {
        "model": demo / "model.swm",
        "rasters": demo / "metrics.tif",
        "areas": demo / "stands.gpkg",
    }
    results = sw.k_study(k_max=20, output="k.gpkg", report="k.html", **inputs)
    table = read_table("k.gpkg")
    assert set(table["k"]) == set(range(2, 21))
    for k in (2, 7):
        rows = (table["k"] == k) & (table["response"] == "volume") & (table["level"] == "area")
        assert table["knn_var"][rows] == pytest.approx(
            estimates(inputs["areas"], inputs["model"], inputs["rasters"], k=k)[0]["volume_knn_var"]
        )
    assert results.recommended_k < 20
    assert "fits held-out plots best" in Path("k.html").read_text("utf-8")


def test_validation_counts_the_plots_own_error(small):
    areas = write_layer(
        "a.gpkg", [box(20, -80, 160, 0), box(20, -160, 90, -80), box(90, -160, 160, -80)]
    )
    means, scatter = estimates(areas)[0]["v_mean"], np.linspace(-1, 1, 12)
    x = X0 + np.repeat([33.3, 33.3, 133.3], [12, 12, 3])
    y = Y0 - np.repeat([40.5, 120.5, 120.5], [12, 12, 3])
    values = np.concatenate([1.3 * means[0] + 400 * scatter, 1.3 * means[1] + scatter, [1, 2, 3]])
    inputs = {
        "model": "model.swm",
        "rasters": "r.tif",
        "areas": areas,
        "output": "v.gpkg",
    }
    results = sw.validate_areas(
        plots=write_layer("check.gpkg", points(x, y), v=values),
        report="v.html",
        **inputs,
    )
    found = read_table("v.gpkg")
    assert list(found["v_plots"]) == [12, 12, 3]
    assert found["v_error_pct"] == pytest.approx([-300 / 13, -300 / 13, np.nan], nan_ok=True)
    assert found["v_agrees"] == pytest.approx([1, 0, np.nan], nan_ok=True)
    assert "1 of 2 areas (50%) agree" in log_of(results)
    refused(sw.validate_areas, "No covered area has 10 independent plots", plots="p.gpkg", **inputs)


@needs_shared
def test_romeo_malette_whose_plots_have_no_coordinates():
    folder = DATA / "romeo_malette"
    raster = folder / "metrics_20m.tif"
    sw.train_model(
        plots=folder / "plots.csv",
        responses=["V_ha", "ba_ha"],
        sizes="qmdbh",
        predictors=list(read_raster(raster)),
        model="model.swm",
    )
    sw.predict_map(model="model.swm", rasters=raster, output="map.tif")
    mapped, metrics = read_raster("map.tif"), read_raster(raster)
    assert (mapped["V_ha"][metrics["avg"] == 0] == 0).all()
    assert (mapped["extrapolation"][metrics["p95"] > 45] == 1).all()
    found, totals = estimates(
        folder / "stands.gpkg", rasters=raster, levels="POLYTYPE", report="r.html"
    )
    assert len(found["POLYID"]) == 632
    covered = found["covered_pct"] > 0
    assert (found["V_ha_lo"] <= found["V_ha_mean"])[covered].all()
    assert totals["V_ha_total"][-1] == pytest.approx(np.nansum(mapped["V_ha"]) * 0.04, rel=1e-3)
    assert "no coordinates" in Path("r.html").read_text("utf-8")


def test_residuals_by_group_are_those_of_refits():
    rng = np.random.default_rng(3)
    sample = Sample.of(rng.normal(size=(30, 3)), rng.normal(size=30), np.arange(30) // 4)
    z = np.column_stack([sample.standardised()[0], np.ones(30)])
    penalty = np.diag([900.0, 900, 900, 0])
    residuals = ridge(sample, least_penalty=30, by_group=True)[1]
    for group in range(8):
        out = sample.groups == group
        line = np.linalg.solve(z[~out].T @ z[~out] + penalty, sample.y[~out] @ z[~out])
        np.testing.assert_allclose(residuals[out], sample.y[out] - z[out] @ line)


def test_the_drift_cannot_read_residuals_off_held_out_predictions():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(50, 3))
    y = x @ [3, 2, 1] + rng.normal(size=50)
    z = np.column_stack([x, np.ones(50)])
    hat = z @ np.linalg.pinv(z)
    residuals = (y - hat @ y) / (1 - np.diag(hat))
    assert Drift.of(x, y - residuals, y, np.arange(50)).left.std() > 0.95 * residuals.std()


@given(st.integers(0, 999), st.sampled_from([300, 5_000, 60_000]))
def test_the_variance_with_correlated_plots_equals_the_sum_over_pairs(seed, extent):
    random = np.random.default_rng(seed)
    places, stands = random.uniform(0, extent, (60, 3)), random.integers(-1, 9, 60)
    places[:3] = places[3, 1] = np.nan
    neighbours = random.integers(0, 60, (40, 5)).astype(np.int32)
    weights, sigmas = random.uniform(0, 1, (2, 40))
    table = 0.5 * np.exp(-DISTANCES / 700)
    (found,) = shared_plot_variance(
        *(np.array([0, 40]), np.arange(40, dtype=np.int32), weights, sigmas, neighbours, 5),
        *(places, table, stands, 0.2),
    )
    loads = np.bincount(neighbours.ravel(), np.repeat(weights * sigmas / 5, 5), 60)
    among = np.nan_to_num(0.5 * np.exp(-np.linalg.norm(places[:, None] - places, axis=2) / 700))
    among += 0.2 * ((stands[:, None] == stands) & (stands >= 0))
    np.fill_diagonal(among, 1)
    assert found == pytest.approx(loads @ among @ loads, rel=1e-3)

"""Training, the model file and maps, through the algorithms."""

import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr
from threadpoolctl import threadpool_limits

import standwise as sw
from standwise.core.choices import METHODS
from standwise.core.errors import StandwiseError
from standwise.core.models.method import Method
from standwise.core.models.modelfile import load_model, save_model
from standwise.core.models.modelrecords import RECORDS, SETTING_NAMES
from standwise.core.plotclusters import evident_clusters
from standwise.core.rasters.reading import Raster
from standwise.core.runtime.run import Run
from standwise.test.helpers import (
    DATA,
    ROOT,
    X0,
    Y0,
    assert_same_rasters,
    box,
    grid_metrics,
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

RANDOM = np.random.default_rng(1)
A, B = RANDOM.uniform(5, 25, 60).round(2), RANDOM.uniform(40, 90, 60).round(2)
GRID_A, GRID_B = np.meshgrid(np.linspace(8, 22, 6), np.linspace(50, 80, 4))


def exact(a, b):
    return 10 * a + 2 * b - 100


def train(plots, **parameters):
    defaults = {
        "responses": "v",
        "predictors": ["a", "b"],
        "method": "ols",
        "model": "model.swm",
        "scores": "scores.gpkg",
    }
    return sw.train_model(plots=plots, **(defaults | parameters))


def mapped(rasters, model="model.swm", **parameters):
    sw.predict_map(model=Path(model), rasters=rasters, output="map.tif", **parameters)
    return read_raster("map.tif")


@pytest.fixture
def plots():
    return write_csv("plots.csv", id=range(60), a=A, b=B, v=exact(A, B))


@pytest.fixture
def model(plots):
    train(plots)
    return Path("model.swm")


def test_bands_are_matched_by_name_in_any_order_and_file(model):
    together = write_raster("both.tif", {"other": GRID_A * 0, "b": GRID_B, "a": GRID_A})
    apart = [write_raster("b.tif", {"": GRID_B}), write_raster("first.tif", {"a": GRID_A})]
    for rasters in (together, apart):
        bands = mapped(rasters)
        assert list(bands) == ["v", "extrapolation"]
        np.testing.assert_allclose(bands["v"], exact(GRID_A, GRID_B), rtol=1e-6)
    inputs = {"model": model, "output": "new.tif"}
    refused(sw.predict_map, "no band named b. Their bands are: a", rasters=apart[1], **inputs)
    refused(
        sw.predict_map,
        "More than one band is named a",
        rasters=[*apart, write_raster("a.tif", {"": GRID_A})],
        **inputs,
    )
    refused(
        sw.predict_map, "would replace the input", model=model, rasters=together, output=together
    )


def test_other_grids_scales_and_nodata_are_honoured(model):
    a = GRID_A.copy()
    a[0, :3] = np.nan, 77, 77
    fine = np.kron((GRID_B - 40) * 10, np.ones((4, 4))) + np.tile([5, -5], (16, 12))
    write_raster("b.tif", {"b": fine}, cell=5)
    raster = gdal.Open("b.tif", gdal.GA_Update)
    raster.GetRasterBand(1).SetScale(0.1)
    raster.GetRasterBand(1).SetOffset(40)
    del raster
    layer = write_raster("a.tif", {"a": a}, nodata=77)
    expected = exact(GRID_A, GRID_B)
    expected[0, :3] = np.nan
    np.testing.assert_allclose(mapped([layer, Path("b.tif")])["v"], expected, rtol=1e-6)
    gdal.Warp(
        "degrees.tif",
        write_raster("flat.tif", {"b": np.full((9, 9), 60)}, left=X0 - 40, top=Y0 + 40).name,
        dstSRS="EPSG:4326",
    )
    np.testing.assert_allclose(
        mapped([layer, Path("degrees.tif")])["v"][1:], exact(GRID_A, 60)[1:], rtol=1e-6
    )


def test_open_ground_negatives_and_extrapolation(plots):
    train(write_csv("sizes.csv", a=A, b=B, v=exact(A, B), d=A + 1), sizes="d")
    bands = mapped(write_raster("r.tif", {"a": [[0, 1, 15, 60]], "b": [[0, 10, 60, 60]]}))
    np.testing.assert_allclose(bands["v"], [[0, 0, 170, 620]], rtol=1e-6)
    np.testing.assert_allclose(bands["d"], [[np.nan, 2, 16, 61]], rtol=1e-6)
    np.testing.assert_array_equal(bands["extrapolation"], [[0, 1, 0, 1]])


def test_all_zero_predictors_are_timber_if_a_plot_says_so():
    train(write_csv("p.csv", a=[0, *A], b=[0, *B], v=[30, *(30 + A + B)]))
    assert mapped(write_raster("r.tif", {"a": [[0]], "b": [[0]]}))["v"][0, 0] == pytest.approx(30)


def test_masks_of_polygons_and_rasters(model):
    raster, kept = write_raster("r.tif", {"a": GRID_A, "b": GRID_B}), np.indices((4, 6))[1] < 2
    for mask in (
        write_layer("mask.gpkg", [box(-50, -100, 45, 0)]),
        write_raster("mask.tif", {"": kept}),
    ):
        np.testing.assert_array_equal(np.isfinite(mapped(raster, mask=mask)["v"]), kept)
    outside = write_layer("far.gpkg", [box(900, 0, 950, 50)])
    refused(
        sw.predict_map,
        "inside the mask",
        model=model,
        rasters=raster,
        mask=outside,
        output="new.tif",
    )


def test_auto_falls_towards_zero_below_the_plots(demo):
    model = load_model(demo / "model.swm")
    names, typical = [p.name for p in model.plots.predictors], np.median(model.plots.x, axis=0)
    sparse, low = typical.copy(), typical.copy()
    sparse[[names.index("cover"), names.index("pzabove2")]] = 1
    low[[name.startswith(("zq", "zm")) for name in names]] = 2.1
    cells = np.array([typical, sparse, low])
    volume = model.predict(cells)[0]
    assert volume[1] < 0.03 * volume[0]
    assert volume[2] < 0.15 * volume[0]
    assert list(model.plots.spanned.is_unlike(cells)) == [False, True, True]


def test_default_predictors_are_our_metrics_without_counts(demo, plots):
    names = {predictor.name for predictor in load_model(demo / "model.swm").plots.predictors}
    assert {"zq95", "cover"} <= names
    assert not names & {"n", "basal_area", "stems", "radius", "covered_pct", "fid"}
    refused(sw.train_model, "Choose the PREDICTORS", plots=plots, responses="v", model="m.swm")
    refused(
        sw.train_model,
        "both a response and a predictor",
        plots=plots,
        responses="v",
        predictors="a;v",
        model="m.swm",
    )
    refused(
        sw.train_model,
        "n is a predictor that Standwise added",
        plots=demo / "metrics.gpkg",
        responses="N",
        model="m.swm",
    )


@pytest.mark.parametrize("output", [None, "m.shp", "m.csv", "m.xlsx"])
def test_the_recipe_survives_every_format_and_refuses_a_conflict(demo, output):
    inputs = {
        "lidar": demo / "lidar",
        "plots": demo / "plots.gpkg",
        "radius": 11.28,
        "metrics": "standard,pzabovezmean",
    }
    plots = sw.plot_metrics(min_height=3, output=output, **inputs)
    train(output or plots, responses="volume", predictors=None)
    assert "pzabovezmean" in [
        predictor.name for predictor in load_model("model.swm").plots.predictors
    ]
    grid_metrics(demo / "lidar/tile_0_0.laz", metrics=inputs["metrics"])
    refused(
        sw.predict_map,
        "cut-off of 2 m, not a cut-off of 3 m",
        model="model.swm",
        rasters="metrics.tif",
        output="map.tif",
    )


def test_open_ground_is_known_without_a_cut_off(demo):
    inputs = {"lidar": demo / "lidar", "metrics": "lidr"}
    sw.plot_metrics(plots=demo / "plots.gpkg", radius=11.28, output="p.gpkg", **inputs)
    train(Path("p.gpkg"), responses="volume", predictors=["zmean", "zskew"], method="rf")
    metrics = grid_metrics(demo / "lidar", metrics="lidr")
    volume = mapped(Path("metrics.tif"))["volume"]
    assert (metrics["zmax"] < 2).sum() > 30
    np.testing.assert_array_equal(volume == 0, metrics["zmax"] <= 2)


@pytest.mark.parametrize(
    "spelt",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", " , ").replace("\n", "\r\n").upper() + ",,,\n\n",
        lambda text: text.replace(",", "\t") + "60\t9\t50\tNA\n",
    ],
    ids=["European", "spaces and capitals", "tabs and NA"],
)
def test_tables_as_spreadsheets_save_them(plots, spelt):
    Path("saved.csv").write_text(spelt(plots.read_text("utf-8")), "utf-8", newline="")
    train(Path("saved.csv"))
    assert read_table("scores.gpkg")["n"][0] == 60
    np.testing.assert_allclose(load_model("model.swm").predict(np.array([[10.0, 50]])), [[100]])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["1,234"] + ["500"] * 59,
            "'1,234' in the field v, row 1 .* could have a decimal comma or a thousands",
        ),
        (["1.5", "2,5"] * 30, "has a decimal comma, but '1.5' has a point"),
        (["12"] * 9 + ["approx. 9"] + ["13"] * 50, "'approx. 9' in .* row 10 .* not a number"),
        (["-9999"] + ["13"] * 59, "code for a missing value"),
        (["1", "2", "3", "4"] + [""] * 56, "needs at least 6 plots, and only 4"),
    ],
)
def test_unusable_responses_are_refused(cells, message):
    table = write_csv("p.csv", a=A, b=B, v=cells)
    refused(
        sw.train_model,
        message,
        plots=table,
        responses="v",
        predictors="a",
        method="ols",
        model="m.swm",
    )


def test_missing_fields_and_wrong_settings_are_named(plots):
    inputs = {"predictors": "a", "model": "m.swm"}
    refused(
        sw.train_model,
        "has no field 'vol'. Its fields are: id, a, b, v",
        plots=plots,
        responses="vol",
        **inputs,
    )
    refused(
        sw.train_model,
        "METHOD is 'forest'. Choose from auto",
        plots=plots,
        responses="v",
        method="forest",
        **inputs,
    )
    refused(
        sw.train_model,
        "needs at least 79 plots",
        plots=plots,
        responses="v",
        method="knn-raw",
        k=70,
        **inputs,
    )


def test_an_empty_cell_leaves_a_plot_out_for_that_response_only():
    table = write_csv("p.csv", id=range(60), a=A, b=B, v=[0, *exact(A, B)[1:]], g=["", "", *A[2:]])
    assert "g is empty in 2 plots: 0, 1" in log_of(
        train(table, responses="v,g", exclude="7", keep="0")
    )
    assert list(read_table("scores.gpkg")["n"]) == [59, 57]


def test_useless_predictors_are_dropped_and_named():
    junk = {f"j{number}": RANDOM.normal(size=60) for number in range(70)}
    table = write_csv("p.csv", a=A, b=B, same=A, flat=[1] * 60, total=A + B, v=exact(A, B), **junk)
    log = log_of(train(table, predictors=["a", "b", "same", "flat", "total"]))
    assert all(
        text in log for text in ("constant: flat", "copies of others: same", "no use: total")
    )
    train(table, predictors=["a", "b", *junk])
    assert read_table("scores.gpkg")["r2"][0] > 0.99


def test_clusters_and_repeated_places_are_held_out_whole():
    a, noise = np.repeat(A[:20], 3), np.repeat(RANDOM.normal(100, 20, 20), 3)
    together = write_layer("p.gpkg", points(X0 + 100 * a, Y0 + 0 * a), a=a, v=noise, id=range(60))
    table = write_csv("p.csv", a=a, v=noise, cluster=np.repeat(range(20), 3))
    nearest = {"method": "knn-raw", "k": 1, "predictors": "a"}
    for plots, group, leaks in (
        (table, None, True),
        (table, "cluster", False),
        (together, "id", False),
    ):
        train(plots, group=group, **nearest)
        assert (read_table("scores.gpkg")["r2"][0] > 0.5) == leaks


@pytest.mark.parametrize("method", METHODS)
def test_classes_work_in_every_method_and_its_file(method):
    soil = np.tile([30, 10, 20], 20)
    table = write_csv("p.csv", a=A, soil=soil, v=A + np.tile([100, 200, 400], 20))
    train(table, predictors="a", categories="soil", method=method, n_trees=100, mtry=3)
    bands = mapped(write_raster("r.tif", {"a": [[15] * 4], "soil": [[30, 10, 20, 15]]}))
    np.testing.assert_allclose(
        bands["v"][0, :3], [115, 215, 415], atol=100 if method == "knn-raw" else 25
    )
    np.testing.assert_array_equal(bands["extrapolation"], [[0, 0, 0, 1]])


def test_a_model_for_each_stratum():
    kind = np.tile([1, 2], 30)
    train(
        write_csv("p.csv", a=A, b=B, kind=kind, v=np.where(kind == 1, 10 * A, 400 - 10 * A)),
        stratum="kind",
    )
    bands = mapped(write_raster("r.tif", {"a": [[10, 10]], "b": [[60, 60]], "kind": [[1, 2]]}))
    np.testing.assert_allclose(bands["v"], [[100, 300]], rtol=1e-5)


def test_the_same_seed_gives_the_same_file_and_map_on_any_threads(demo):
    for threads in (1, 3):
        run = Run(threads=threads)
        sw.train_model(
            run=run,
            plots=demo / "metrics.gpkg",
            responses="volume",
            model=Path(f"{threads}.swm"),
        )
        sw.predict_map(
            run=run,
            model=Path(f"{threads}.swm"),
            rasters=demo / "metrics.tif",
            output=Path(f"{threads}.tif"),
        )
    assert Path("1.swm").read_bytes() == Path("3.swm").read_bytes()
    assert_same_rasters("1.tif", "3.tif")


def rewritten(path, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile("changed.swm", "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return Path("changed.swm")


def test_damaged_and_newer_files_stop(model):
    inputs = {
        "rasters": write_raster("r.tif", {"a": GRID_A, "b": GRID_B}),
        "output": "map.tif",
    }
    newer = rewritten(model, lambda _, content: content.replace(b'"format": 4', b'"format": 99'))
    refused(sw.predict_map, "from a newer Standwise", model=newer, **inputs)
    model.write_bytes(model.read_bytes()[:-40])
    refused(sw.predict_map, "is damaged", model=model, **inputs)


@pytest.mark.parametrize("field", ["child", "column"])
@pytest.mark.parametrize("value", [-5, 10**6])
def test_trees_that_point_outside_themselves_are_refused(plots, field, value):
    def spoil(name, content):
        if name.endswith(".npy") and (array := np.load(io.BytesIO(content))).dtype.names:
            array[field][0], changed = value, io.BytesIO()
            np.save(changed, array)
            return changed.getvalue()
        return content

    train(plots, method="rf", n_trees=5)
    with pytest.raises(StandwiseError, match="do not fit together"):
        load_model(rewritten("model.swm", spoil))


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test/stored").glob("*.swm")), ids=lambda path: path.name
)
def test_stored_models_still_give_their_predictions(path):
    expected, model = json.loads(path.with_suffix(".json").read_text("utf-8")), load_model(path)
    np.testing.assert_allclose(
        model.predict(np.array(expected["x"])), expected["predictions"], rtol=1e-9
    )
    np.testing.assert_allclose(
        [scores.rmse for scores in model.scores()], expected["rmse"], rtol=1e-9
    )


def test_an_accent_typed_in_two_ways_is_one_class():
    species = ["\u00e9pic\u00e9a", "e\u0301pice\u0301a", "pin"] * 20
    train(write_csv("plots.csv", a=A, b=species, v=exact(A, B)))
    assert len(load_model(Path("model.swm")).plots.predictors[1].classes) == 2


@pytest.mark.parametrize("crs", ["EPSG:32632", "EPSG:4326"])
def test_clusters_are_found_without_a_field(crs):
    random = np.random.default_rng(2)
    centres = np.repeat(random.uniform(0, 20_000, (20, 2)), 4, axis=0)
    x, y = (centres + np.tile([[0, 0], [0, 100], [100, 0], [100, 100]], (20, 1))).T
    a = np.repeat(A[:20], 4) + random.normal(0, 0.001, 80)
    columns = {"a": a, "v": np.repeat(random.normal(100, 20, 20), 4), "id": range(80)}
    write_layer("utm.gpkg", points(X0 + x, Y0 + y), **columns)
    gdal.VectorTranslate("p.gpkg", "utm.gpkg", dstSRS=crs)
    nearest = {"method": "knn-raw", "k": 1, "predictors": "a"}
    assert "lie in 20 clusters" in log_of(train(Path("p.gpkg"), **nearest))
    assert read_table("scores.gpkg")["r2"][0] < 0
    train(Path("p.gpkg"), group="id", **nearest)
    assert read_table("scores.gpkg")["r2"][0] > 0.9


@pytest.mark.parametrize("count", [25, 100, 2000])
def test_scattered_plots_and_a_grid_are_no_clusters(count):
    grid = np.column_stack(np.divmod(np.arange(count), int(count**0.5))) * 1.0
    layouts = [np.random.default_rng(seed).uniform(0, count**0.5, (count, 2)) for seed in range(9)]
    for xy in (grid, *layouts):
        for spacing in (30, 100, 300, 1000):
            assert set(evident_clusters(xy * spacing, "", Run())) == {""}


@needs_shared
def test_the_clusters_of_quatre_montagnes_are_found():
    source = ogr.Open(str(DATA / "quatre_montagnes/plots.gpkg"))
    plots = list(source.GetLayer())
    found = evident_clusters(np.array([p.geometry().GetPoint_2D() for p in plots]), "", Run())
    named = [plot["cluster_id"] for plot in plots]
    assert len(set(zip(found, named, strict=True))) == len(set(named)) == len(set(found))


def is_part(old, new):
    """A later format may add names, and so number its arrays anew."""
    if isinstance(old, dict):
        return all(key in new and (key == "array" or is_part(old[key], new[key])) for key in old)
    return all(map(is_part, old, new)) and len(old) == len(new) if type(old) is list else old == new


@pytest.mark.parametrize(
    "path", sorted((ROOT / "test/stored").glob("*.swm")), ids=lambda path: path.name
)
def test_a_stored_model_is_written_again_with_the_same_names(path):
    save_model(load_model(path), "again.swm")
    first, again = (
        json.loads(zipfile.ZipFile(file).read("model.json"))["model"]
        for file in (path, "again.swm")
    )
    assert is_part(first, again)


def test_the_model_file_names_every_attribute():
    for record in RECORDS.values():
        assert list(record.attributes.values()) == [field.name for field in fields(record.kind)]
    assert set(SETTING_NAMES) == {field.name for field in fields(Method)}


def test_a_raster_and_a_table_with_recipes_of_format_1_still_work():
    """Release 0.2.0 made all three from simulated lidar, the map with the method ols."""
    stored = ROOT / "test/stored"
    model = sw.train_model(stored / "recipe1-plots.csv", responses="volume", method="ols")
    mapped = sw.predict_map(model, stored / "recipe1-metrics.tif").read()
    np.testing.assert_allclose(mapped, read_raster(stored / "recipe1-map.tif")["volume"], 1e-5)


def test_a_model_of_format_3_keeps_its_relations_and_gives_the_same_stock():
    stored = ROOT / "test/stored"
    expected = json.loads((stored / "format3-ols.json").read_text("utf-8"))
    west, south, east, north = Raster(stored / "recipe1-metrics.tif").grid.box
    land = (
        f"POLYGON(({west} {south}, {east} {south}, {east} {north}, {west} {north}, {west} {south}))"
    )
    areas = write_layer("s.gpkg", [land], "EPSG:2157")
    done = sw.aoi_variance(stored / "format3-ols.swm", stored / "recipe1-metrics.tif", areas)
    before, now = (
        np.array(rows[: len(rows) // 2]) for rows in (expected["stock"], done.stock["volume"])
    )
    assert done.stands["volume_map_mean"][0] == pytest.approx(before.sum(), rel=1e-4)
    # The stock follows the mean, which the plots in the stand correct.
    assert now.sum() == pytest.approx(done.stands["volume_mean"][0])
    assert len(now) == len(before)


def test_a_model_of_format_2_keeps_its_units_its_flight_and_its_blunders():
    model = load_model(ROOT / "test/stored/format2-ols.swm")
    assert [r.title for r in model.responses] == ["Volume (m³/ha)", "Quadratic mean diameter (cm)"]
    assert (model.plots.blunders, model.plots.flight.shape) == (("P003",), (39, 3))
    assert model.with_blunders.predict(model.plots.x)[0].mean() > model.responses[0].values.mean()


def test_a_model_of_format_4_and_recipes_of_format_2_keep_the_pulses():
    stored = ROOT / "test/stored"
    model, grid = stored / "format4-ols.swm", stored / "recipe2-metrics.tif"
    expected = json.loads((stored / "format4-ols.json").read_text("utf-8"))
    again = sw.train_model(stored / "recipe2-plots.csv", responses="volume", method="ols")
    for each in (model, again):
        np.testing.assert_allclose(sw.predict_map(each, grid).read(), expected["map"], 1e-4, 1e-2)
    loaded = load_model(model)
    assert {p.recipe.pulses for p in loaded.plots.predictors} == {None, 3.0}
    assert np.isfinite(loaded.fits[0].held_out_alone).all()


def test_the_model_does_not_depend_on_the_threads_of_blas():
    random = np.random.default_rng(1)
    x = random.normal(size=(80, 1)) + 0.3 * random.normal(size=(80, 40))
    plots = {f"m{n}": column for n, column in enumerate(x.T)}
    predictions = []
    for threads in (1, 4):
        with threadpool_limits(threads, "blas"):
            done = sw.train_model(
                plots | {"y": np.exp(x[:, 0])}, responses="y", predictors=list(plots)
            )
        predictions.append(done.model.fitted.predict(x))
    np.testing.assert_allclose(*predictions, rtol=1e-12)

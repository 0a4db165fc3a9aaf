"""The stock table: it sums to the stand table, and is near the simulated trees."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import standwise as sw
from standwise.benchmarks import stock
from standwise.core.models.treelists.raking import Raking
from standwise.test.helpers import (
    box,
    needs_shared,
    read_frame,
    read_table,
    refused,
    write_layer,
    write_raster,
)

AMOUNTS = ("stems", "basal_area", "volume", "volume_sawlog", "volume_pulp", "volume_residue")


@pytest.fixture(scope="module")
def compiled(demo):
    return stock.compiled_demo(demo)


@pytest.fixture(scope="module")
def measured(demo, compiled):
    return sw.plot_metrics(demo / "lidar", compiled, radius=11.28)


def assert_sums(done, names, amounts=AMOUNTS):
    """Every area with rows has its own means. Returns those that have none."""
    rows, tables = done.stock.to_pandas(), (done.stands.to_pandas(), done.totals.to_pandas())
    sums, lacking = rows.groupby(["level", "name"])[list(amounts)].sum(), []
    for table in (tables[0].assign(level="stand", name=names), tables[1]):
        for _, area in table.iterrows():
            if (key := (area["level"], area["name"])) in sums.index:
                means = [area[f"{name}_mean"] for name in amounts]
                assert sums.loc[key].tolist() == pytest.approx(means, rel=1e-4, abs=1e-4), key
            else:
                lacking.append(area["name"])
    assert not rows.duplicated(["level", "name", "species", "dbh_from"]).any()
    assert (rows["stems"] > 0).all()
    return lacking


def test_it_sums_to_the_stand_table_from_stored_files(demo, compiled, measured):
    compiled.tree_table.write("trees.gpkg")
    sw.train_model(measured, responses="volume", sizes="qmd", trees="trees.gpkg", model="m.swm")
    inputs = ("m.swm", demo / "metrics.tif", demo / "stands.gpkg")
    options = {"levels": "species", "not_forest": "age = 0", "dbh_class": 4, "stand_id": "stand_id"}
    done = sw.aoi_variance(*inputs, stock="stock.gpkg", report="r.html", **options)
    stands, rows = done.stands, read_table("stock.gpkg")
    lacking = assert_sums(done, stands["stand_id"])
    assert {*stands["stand_id"][stands["age"] == 0], ""} <= {*lacking}
    assert len(lacking) <= 4
    assert (rows["dbh_to"] - rows["dbh_from"] == 4).all()
    mean_diameter = np.sqrt(rows["basal_area"] / rows["stems"] * 40_000 / np.pi)
    assert ((rows["dbh_from"] <= mean_diameter + 1e-9) & (mean_diameter < rows["dbh_to"])).all()
    conifer = rows["volume"][(rows["level"] == "estate") & (rows["species_group"] == "conifer")]
    assert conifer.sum() == pytest.approx(done.totals["volume_conifer_mean"][-1], rel=1e-4)
    assert stands["volume_sawlog_total"].sum() == pytest.approx(
        done.totals["volume_sawlog_total"][-1]
    )
    assert "error index of the diameters is 0." in Path("r.html").read_text("utf-8")
    alone = sw.aoi_variance(*inputs, run=sw.Run(threads=1), **options).stock
    np.testing.assert_allclose(alone["volume"], rows["volume"], 1e-9)


def test_the_demo_against_its_true_trees(tmp_path):
    sw.demo_data(tmp_path)
    figures = stock.demo_figures(tmp_path, 1_000, 1)
    assert figures["error index"] <= 0.15
    assert min(figures["volume_sawlog held (%)"], figures["stands with rows (%)"]) >= 90
    assert figures["ok (%)"] == 100


def test_a_stands_species_field_tells_what_lidar_cannot(demo):
    """The trees of every other stand are called pine, which the lidar knows nothing of."""
    plots = stock.compiled_demo(demo, species_groups=None, products=None)
    stands = read_frame(demo / "stands.gpkg")
    stands["kind"] = np.where(stands["age"].rank(method="first") % 2, "pine", "fir")
    kinds = plots.to_geopandas().sjoin(stands).set_index("plot_id")["kind"]
    trees = plots.tree_table.to_pandas()
    trees["species"] = kinds[trees["plot_id"]].to_numpy()
    errors = []
    for fields in ((), "kind"):
        given = {
            "radius": 11.28,
            "responses": "volume",
            "stands": stands,
            "stand_predictors": fields,
        }
        done = sw.inventory(demo / "lidar", plots, trees=trees, **given)
        table, wooded = done.stands, stands["age"] > 0
        truth = table["true_volume"] * (stands["kind"] == "pine").to_numpy()
        errors.append(
            np.abs(table["volume_pine_mean"] - truth)[wooded].sum() / table["true_volume"].sum()
        )
    assert errors[1] < min(0.1, errors[0])


def simple_forest(heights, **options):
    """Plots whose trees follow the predictor, and a stand at each of the `heights`."""
    random = np.random.default_rng(1)
    top = random.uniform(10, 25, 60)
    plot = np.repeat(np.arange(60), 25)
    dbh = top[plot] * random.lognormal(0, 0.2, len(plot)) * random.lognormal(0, 0.05, 60)[plot]
    trees = {"id": plot, "d": dbh, "h": top[plot], "sp": random.choice(["fir", "oak"], 60)[plot]}
    plots = sw.compile_plots(
        trees,
        {"id": range(60), "top": top},
        plot_id="id",
        dbh="d",
        height="h",
        species="sp",
        radius=11,
        volume="form-factor",
        coefficients=0.5,
    )
    model = sw.train_model(plots, responses="volume", predictors="top", method="ols", trees=plots)
    write_raster("top.tif", {"top": np.tile(np.repeat(heights, 5), (5, 1))})
    stands = [box(100 * n, -100, 100 * n + 100, 0) for n in range(len(heights))]
    layer = write_layer("s.gpkg", stands, name=["same"] * len(stands))
    return sw.aoi_variance(model, "top.tif", layer, **options)


def test_no_rows_where_no_mix_of_the_plots_will_do():
    done = simple_forest([15, 20] * 9 + [40], stand_id="name")
    names = [f"same (row {row})" for row in range(1, 20)]
    assert assert_sums(done, names, AMOUNTS[:3]) == names[-1:]
    (finding,) = (each for each in done.findings if "No mix" in each.cause)
    assert (finding.severity, finding.items) == ("warning", ("row 19",))


def test_a_species_that_cannot_be_seen_gets_a_wide_interval_and_plain_words():
    done = simple_forest([14, 18, 22], report="r.html")
    stands = done.stands
    assert "Not told from the rest" in Path("r.html").read_text("utf-8")
    assert set(stands["status"]) == {"ok"}
    assert (stands["volume_oak_hi"] - stands["volume_oak_lo"] > 0.8 * stands["volume_mean"]).all()


@given(st.integers(0, 999))
def test_raking_reaches_every_mix_and_nothing_else(seed):
    random = np.random.default_rng(seed)
    amounts = random.lognormal([6, 3, 5], 0.5, (30, 3))
    raking, start = Raking(np.arange(3), amounts, np.zeros(3)), random.random((6, 30)) ** 4 + 1e-6
    targets = random.dirichlet(np.full(30, 0.3), 6) @ amounts * random.uniform(0.001, 2, (6, 1))
    targets[5, 2] = 1.01 * targets[5, 1] * (amounts[:, 2] / amounts[:, 1]).max()
    weights, is_reached = raking.weights(start, targets)
    assert is_reached.tolist() == [True] * 5 + [False]
    assert weights.min() >= 0
    np.testing.assert_allclose(weights[:5] @ amounts, targets[:5], 1e-5)


def test_responses_in_other_units_and_under_other_names(demo, compiled, measured):
    plots = measured.to_geopandas().rename(columns={"plot_id": "Nr", "basal_area": "G"}).iloc[::-1]
    plots["cuft"] = plots.pop("volume") * 14.29133
    trees = compiled.tree_table.to_pandas().assign(volume_merch=lambda t: 0.9 * t["volume"])
    trees = trees[trees.columns[::-1]].rename(columns=lambda name: name.replace("_", " ").title())
    model = sw.train_model(
        plots, responses="cuft,G", units="cuft=ft3/ac", method="ols", trees=trees
    )
    added = [response.name for response in model.model.fitted.responses]
    assert {"volume_sawlog", "volume_pulp"} < {*added} - {"volume_merch"} == {*added}
    done = sw.aoi_variance(model, demo / "metrics.tif", demo / "stands.gpkg")
    estate = done.stock["level"] == "estate"
    assert not {"volume_mean", "basal_area_mean"} & {*done.totals.columns}
    assert done.stock["basal_area"][estate].sum() == pytest.approx(done.totals["G_mean"][-1], 1e-4)
    assert done.stock["volume"][estate].sum() * 14.29133 == pytest.approx(
        done.totals["cuft_mean"][-1], 1e-4
    )


def test_trees_of_other_plots_stop(demo, compiled, measured):
    trees = compiled.tree_table.to_pandas()
    ids = sorted(set(trees["plot_id"]))
    shuffled = dict(zip(ids, np.random.default_rng(1).permutation(ids), strict=True))
    for message, wrong in [
        ("trees of other plots, such as XP001", trees.assign(plot_id="X" + trees["plot_id"])),
        ("other plots with the same ids", trees.assign(plot_id=trees["plot_id"].map(shuffled))),
        ("no trees for 1 plot with timber: P002", trees[trees["plot_id"] != "P002"]),
        (
            "other trees, or another equation",
            trees.assign(volume=0.8 * trees["volume"]).drop(columns="volume_residue"),
        ),
        ("do not sum to the volume", trees.assign(volume=0.8 * trees["volume"])),
        ("must be the tree table that Compile plots writes", demo / "trees.csv"),
        ("stems is empty or negative", trees.assign(stems=None)),
    ]:
        refused(sw.train_model, message, plots=measured, responses="volume", trees=wrong)
    given = {
        "model": demo / "model.swm",
        "rasters": demo / "metrics.tif",
        "areas": demo / "stands.gpkg",
    }
    refused(sw.aoi_variance, "STOCK needs the plots' trees", stock="s.gpkg", **given)


@needs_shared
def test_quatre_montagnes_with_clusters_held_out():
    models = (stock.french_model(seed=seed) for seed in (1, 2, 3))
    index, large = np.mean([list(stock.french_figures(model).values()) for model in models], axis=0)
    assert index <= 0.12
    assert large <= 46

"""Slips in tree lists, planted in the demo's, and the report that accounts for every tree."""

import html
import re
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import standwise as sw
from standwise.test.helpers import DATA, log_of, needs_shared, refused


@pytest.fixture(scope="module")
def trees(demo):
    return pandas.read_csv(demo / "trees.csv")


@pytest.fixture(scope="module")
def compiled(demo):
    fields = {"plot_id": "plot_id", "dbh": "dbh_cm", "height": "height_m", "species": "species"}
    usual = fields | {"radius": 11.28, "volume": "form-factor", "coefficients": 0.48}
    return lambda trees, **more: sw.compile_plots(trees, demo / "plots.gpkg", **usual | more)


def changed(trees, row, **cells):
    trees = trees.copy()
    trees.loc[row, list(cells)] = list(cells.values())
    return trees


def test_expansion_factors_per_acre():
    trees = {"plot": [1, 1, 1], "dia": [10, 20, None], "f": [6, 1, None], "live": [1, 1, 0]}
    job = {"plot_id": "plot", "dbh": "dia", "dbh_unit": "in", "expansion": "f"}
    found = sw.compile_plots(trees, {"plot": [1]}, expansion_unit="acre", filter="live = 1", **job)
    square_feet = 0.005454154 * (6 * 100 + 400)
    assert found.output["basal_area"][0] == pytest.approx(square_feet * 0.2295684, rel=1e-6)
    assert found.output["stems"][0] == pytest.approx(7 * 2.4710538)
    trees["dia"][2] = 12
    refused(sw.compile_plots, "factor is empty.*row 3", trees=trees, plots={"plot": [1]}, **job)


@needs_shared
def test_real_tree_lists_pass():
    fia = DATA / "fia/trees.csv"
    plots = pandas.read_csv(fia)[["PLT_CN"]].drop_duplicates()
    job = {"plot_id": "PLT_CN", "dbh": "DIA", "dbh_unit": "in", "height": "HT", "height_unit": "ft"}
    job |= {"expansion": "TPA_UNADJ", "species": "SPCD", "filter": "STATUSCD = 1"}
    found = sw.compile_plots(fia, plots, expansion_unit="acre", **job)
    assert found.output["basal_area"].mean() == pytest.approx(23.51, abs=0.005)
    refused(sw.compile_plots, "seems to be per acre", trees=fia, plots=plots, **job)
    folder = DATA / "quatre_montagnes"
    job = {"plot_id": "plot_id", "dbh": "dbh_cm", "height": "height_m", "species": "species"}
    found = sw.compile_plots(folder / "trees.csv", folder / "plots.csv", radius=15, **job)
    assert found.output["trees"].sum() == 5_753 - 20


@pytest.mark.parametrize(
    "pasted",
    [
        lambda t: pandas.concat([t, t]),
        lambda t: pandas.concat([t, t, t]).sort_values(["plot_id", "dbh_cm"]),
        lambda t: pandas.concat([t, t[t.plot_id == "P007"]]),
        lambda t: pandas.concat([t, t[2:14]]),
        lambda t: (
            pandas.concat([t, t]).eval("dbh_cm = dbh_cm // 4 * 4").eval("height_m = 0.7 * dbh_cm")
        ),
    ],
    ids=["all", "thrice and sorted", "one plot", "twelve rows", "in classes"],
)
def test_trees_that_were_pasted_twice_stop(compiled, trees, pasted):
    refused(compiled, "stand twice, as if pasted", trees=pasted(trees))


@given(st.integers(0, 10**6), st.sampled_from([0.1, 1, 2, 5]), st.booleans())
def test_equal_trees_and_giants_among_many_raise_no_alarm(seed, step, is_sorted):
    random = np.random.default_rng(seed)
    plot = np.repeat(np.arange(60), random.integers(1, 60, 60))
    dbh = 7 + random.uniform(4, 25, 60)[plot] * random.weibull(random.uniform(1, 5), len(plot))
    height = 1.3 + (dbh / (1.6 + 0.16 * dbh)) ** 2 * random.lognormal(0, 0.12, len(plot))
    height = np.where(random.random(len(plot)) < 0.25, height.round(), np.nan)
    trees = pandas.DataFrame({"p": plot, "d": np.round(dbh / step) * step, "h": height})
    trees = trees.sort_values(["p", "d"]) if is_sorted else trees
    found = sw.compile_plots(trees, {"p": range(60)}, plot_id="p", dbh="d", height="h", radius=12)
    assert found.output["trees"].sum() == len(plot)


def test_several_visits_stop_until_one_is_chosen(compiled, trees):
    both = pandas.concat([trees.assign(year=2019).eval("dbh_cm = dbh_cm * 0.9"), trees])
    both = both.fillna({"year": 2026})
    refused(compiled, "several visits .year 2019", trees=both)
    found = compiled(both, filter="year = 2026").output
    np.testing.assert_allclose(found["volume"], compiled(trees).output["volume"])


@pytest.mark.parametrize(
    ("row", "cells", "message"),
    [
        (1, {"dbh_cm": 234.8}, "dbh_cm is far beyond.*row 2.*234.8 cm, in the plot P001"),
        (4, {"dbh_cm": 234.8}, "dbh_cm is far beyond.*row 5"),
        (1, {"dbh_cm": 999}, "holds 999.*row 2"),
        (0, {"height_m": 99}, "holds 99.*row 1"),
        (0, {"height_m": 71, "dbh_cm": 25}, "height_m is far beyond.*row 1"),
        (0, {"height_m": 21, "dbh_cm": 2.3}, "too thin for its height: row 1"),
    ],
)
def test_one_wild_tree_stops_unless_its_plot_is_kept(compiled, trees, row, cells, message):
    wrong = changed(trees, row, **cells)
    refused(compiled, message, trees=wrong)
    refused(compiled, message, trees=wrong, keep="P002")
    assert compiled(wrong, keep="P001").output["trees"].sum() == len(trees)


def test_giants_and_broken_trees_are_real(compiled, trees):
    clean = compiled(trees).output["volume"][0]
    assert compiled(changed(trees, 0, dbh_cm=160, height_m=48)).output["volume"][0] > 2 * clean
    broken = compiled(changed(trees, 1, height_m=2)).output["volume"][0]
    share = trees.dbh_cm[1] ** 2 / (trees.dbh_cm[trees.plot_id == "P001"] ** 2).sum()
    assert broken == pytest.approx(clean * (1 - 0.9 * share), rel=0.01)


@pytest.mark.parametrize(
    ("expression", "more", "message"),
    [
        ("dbh_cm / 2.54", {}, "inches"),
        ("dbh_cm / 2.54 * 1.2", {"radius": 15}, "only crowded trees are.*inches"),
        ("dbh_cm * 3.1416", {}, "girths"),
        ("dbh_cm", {"radius": 22.56}, "diameter of a plot of 400 m², the radius is 11.28"),
        ("dbh_cm", {"radius": 400}, "area in m², its radius is 11.28"),
        ("dbh_cm", {"radius": 0.04}, "hectares"),
        ("dbh_cm", {"radius": 2}, "size may be too small"),
    ],
)
def test_slips_of_units_and_plot_size_are_named(compiled, trees, expression, more, message):
    refused(compiled, message, trees=trees.eval(f"dbh_cm = {expression}"), **more)


def test_a_species_row_that_serves_no_tree_stops(compiled, trees):
    def volume(*species):
        table = {"species": species, "f": [0.48, 0.32]}
        return compiled(trees, coefficients=None, coefficient_table=table).output["volume"]

    refused(lambda: volume("SS", "*"), "no tree has the species 'SS', while .*'Sitka spruce'")
    same = compiled(trees).output
    np.testing.assert_allclose(
        volume(" sitka  Spruce", "*"), same["volume_sitka_spruce"] / 3 + same["volume"] * 2 / 3
    )
    trees = trees.assign(species="Sitka spruce")
    np.testing.assert_allclose(volume("Sitkaspruce", "Oak"), compiled(trees).output["volume"])


def test_a_filter_counts_what_it_removes_and_empties_no_plot_by_spelling(compiled, trees):
    def living(state, **more):
        return compiled(trees.assign(state=state), filter=lambda t: t["state"] == "Live", **more)

    is_first, is_dead = trees.plot_id == "P001", trees.index % 10 == 0
    done = living(np.where(is_dead | is_first, "Dead", "Live"))
    assert f"{(is_dead | is_first).sum()} with state 'Dead'" in log_of(done)
    assert (done.output["volume"][0], done.output["tree_rows"][0]) == (0, is_first.sum())
    assert [f for f in done.findings if f.severity == "warning"] == []
    mixed = np.where(is_first, "live", "Live")
    refused(living, "rows with 'live', and so empties 1 plot: P001", state=mixed)
    (warning,) = living(np.where(is_dead, "alive", "Live")).findings[1:2]
    assert f"removes {is_dead.sum()} rows with 'alive'" in str(warning)


def test_the_report_accounts_for_every_row(compiled, trees):
    trees = changed(trees, 1, dbh_cm=np.nan).assign(state="live")
    trees.loc[2:4, ["state", "species"]] = "dead", "<b>oak"
    trees.loc[9:20, "species"] = "<i>fir"
    done = compiled(trees, filter="state = 'live'", min_dbh=12, report="r.html")
    page = Path("r.html").read_text("utf-8")
    text = html.unescape(" ".join(re.sub("<[^>]+>", " ", page).split()))
    thin = ((trees.dbh_cm < 12) & (trees.state == "live")).sum()
    assert f"Counted {len(trees) - 4 - thin:,} Removed by FILTER: state 'dead' 3 " in text
    assert f"Without a diameter 1 Under 12 cm {thin} In all {len(trees):,}" in text
    assert "<i>fir 0.48 COEFFICIENTS" in text
    assert f"Volume (m³/ha) {done.output['volume'].mean():.0f} " in text
    assert ("<i>" in page, page.count("<img")) == (False, 1)


def test_site_index_from_heights_in_feet():
    job = {"height": "h", "age": "age", "b": 0.05, "c": 1.5}
    feet = {"h": [70, 73, 80], "age": [20] * 3}
    refused(sw.site_index_from_height, "73 m at 20 years.*HEIGHT_UNIT", plots=feet, **job)
    found = sw.site_index_from_height(feet, height_unit="ft", **job).output["site_index"]
    assert found == pytest.approx([21.336, 22.2504, 24.384])

"""Plots in a stand correct it, and how many more it needs."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import t as student

import standwise as sw
from standwise.benchmarks import cruises, stock
from standwise.test.helpers import log_of, read_frame, refused


@pytest.fixture(scope="module")
def given(demo):
    return demo / "model.swm", demo / "metrics.tif", demo / "stands.gpkg"


@pytest.mark.parametrize("method", ["ols", "knn-euclidean"])
def test_eight_plots_sharpen_their_stand_also_as_one_group(method):
    draws = [cruises.cruise_draw("stand", method, seed) for seed in range(6)]
    before, *after = np.mean(draws, axis=0).reshape(3, 3)
    for error, variance, held in after:
        assert (error / before[0]) ** 0.5 < 0.7
        assert variance < 0.5 * before[1]
        assert held >= 0.9


@pytest.mark.parametrize(
    ("residuals", "count", "most"), [("independent", 136, 1.03), ("250", 1_500, 0.75)]
)
def test_near_plots_count_as_far_as_residuals_are_correlated(residuals, count, most):
    draws = [cruises.dense_draw(residuals, "ols", count, seed) for seed in range(1 + 800 // count)]
    mapped, error, _, held, _ = np.mean(draws, axis=0)
    assert (error / mapped) ** 0.5 <= most
    assert held >= 0.9


def test_corrected_means_add_up_and_agree(demo):
    trees, stands = stock.compiled_demo(demo), demo / "stands.gpkg"
    done = sw.inventory(
        demo / "lidar",
        trees,
        radius=11.28,
        responses="volume",
        sizes="qmd",
        stands=stands,
        trees=trees,
        levels="compartment",
    )
    table, totals, rows = done.stands.to_pandas(), done.totals.to_pandas(), done.stock.to_pandas()
    assert (table.volume_mean != table.volume_map_mean).sum() > 6
    assert table.volume_mean.min() >= 0
    sums = table.groupby("compartment").volume_total.sum()
    np.testing.assert_allclose(totals.volume_total, [*sums, sums.sum()])
    wooded = table.query("age > 0").set_index("stand_id")
    np.testing.assert_allclose(
        np.pi * wooded.qmd_mean**2 / 40_000 * wooded.stems_mean, wooded.basal_area_mean, 1e-3
    )
    listed = rows.query("level == 'stand'").groupby("name").volume.sum()
    np.testing.assert_allclose(listed[wooded.index], wooded.volume_mean, 1e-4)


def test_confidence_percent_and_totals(given):
    usual, lower = (
        sw.aoi_variance(*given, confidence=c, report=f"{c}.html").to_pandas() for c in (95, 80)
    )
    np.testing.assert_array_equal(lower.volume_se, usual.volume_se)
    rows = usual.volume_mean > 50
    # Student's t, with the 7.6 degrees of freedom that 48 plots leave
    ratio = student.ppf(0.9, 7.55) / student.ppf(0.975, 7.55)
    np.testing.assert_allclose((lower.volume_pm_pct / usual.volume_pm_pct)[rows], ratio, 1e-3)
    np.testing.assert_allclose(
        lower.volume_hi[rows], (lower.volume_mean * (1 + lower.volume_pm_pct / 100))[rows]
    )
    for end in ("lo", "hi"):
        np.testing.assert_allclose(
            lower[f"volume_total_{end}"], lower[f"volume_{end}"] * lower.net_ha
        )
    assert "80% interval" in Path("80.html").read_text("utf-8")
    assert (
        "95%"
        not in Path("80.html")
        .read_text("utf-8")
        .partition("Log")[0]
        .rpartition("</style>")[2]
        .partition("<img")[0]
    )


def test_measuring_the_plan_reaches_the_target():
    *_, reached, held, _ = cruises.plan_draw("stand", "ols", 15, 0)
    assert reached >= 80
    assert held >= 90


def test_a_closer_target_needs_more_plots(given):
    wide, close, closest = (sw.plan_plots(*given, target=t) for t in (60, 8, 0.5))
    assert wide.count == 0 < close.count
    table = close.to_pandas()
    assert (table.plots_needed[table.pm_pct_now <= 8] == 0).all()
    assert (table.pm_pct_expected[table.plots_needed > 0] <= 8).all()
    assert closest.to_pandas().query("age > 0").plots_needed.isna().all()
    assert "measure every tree" in log_of(closest)
    now = sw.aoi_variance(*given).totals["volume_pm_pct"][-1]
    assert sw.plan_plots(*given, target=now + 0.1, scope="estate").count == 0
    assert sw.plan_plots(*given, target=0.7 * now, scope="estate").count >= 48


def test_a_first_campaign(demo):
    # 1.984² × 50² × (1 − 0.75) / 5² = 98.4
    assert sw.plan_plots(target=5, cv=50, r2=0.75).count == 99
    shared = sw.plan_plots(
        areas=demo / "stands.gpkg", target=5, cv=50, r2=0.75, not_forest="age = 0"
    )
    table = shared.to_pandas()
    assert (table.plots_needed.sum(), table.query("age == 0").plots_needed.sum()) == (99, 0)
    refused(sw.plan_plots, "give CV and R2", target=5)


def test_planned_plots_lie_in_their_stands_and_never_overlap(given, demo):
    stands, old = read_frame(given[2]), read_frame(demo / "plots.gpkg")
    asked = stands.assign(plots_needed=np.where(stands.age > 0, 5, 0))
    new = sw.design_plots(given[1], areas=asked, radius=14, reserve=2, existing=old).to_geopandas()
    counts = new.groupby(["role", "area"]).size()
    assert (list(counts["main"]), list(counts["reserve"])) == ([5] * 8, [2] * 8)
    own = stands.set_index("stand_id").geometry[new["area"]]
    assert own.contains(new.buffer(14), align=False).all()
    xy = new.get_coordinates()
    assert min(pdist(xy).min(), cdist(xy, old.get_coordinates()).min()) >= 28
    plan = sw.plan_plots(*given, target=10)
    assert len(sw.design_plots(given[1], areas=plan).output) == plan.count
    refused(sw.design_plots, "AREAS has no polygons", rasters=given[1], areas={"plots_needed": [3]})


def test_many_spread_plots_never_overlap(given):
    new = sw.design_plots(given[1], 120, reserve=10).to_geopandas()
    assert pdist(new.get_coordinates()).min() >= 2 * 11.28
    assert list(new.role) == ["main"] * 120 + ["reserve"] * 10
    refused(sw.design_plots, "too few", rasters=given[1], count=120, radius=40)

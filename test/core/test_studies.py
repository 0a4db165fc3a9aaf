"""Selecting predictors, comparing methods, and the number of plots."""

from pathlib import Path

import numpy as np
import pytest

import standwise as sw
from standwise.benchmarks import accuracy
from standwise.core.choices import SELECTIONS, USUAL_METHODS
from standwise.test.helpers import (
    X0,
    Y0,
    log_of,
    needs_shared,
    points,
    read_table,
    refused,
    write_csv,
    write_layer,
)


@pytest.fixture
def inputs():
    """100 plots whose linear response has an error of 10% of its mean."""
    random = np.random.default_rng(4)
    a, b, junk = random.uniform(10, 30, (3, 100))
    plots = write_csv(
        "p.csv",
        id=[f"p{n}" for n in range(100)],
        a=a,
        b=b,
        junk=junk,
        v=7 * a + 3 * b + random.normal(0, 20, 100),
    )
    return {
        "plots": plots,
        "responses": "v",
        "predictors": ["a", "b", "junk"],
        "report": "r.html",
    }


@pytest.mark.parametrize("method", SELECTIONS)
def test_selected_predictors_feed_the_next_step(inputs, method):
    selected = sw.select_predictors(
        method=method, top=3 if method == "correlation-pca" else 2, **inputs
    ).selected
    assert {"a", "b"} <= set(selected)
    assert Path("r.html").read_text("utf-8").count("<img") == 2
    sw.train_model(
        **inputs
        | {
            "predictors": selected,
            "method": "ols",
            "model": "m.swm",
            "scores": "s.gpkg",
        },
    )
    assert read_table("s.gpkg")["rmse_pct"][0] == pytest.approx(10, abs=1.5)


def test_the_comparison_recommends_what_fits_and_names_odd_plots(inputs):
    results = sw.compare_models(repeats=2, output="s.gpkg", **inputs)
    scores = read_table("s.gpkg")
    assert set(scores["method"]) == set(USUAL_METHODS)
    assert list(scores) == [
        "response",
        "method",
        "n",
        "rmse",
        "rmse_pct",
        "bias",
        "bias_pct",
        "r2",
        "r",
        "ioa",
        "ioa_refined",
    ]
    assert scores["method"][0] in ("ols", "pls", "elasticnet", "auto")
    assert f"use {scores['method'][0]}" in log_of(results)
    assert "Plots to check" not in Path("r.html").read_text("utf-8")
    with inputs["plots"].open("a") as file:
        file.write("<b>typo</b>,20,20,20,900\n")
    sw.compare_models(methods="ols", **inputs)
    assert "&lt;b&gt;typo&lt;/b&gt;</td><td>v is 900" in Path("r.html").read_text("utf-8")


def test_leave_one_out_equals_the_closed_form(inputs):
    sw.compare_models(methods="ols", validation="loo", output="s.gpkg", **inputs)
    table = np.loadtxt("p.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    x = np.column_stack([np.ones(100), table[:, :3]])
    hat = x @ np.linalg.pinv(x)
    errors = (hat @ table[:, 3] - table[:, 3]) / (1 - hat.diagonal())
    found = read_table("s.gpkg")
    assert (found["rmse"][0], found["bias"][0]) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.mean())
    )


def test_spatial_blocks_expose_a_model_that_only_knows_its_neighbours(inputs):
    x, y = np.random.default_rng(1).uniform(0, 1000, (2, 300))
    plots = write_layer(
        "p.gpkg", points(X0 + x, Y0 + y), x=x, y=y, v=10 + np.sin(x / 70) * np.sin(y / 70)
    )
    r2 = {}
    for kind in ("kfold", "spatial"):
        sw.compare_models(
            plots=plots,
            responses="v",
            predictors="x;y",
            methods="knn-raw",
            validation=kind,
            output="s.gpkg",
        )
        r2[kind] = read_table("s.gpkg")["r2"][0]
    assert r2["kfold"] > 0.75 > 0.4 > r2["spatial"]
    refused(
        sw.compare_models,
        "needs every plot's coordinates",
        validation="spatial",
        output="no.gpkg",
        **inputs,
    )


def test_a_field_height_far_from_the_lidars_is_pointed_out(demo):
    table = read_table(demo / "metrics.gpkg")
    top = table["zmax"] + np.random.default_rng(1).normal(0, 0.5, len(table["zmax"]))
    top[4] += 11
    sw.train_model(
        plots=write_csv("p.csv", **table, top=top),
        sizes="top",
        method="rf",
        model="m.swm",
        report="r.html",
    )
    assert f"P005</td><td>top is {top[4]:.1f}, but the lidar" in Path("r.html").read_text("utf-8")


def test_the_sample_size_study_follows_theory(inputs):
    results = sw.sample_size(
        methods=["ols", "knn-euclidean"],
        draws=60,
        target_rmse=11.3,
        output="s.gpkg",
        **inputs,
    )
    found = read_table("s.gpkg")
    ols = {name: values[found["method"] == "ols"] for name, values in found.items()}
    assert list(ols["plots"]) == list(range(10, 101, 10))
    # With p predictors, the squared error of least squares grows as (1 + 1/n)(n − 2)/(n − p − 2).
    theory = np.sqrt((1 + 1 / ols["plots"]) * (ols["plots"] - 2) / (ols["plots"] - 5))
    assert (ols["rmse_pct"] / ols["rmse_pct"][-1])[1:] == pytest.approx(
        (theory / theory[-1])[1:], rel=0.06
    )
    assert f"{ols['plots'][ols['meets'] == 1][0]:.0f} plots meet the target" in results.answer
    assert "with ols" in results.answer
    assert ols["like_all"][5] > 90


def test_the_papers_protocol_flatters_one_neighbour(inputs):
    errors = {}
    for protocol in ("paper", "undrawn"):
        answer = sw.sample_size(
            methods="knn-euclidean",
            draws=20,
            protocol=protocol,
            target_rmse=5,
            output="s.gpkg",
            **inputs,
        ).answer
        errors[protocol] = read_table("s.gpkg")["rmse_pct"]
    assert errors["paper"][-1] == 0
    assert errors["paper"][-2] < 0.75 * errors["undrawn"][-2]
    assert "even all 100 plots miss" in answer


@needs_shared
@pytest.mark.parametrize("name", accuracy.TABLES)
def test_auto_against_the_random_forest_on_real_plots(name):
    errors = accuracy.held_out_errors(name, ["auto", "rf"], repeats=1)
    assert errors["auto"] / errors["rf"] <= (0.92 if name.startswith(("Quatre", "Romeo")) else 1.02)

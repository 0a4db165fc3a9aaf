"""Empty, single, collinear, coincident and extreme points: the right result, or a clear error.

An index out of range in a kernel raises here, and fails the test like any error but ours.
"""

from itertools import product
from pathlib import Path

import laspy
import numpy as np
import pytest

import standwise as sw
from standwise.core.choices import GROUND_FILTERS
from standwise.test.helpers import X0, Y0, box, points, stem_map, write_las, write_layer
from standwise.test.jobs import call, jobs, taking

LAYOUTS = {
    "empty": lambda random, count: np.empty((0, 2)),
    "single": lambda random, count: np.zeros((1, 2)),
    "coincident": lambda random, count: np.zeros((count, 2)),
    "two places": lambda random, count: random.integers(0, 2, (count, 1)) * [90.0, 0],
    "along an edge": lambda random, count: random.uniform(0, 400, (count, 1)) * [1, 0],
    "diagonal": lambda random, count: np.arange(count)[:, None] * [0.5, 0.5],
    "lattice": lambda random, count: random.integers(0, 12, (count, 2)) * 20.0,
    "huddled": lambda random, count: random.uniform(0, 0.03, (count, 2)),
    "one far out": lambda random, count: np.vstack([random.uniform(0, 90, (count, 2)), [9e6, 0]]),
}
VALUES = {
    "equal": lambda random, count: np.full(count, 7.0),
    "zero": lambda random, count: np.zeros(count),
    "spread": lambda random, count: random.uniform(0, 30, count),
    "wild": lambda random, count: random.choice([-999.5, -40, 0, 1e-9, 149, 8999, 2e7], count),
}


def cases():
    for seed, (layout, values) in enumerate(product(LAYOUTS, VALUES)):
        random = np.random.default_rng(seed)
        xy = LAYOUTS[layout](random, [2, 3, 45, 300][(seed + seed // 4) % 4])
        yield layout, values, xy, VALUES[values](random, len(xy)), random


def attempt(name, parameters, must_work):
    try:
        return call(name, parameters)
    except sw.StandwiseError:
        if must_work:
            raise
        return None


@pytest.mark.parametrize("name", [name for name, _ in taking("LIDAR")])
def test_lidar(name):
    write_layer("plots.gpkg", points(X0 + 9.0 * np.arange(12), [Y0] * 12), volume=range(12))
    write_layer("stands.gpkg", [box(-30, -30, 130, 30)])
    for layout, values, xy, z, random in cases():
        cloud = {"x": X0 + xy[:, 0], "y": Y0 + xy[:, 1], "z": z}
        cloud["classification"] = random.choice(random.choice([1, 2, 9], 2), len(z))
        cloud["return_number"], cloud["number_of_returns"] = random.integers(0, 3, (2, len(z)))
        job = jobs(Path())[name] | {"LIDAR": write_las("a.laz", cloud)}
        if name == "registerplots":
            job |= {"TREES": stem_map(range(12)), "PLOT_ID": "volume", "TREE_PLOT_ID": "plot_id"}
        method = str(random.choice(list(GROUND_FILTERS)))
        job["METHOD" if name == "classifyground" else "GROUND_FILTER"] = method
        if name in ("checklidar", "inventory") and random.random() < 0.1:
            job["REPORT"] = Path("out.html")
        if layout == "empty":
            with pytest.raises(sw.StandwiseError, match="holds no points"):
                call(name, job)
            continue
        # Level ground at zero is sound, however its points lie. No model can be fitted to it.
        is_sound = values == "zero" and layout != "one far out"
        is_sound &= name not in ("inventory", "treetops", "registerplots")
        done = attempt(name, job, is_sound)
        if done and name == "gridmetrics":
            counted = np.nansum(done.read("n"))
            assert counted == len(z) if is_sound else counted <= len(z)
        elif done and name in ("normalize", "classifyground"):
            count = len(laspy.read(done.output_files[0]))
            assert count == len(z) if is_sound or name == "classifyground" else count <= len(z)
        elif is_sound and name == "surfaces":
            assert np.nanmax(np.abs(done.dtm.read())) == 0
        elif is_sound and name == "plotmetrics":
            assert (len(done.output), np.nanmax(done.output["zmax"])) == (12, 0)
        elif is_sound and name == "checklidar":
            assert done.output["points"].sum() == len(z)


@pytest.mark.parametrize(("name", "layer"), taking("POINTS", "PLOTS"))
def test_plots_and_points(name, layer, demo):
    corner = [582_000, 750_000] if layer == "POINTS" else [625_100, 702_100]
    random = np.random.default_rng(1)
    sound = ("sound", "spread", random.uniform(0, 400, (45, 2)), random.uniform(9, 30, 45), random)
    for layout, _, xy, values, random in [sound, *list(cases())[::3]]:
        xy, values, job = xy[-45:], values[-45:], jobs(demo)[name]
        fields = dict.fromkeys(("volume", "site_index", "age", "qmd"), np.append(values, np.nan))
        fields |= {"plot_id": [f"P{n:03}" for n in range(len(xy) + 1)], "a": np.append(xy[:, 0], 1)}
        Path("some.gpkg").unlink(missing_ok=True)
        wkts = [*points(*(xy + corner).T), None if len(xy) else "POINT EMPTY"]
        job |= {layer: write_layer("some.gpkg", wkts, "EPSG:2157", **fields)}
        job |= {"PREDICTORS": "a"} if "RESPONSES" in job and name != "inventory" else {}
        if name == "krige" and random.random() < 0.5:
            job |= {"TREND": "none", "NEIGHBOURS": int(random.choice([0, 1, 9]))}
        job |= {"KEEP": "*"} if name == "inventory" and layout == "sound" else {}
        if name == "compileplots":
            job |= {"TREES": {"plot_id": ["P000"], "dbh_cm": [20]}}
        if name == "registerplots":
            job |= {"TREES": stem_map(fields["plot_id"])}
        if name == "siteindexfromheight":
            job |= {"HEIGHT_RASTER": None, "HEIGHT_BAND": None, "HEIGHT": "qmd"}
        done = attempt(name, job, layout == "sound")
        if done and layer == "POINTS":
            assert np.isfinite(done.read("sd")).all()
        elif done and name in ("plotmetrics", "samplepredictors", "compileplots"):
            assert len(done.output) == len(wkts)


@pytest.mark.parametrize("name", ["aoivariance", "kstudy"])
def test_outlines_spoil_no_other_area(name, demo):
    sound = "POLYGON((625100 702100, 625300 702100, 625300 702300, 625100 702100))"
    alone = jobs(demo)["aoivariance"] | {"AREAS": write_layer("a.gpkg", [sound], "EPSG:2157")}
    expected = call("aoivariance", alone).stands["volume_map_mean"][0]
    for _, _, xy, _, _ in list(cases())[::2]:
        corners = xy[:40] + np.array([625_100, 702_100])
        ring = ", ".join(f"{x} {y}" for x, y in [*corners, *corners[:1]])
        Path("some.gpkg").unlink(missing_ok=True)
        wkts = [f"POLYGON(({ring}))" if ring else "POLYGON EMPTY"] * 2 + [sound]
        done = call(name, jobs(demo)[name] | {"AREAS": write_layer("some.gpkg", wkts, "EPSG:2157")})
        means = done.output["volume_map_mean" if name == "aoivariance" else "mean"]
        assert np.isclose(means, expected).any()

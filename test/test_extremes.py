"""Empty, single, collinear, coincident and extreme points give a result or a clear error."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsProcessingException

from standwise.core.choices import GROUND_FILTERS
from standwise.test.helpers import X0, Y0, points, read_raster, run, write_las, write_layer
from standwise.test.jobs import jobs, taking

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


def drawn(layout, values, seed):
    random = np.random.default_rng(seed)
    xy = LAYOUTS[layout](random, random.choice([2, 3, 45, 300]))
    return xy, VALUES[values](random, len(xy)), random


def attempt(name, parameters):
    """Whether it gave a result. A fault of ours, such as an index out of range, has a traceback."""
    try:
        run(name, **parameters)
    except QgsProcessingException as error:
        if "Traceback" in str(error):
            raise
        return False
    return True


def cases(count):
    layouts, values = st.sampled_from(list(LAYOUTS)), st.sampled_from(list(VALUES))
    strategy = st.builds(drawn, layouts, values, st.integers(0, 9999))
    return lambda test: settings(max_examples=count)(given(case=strategy)(test))


@pytest.mark.parametrize("name", [name for name, _ in taking("LIDAR")])
@cases(40)
def test_lidar(name, case):
    xy, z, random = case
    cloud = {"x": X0 + xy[:, 0], "y": Y0 + xy[:, 1], "z": z}
    cloud["classification"] = random.choice(random.choice([1, 2, 9], 2), len(z))
    cloud["return_number"], cloud["number_of_returns"] = random.integers(0, 3, (2, len(z)))
    job = jobs(Path())[name] | {"LIDAR": write_las("a.laz", cloud)}
    job["METHOD" if name == "classifyground" else "GROUND_FILTER"] = str(
        random.choice(list(GROUND_FILTERS))
    )
    if "PLOTS" in job:
        Path("plots.gpkg").unlink(missing_ok=True)
        write_layer("plots.gpkg", points(X0 + 9.0 * np.arange(12), [Y0] * 12), volume=range(12))
    if "STANDS" in job and not job["STANDS"].exists():
        run("native:buffer", INPUT=job["PLOTS"], DISTANCE=30, OUTPUT=job["STANDS"])
    if name in ("checklidar", "inventory") and random.random() < 0.3:
        job["REPORT"] = Path("out.html")
    if attempt(name, job) and name == "gridmetrics":
        assert np.nansum(read_raster("out.tif")["n"]) <= len(z)


@pytest.mark.parametrize(("name", "layer"), taking("POINTS", "PLOTS"))
@cases(10)
def test_plots_and_points(name, layer, demo, case):
    xy, values, random = case[0][-45:], case[1][-45:], case[2]
    job = jobs(demo)[name]
    corner = [582_000, 750_000] if layer == "POINTS" else [625_100, 702_100]
    fields = dict.fromkeys(("volume", "site_index", "age", "qmd"), np.append(values, np.nan))
    fields |= {"plot_id": [f"P{n:03}" for n in range(len(xy) + 1)], "a": np.append(xy[:, 0], 1)}
    Path("some.gpkg").unlink(missing_ok=True)
    wkts = [*points(*(xy + corner).T), None if len(xy) else "POINT EMPTY"]
    job |= {layer: write_layer("some.gpkg", wkts, "EPSG:2157", **fields)}
    job |= {"PREDICTORS": "a"} if "RESPONSES" in job and name != "inventory" else {}
    if name == "krige" and random.random() < 0.5:
        job |= {"TREND": "none", "NEIGHBOURS": int(random.choice([0, 1, 9]))}
    if attempt(name, job) and layer == "POINTS":
        assert np.isfinite(read_raster("out.tif")["sd"]).all()


@pytest.mark.parametrize("name", ["aoivariance", "kstudy"])
@cases(25)
def test_outlines(name, demo, case):
    corners = case[0][:40] + np.array([625_100, 702_100])
    ring = ", ".join(f"{x} {y}" for x, y in [*corners, *corners[:1]])
    Path("some.gpkg").unlink(missing_ok=True)
    sound = "POLYGON((625100 702100, 625300 702100, 625300 702300, 625100 702100))"
    wkts = [f"POLYGON(({ring}))" if ring else "POLYGON EMPTY"] * 2 + [sound]
    areas = write_layer("some.gpkg", wkts, "EPSG:2157")
    assert attempt(name, jobs(demo)[name] | {"AREAS": areas})

"""Whatever Standwise parses itself gives a result or a clear error, however it is damaged.

Each test runs a few seeded cases. With `--fuzz SECONDS`, it goes on with new ones for so long.
"""

import io
import json
import time
import zipfile
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import pytest
from osgeo import gdal

import standwise as sw
from standwise.core.areas.estate import Estate
from standwise.core.areas.estimates import estimate
from standwise.core.choices import METHODS
from standwise.core.errors import StandwiseError
from standwise.core.lidar.delivery import Delivery
from standwise.core.lidar.metrics.columns import added_predictors
from standwise.core.lidar.metrics.definitions import FAMILIES, KINDS, PRESETS, MetricSet
from standwise.core.lidar.points import POINT, TICKS
from standwise.core.models.method import Method
from standwise.core.models.modelfile import load_model, save_model
from standwise.core.models.prediction import write_map
from standwise.core.models.training import train
from standwise.core.rasters.writing import RECIPE_KEY
from standwise.core.recipe import CLASS, Recipe
from standwise.core.runtime.run import Run
from standwise.core.shapes import Shapes
from standwise.core.tables import Table
from standwise.core.trainingtable import Roles, training_set
from standwise.test.helpers import X0, Y0, forest, write_las, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NUMBERS = [0, 1, -1, 2, 0.5, -0.5, 99, 2**31, -(2**31), 2**70, 1e300, 1e-300, np.nan, np.inf]
ODD = [*NUMBERS, 10**400, None, True, "", "x", "class", "\0", "\ud800", "a" * 5000, [], [[]], {}]


@pytest.fixture
def fuzz(request):
    def cases(attempt, quick):
        """`attempt` takes a random generator. Some cases must get through, and some be refused."""
        deadline, outcomes = time.monotonic() + request.config.getoption("fuzz"), Counter()
        for seed in count():
            if seed >= quick and time.monotonic() > deadline:
                break
            try:
                attempt(Random(seed))
                outcomes["accepted"] += 1
            except StandwiseError:
                outcomes["refused"] += 1
            except Exception as error:
                raise AssertionError(f"The case with seed {seed} gave no clear error.") from error
        print(request.node.name, dict(outcomes))  # noqa: T201
        assert set(outcomes) == {"accepted", "refused"}

    return cases


def damaged_bytes(content, random, within=None):
    content = bytearray(content)
    for _ in range(random.choice([1, 1, 2, 6])):
        start, size = random.randrange(within or len(content) or 1), random.choice([1, 1, 2, 4, 40])
        fills = [random.randbytes(size), bytes(size), b"\xff" * size]
        content[start : start + size] = random.choice([*fills * 5, b""])
    return bytes(content)


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in spaced(list(keys)):
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places_in(value[key])


def spaced(keys):
    """Long lists of labels must not take all the damage."""
    return keys[:: 1 + len(keys) // 15]


def damaged_json(text, random):
    if random.random() < 0.1:
        nested = ["[" * 100_000, '{"format":' * 100_000, damaged_bytes(text.encode(), random)]
        chosen = random.choices(nested, [1, 1, 20])[0]
        return chosen if isinstance(chosen, str) else chosen.decode(errors="replace")
    tree = json.loads(text)
    places = list(places_in(tree))
    (holder, key), (other, other_key) = random.choice(places), random.choice(places)
    if random.random() < 0.15:
        del holder[key]
    else:
        copied = json.loads(json.dumps(other[other_key]))
        holder[key] = copied if random.random() < 0.3 else random.choice(ODD)
    return json.dumps(tree, separators=(",", ":"))


def damaged_array(content, random):
    array = np.load(io.BytesIO(content))
    column = array[random.choice(array.dtype.names)] if array.dtype.names else array
    if random.random() < 0.5 and array.size:
        where = random.choice([random.randrange(column.size), slice(None)])
        column.flat[where] = np.array(float(random.choice(NUMBERS))).astype(column.dtype)
    else:
        kind = random.choice(["f2", "f4", ">f8", "i1", "i4", "i8", "u8", "?", "U3", "c16"])
        shapes = [array[1:], array[:0], array[None], array.T, array.ravel(), array[..., None]]
        array = random.choice([*shapes, *[column.astype(kind)] * 6])
    changed = io.BytesIO()
    np.save(changed, array)
    return changed.getvalue()


RANDOM = np.random.default_rng(1)
HEIGHTS, SOILS = RANDOM.uniform(5, 25, 48), np.tile([1, 2], 24)
COLUMNS = {"zmax": HEIGHTS, "soil": SOILS, "v": 10 * HEIGHTS + RANDOM.normal(0, 9, 48) + 9 * SOILS}
RECIPES = {"zmax": MetricSet("zmax").metrics[0].recipe(400), "soil": Recipe("", role=CLASS)}
PLOT_RECIPES = {
    "recipe": MetricSet("zmax").to_text(400),
    "sampled": '{"format":1,"bands":{"soil":1,"zmax":["zmax",2.0,400,"height",0.0]}}',
}
STANDS = Shapes.of_rings([np.array([[5, -5], [70, -5], [70, -55]]) + np.array([X0, Y0])])
ALONE = Run(threads=1)


def plots_with(recipes):
    columns = {name: values.tolist() for name, values in COLUMNS.items()}
    table = Table("plots", columns | {name: [text] * 48 for name, text in recipes.items()}, 48)
    places = Shapes.of_points(np.column_stack([X0 + 9 * HEIGHTS, Y0 - 5.0 * np.arange(48)]))
    return training_set(table, Roles(["v"]), places, added_predictors(table)).plots


def raster_with(recipes):
    bands = {"zmax": np.linspace(0, 30, 30).reshape(5, 6), "soil": np.arange(30).reshape(5, 6) % 3}
    raster = gdal.Open(str(write_raster("cells.tif", bands)), gdal.GA_Update)
    for number, name in enumerate(bands, 1):
        raster.GetRasterBand(number).SetMetadataItem(RECIPE_KEY, recipes[name])
    return ["cells.tif"]


def applied(model, rasters):
    write_map(model, rasters, "map.tif", run=ALONE)
    estimate(Estate(model, rasters, STANDS, run=ALONE), probability_sample=True, run=ALONE)


def test_model_files(fuzz):
    rasters, models = raster_with({name: r.to_text() for name, r in RECIPES.items()}), []
    methods = [(Method(name, n_trees=3), None) for name in METHODS]
    methods += [(Method("ols", transform="log"), "soil"), (Method("knn-rf", n_trees=3), "soil")]
    for method, stratum in [*methods, (Method("knn-raw", selection="lasso-vif"), None)]:
        save_model(train(plots_with(PLOT_RECIPES), method, stratum, ALONE), "model.swm")
        with zipfile.ZipFile("model.swm") as archive:
            models.append({name: archive.read(name) for name in archive.namelist()})

    def attempt(random):
        parts, kind = dict(random.choice(models)), random.random()
        name = random.choice([name for name in parts if name.endswith(".npy")])
        if kind < 0.5:
            parts["model.json"] = damaged_json(parts["model.json"].decode(), random).encode()
        elif kind < 0.95:
            parts[name] = (damaged_array if kind < 0.9 else damaged_bytes)(parts[name], random)
        with zipfile.ZipFile("model.swm", "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content)
        if kind >= 0.95:
            Path("model.swm").write_bytes(damaged_bytes(Path("model.swm").read_bytes(), random))
        applied(load_model("model.swm"), rasters)

    fuzz(attempt, 400)


def test_recipes(fuzz):
    def attempt(random):
        texts = {name: recipe.to_text() for name, recipe in RECIPES.items()} | PLOT_RECIPES
        name = random.choice(list(texts))
        texts[name] = damaged_json(texts[name], random)
        rasters = raster_with(texts)
        model = train(plots_with({name: texts[name] for name in PLOT_RECIPES}), "ols", run=ALONE)
        save_model(model, "model.swm")
        applied(load_model("model.swm"), rasters)
        sw.design_plots(rasters, 2, run=ALONE)

    fuzz(attempt, 100)


def test_metric_names(fuzz):
    points = np.zeros(200, POINT)
    for name, high in {"east": 20 * TICKS, "south": 20 * TICKS, "returns": 70, "label": 4}.items():
        points[name] = RANDOM.integers(0, high, 200)
    heights = RANDOM.integers(-2 * TICKS, 30 * TICKS, 200).astype(np.int32)
    groups = np.minimum(np.arange(200) // 2, 3).astype(np.int32)
    numbers = ["0", "1", "9", "15", "97.5", "100", "100p1", "150", "999", "0p001", "٣", "1e3", "-1"]

    def name_by(random):
        name = random.choice([*PRESETS, *(family.stem for family in FAMILIES)])
        name += random.choice(["", "", *(f"_{kind}" for kind in KINDS)])
        name += random.choice(["", "", "_#to#"])
        while "#" in name:
            name = name.replace("#", random.choice(numbers), 1)
        if random.random() < 0.2:
            return damaged_bytes(name.encode(), random).decode(errors="replace")
        return name.upper() if random.random() < 0.1 else name

    def attempt(random):
        asked = random.choice(",; \n").join(name_by(random) for _ in range(random.randint(1, 3)))
        metrics = MetricSet(asked, random.choice([None] * 9 + NUMBERS))
        assert not np.isinf(metrics.compute(points, heights, groups, 5)).any()
        assert MetricSet.from_text(metrics.to_text(400), "plots")[0].metrics == metrics.metrics

    fuzz(attempt, 2000)


def test_virtual_point_clouds(fuzz):
    write_las("tiles/a.laz", forest(width=10, depth=10))
    links = ["./tiles/a.laz", "tiles/../tiles/a.laz", ".", "all.vpc", "file:///a.laz", "a\\b.laz"]

    def attempt(random):
        features = [
            {"type": "Feature", "assets": {"data": {"href": link, "roles": ["data"]}}}
            for link in random.choices(links, [30, 9, 1, 1, 1, 1], k=2)
        ]
        text = damaged_json(json.dumps({"type": "FeatureCollection", "features": features}), random)
        Path("all.vpc").write_text(text, "utf-8")
        assert Delivery.open(["all.vpc"]).tiles[0].count == 200

    fuzz(attempt, 1000)


def test_lidar_files(fuzz):
    cloud = forest(width=60, depth=30, elevations=True)
    kinds = [("a.laz", 1), ("a.laz", 6), ("a.laz", 8), ("a.las", 3), ("a.las", 6)]
    files = [(name, write_las(name, cloud, point_format=kind).read_bytes()) for name, kind in kinds]

    def attempt(random):
        name, content = random.choice(files)
        header = int.from_bytes(content[96:100], "little") + 80
        if random.random() < 0.15:  # The table of chunks stands last.
            content = damaged_bytes(content[::-1], random, 30)[::-1]
        else:
            content = damaged_bytes(content, random, random.choice([375, header, None]))
        Path(name).write_bytes(content)
        if random.random() < 0.7:
            sw.grid_metrics(name, run=ALONE)
        else:
            sw.normalize(name, "out", run=ALONE)

    fuzz(attempt, 150)


def damaged_table(text, random):
    pieces = [*'",;\n\t -', "", "Total", "sep=", "1e999", "nan", "0", "-1", "999", "(cm)", "é", "x"]
    for _ in range(random.choice([1, 1, 2, 8])):
        start = random.randrange(random.choice([60, len(text) + 1, len(text) + 1]))
        end = start + random.choice([0, 0, 1, 4, 30, 3000])
        text = text[:start] + random.choice([*pieces, text[:start]]) + text[end:]
    return damaged_bytes(text.encode(), random) if random.random() < 0.2 else text.encode()


def test_tree_lists_and_plot_tables(fuzz):
    trees = "plot,dbh,h,kind\n" + "".join(
        f"{n % 16},{h * 1.3:.1f},{h if n % 3 else 0:.1f},{'ab'[n % 2]}\n"
        for n, h in enumerate(HEIGHTS)
    )
    plots = "plot,X,Y,zmax,volume\n" + "".join(
        f"{n},{X0 + 40 * n},{Y0 - n},{h:.1f},{h * 12 + n:.1f}\n" for n, h in enumerate(HEIGHTS[:20])
    )

    def attempt(random):
        which = random.choice([trees, plots])
        for name, text in (("t.csv", trees), ("p.csv", plots)):
            Path(name).write_bytes(damaged_table(text, random) if text is which else text.encode())
        if which is plots:
            sw.train_model("p.csv", responses="volume", predictors="zmax", method="ols", run=ALONE)
        fields = {"plot_id": "plot", "dbh": "dbh", "height": "h", "species": "kind"}
        done = sw.compile_plots("t.csv", "p.csv", radius=5, filter="kind <> 'c'", **fields)
        assert np.isfinite(done.output["basal_area"]).all()

    fuzz(attempt, 150)

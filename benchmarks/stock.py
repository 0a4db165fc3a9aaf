"""How true the stock table is, on simulated and on real forest, and what it costs."""

import csv
import logging
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import compile_plots, demo_data, inventory, plot_metrics, train_model
from ..core.field.yields.products import Product, cut
from ..core.geo.arrays import Array
from ..core.models.model import Model
from ..core.models.modelfile import save_model
from ..core.models.treelists.heldout import error_index, held_out_sums
from ..core.runtime.run import Run
from ..core.simulation.layers import write_simulated
from ..core.simulation.plantation import BEECH, Plantation
from .harness import SHARED, algorithm, print_table, start_up
from .landscapes import simulated
from .tiles import built

FRANCE = SHARED / "data/quatre_montagnes"
FORM_FACTOR = {"volume": "form-factor", "coefficients": 0.45}
_CONIFERS = ["ABAL", "PIAB", "PISY", "PIUN", "TABA"]


def compiled_demo(folder: Path, **more: Any) -> Any:
    return compile_plots(
        folder / "trees.csv",
        folder / "plots.gpkg",
        **dict[str, Any](species_groups=folder / "species.csv", products=folder / "products.csv")
        | more,
        plot_id="plot_id",
        dbh="dbh_cm",
        height="height_m",
        species="species",
        radius=11.28,
        volume="form-factor",
        coefficients=0.48,
    )


def _stems_by_class(rows: Any) -> dict[str, Array]:
    stems: dict[str, Array] = defaultdict(lambda: np.zeros(40))
    for level, name, start, count in rows:
        stems[f"{level} {name}"][int(float(start)) // 5] += float(count)
    return stems


def demo_figures(folder: Path, size: int, seed: int, **options: Any) -> dict[str, float]:
    """Against the simulation's own trees. `folder` holds the demo of this size and seed."""
    plots = compiled_demo(folder)
    given: dict[str, Any] = {
        "radius": 11.28,
        "responses": "volume",
        "stands": folder / "stands.gpkg",
    }
    done: Any = inventory(folder / "lidar", plots, trees=plots, **given | options)
    fields, stands = ("level", "name", "dbh_from", "stems"), done.stands
    ours = _stems_by_class(zip(*(done.stock[field] for field in fields), strict=True))
    with (folder / "true_stock.csv").open(encoding="utf-8") as file:
        true = _stems_by_class([row[field] for field in fields] for row in csv.DictReader(file))
    given_rows = [name for name in true if name in ours]
    indices = error_index(*(np.array([each[name] for name in given_rows]) for each in (true, ours)))
    figures = {"stands with rows (%)": 100 * len(given_rows) / len(true)}
    figures |= {"error index": float(indices.mean()), "worst": float(indices.max())}

    land = Plantation(size, np.random.default_rng(seed))
    trees, hectares = land.trees, [land.stand_area(n) / 10_000 for n in range(len(land.stands))]
    sawlog = Product("sawlog", 16, 4.9, np.arange(3) != BEECH)
    truths = {
        "volume": trees.volume,
        "volume_sawlog": cut([sawlog], trees.species, trees.dbh, trees.height, trees.volume, 0.2)[
            "sawlog"
        ],
        "volume_broadleaf": trees.volume * (trees.species == BEECH),
    }
    for name, values in truths.items():
        if f"{name}_mean" in stands.columns:
            truth = np.bincount(trees.stand, values, len(hectares)) / hectares
            mean, low, high = (stands[f"{name}_{ending}"] for ending in ("mean", "lo", "hi"))
            rows = (land.ages > 0) & np.isfinite(high)
            holds = (low - 1e-6 <= truth) & (truth <= high)
            figures[f"{name} held (%)"] = 100 * float(holds[rows].mean())
            figures[f"{name} RMSE"] = float(np.sqrt(np.mean((mean - truth)[rows] ** 2)))
    return figures | {"ok (%)": 100 * float(np.mean(stands["status"] == "ok"))}


def french_plots(**more: Any) -> Any:
    """Quatre Montagnes, compiled from its tree list as its authors did."""

    def counts(trees: Any) -> Array:
        level = trees["ground_dist_m"] * np.cos(np.nan_to_num(trees["slope_gr"]) * np.pi / 200)
        return np.isin(trees["state"], (1, 2)) & (level + trees["dbh_cm"] / 200 <= 15)

    return compile_plots(
        FRANCE / "trees.csv",
        FRANCE / "plots.gpkg",
        plot_id="plot_id",
        dbh="dbh_cm",
        min_dbh=7.5,
        height="height_m",
        species="species",
        radius=15,
        filter=counts,
        **more,
    )


def french_model(volume: bool = False, **options: Any) -> Model:
    groups = {"species": [*_CONIFERS, "*"], "group": ["conifer"] * len(_CONIFERS) + ["broadleaf"]}
    compiled = french_plots(species_groups=groups, **(FORM_FACTOR if volume else {}))
    plots = plot_metrics(FRANCE / "plots_norm", compiled, radius=15, lidar_crs="EPSG:2154")
    given: dict[str, Any] = {"responses": "basal_area", "group": "cluster_id"} | options
    model: Model = train_model(plots, trees=compiled, **given).model.fitted
    return model


def french_figures(model: Model) -> dict[str, float]:
    """The classes are 10 cm wide, and start at the smallest diameter that was measured."""
    plots, trees = model.plots, model.plots.trees
    if trees is None:
        return {}
    stems = trees.by_plot(trees.of("stems"), len(plots), ((trees.dbh - 7.5) // 10).astype(np.int64))
    large = trees.by_plot(trees.of("basal_area") * (trees.dbh > 37.5), len(plots))
    predicted = held_out_sums(model, np.column_stack([stems, large]), Run())
    clusters = np.eye(plots.groups.max() + 1)[plots.groups].T
    return {
        "error index of clusters": float(
            error_index(clusters @ stems, clusters @ predicted[:, :-1]).mean()
        ),
        "RMSE of basal area over 37.5 cm (%)": float(
            100 * np.sqrt(np.mean((predicted[:, -1] - large) ** 2)) / large.mean()
        ),
    }


def _large_estate(folder: Path) -> None:
    """300,000 cells, 3,000 stands, and 500 plots with simulated trees of three species."""
    land, rng = (
        simulated(folder / "predictors.tif", "100", 1, 22, 548, 3_000),
        np.random.default_rng(1),
    )
    write_simulated(folder / "stands.gpkg", land.stands, [{"block": n} for n in land.compartments])
    drawn = land.draw(500, 1)
    top, volume = drawn.x[:, 0], drawn.responses[0].values
    usual = 1.2 * top * rng.lognormal(0, 0.12, len(top))
    counts = np.clip(volume * 0.04 / (0.45 * np.pi * (usual / 200) ** 2 * top), 1, 120)
    plot = np.repeat(np.arange(len(top)), counts.astype(np.int64))
    dbh = usual[plot] * rng.lognormal(0, 0.25, len(plot))
    trees = {"id": plot, "dbh": dbh, "h": top[plot] * (dbh / usual[plot]) ** 0.4}
    trees["species"] = rng.choice(["spruce", "pine", "birch"], len(plot), p=[0.6, 0.3, 0.1])
    names = [predictor.name for predictor in drawn.predictors]
    compiled = compile_plots(
        trees,
        {
            "id": np.arange(len(top)),
            "x": drawn.xy[:, 0],
            "y": drawn.xy[:, 1],
            **dict(zip(names, drawn.x.T, strict=True)),
        },
        plots_crs="EPSG:32632",
        plot_id="id",
        dbh="dbh",
        height="h",
        species="species",
        radius=11.28,
        volume="form-factor",
        coefficients=0.45,
        products={"name": ["sawlog", "pulp"], "top": [16, 7], "length": [4.9, 3]},
        keep="*",
    )
    with_trees = train_model(
        compiled, responses="volume", predictors=names, trees=compiled, keep="*"
    )
    save_model(with_trees.model.fitted, folder / "trees.swm")
    train_model(
        compiled,
        responses="volume,stems,basal_area",
        predictors=names,
        keep="*",
        model=folder / "plain.swm",
    )


def _timings(output: Path) -> Iterator[list[Any]]:
    folder, base = built("stock-estate", _large_estate), start_up()
    inputs: dict[str, Any] = {"RASTERS": folder / "predictors.tif", "AREAS": folder / "stands.gpkg"}
    first = None
    for name, model, stock in (
        ("volume, stems and basal area, without trees", "plain", None),
        ("with trees, which add six parts", "trees", None),
        *(
            (f"with trees, and STOCK as {end}", "trees", output / f"stock.{end}")
            for end in ("gpkg", "csv")
        ),
    ):
        outputs = {"OUTPUT": output / f"{len(name)}.gpkg", "STOCK": stock}
        timing = algorithm("aoivariance", 2, MODEL=folder / f"{model}.swm", **inputs, **outputs)
        first = first or timing.seconds - base
        yield [
            name,
            timing.seconds - base,
            f"{(timing.seconds - base) / first:.2f}",
            f"{timing.megabytes:.0f}",
        ]


def _print(title: str, rows: dict[str, dict[str, float]]) -> None:
    header = list(dict.fromkeys(name for row in rows.values() for name in row))
    cells = (
        [name, *(f"{row.get(key, np.nan):.3g}" for key in header)] for name, row in rows.items()
    )
    print_table(title, ["", *header], cells)


def main(arguments: list[str]) -> None:
    """Arguments: any of demo, real and speed. By default all."""
    logging.getLogger("standwise").setLevel(logging.ERROR)
    chosen = arguments or ["demo", "real", "speed"]
    if "demo" in chosen:
        rows = {}
        for seed in range(1, 7):
            with tempfile.TemporaryDirectory() as folder:
                demo_data(folder, seed=seed)
                rows[f"seed {seed}"] = demo_figures(Path(folder), 1_000, seed)
        _print("The demo's stands against their simulated trees", rows)
    if "real" in chosen and FRANCE.exists():
        rows = {
            f"seed {seed}{', with volume' * volume}": french_figures(
                french_model(volume, seed=seed)
            )
            for volume in (False, True)
            for seed in range(1, 7)
        }
        _print("Quatre Montagnes, with clusters held out", rows)
    if "speed" in chosen:
        with tempfile.TemporaryDirectory() as folder:
            header = ["model", "seconds", "× the first", "peak MB"]
            print_table(
                "aoivariance on 300,000 cells and 3,000 stands", header, _timings(Path(folder))
            )

"""What plots in and near a stand do for its estimate, in landscapes whose truth is known."""

import logging
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..core.areas.estate import Estate
from ..core.areas.estimates import Estimates, estimate
from ..core.areas.planning import Plan, plan_for_estate, plan_for_stands
from ..core.geo.arrays import Array
from ..core.models.method import Method
from ..core.models.plots import Plots
from ..core.models.training import train
from ..core.runtime.run import Run
from .harness import SHARED, print_table
from .landscapes import Landscape, romeo_malette, simulated

METHODS = ("auto", "rf", "ols", "knn-euclidean")
_CRUISED, _CRUISE = 5, 8  # stands in a draw, and plots in each
_ALONE = Run(threads=1)


def landscape(name: str, path: Path, seed: int) -> Landscape:
    if name == "Romeo Malette":
        return romeo_malette(SHARED / "data/romeo_malette", "volume", ["p95", "d0"])
    return simulated(path, name, seed, side=125, stand_count=130)


def estimated(land: Landscape, plots: Plots, method: str) -> Estimates:
    model = train(plots, Method(method, n_trees=150), run=_ALONE)
    return estimate(Estate(model, [land.raster], land.stands, run=_ALONE), run=_ALONE)


def _errors(found: Estimates, truth: Array, rows: Array, column: str = "v_mean") -> list[float]:
    """The mean squared error; and where there are intervals, mean se² and the share that hold."""
    areas = {name: found.areas[name][rows] for name in (column, "v_se", "v_lo", "v_hi")}
    holds = ((areas["v_lo"] <= truth[rows]) & (truth[rows] <= areas["v_hi"]))[
        np.isfinite(areas["v_se"])
    ]
    return [
        np.mean((areas[column] - truth[rows]) ** 2),
        np.nanmean(areas["v_se"] ** 2),
        holds.mean(),
    ]


def cruise_draw(name: str, method: str, seed: int) -> list[float]:
    """Of stands before a cruise, after it, and after it as a group."""
    with tempfile.TemporaryDirectory() as folder:
        land, random = landscape(name, Path(folder, "p.tif"), seed), np.random.default_rng(seed)
        truth, cells = (
            land.true_means([[n] for n in range(len(land.stands))]),
            land.random_cells(136, seed),
        )
        before = estimated(land, land.plots_at(cells), method)
        chosen = random.choice(np.flatnonzero(before.areas["net_ha"] > 2), _CRUISED, False)
        cells = np.vstack([cells, *(land.cells_in(stand, _CRUISE, random) for stand in chosen)])
        plots = land.plots_at(cells)
        groups = np.append(np.arange(136), 136 + np.arange(_CRUISED).repeat(_CRUISE))
        after = (estimated(land, own, method) for own in (plots, replace(plots, groups=groups)))
        return [value for each in (before, *after) for value in _errors(each, truth, chosen)]


def dense_draw(name: str, method: str, count: int, seed: int) -> list[float]:
    """Of all stands: by the map's mean, which is what release 0.2.0 gave, and as corrected."""
    with tempfile.TemporaryDirectory() as folder:
        land = landscape(name, Path(folder, "p.tif"), seed)
        truth = land.true_means([[n] for n in range(len(land.stands))])
        found = estimated(land, land.draw(count, seed), method)
        rows = np.flatnonzero((found.areas["net_ha"] >= 0.5) & np.isfinite(truth))
        estate = land.true_means([list(range(len(truth)))])[0]
        holds = found.totals["v_lo"][-1] <= estate <= found.totals["v_hi"][-1]
        return [_errors(found, truth, rows, "v_map_mean")[0], *_errors(found, truth, rows), holds]


def plan_draw(name: str, method: str, target: float, seed: int) -> list[float]:
    """Of the stands that got plots, and of the estate at 0.6 of its width."""
    with tempfile.TemporaryDirectory() as folder:
        land, random = landscape(name, Path(folder, "p.tif"), seed), np.random.default_rng(seed)
        cells = land.random_cells(136, seed)
        before = estimated(land, land.plots_at(cells), method)

        def measured(plan: Plan) -> Estimates:
            counts = np.nan_to_num(plan.needed).astype(np.int64)
            new = (
                land.cells_in(stand, counts[stand], random)
                for stand in np.flatnonzero(counts).tolist()
            )
            return estimated(
                land, land.plots_at(np.unique(np.vstack([cells, *new]), axis=0)), method
            )

        plan, closer = plan_for_stands(before, 0, target, 400), 0.6 * before.totals["v_pm_pct"][-1]
        after, rows = measured(plan).areas, plan.needed > 0
        truth = land.true_means([[n] for n in range(len(land.stands))])
        holds = (after["v_lo"] <= truth) & (truth <= after["v_hi"])
        whole = measured(plan_for_estate(before, 0, closer)).totals["v_pm_pct"][-1]
        shares = (after["v_pm_pct"] <= target)[rows].mean(), holds[rows].mean(), whole <= closer
        return [
            plan.needed[rows].mean(),
            np.mean(after["v_pm_pct"][rows]),
            *(100 * np.array(shares)),
        ]


def plan_row(draws: int, case: tuple[str, str, float]) -> list[Any]:
    with threadpool_limits(1):
        return [*case, *np.nanmean([plan_draw(*case, seed) for seed in range(draws)], axis=0)]


def plans(draws: int, methods: tuple[str, ...] = ("auto", "ols")) -> None:
    names = [
        "independent",
        "100",
        "stand",
        *["Romeo Malette"] * (SHARED / "data/romeo_malette").exists(),
    ]
    header = [
        "landscape",
        "method",
        "target",
        "plots a stand",
        "± after",
        "reached",
        "held",
        "estate reached",
    ]
    cases = [(name, method, 20.0 if " " in name else 15.0) for name in names for method in methods]
    with ProcessPoolExecutor() as pool:
        print_table(
            "After measuring what planplots asks for",
            header,
            pool.map(partial(plan_row, draws), cases),
        )


def cruise_row(draws: int, case: tuple[str, str]) -> list[Any]:
    with threadpool_limits(1):
        before, *after = np.nanmean([cruise_draw(*case, seed) for seed in range(draws)], 0).reshape(
            3, 3
        )
    figures = [
        ((error / before[0]) ** 0.5, 100 * held, (se / error) ** 0.5) for error, se, held in after
    ]
    return [*case, *(f"{value:.3g}" for each in figures for value in each)]


def dense_row(draws: int, case: tuple[str, str, int]) -> list[Any]:
    with threadpool_limits(1):
        mapped, error, se, held, estate = np.mean(
            [dense_draw(*case, seed) for seed in range(draws)], 0
        )
    figures = (error / mapped) ** 0.5, 100 * held, (se / error) ** 0.5, 100 * estate
    return [*case, *(f"{value:.3g}" for value in figures)]


def main(draws: int, methods: tuple[str, ...] = METHODS) -> None:
    logging.getLogger("standwise").setLevel(logging.ERROR)
    real = ["Romeo Malette"] * (SHARED / "data/romeo_malette").exists()
    figures = ["RMSE over before", "held", "se / RMSE"]
    with ProcessPoolExecutor() as pool:
        cruises = [(name, method) for name in ("stand", *real) for method in methods]
        header = ["landscape", "method", *figures, *(f"as a group: {name}" for name in figures)]
        print_table(
            f"Stands with {_CRUISE} more plots",
            header,
            pool.map(partial(cruise_row, draws), cruises),
        )
        for count, own in ((50, draws), (136, draws), (1_500, 1 + draws // 8)):
            names = (
                ("independent", "100", "250", "stand", *real) if count > 200 else ("independent",)
            )
            cases = [(name, method, count) for name in names for method in methods]
            header = [
                "landscape",
                "method",
                "plots",
                "RMSE over the map's",
                *figures[1:],
                "estate held",
            ]
            print_table("All stands", header, pool.map(partial(dense_row, own), cases))

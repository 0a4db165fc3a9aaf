"""How often the 95% interval holds the true mean, in landscapes whose truth is known."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from ..core.areas.estate import Estate
from ..core.areas.estimates import estimate
from ..core.geo.arrays import Array
from ..core.models.method import Method
from ..core.models.training import train
from ..core.runtime.run import Run
from .harness import SHARED, print_table
from .landscapes import Landscape, romeo_malette, simulated

METHODS = ("auto", "rf", "ols", "knn-euclidean")
_TREES = 150  # in rf; more only take longer
PLOT_COUNTS = (50, 136, 400)
CLASSES = ("0.5–2 ha", "2–8 ha", "over 8 ha", "compartments", "estate", "top fifth")


@dataclass(frozen=True)
class Case:
    name: str
    landscape: Callable[[Path, int], Landscape]
    clustered: bool = False
    located: bool = True


def _simulated(residual: str, useless: int, path: Path, seed: int) -> Landscape:
    return simulated(path, residual, seed, useless, side=125, stand_count=130)


def cases() -> Iterator[Case]:
    residuals = {"independent": "independent", "100": "range 100 m", "250": "range 250 m"}
    for residual, name in (residuals | {"stand": "stand effect"}).items():
        yield Case(name, partial(_simulated, residual, 0))
        yield Case(f"{name}, clusters", partial(_simulated, residual, 0), clustered=True)
        yield Case(f"{name}, 80 useless", partial(_simulated, residual, 80))
    folder = SHARED / "data/romeo_malette"
    choices = [
        ("volume", "p95 d0"),
        ("p95", "p20 cov"),
        ("cov", "avg std p10"),
    ]
    for number, (truth, bands) in enumerate(choices if folder.exists() else []):
        real = romeo_malette(folder, truth, bands.split())
        name = f"Romeo Malette, {truth} from {bands}"
        yield Case(name, lambda _path, _seed, real=real: real)  # type: ignore[misc]
        if number == 0:
            yield Case(f"{name}, no coordinates", lambda _p, _s, real=real: real, located=False)  # type: ignore[misc]


def one_draw(case: Case, methods: tuple[str, ...], count: int, seed: int) -> Array:
    """By method: our coverage and the paper's by class, then the stands' mean se² and error²."""
    run, results = Run(threads=1), []
    with tempfile.TemporaryDirectory() as folder:
        land = case.landscape(Path(folder, "predictors.tif"), seed)
        plots, truth = land.draw(count, seed, case.clustered, case.located), None
        for method in methods:
            levels = {"compartment": land.compartments}
            estate = Estate(
                train(plots, Method(method, n_trees=_TREES), run=run),
                [land.raster],
                land.stands,
                5,
                levels,
                run=run,
            )
            found = estimate(estate, run=run)
            if truth is None:
                stands = [[stand] for stand in range(len(land.stands))]
                truth = land.true_means(stands + [group.members for group in estate.land.groups])
            both = {
                name: np.concatenate([found.areas[name], found.totals[name]])
                for name in found.areas
            }
            mean, hectares, row = both["v_mean"], both["area_ha"], np.arange(len(truth))
            is_stand = (row < len(land.stands)) & (hectares >= 0.5) & np.isfinite(truth)
            classes = [
                *(is_stand & (np.digitize(hectares, [2, 8]) == size) for size in range(3)),
                (row >= len(land.stands)) & (row < row[-1]),
                row == row[-1],
                is_stand & (mean >= np.quantile(mean[is_stand], 0.8)),
            ]
            ours = (both["v_lo"] <= truth + 1e-9) & (truth <= both["v_hi"] + 1e-9)
            papers = np.abs(truth - mean) <= 2 * np.sqrt(both["v_knn_var"])
            coverage = [100 * held[rows].mean() for held in (ours, papers) for rows in classes]
            squares = [np.mean(values[is_stand] ** 2) for values in (both["v_se"], truth - mean)]
            results.append([*coverage, *squares])
    return np.array(results)


def experiment(case: Case, methods: tuple[str, ...], count: int, draws: int) -> Array:
    """The mean over draws, with the last two columns replaced by RMS se over the real RMSE."""
    draw = partial(one_draw, case, methods, count)
    means = np.mean(list(map(draw, range(1000 * count, 1000 * count + draws))), axis=0)
    return np.column_stack([means[:, :-2], np.sqrt(means[:, -2] / means[:, -1])])


def _row(draws: int, number: int) -> list[Any]:
    """One landscape: over all plot counts and methods, the worst of each figure."""
    case = list(cases())[number]
    with threadpool_limits(1):
        found = np.vstack([experiment(case, METHODS, count, draws) for count in PLOT_COUNTS])
    papers, ratios = found[:, 6:9].mean(axis=1), found[:, -1]
    spans = [f"{papers.min():.0f}–{papers.max():.0f}", f"{ratios.min():.2f}–{ratios.max():.2f}"]
    return [case.name, *found[:, :6].min(axis=0), found[:, :3].mean(), *spans]


def main(arguments: list[str]) -> None:
    """Arguments: the number of draws, and a word of the landscapes' names to run only those."""
    draws, word = int(arguments[0]) if arguments else 30, " ".join(arguments[1:])
    numbers = [number for number, case in enumerate(cases()) if word in case.name][::-1]
    header = ["landscape", *CLASSES, "all stands", "k-NN variance alone", "se / RMSE"]
    title = (
        f"Percent of true means inside the 95% interval, over {draws} draws; the worst case by "
        "class"
    )
    with ProcessPoolExecutor() as pool:
        print_table(title, header, pool.map(partial(_row, draws), numbers))

"""How often the 95% interval holds the true mean, in landscapes whose truth is known."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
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
from . import cruises, flights
from .harness import SHARED, print_table
from .landscapes import Landscape, romeo_malette, simulated

METHODS = ("auto", "rf", "ols", "knn-euclidean")
_TREES = 150  # in rf; more only take longer
PLOT_COUNTS = (50, 136, 400)
_BIASED = ["landscape", "ok", "of those, held", "worst case", "over 3 se off", "worst case"]
CLASSES = ("0.5–2 ha", "2–8 ha", "over 8 ha", "compartments", "estate", "top fifth")


@dataclass(frozen=True)
class Case:
    name: str
    landscape: Callable[[Path, int], Landscape]
    clustered: bool = False
    located: bool = True
    is_biased: bool = False  # whether the plots miss a part of the range


def _simulated(residual: str, useless: int, path: Path, seed: int) -> Landscape:
    return simulated(path, residual, seed, useless, side=125, stand_count=130)


def _missing(
    whole: Callable[[Path, int], Landscape], end: str, share: float, by: str, path: Path, seed: int
) -> Landscape:
    return whole(path, seed).missing(end, share, by)


def cases() -> Iterator[Case]:
    residuals = {"independent": "independent", "100": "range 100 m", "250": "range 250 m"}
    for residual, name in (residuals | {"stand": "stand effect"}).items():
        yield Case(name, partial(_simulated, residual, 0))
        yield Case(f"{name}, clusters", partial(_simulated, residual, 0), clustered=True)
        yield Case(f"{name}, 80 useless", partial(_simulated, residual, 80))
    for end, share, by in product(("top", "bottom"), (0.2, 0.5), ("truth", "height")):
        landscape = partial(_missing, partial(_simulated, "stand", 0), end, share, by)
        yield Case(
            f"stand effect, missing the {end} {share:.0%} of {by}", landscape, is_biased=True
        )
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
            for end, by in product(("top", "bottom"), ("truth", "p95")):
                biased = real.missing(end, 0.3, by)
                name = f"Romeo Malette, missing the {end} 30% of {by}"
                yield Case(name, lambda _p, _s, own=biased: own, is_biased=True)  # type: ignore[misc]


def _mean(values: Array, rows: Array) -> float:
    return float(values[rows].mean()) if rows.any() else np.nan


def one_draw(case: Case, methods: tuple[str, ...], count: int, seed: int) -> Array:
    """By method: our coverage and the paper's by class, then more on the stands that are ok.

    Those are their percent, how many in a hundred hold and are far off, and their se² and error².
    """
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
            every = (row < len(land.stands)) & (hectares >= 0.5) & np.isfinite(truth)
            is_stand, has_interval = every & np.isfinite(both["v_se"]), np.isfinite(both["v_se"])
            classes = [
                *(is_stand & (np.digitize(hectares, [2, 8]) == size) for size in range(3)),
                (row >= len(land.stands)) & (row < row[-1]) & has_interval,
                (row == row[-1]) & has_interval,
                is_stand & (mean >= np.quantile(mean[every], 0.8)),
            ]
            ours = (both["v_lo"] <= truth + 1e-9) & (truth <= both["v_hi"] + 1e-9)
            papers = np.abs(truth - mean) <= 2 * np.sqrt(both["v_knn_var"])
            far = np.abs(truth - mean) > 3 * both["v_se"] + 1e-9
            shares = [(held, rows) for held in (ours, papers) for rows in classes]
            shares += [(is_stand, every), (ours, is_stand), (far, is_stand)]
            squares = [_mean(values**2, is_stand) for values in (both["v_se"], truth - mean)]
            results.append([*(100 * _mean(*pair) for pair in shares), *squares])
    return np.array(results)


def experiment(case: Case, methods: tuple[str, ...], count: int, draws: int) -> Array:
    """The mean over draws, with the last two columns replaced by RMS se over the real RMSE."""
    draw = partial(one_draw, case, methods, count)
    every = np.ma.masked_invalid(list(map(draw, range(1000 * count, 1000 * count + draws))))
    means = every.mean(axis=0).filled(np.nan)
    return np.column_stack([means[:, :-2], np.sqrt(means[:, -2] / means[:, -1])])


def _row(draws: int, number: int) -> list[Any]:
    """One landscape: over all plot counts and methods, the worst of each figure."""
    case = list(cases())[number]
    logging.getLogger("standwise").setLevel(logging.ERROR)
    with threadpool_limits(1):
        found = np.vstack([experiment(case, METHODS, count, draws) for count in PLOT_COUNTS])
    ok, held, far = found[:, -4:-1].T
    if case.is_biased:
        return [case.name, ok.mean(), held.mean(), held.min(), far.mean(), far.max()]
    papers, ratios = found[:, 6:9].mean(axis=1), found[:, -1]
    spans = [f"{papers.min():.0f}–{papers.max():.0f}", f"{ratios.min():.2f}–{ratios.max():.2f}"]
    return [case.name, *found[:, :6].min(axis=0), found[:, :3].mean(), *spans, ok.mean(), ok.min()]


def main(arguments: list[str]) -> None:
    """Arguments: the number of draws, and a word of the landscapes' names to run only those."""
    draws, word = int(arguments[0]) if arguments else 30, " ".join(arguments[1:])
    chosen = {number: case for number, case in enumerate(cases()) if word in case.name}
    header = [
        "landscape",
        *CLASSES,
        "all stands",
        "k-NN variance alone",
        "se / RMSE",
        "ok",
        "worst",
    ]
    title = (
        f"Percent of true means inside the 95% interval, over {draws} draws; the worst case by "
        "class"
    )
    with ProcessPoolExecutor() as pool:
        for is_biased in (False, True):
            if numbers := [n for n, case in chosen.items() if case.is_biased == is_biased]:
                if is_biased:
                    title, header = "Plots that miss a part of the range, in percent", _BIASED
                print_table(title, header, pool.map(partial(_row, draws), numbers))
    if word in "cruises":
        cruises.main(draws)
        cruises.plans(1 + draws // 8)
    if word in "another flight":
        flights.main(METHODS, range(1, 2 + draws // 6))

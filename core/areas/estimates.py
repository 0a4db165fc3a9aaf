"""The table of areas, and that of their levels and the estate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..models.plots import lowest_possible
from ..runtime.run import Run
from .columns import AREA_COLUMNS, response_columns
from .designbased import design_based
from .estate import DEFAULT_K, Estate, relative_sd
from .intervals.interval import Interval, interval
from .intervals.mcroberts import SpatialTest, spatial_test
from .intervals.sums import DISTANCES
from .statuses import Statuses
from .statuswords import NOT_FOREST
from .stock.mixes import Mixes, plot_mixes, report_out_of_reach

_HECTARE = 10_000


@dataclass(frozen=True)
class Estimates:
    """Tables by column. Numbers are arrays, with NaN where there is no value."""

    estate: Estate
    k: int
    areas: dict[str, Any]
    totals: dict[str, Any]
    intervals: list[Interval]
    tests: list[SpatialTest]
    mixes: Mixes | None  # if the model has trees
    confidence: float  # percent
    means: Array  # of shape (responses, rows of the estate)


def estimate(
    estate: Estate,
    k: int = DEFAULT_K,
    probability_sample: bool = False,
    run: Run | None = None,
    confidence: float = 95,
    names: Sequence[str] = (),
) -> Estimates:
    """`names` are the areas', for the findings."""
    run = run or Run()
    land, predictions = estate.land, estate.predictions
    statuses = Statuses(estate)
    shares = [100 * estate.everywhere.mean(predictions.is_open), statuses.extrapolated_pct]
    hectares = (estate.square_metres / _HECTARE, estate.covered / _HECTARE)
    common = [*hectares, statuses.covered_pct, *shares, statuses.doubtful_pct, statuses.texts()]
    columns: dict[str, Any] = dict(zip(AREA_COLUMNS, common, strict=True))
    numbers, tests = range(len(estate.references)), []
    mapped = np.array([estate.mean(number) for number in numbers])
    intervals = [interval(estate, number, run.silent()) for number in numbers]
    means = corrected = estate.agreeing(mapped + [each.shift for each in intervals])
    if mixes := plot_mixes(estate, corrected, run.silent()) if estate.model.plots.trees else None:
        means = mixes.means
        intervals = [
            each.off_by(gap) for each, gap in zip(intervals, means - corrected, strict=True)
        ]
    for number, reference in enumerate(estate.references):
        run.advance(number / len(estate.references))
        response, mean = reference.response, means[number]
        map_mean = mapped[number]
        se = np.where(statuses.lack_interval(number), np.nan, intervals[number].se)
        if not response.is_size:
            mean, map_mean, se = (
                np.where(statuses.flags[NOT_FOREST], 0, each) for each in (mean, map_mean, se)
            )
        half_width = intervals[number].multiplier(confidence) * se
        low, land_units = (
            np.maximum(mean - half_width, lowest_possible(response.values)),
            estate.covered / _HECTARE / response.hectares,
        )
        variance, others = estate.knn_variance(number, k), reference.nearest_others(k)
        tests.append(
            spatial_test(reference.y, reference.held_out, others, reference.places, run.silent())
        )
        correlated = variance
        if tests[-1].variogram:
            correlated = estate.knn_variance(number, k, tests[-1].correlation(DISTANCES))
        values = {
            "mean": mean,
            "total": mean * land_units,
            "se": se,
            "lo": low,
            "hi": mean + half_width,
            "pm_pct": 100 * half_width / np.where(mean != 0, np.abs(mean), np.nan),
            "total_lo": low * land_units,
            "total_hi": (mean + half_width) * land_units,
            "map_mean": map_mean,
            "knn_var": variance,
            "knn_rsd": relative_sd(variance, map_mean),
            "knn_spvar": correlated,
        }
        columns |= {name: values[key] for key, name in response_columns(response).items()}

    totals: dict[str, Any] = {
        "level": [group.level for group in land.groups],
        "name": [group.name for group in land.groups],
        "areas": [len(group.members) for group in land.groups],
        **{name: values[len(land.polygons) :] for name, values in columns.items()},
    }
    if probability_sample:
        if blunders := estate.model.plots.blunders:
            raise StandwiseError(
                f"The model left out {listing(blunders)} as blunders, so its plots are no longer a "
                "probability sample. Train it again with those plots in EXCLUDE if they are wrong, "
                "or in KEEP if they are true."
            )
        totals |= design_based(estate, run)
    areas = {name: values[: land.count] for name, values in columns.items()}
    _report_blunders(estate, means[:, -1], run)
    names = names or [f"row {row + 1}" for row in range(land.count)]
    statuses.report(names, run)
    if mixes:
        report_out_of_reach(estate, mixes, names, run)
    return Estimates(estate, k, areas, totals, intervals, tests, mixes, confidence, means)


def _report_blunders(estate: Estate, of_estate: Array, run: Run) -> None:
    """Leaving out a true plot biases the total, so the user sees how much is at stake."""
    effects = []
    for number, predicted in enumerate(
        estate.predictions.with_blunders[: len(estate.model.plots.asked)]
    ):
        response = estate.model.responses[number]
        land = 1 if response.is_size else estate.covered[-1] / _HECTARE / response.hectares
        change = estate.weighted(number).estimate(predicted)[-1] - estate.mean(number)[-1]
        means = (of_estate[number], of_estate[number] + change)
        without, with_them = (f"{mean * land:,.{int(mean * land < 100)}f}" for mean in means)
        effects.append(
            f"The estate's {'mean' if response.is_size else 'total'} {response.name} is "
            f"{f'{without} {response.total_unit}'.strip()} without them, and about {with_them} "
            "with them."
        )
    if effects:
        blunders = estate.model.plots.blunders
        run.warn(
            "plots",
            f"Plots that the model leaves out: {listing(blunders, 100)}. {' '.join(effects)}",
            "If they are true, name them in KEEP.",
            blunders,
        )

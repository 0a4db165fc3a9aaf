"""The table of areas, and that of their levels and the estate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..models.plots import lowest_possible
from ..rasters.flags import DOUBTFUL
from ..runtime.run import Run
from .columns import AREA_COLUMNS, response_columns
from .designbased import design_based
from .estate import DEFAULT_K, Estate, relative_sd
from .interval import Interval, interval
from .mcroberts import SpatialTest, spatial_test
from .statuses import NOT_FOREST, Statuses
from .sums import DISTANCES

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


def estimate(
    estate: Estate, k: int = DEFAULT_K, probability_sample: bool = False, run: Run | None = None
) -> Estimates:
    run = run or Run()
    land, predictions = estate.land, estate.predictions
    statuses = Statuses(estate)
    shares = [
        100 * estate.everywhere.mean(flags)
        for flags in (predictions.is_open, predictions.extrapolated)
    ]
    hectares = (estate.square_metres / _HECTARE, estate.covered / _HECTARE)
    common = [*hectares, statuses.covered_pct, *shares, statuses.doubtful_pct, statuses.texts()]
    columns: dict[str, Any] = dict(zip(AREA_COLUMNS, common, strict=True))
    intervals, tests = [], []
    for number, reference in enumerate(estate.references):
        run.advance(number / len(estate.references))
        response, mean = reference.response, estate.mean(number)
        intervals.append(interval(estate, number))
        se = np.where(statuses.flags[DOUBTFUL], np.nan, intervals[-1].se)
        if not response.is_size:
            mean, se = (np.where(statuses.flags[NOT_FOREST], 0, each) for each in (mean, se))
        half_width = intervals[-1].multiplier * se
        variance, others = estate.knn_variance(number, k), reference.nearest_others(k)
        tests.append(
            spatial_test(reference.y, reference.held_out, others, reference.places, run.silent())
        )
        correlated = variance
        if tests[-1].variogram:
            correlated = estate.knn_variance(number, k, tests[-1].correlation(DISTANCES))
        values = {
            "mean": mean,
            "total": mean * estate.covered / _HECTARE,
            "se": se,
            "lo": np.maximum(mean - half_width, lowest_possible(response.values)),
            "hi": mean + half_width,
            "knn_var": variance,
            "knn_rsd": relative_sd(variance, mean),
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
        totals |= design_based(estate, run)
    areas = {name: values[: land.count] for name, values in columns.items()}
    statuses.report(run)
    return Estimates(estate, k, areas, totals, intervals, tests)

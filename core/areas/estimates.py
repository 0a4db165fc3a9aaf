"""The table of areas, and that of their levels and the estate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geo.arrays import Array
from ..models.plots import lowest_possible
from ..runtime.run import Run
from .columns import AREA_COLUMNS, response_columns
from .designbased import design_based
from .estate import DEFAULT_K, Estate, relative_sd
from .interval import Interval, interval
from .mcroberts import SpatialTest, spatial_test
from .sums import DISTANCES

_HECTARE = 10_000
_COVERED_ENOUGH = 99.0  # percent
_ADVICE = {
    "no geometry": "They have no estimate. Mend their polygons.",
    "outside": "They have no data, and are in no total.",
    "partial": "Their means and totals are for the covered part: see covered_pct.",
    "repaired": "Their polygons were invalid. Check their hectares.",
    "overlap": "The totals count their shared land once.",
    "tiny": "They are smaller than a cell, and take its value.",
}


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
    polygons = np.where(estate.square_metres > 0, estate.square_metres, np.inf)
    covered_pct = np.minimum(100 * estate.covered / polygons, 100)
    shares = [
        100 * estate.everywhere.mean(flags)
        for flags in (predictions.is_open, predictions.extrapolated)
    ]
    common = [estate.square_metres / _HECTARE, covered_pct, *shares, _statuses(estate, covered_pct)]
    columns: dict[str, Any] = dict(zip(AREA_COLUMNS, common, strict=True))
    intervals, tests = [], []
    for number, reference in enumerate(estate.references):
        run.advance(number / len(estate.references))
        response, mean = reference.response, estate.mean(number)
        intervals.append(interval(estate, number))
        se = intervals[-1].se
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
    _report_statuses(areas["status"], run)
    return Estimates(estate, k, areas, totals, intervals, tests)


def _statuses(estate: Estate, covered_pct: Array) -> list[str]:
    land, placed = estate.land, estate.square_metres > 0
    rest = np.zeros(len(placed) - land.count, bool)
    flags = {
        "no geometry": ~placed,
        "outside": placed & (covered_pct == 0),
        "partial": (covered_pct > 0) & (covered_pct < _COVERED_ENOUGH),
        "repaired": np.concatenate([land.repaired, rest]) & placed,
        "overlap": np.concatenate([land.overlapping, rest]),
        "tiny": placed & (estate.square_metres < estate.cell_areas * (1 - 1e-6)),
    }
    return [
        ", ".join(name for name, raised in zip(flags, row, strict=True) if raised) or "ok"
        for row in np.column_stack(list(flags.values())).tolist()
    ]


def _report_statuses(statuses: list[str], run: Run) -> None:
    for flag, advice in _ADVICE.items():
        if rows := [f"row {row}" for row, status in enumerate(statuses, 1) if flag in status]:
            cause = f"{len(rows):,} of {len(statuses):,} areas have the status '{flag}'."
            report = run.warn if flag in ("no geometry", "outside", "partial") else run.note
            report("stands", cause, advice, rows)

"""Plots' metrics as the columns of a table, and reading them back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import StandwiseError, listing
from ...plotcolumns import METRIC_RECIPE, PredictorColumns, predictor_columns, recipe_texts
from ...rasters.flags import DOUBTFUL, FLIGHT_BANDS
from ...tables import Table

if TYPE_CHECKING:
    from .plots import PlotMetrics

STATUS, COVERED = "status", "covered_pct"
_PROBLEMS = {
    "ok": "",
    "outside": "outside the lidar",
    "partial": "only partly covered by lidar",
    DOUBTFUL: "on lidar that is in doubt",
}


def metric_columns(plots: "PlotMetrics") -> dict[str, Sequence[Any]]:
    return {
        **dict(zip(plots.metrics.names, plots.values.T.tolist(), strict=True)),
        **dict(zip(FLIGHT_BANDS, plots.flight.T.tolist(), strict=True)),
        COVERED: plots.covered_pct.tolist(),
        STATUS: plots.status,
        METRIC_RECIPE: [plots.metrics.to_text(area, plots.pulses) for area in plots.areas],
    }


def added_predictors(table: Table) -> PredictorColumns:
    """All the predictors that Standwise added to a table, from lidar and from rasters."""
    if not (texts := recipe_texts(table, METRIC_RECIPE)):
        return predictor_columns(table)
    from .definitions import MetricSet

    sets, areas, densities = zip(
        *(MetricSet.from_text(text, table.name) for text in texts), strict=True
    )
    if len(cut_offs := {str(metrics.min_height) for metrics in sets}) > 1 or any(
        metrics.metrics != sets[0].metrics for metrics in sets
    ):
        raise StandwiseError(
            f"The rows of {table.name} have conflicting recipes (cut-offs: "
            f"{listing(cut_offs)}). Compute the metrics of all plots with the same settings."
        )
    area = float(np.median([area for area in areas if area] or [0])) or None
    pulses = float(np.median([own for own in densities if own] or [0]))
    recipes = {metric.name: metric.recipe(area, pulses) for metric in sets[0].metrics}
    found = predictor_columns(table, recipes, [m.name for m in sets[0].metrics if m.predicts])
    if not table.find(STATUS):
        return found
    return replace(found, problems=[_PROBLEMS.get(text, text) for text in table.texts(STATUS)])

"""The columns that Standwise adds to a table of plots, and reading them back.

Recipes stand in text columns, the only place that survives every format, join and temporary layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import StandwiseError, listing
from .recipe import CLASS, COUNT, Recipe, damaged_recipe, recipe_fields, recipe_text
from .tables import Table

if TYPE_CHECKING:
    from .lidar.metrics.plots import PlotMetrics
    from .rasters.sampling import Sampled

STATUS, COVERED, METRIC_RECIPE, RASTER_RECIPE = "status", "covered_pct", "recipe", "sampled"
_PROBLEMS = {"ok": "", "outside": "outside the lidar", "partial": "only partly covered by lidar"}


@dataclass(frozen=True)
class PredictorColumns:
    """Predictor columns in `table`, by field name."""

    table: Table
    problems: list[str]  # by row: why it cannot be used, or ""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    defaults: list[str] = field(default_factory=list)
    band_names: dict[str, str] = field(default_factory=dict)  # as they were before any cutting


def metric_columns(plots: "PlotMetrics") -> dict[str, Sequence[Any]]:
    return {
        **dict(zip(plots.metrics.names, plots.values.T.tolist(), strict=True)),
        COVERED: plots.covered_pct.tolist(),
        STATUS: plots.status,
        METRIC_RECIPE: [plots.metrics.to_text(area) for area in plots.areas],
    }


def sampled_columns(sampled: "Sampled", earlier: Table | None = None) -> dict[str, Sequence[Any]]:
    """A table that was sampled before keeps those predictors too."""
    recipes = _sampled_recipes(earlier) if earlier else {}
    recipes |= {band.name: band.recipe or Recipe("") for band in sampled.bands}
    entries: dict[str, Any] = {
        name: [r.metric, r.min_height, r.area, r.role, r.open_at]
        if r.metric
        else int(r.role == CLASS)
        for name, r in recipes.items()
    }
    rows = len(next(iter(sampled.columns.values())))
    return {**sampled.columns, RASTER_RECIPE: [recipe_text({"bands": entries})] * rows}


def _recipe_texts(table: Table, column: str) -> list[str]:
    """The distinct recipes in a column. A user's own field of that name holds none."""
    texts = dict.fromkeys(table.texts(column)) if table.find(column) else {}
    return [text for text in texts if text.startswith('{"format"')]


def _sampled_recipes(table: Table) -> dict[str, Recipe]:
    recipes = {}
    for text in _recipe_texts(table, RASTER_RECIPE):
        try:
            for name, entry in recipe_fields(text, table.name)["bands"].items():
                plain = Recipe("", role=CLASS) if entry else Recipe("")
                recipes[name] = Recipe(*entry) if isinstance(entry, list) else plain
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise damaged_recipe(table.name) from error
    return recipes


def predictor_columns(table: Table) -> PredictorColumns:
    recipes = _sampled_recipes(table)
    defaults = [name for name, recipe in recipes.items() if recipe.role != COUNT]
    problems = [""] * table.rows
    if texts := _recipe_texts(table, METRIC_RECIPE):
        from .lidar.metrics.definitions import MetricSet

        sets, areas = zip(*(MetricSet.from_text(text, table.name) for text in texts), strict=True)
        if len(cut_offs := {str(metrics.min_height) for metrics in sets}) > 1 or any(
            metrics.metrics != sets[0].metrics for metrics in sets
        ):
            raise StandwiseError(
                f"The rows of {table.name} have conflicting recipes (cut-offs: "
                f"{listing(cut_offs)}). Compute the metrics of all plots with the same settings."
            )
        area = float(np.median([area for area in areas if area] or [0])) or None
        recipes = {metric.name: metric.recipe(area) for metric in sets[0].metrics} | recipes
        defaults = [metric.name for metric in sets[0].metrics if metric.predicts] + defaults
        if table.find(STATUS):
            problems = [_PROBLEMS.get(status, status) for status in table.texts(STATUS)]
    fields = {name: found for name in recipes if (found := table.find(name))}
    return PredictorColumns(
        table,
        problems,
        {found: recipes[name] for name, found in fields.items()},
        [fields[name] for name in defaults if name in fields],
        {found: name for name, found in fields.items()},
    )

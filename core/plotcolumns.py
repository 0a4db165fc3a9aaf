"""The columns that Standwise adds to a table of plots, and reading them back.

Recipes stand in text columns, the only place that survives every format, join and temporary layer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .recipe import CLASS, COUNT, Recipe, damaged_recipe, recipe_fields, recipe_text
from .tables import Table

if TYPE_CHECKING:
    from .rasters.sampling import Sampled

METRIC_RECIPE, RASTER_RECIPE = "recipe", "sampled"


@dataclass(frozen=True)
class PredictorColumns:
    """Predictor columns in `table`, by field name."""

    table: Table
    problems: list[str]  # by row: why it cannot be used, or ""
    recipes: dict[str, Recipe] = field(default_factory=dict)
    defaults: list[str] = field(default_factory=list)
    band_names: dict[str, str] = field(default_factory=dict)  # as they were before any cutting


def sampled_columns(sampled: "Sampled", earlier: Table | None = None) -> dict[str, Sequence[Any]]:
    """A table that was sampled before keeps those predictors too."""
    recipes = _sampled_recipes(earlier) if earlier else {}
    recipes |= {band.name: band.recipe or Recipe("") for band in sampled.bands}
    entries: dict[str, Any] = {
        name: [
            r.metric,
            r.min_height,
            r.area,
            r.role,
            r.open_at,
            *([[], r.pulses] if r.pulses else []),
        ]
        if r.metric
        else int(r.role == CLASS)
        for name, r in recipes.items()
    }
    rows = len(next(iter(sampled.columns.values())))
    return {**sampled.columns, RASTER_RECIPE: [recipe_text({"bands": entries})] * rows}


def recipe_texts(table: Table, column: str) -> list[str]:
    """The distinct recipes in a column. A user's own field of that name holds none."""
    texts = dict.fromkeys(table.texts(column)) if table.find(column) else {}
    return [text for text in texts if text.startswith('{"format"')]


def _sampled_recipes(table: Table) -> dict[str, Recipe]:
    recipes = {}
    for text in recipe_texts(table, RASTER_RECIPE):
        try:
            for name, entry in recipe_fields(text, table.name)["bands"].items():
                plain = Recipe("", role=CLASS) if entry else Recipe("")
                recipes[name] = Recipe(*entry) if isinstance(entry, list) else plain
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise damaged_recipe(table.name) from error
    return recipes


def predictor_columns(
    table: Table, metrics: Mapping[str, Recipe] | None = None, defaults: Sequence[str] = ()
) -> PredictorColumns:
    """The columns that were sampled from rasters, after any `metrics` from lidar."""
    sampled = _sampled_recipes(table)
    defaults = [*defaults, *(name for name, recipe in sampled.items() if recipe.role != COUNT)]
    recipes = {**(metrics or {}), **sampled}
    fields = {name: found for name in recipes if (found := table.find(name))}
    return PredictorColumns(
        table,
        [""] * table.rows,
        {found: recipes[name] for name, found in fields.items()},
        [fields[name] for name in defaults if name in fields],
        {found: name for name, found in fields.items()},
    )

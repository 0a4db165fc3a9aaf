"""How a metric was made, so that a model is never applied to another kind of number."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import StandwiseError
from .tables.names import text_of

FORMAT = 2
_STORED_NAMES = ("metric", "min_height", "area", "role", "open_at", "labels", "pulses")
HEIGHT, COVER, COUNT, CLASS, OTHER = "height", "cover", "count", "class", "other"
CANOPY = "canopy"
FLAG = "flag"  # a band that describes the lidar, and predicts nothing
_PULSE_RATIO = 2.0
ENOUGH_PULSES = 12.0  # per square metre; more hardly change the canopy's metrics
USE_STANDARD = "To use a model on such lidar, train it on plot metrics with METRICS=standard"
_AREA_RATIO = 4.1  # between cells and plots: four, with room for rounded sizes


@dataclass(frozen=True)
class Recipe:
    metric: str  # empty for a predictor that is no lidar metric
    min_height: float | None = None  # the cut-off in metres, if the metric has one
    area: float | None = None  # of the cell, or of the median plot, in square metres
    role: str = OTHER
    open_at: float | None = None  # at or below this value, the place is open ground
    labels: tuple[str, ...] = ()  # of a class raster: what the values 1, 2, 3 … stand for
    pulses: float | None = None  # per square metre, for a metric of the canopy

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(str(label) for label in self.labels))
        numbers = (self.min_height, self.area, self.open_at, self.pulses)
        if not isinstance(self.metric, str) or not isinstance(self.role, str):
            raise TypeError("a name is not text")
        if not all(number is None or math.isfinite(number) for number in numbers):
            raise ValueError("a number is not finite")
        if self.area is not None and self.area <= 0:
            raise ValueError("the area is not positive")

    def to_text(self) -> str:
        return recipe_text({name: getattr(self, name) for name in _STORED_NAMES})

    @classmethod
    def from_text(cls, text: str, source: str) -> "Recipe":
        try:
            return cls(**recipe_fields(text, source))
        except (TypeError, ValueError, OverflowError) as error:
            raise damaged_recipe(source) from error

    def conflict(self, other: "Recipe") -> str | None:
        """Why values made by `other` cannot stand in for ours, if they cannot."""
        if (self.role == CLASS) != (other.role == CLASS):
            return "it holds classes" if other.role == CLASS else "it holds amounts, not classes"
        if self.metric and other.metric and self.metric != other.metric:
            return f"it holds {other.metric}, not {self.metric}"
        if self.metric and other.metric and self.min_height != other.min_height:
            ours, theirs = (
                "no cut-off" if height is None else f"a cut-off of {height:g} m"
                for height in (self.min_height, other.min_height)
            )
            return f"it was made with {theirs}, not {ours}"
        if self.pulses and other.pulses:
            fewer, more = sorted([self.pulses, other.pulses])
            if min(more, ENOUGH_PULSES) > _PULSE_RATIO * fewer:
                unlike = f"it is from {other.pulses:g} pulses per m², not {self.pulses:g}"
                return f"{unlike}. {USE_STANDARD}"
        if self.role == COUNT and self.area and other.area:
            if abs(other.area / self.area - 1) > 0.05:
                return f"it grows with area, and is for {other.area:.0f} m², not {self.area:.0f} m²"
        return None


def recipe_text(fields: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))


def recipe_fields(text: str, source: str) -> dict[str, Any]:
    try:
        fields = dict(json.loads(text))
        newer = fields.pop("format") > FORMAT
    except (TypeError, ValueError, KeyError, RecursionError) as error:
        raise damaged_recipe(source) from error
    if newer:
        raise StandwiseError(f"{source} was made by a newer Standwise. Update the plugin.")
    return fields


def damaged_recipe(source: str) -> StandwiseError:
    return StandwiseError(f"The recipe in {source} is damaged. Compute its metrics again.")


def open_ground_indicator(recipes: Mapping[str, Recipe | None]) -> tuple[str, float] | None:
    """The metric that best tells open ground, and the value at or below which it does."""
    indicators = [
        # Heights see every return, where cover may see only the first ones.
        (recipe.role != HEIGHT, order, name, recipe.open_at)
        for order, (name, recipe) in enumerate(recipes.items())
        if recipe is not None and recipe.open_at is not None
    ]
    return min(indicators)[2:] if indicators else None


def class_label(value: object) -> str:
    """One spelling for a class, whether it comes as 3, 3.0 or " 3"."""
    text = text_of(value)
    try:
        return "" if math.isnan(float(text)) else f"{float(text):.15g}"
    except ValueError:
        return text


def require_like_sizes(cell: float | None, plot: float | None) -> None:
    """Areas in square metres. The highest return, and much else, depends on the area."""
    if cell and plot and not 1 / _AREA_RATIO <= cell / plot <= _AREA_RATIO:
        side = plot**0.5
        raise StandwiseError(
            f"Cells of {cell:,.0f} m² do not suit a model from plots of {plot:,.0f} m², and would "
            f"bias every total. Use a CELL_SIZE from {math.ceil(side / 2.02)} to "
            f"{math.floor(2.02 * side)} m, best {side:.0f} m."
        )

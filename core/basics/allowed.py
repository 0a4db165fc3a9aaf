"""The values that each number and choice may have. The toolbox's dialogs read this too.

A constant with a parameter's name applies to that parameter, unless its function names another.
"""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from .. import choices
from ..errors import StandwiseError, listing


@dataclass(frozen=True)
class Between:
    """Whole numbers, if `low` is an int."""

    low: float
    high: float

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int)

    def checked(self, name: str, value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not self.low <= number <= self.high or (self.is_whole and number % 1):
            raise StandwiseError(
                f"{name} is '{value}'. It must be a {'whole ' * self.is_whole}number from "
                f"{self.low:,.10g} to {self.high:,.10g}"
                f"{'' if self.is_whole else ', with a decimal point'}."
            )
        return int(number) if self.is_whole else number


@dataclass(frozen=True)
class OneOf:
    options: Collection[str]

    def checked(self, name: str, value: Any) -> str:
        if (word := str(value).strip().lower()) not in self.options:
            raise StandwiseError(f"{name} is '{value}'. Choose from {listing(self.options, 30)}.")
        return word


@dataclass(frozen=True)
class SomeOf:
    options: Collection[str]

    def checked(self, name: str, value: Any) -> list[str]:
        text = (
            ",".join(map(str, value))
            if isinstance(value, Collection) and value != str(value)
            else value
        )
        words = [word for word in re.split("[;,]", str(text)) if word.strip()] or [""]
        return list(dict.fromkeys(OneOf(self.options).checked(name, word) for word in words))


class Flag:
    def checked(self, name: str, value: Any) -> bool:
        text = str(value).lower()
        if text not in ("true", "false", "1", "0", "yes", "no"):
            raise StandwiseError(f"{name} is '{value}'. It must be true or false.")
        return text in ("true", "1", "yes")


Rule = Between | OneOf | SomeOf | Flag

SEED = Between(0, 2**31 - 1)
SIZE = Between(300, 10_000)

# Lidar
CELL_SIZE = Between(0.1, 500)
MIN_HEIGHT = Between(0.0, 100)
HEIGHTS = OneOf(choices.HEIGHTS)
GROUND_FILTER = OneOf(choices.GROUND_FILTERS)
INTERPOLATION = OneOf(choices.INTERPOLATIONS)
MAX_HEIGHT = Between(1.0, 150)
MAX_DEPTH = Between(0.0, 50)
LOWEST_Z = HIGHEST_Z = Between(-1000.0, 9000)
CACHE = DROP_ISOLATED = TUNE = PROBABILITY_SAMPLE = Flag()

# Plots and trees
RADIUS = Between(0.01, 500)
MIN_DBH = Between(0.0, 200)
STUMP_HEIGHT = Between(0.0, 1.3)
DENSITY = Between(0.1, 1400)
BIOMASS_EXPANSION = Between(1.0, 5)
CARBON_FRACTION = Between(0.4, 0.6)
DBH_CLASS = Between(0.5, 100)
BAF = Between(0.1, 100)
DBH_UNIT = OneOf(choices.DBH_UNITS)
HEIGHT_UNIT = DISTANCE_UNIT = OneOf(choices.HEIGHT_UNITS)
ANGLE_UNIT = OneOf(choices.ANGLE_UNITS)
DECLINATION = Between(-90.0, 90)
SEARCH = Between(1.0, 50)
EXPANSION_UNIT = OneOf(choices.EXPANSION_UNITS)
SLOPE_UNIT = OneOf(choices.SLOPE_UNITS)
HEIGHT_MODEL = OneOf(choices.HEIGHT_MODELS)
VOLUME = OneOf(choices.VOLUME_METHODS)
NEW_PLOTS = Between(1, 20_000)
DESIGN = OneOf(choices.DESIGNS)
RESERVE = Between(0, 20_000)
EDGE = Between(0.0, 500)
STRATA = Between(1, 1000)

# Models
METHOD = OneOf(choices.METHODS)
METHODS = SomeOf(choices.METHODS)
K = Between(1, 1000)
KERNEL = OneOf(choices.KERNELS)
MINKOWSKI = Between(1.0, 10)
N_TREES = DRAWS = Between(1, 10_000)
MTRY = TOP = Between(1, 2000)
TRANSFORM = OneOf(choices.TRANSFORMS)
SVM_KERNEL = OneOf(choices.SVM_KERNELS)
SELECTION = OneOf(choices.SELECTIONS)
VALIDATION = OneOf(choices.VALIDATIONS)
FOLDS = Between(2, 1000)
REPEATS = Between(1, 1000)
BLOCK_SIZE = Between(1.0, 1e7)
TARGET_RMSE = TARGET_BIAS = Between(0.1, 200)
PROTOCOL = OneOf(choices.PROTOCOLS)

# Stands
VARIANCE_K = K_MIN = K_MAX = Between(2, 50)
CONFIDENCE = Between(50.0, 99.9)
TARGET = Between(0.5, 100)
CV = Between(1.0, 500)
R2 = Between(0.0, 0.99)
SCOPE = OneOf(choices.SCOPES)
MIN_PLOTS = Between(2, 10_000)

# Kriging and site index
KRIGING_CELL_SIZE = Between(0.001, 1e6)
TREND = OneOf(choices.TRENDS)
NEIGHBOURS = Between(0, 500)
VARIOGRAM = OneOf(choices.VARIOGRAMS)
NUGGET = PSILL = Between(0.0, 1e15)
RANGE = Between(0.0, 1e9)
KAPPA = Between(0.05, 10)
ENSEMBLE = OneOf(choices.ENSEMBLES)
CURVE = OneOf(choices.SITE_CURVES)
B = C = Between(0.0, 1e6)
BASE_AGE = Between(1.0, 500)
MIN_AGE = Between(0.0, 500)
SAMPLED_POINTS = Between(1, 500_000)


def rule_for(parameter: str) -> Any:
    """None for a parameter that is no number or choice."""
    return globals().get(parameter.upper())


def check(**values: Any) -> None:
    """For the classes that scripts may make without going through the API."""
    for name, value in values.items():
        if value is not None:
            rule_for(name).checked(name.upper(), value)

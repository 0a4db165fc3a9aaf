"""The training table: plots with their predictors, responses and places."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..recipe import CLASS, Recipe
from ..runtime.lazy import lazy
from .sample import Sample, canopy_floors

MAX_CLASSES = 200
_RANGE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Predictor:
    name: str
    recipe: Recipe | None = None
    classes: tuple[str, ...] = ()  # of a class predictor; its values are positions in this

    @property
    def role(self) -> str:
        return CLASS if self.classes else self.recipe.role if self.recipe else ""


@dataclass(frozen=True)
class Observed:
    """A response as measured: an amount per hectare, or a size of the trees."""

    name: str
    is_size: bool
    values: Array  # NaN where a plot lacks it


@dataclass(frozen=True)
class Plots:
    predictors: tuple[Predictor, ...]
    x: Array  # of shape (plots, predictors)
    responses: tuple[Observed, ...]
    labels: tuple[str, ...]
    groups: Array  # plots with one number are held out together
    weights: Array  # in a probability sample, the land that each plot stands for
    xy: Array  # NaN where unknown
    crs: str
    is_open: Array  # open ground, by the lidar
    zero_is_open: bool  # whether, failing a recipe, all-zero predictors mean open ground
    left_out: dict[str, str] = field(default_factory=dict)  # why, by the label of the plot

    def __len__(self) -> int:
        return len(self.x)

    @lazy
    def _column_of(self) -> Array:
        """The predictor behind each column that the learners see."""
        return np.repeat(
            np.arange(len(self.predictors)), [len(p.classes) or 1 for p in self.predictors]
        )

    def predictor_names(self, columns: Array | tuple[int, ...]) -> list[str]:
        return list(dict.fromkeys(self.predictors[self._column_of[c]].name for c in columns))

    def encode(self, x: Array) -> Array:
        """The learners' table: a 0/1 column per class. An unknown class (-1) is their mix."""
        if len(self._column_of) == x.shape[1] and not any(p.classes for p in self.predictors):
            return np.ascontiguousarray(x, float)
        columns = []
        for predictor, values, own in zip(self.predictors, x.T, self.x.T, strict=True):
            if count := len(predictor.classes):
                shares = np.bincount(own.astype(int), minlength=count) / len(own)
                values = np.vstack([np.eye(count), shares])[values.astype(int)]
            columns.append(values)
        return np.ascontiguousarray(np.column_stack(columns), float)

    def rows_for(self, response: Observed) -> Array:
        """Open ground has no trees to have a size."""
        return np.flatnonzero(np.isfinite(response.values) & ~(self.is_open & response.is_size))

    def sample(self, response: Observed) -> Sample:
        roles = np.array([self.predictors[number].role for number in self._column_of])
        factors = np.where(roles == CLASS, self._column_of, -1)
        companions = np.column_stack([other.values for other in self.responses])
        x, is_amount = self.encode(self.x), not response.is_size
        whole = Sample(x, response.values, self.groups, factors, roles, companions, is_amount)
        return whole.rows(self.rows_for(response))

    def extrapolated(self, x: Array) -> Array:
        """Rows with an unknown class, or a predictor clearly outside the plots' range.

        Also rows whose height or cover is at all below that of every plot with canopy.
        """
        roles = np.array([predictor.role for predictor in self.predictors])
        lowest, highest = self.x.min(axis=0), self.x.max(axis=0)
        slack = np.where(roles == CLASS, 0, _RANGE_TOLERANCE * (highest - lowest))
        outside = ((x < lowest - slack) | (x > highest + slack)).any(axis=1)
        for column, floor in canopy_floors(self.x[~self.is_open], roles):
            outside |= x[:, column] < floor
        return outside

    def rows(self, rows: Array) -> "Plots":
        """Some of the plots. Classes keep their numbers."""
        return replace(
            self,
            responses=tuple(replace(r, values=r.values[rows]) for r in self.responses),
            labels=tuple(np.array(self.labels)[rows].tolist()),
            **{
                name: getattr(self, name)[rows]
                for name in ("x", "groups", "weights", "xy", "is_open")
            },
        )


def all_zero(predictors: tuple[Predictor, ...], x: Array) -> Array:
    numeric = [number for number, predictor in enumerate(predictors) if not predictor.classes]
    return (x[:, numeric] == 0).all(axis=1) & bool(numeric)


def coded(name: str, labels: list[str]) -> tuple[tuple[str, ...], Array]:
    """A class predictor's classes, and each row's position in them; NaN for an empty label."""
    classes = tuple(sorted(set(labels) - {""}))
    if len(classes) > MAX_CLASSES:
        raise StandwiseError(
            f"The class predictor {name} has {len(classes):,} classes, such as "
            f"{listing(classes, 3)}. The limit is {MAX_CLASSES}."
        )
    positions = {label: float(position) for position, label in enumerate(classes)}
    return classes, np.array([positions.get(label, np.nan) for label in labels])


def lowest_possible(observed: Array) -> float:
    """What was never measured negative is never predicted negative, nor is its interval."""
    return -np.inf if (observed < 0).any() else 0.0

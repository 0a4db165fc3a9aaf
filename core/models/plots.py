"""The training table: plots with their predictors, responses and places."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..rasters.flags import FLIGHT_BANDS
from ..recipe import CLASS, COVER, HEIGHT, Recipe
from ..runtime.lazy import lazy
from ..tables.quantities import titled
from ..tables.units import Unit
from .sample import Sample
from .treelists.plottrees import PlotTrees
from .validity.plotrange import PlotRange

MAX_CLASSES = 200
PART = "part"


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
    unit: str = ""  # if it is known
    label: str = ""  # of our own quantities
    # The total of the plots' trees that it is, such as volume; or PART, for any other sum of them
    of_trees: str = ""
    is_added: bool = False  # for the stock table's sake, after those that the user asked for

    @property
    def is_added_part(self) -> bool:
        return self.is_added and self.of_trees == PART

    @property
    def title(self) -> str:
        return titled(self.label or self.name, self.unit)

    @property
    def hectares(self) -> float:
        """Of the land that an amount is given for."""
        return Unit.of(self.unit).hectares

    @property
    def total_unit(self) -> str:
        return Unit.of(self.unit).measure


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
    # Each plot's values of FLIGHT_BANDS; no rows if its metrics came without them
    flight: Array = field(default_factory=lambda: np.empty((0, len(FLIGHT_BANDS))))
    blunders: tuple[str, ...] = ()  # the labels of those left out as such
    trees: PlotTrees | None = None

    def __len__(self) -> int:
        return len(self.x)

    @property
    def area(self) -> float:
        """Of one plot in square metres, as far as the recipes tell."""
        return next((p.recipe.area for p in self.predictors if p.recipe and p.recipe.area), 400.0)

    @property
    def has_clusters(self) -> bool:
        return len(np.unique(self.groups)) < len(self)

    @property
    def asked(self) -> tuple[Observed, ...]:
        return tuple(response for response in self.responses if not response.is_added)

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
                shares = np.bincount(own.astype(np.int64), minlength=count) / len(own)
                values = np.vstack([np.eye(count), shares])[values.astype(np.int64)]
            columns.append(values)
        return np.ascontiguousarray(np.column_stack(columns), float)

    def rows_for(self, response: Observed) -> Array:
        """Open ground has no trees to have a size."""
        return np.flatnonzero(np.isfinite(response.values) & ~(self.is_open & response.is_size))

    def sample(self, response: Observed) -> Sample:
        roles = np.array([self.predictors[number].role for number in self._column_of])
        factors = np.where(roles == CLASS, self._column_of, -1)
        companions = np.column_stack(
            [other.values for other in (self.responses if response.is_added else self.asked)]
        )
        x, is_amount = self.encode(self.x), not response.is_size
        whole = Sample(
            x,
            response.values,
            self.groups,
            factors,
            roles,
            companions,
            is_amount,
            response.is_added_part,
        )
        return whole.rows(self.rows_for(response))

    @lazy
    def spanned(self) -> PlotRange:
        roles = np.array([predictor.role for predictor in self.predictors])
        is_metric = np.array([bool(p.recipe and p.recipe.metric) for p in self.predictors])
        is_shape = is_metric & ~np.isin(roles, (HEIGHT, COVER)) & (HEIGHT in roles)
        return PlotRange.of(self.x, roles, is_shape, self.is_open, [r.values for r in self.asked])

    def rows(self, rows: Array) -> "Plots":
        """Some of the plots. Classes keep their numbers."""
        return replace(
            self,
            responses=tuple(replace(r, values=r.values[rows]) for r in self.responses),
            groups=np.unique(self.groups[rows], return_inverse=True)[1].astype(np.int64),
            flight=self.flight[rows] if len(self.flight) else self.flight,
            trees=self.trees and self.trees.of_plots(rows, len(self)),
            labels=tuple(np.array(self.labels)[rows].tolist()),
            **{name: getattr(self, name)[rows] for name in ("x", "weights", "xy", "is_open")},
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

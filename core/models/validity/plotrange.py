"""How far a cell lies beyond the plots, in the predictors that matter."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...geo.arrays import Array
from ...recipe import CLASS, COVER
from ..sample import Sample, canopy_floors

UNLIKE = 0.125  # the distance beyond which a cell is unlike any plot
_UNKNOWN_CLASS = 0.2
_AXES, _SHAPE_WEIGHT = 3, 0.02
_FEWEST, _MOST, _LEAST_PENALTY = 6, 5_000, 0.003
_ABOVE = 1.5  # Errors grow with the amount, so a step above the plots counts for more.
_BELOW_FLOOR = 0.3  # the distance of a canopy without any height or cover


@dataclass(frozen=True)
class Trend:
    """A line that goes on where a model levels off, and so tells what lies beyond the plots."""

    weights: Array
    intercept: float
    is_root: bool  # whether the line is that of the square root
    on_plots: Array = field(default_factory=lambda: np.zeros(1))  # sorted
    span: float = np.inf

    @classmethod
    def of(cls, x: Array, y: Array, is_number: Array) -> "Trend":
        from ..learners.ridge import ridge, significant, with_partners

        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        weights, intercept, is_root = np.zeros(x.shape[1]), 0.0, bool((y >= 0).all())
        if len(y) < _FEWEST or not np.ptp(y):
            return cls(weights, intercept, is_root)
        sample = Sample.of(x * is_number, np.sqrt(y) if is_root else y).at_most(_MOST, 1)
        columns = with_partners(sample, significant(sample.standardised()[0], sample.y))
        if len(columns):
            line, _ = ridge(sample.columns(columns), _LEAST_PENALTY)
            weights[columns], intercept = line.weights, line.intercept
        on_plots = np.sort(cls(weights, intercept, is_root)(x))
        return cls(weights, intercept, is_root, on_plots, max(np.ptp(on_plots), np.ptp(y) / 2))

    def __call__(self, x: Array) -> Array:
        values = x @ self.weights + self.intercept
        return np.maximum(values, 0) ** 2 if self.is_root else values

    def distance(self, x: Array) -> Array:
        values = self(x)
        return (
            np.maximum(_ABOVE * (values - self.on_plots[-1]), self.on_plots[0] - values) / self.span
        )


@dataclass(frozen=True)
class PlotRange:
    lowest: Array
    highest: Array
    scales: Array  # by predictor: its share of the distance, over its range
    is_cover: Array
    classes: Array  # the columns that hold them
    axes: Array  # of shape (axes, predictors): the directions in which the plots differ most
    along: Array  # the plots' places along each axis, sorted
    floors: list[tuple[int, float]]
    trends: list[Trend]  # by response

    @classmethod
    def of(
        cls, x: Array, roles: Array, is_shape: Array, is_open: Array, responses: Sequence[Array]
    ) -> "PlotRange":
        """`is_shape` flags metrics such as skewness, which every stand's edge makes extreme."""
        wooded = ~is_open if (~is_open).sum() > 2 else np.ones(len(x), bool)
        x, spans = x[wooded], np.ptp(x[wooded], axis=0)
        weights = np.max([_relevance(x, y[wooded]) for y in responses], axis=0)
        weights = (weights if weights.any() else 1) * ((roles != CLASS) & (spans > 0))
        weights = np.where(is_shape, _SHAPE_WEIGHT * weights, weights)
        scales = np.sqrt(weights / (weights.sum() or 1)) / np.where(spans > 0, spans, 1)
        scaled = (x - x.mean(axis=0)) * scales
        axes = np.linalg.eigh(scaled.T @ scaled)[1].T[::-1][:_AXES] * scales
        along, classes = np.sort(axes @ x.T), np.flatnonzero(roles == CLASS)
        trends = [Trend.of(x, y[wooded], roles != CLASS) for y in responses]
        floors = canopy_floors(x, roles)
        lowest, highest = x.min(axis=0), x.max(axis=0)
        return cls(lowest, highest, scales, roles == COVER, classes, axes, along, floors, trends)

    def distance(self, x: Array) -> Array:
        """As a share of the plots' range; 0 for a row that lies among them."""
        # Too little cover is judged by the floors, as a ratio: the plots' range of it is narrow.
        raised = np.where(self.is_cover, np.maximum(x, self.lowest), x)
        beyond = raised - np.clip(x, self.lowest, self.highest)
        outside = (beyond * beyond) @ self.scales**2
        # A tall but open canopy can be new, though there are tall plots and open ones.
        places = self.axes @ raised.T
        aside = ((places - np.clip(places, self.along[:, :1], self.along[:, -1:])) ** 2).sum(axis=0)
        distance = np.sqrt(np.maximum(outside, aside))
        # So can a middle-aged stand, between young plots and old ones.
        first = self.along[0]
        for gap in np.flatnonzero(np.diff(first) > 2 * UNLIKE):
            depth = np.minimum(places[0] - first[gap], first[gap + 1] - places[0])
            distance = np.maximum(distance, depth - UNLIKE)
        for trend in self.trends:
            distance = np.maximum(distance, trend.distance(x))
        distance = np.maximum(distance, _BELOW_FLOOR * self.shortfall(x))
        return np.maximum(distance, _UNKNOWN_CLASS * (x[:, self.classes] < 0).any(axis=1))

    def shortfall(self, x: Array) -> Array:
        """By how much a row's canopy is lower or more open than any plot's, as a share."""
        return np.max(
            [np.zeros(len(x)), *(1 - x[:, c] / floor for c, floor in self.floors)], axis=0
        )

    def is_unlike(self, x: Array) -> Array:
        return self.distance(x) > UNLIKE


def _relevance(x: Array, y: Array) -> Array:
    """The share of y that a curve in each column explains, less what chance would."""
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(y) < 3:
        return np.zeros(x.shape[1])

    def unit_length(columns: Array) -> Array:
        centred = columns - columns.mean(axis=0)
        lengths = np.linalg.norm(centred, axis=0)
        return centred / np.where(lengths > 1e-9, lengths, np.inf)

    line, y = unit_length(x), unit_length(y)
    bend = unit_length(line**2 - line * (line**3).sum(axis=0))
    return np.maximum((y @ line) ** 2 + (y @ bend) ** 2 - 6 / len(y), 0)

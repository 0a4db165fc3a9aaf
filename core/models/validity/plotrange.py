"""How far a cell lies beyond the plots, in the predictors that matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geo.arrays import Array
from ...recipe import CLASS
from ..sample import canopy_floors

UNLIKE = 0.1  # the distance beyond which a cell is unlike any plot
_UNKNOWN_CLASS = 0.2
_AXES = 3
_BELOW_FLOOR = 0.5  # the distance of a canopy without any height or cover


@dataclass(frozen=True)
class PlotRange:
    lowest: Array
    highest: Array
    scales: Array  # by predictor: its share of the distance, over its range
    classes: Array  # the columns that hold them
    axes: Array  # of shape (axes, predictors): the directions in which the plots differ most
    along: Array  # the plots' places along each axis, sorted
    floors: list[tuple[int, float]]

    @classmethod
    def of(cls, x: Array, roles: Array, is_open: Array, responses: Sequence[Array]) -> "PlotRange":
        wooded = ~is_open if (~is_open).sum() > 2 else np.ones(len(x), bool)
        x, spans = x[wooded], np.ptp(x[wooded], axis=0)
        weights = np.max([_relevance(x, y[wooded]) for y in responses], axis=0)
        weights = (weights if weights.any() else 1) * ((roles != CLASS) & (spans > 0))
        scales = np.sqrt(weights / (weights.sum() or 1)) / np.where(spans > 0, spans, 1)
        scaled = (x - x.mean(axis=0)) * scales
        axes = np.linalg.eigh(scaled.T @ scaled)[1].T[::-1][:_AXES] * scales
        along, classes = np.sort(axes @ x.T), np.flatnonzero(roles == CLASS)
        return cls(
            x.min(axis=0), x.max(axis=0), scales, classes, axes, along, canopy_floors(x, roles)
        )

    def distance(self, x: Array) -> Array:
        """As a share of the plots' range; 0 for a row that lies among them."""
        beyond = x - np.clip(x, self.lowest, self.highest)
        outside = (beyond * beyond) @ self.scales**2
        # A tall but open canopy can be new, though there are tall plots and open ones.
        places = self.axes @ x.T
        aside = ((places - np.clip(places, self.along[:, :1], self.along[:, -1:])) ** 2).sum(axis=0)
        distance = np.sqrt(np.maximum(outside, aside))
        # So can a middle-aged stand, between young plots and old ones.
        first = self.along[0]
        for gap in np.flatnonzero(np.diff(first) > 2 * UNLIKE):
            depth = np.minimum(places[0] - first[gap], first[gap + 1] - places[0])
            distance = np.maximum(distance, depth - UNLIKE)
        for column, floor in self.floors:
            distance = np.maximum(distance, _BELOW_FLOOR * (1 - x[:, column] / floor))
        return np.maximum(distance, _UNKNOWN_CLASS * (x[:, self.classes] < 0).any(axis=1))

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

"""Fitted models as plain arrays. All prediction runs from these, fresh or read from a file.

Stored models must give the same numbers in every release: add functions, and never change one.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geo.arrays import Array
from ..runtime.lazy import lazy
from .kernels import radial, search, trees
from .kernels.plotindex import PlotIndex
from .kernels.weights import neighbour_weights

_SLICE = 2**17  # numbers in a working array, so that it stays in the CPU's cache


class FittedFunction:
    def predict(self, x: Array) -> Array:
        """One value for each row of the finite, C-ordered table `x`."""
        raise NotImplementedError

    def check(self, width: int) -> None:
        """Raise ValueError unless the arrays are safe to hand to a kernel with `width` columns."""
        for value in vars(self).values():
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, FittedFunction):
                    part.check(width)


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("its arrays do not fit together")


def _within(indices: Array, count: int) -> bool:
    return indices.dtype.kind == "i" and bool(((indices >= 0) & (indices < count)).all())


def _in_slices(predict: Any, x: Array, work_per_row: int) -> Array:
    step = max(16, _SLICE // max(work_per_row, 1))
    return np.concatenate(
        [predict(x[start : start + step]) for start in range(0, len(x) or 1, step)]
    )


@dataclass(frozen=True)
class Linear(FittedFunction):
    weights: Array
    intercept: float

    def predict(self, x: Array) -> Array:
        return np.einsum("ij,j->i", x, self.weights) + self.intercept


@dataclass(frozen=True)
class Hinges(FittedFunction):
    """Terms that are products of max(0, side × (x − knot)); side 0 is x − knot; column -1 is 1."""

    columns: Array  # of shape (terms, degree), like knots and sides
    knots: Array
    sides: Array
    weights: Array

    def terms(self, x: Array) -> Array:
        beyond = x[:, self.columns] - self.knots
        factors = np.where(self.sides == 0, beyond, np.maximum(self.sides * beyond, 0))
        return np.where(self.columns < 0, 1, factors).prod(axis=2)

    def predict(self, x: Array) -> Array:
        return _in_slices(lambda part: self.terms(part) @ self.weights, x, self.columns.size)


@dataclass(frozen=True)
class Radial(FittedFunction):
    """A sum of exp(−distance²) to support points, after centring and scaling."""

    centre: Array
    multiplier: Array
    support: Array
    weights: Array
    intercept: float

    def predict(self, x: Array) -> Array:
        # With 1 and its own square beside a row, one product gives −distance² to every point.
        squares = (self.support**2).sum(axis=1)
        factors = np.vstack([2 * self.support.T, -squares, np.full(len(squares), -1.0)])

        def of_slice(part: Array) -> Array:
            scaled = (part - self.centre) * self.multiplier
            own = np.einsum("ij,ij->i", scaled, scaled)
            closeness = np.column_stack([scaled, np.ones(len(own)), own]) @ factors
            radial.exponentiate(closeness.reshape(-1))
            return closeness @ self.weights

        return _in_slices(of_slice, x, len(self.support)) + self.intercept


@dataclass(frozen=True)
class Network(FittedFunction):
    """One hidden layer of logistic units."""

    hidden_weights: Array
    hidden_biases: Array
    weights: Array
    intercept: float

    def predict(self, x: Array) -> Array:
        return (
            logistic(x @ self.hidden_weights + self.hidden_biases) @ self.weights + self.intercept
        )


def logistic(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


@dataclass(frozen=True)
class Trees(FittedFunction):
    """intercept + factor × the sum of the trees' leaves."""

    nodes: Array
    values: Array
    roots: Array
    factor: float
    intercept: float

    def predict(self, x: Array) -> Array:
        return self.intercept + self.factor * trees.summed(self.nodes, self.values, self.roots, x)

    def check(self, width: int) -> None:
        nodes, count = self.nodes, len(self.nodes)
        _require(nodes.dtype == trees.NODE and nodes.shape == self.values.shape == (count,))
        _require(self.values.dtype == float and self.roots.dtype == np.int32)
        _require(self.roots.ndim == 1 and len(self.roots) and _within(self.roots, count))
        own = np.arange(count)
        leaf = (nodes["child"] == own) & (nodes["threshold"] == np.inf)
        split = (nodes["child"] > own) & (nodes["child"] < count - 1)
        _require((leaf | split).all() and _within(nodes["column"], width))


class Space(FittedFunction):
    """Plots, and a way to find those nearest to a row."""

    def search(self, x: Array, k: int, groups: Array, barred: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def nearest(self, x: Array, k: int) -> tuple[Array, Array]:
        """The rows of the k nearest plots, and their distances."""
        return self.search(x, k, np.zeros(len(self), np.int64), np.full(len(x), -1))


@dataclass(frozen=True)
class Projected(Space):
    """Minkowski distance after centring, and multiplying by a vector or a matrix."""

    centre: Array
    projection: Array
    plots: Array
    power: float

    def __len__(self) -> int:
        return len(self.plots)

    def _placed(self, x: Array) -> Array:
        centred = x - self.centre
        if self.projection.ndim == 1:
            return centred * self.projection
        return np.einsum("ij,jk->ik", centred, self.projection)

    @lazy
    def _index(self) -> PlotIndex:
        return PlotIndex(self._placed(self.plots), float(self.power))

    def search(self, x: Array, k: int, groups: Array, barred: Array) -> tuple[Array, Array]:
        return self._index.search(self._placed(x), k, groups, barred)

    def check(self, width: int) -> None:
        _require(self.plots.shape[1:] == self.centre.shape == self.projection.shape[:1] == (width,))
        _require(self.power >= 1 and self.projection.ndim <= 2)


@dataclass(frozen=True)
class SharedLeaves(Space):
    """The share of a forest's trees in which two rows fall in different leaves."""

    forest: Trees
    plots: Array

    def __len__(self) -> int:
        return len(self.plots)

    def _leaves(self, x: Array) -> Array:
        return trees.leaves(self.forest.nodes, self.forest.roots, x)

    @lazy
    def members(self) -> tuple[Array, Array]:
        return search.members_by_leaf(self._leaves(self.plots), len(self.forest.nodes))

    def search(self, x: Array, k: int, groups: Array, barred: Array) -> tuple[Array, Array]:
        parts = [
            search.by_leaves(
                *self.members,
                groups,
                np.ascontiguousarray(self._leaves(x[start : start + 512]).T),
                barred[start : start + 512],
                k,
            )
            for start in range(0, len(x) or 1, 512)
        ]
        return np.concatenate([rows for rows, _ in parts]), np.concatenate(
            [far for _, far in parts]
        )

    def check(self, width: int) -> None:
        _require(isinstance(self.forest, Trees) and self.plots.shape[1:] == (width,))
        self.forest.check(width)


@dataclass(frozen=True)
class Neighbours(FittedFunction):
    space: Space
    y: Array
    k: int
    kernel: str
    dimensions: int  # the number of predictors, which the optimal kernel needs

    def predict(self, x: Array) -> Array:
        rows, distances = self.space.nearest(x, min(self.k + 1, len(self.y)))
        weights = neighbour_weights(distances, self.k, self.kernel, self.dimensions)
        return np.einsum("ij,ij->i", weights, self.y[rows[:, : self.k]])

    def check(self, width: int) -> None:
        _require(isinstance(self.space, Space) and isinstance(self.k, int))
        _require(1 <= self.k <= len(self.y) == len(self.space))
        self.space.check(width)


@dataclass(frozen=True)
class BackTransformed(FittedFunction):
    """The mean of a response whose square root or logarithm `inner` predicts."""

    inner: FittedFunction
    transform: str
    correction: float  # added to a square; multiplies an exponential
    highest: float  # of `inner`, so that an exponential cannot run away

    def predict(self, x: Array) -> Array:
        return self.restore(self.inner.predict(x))

    def restore(self, transformed: Array) -> Array:
        transformed = np.minimum(transformed, self.highest)
        if self.transform == "log":
            return np.exp(transformed) * self.correction
        return np.maximum(transformed, 0) ** 2 + self.correction


@dataclass(frozen=True)
class Blend(FittedFunction):
    members: tuple[FittedFunction, ...]
    weights: Array

    def predict(self, x: Array) -> Array:
        return self.weights @ np.array([member.predict(x) for member in self.members])


@dataclass(frozen=True)
class Subset(FittedFunction):
    inner: FittedFunction
    columns: Array

    def predict(self, x: Array) -> Array:
        return self.inner.predict(np.ascontiguousarray(x[:, self.columns]))

    def check(self, width: int) -> None:
        _require(self.columns.ndim == 1 and _within(self.columns, width))
        self.inner.check(len(self.columns))


@dataclass(frozen=True)
class Bounded(FittedFunction):
    """Predictors are held between limits, and so is the result."""

    inner: FittedFunction
    lowest: Array
    highest: Array
    ceiling: float

    def predict(self, x: Array) -> Array:
        return np.minimum(self.inner.predict(np.clip(x, self.lowest, self.highest)), self.ceiling)

    def check(self, width: int) -> None:
        _require(self.lowest.shape == self.highest.shape == (width,))
        self.inner.check(width)


@dataclass(frozen=True)
class Faded(FittedFunction):
    """Falls towards zero where all of some columns are below those of every plot."""

    inner: FittedFunction
    columns: Array
    floors: Array

    def predict(self, x: Array) -> Array:
        return self.inner.predict(x) * np.clip((x[:, self.columns] / self.floors).max(axis=1), 0, 1)


@dataclass(frozen=True)
class ByStratum(FittedFunction):
    """Each member serves the rows that have 1 in its column, and `otherwise` the rest."""

    members: tuple[FittedFunction, ...]
    columns: Array
    otherwise: FittedFunction

    def predict(self, x: Array) -> Array:
        values, rest = np.empty(len(x)), np.ones(len(x), bool)
        for member, column in zip(self.members, self.columns, strict=True):
            rows = x[:, column] == 1
            values[rows], rest[rows] = member.predict(x[rows]), False
        values[rest] = self.otherwise.predict(x[rest])
        return values

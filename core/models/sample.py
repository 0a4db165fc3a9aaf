"""What a learner is fitted to, and its split into folds."""

from dataclasses import dataclass, replace

import numpy as np

from ..geo.arrays import Array
from ..recipe import COVER, HEIGHT

CONSTANT = 1e-10


@dataclass(frozen=True)
class Sample:
    x: Array  # of shape (plots, columns)
    y: Array
    groups: Array  # plots with the same number stay in one fold
    factors: Array  # by column: the class predictor whose 0/1 column it is, or -1
    roles: Array  # by column: its recipe's role
    companions: Array  # all responses, for the distances that use them
    is_amount: bool = False  # whether y is an amount per hectare
    is_guide: bool = False  # whether y only guides a stock table, so that fewer trees will do

    @classmethod
    def of(cls, x: Array, y: Array, groups: Array | None = None) -> "Sample":
        x, y = np.ascontiguousarray(x, float), np.ascontiguousarray(y, float)
        groups = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return cls(x, y, groups, np.full(x.shape[1], -1), np.full(x.shape[1], ""), y[:, None])

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, rows: Array) -> "Sample":
        kept = {name: getattr(self, name)[rows] for name in ("x", "y", "groups", "companions")}
        return replace(self, **kept)

    def at_most(self, count: int, seed: int) -> "Sample":
        """Random plots, if there are more than `count`."""
        if len(self) <= count:
            return self
        return self.rows(np.random.default_rng(seed).choice(len(self), count, False))

    def columns(self, columns: Array) -> "Sample":
        x = np.ascontiguousarray(self.x[:, columns])
        return replace(self, x=x, factors=self.factors[columns], roles=self.roles[columns])

    def standardised(self, ddof: int = 1) -> tuple[Array, Array, Array]:
        """Columns with mean 0 and sd 1, their means, and the multipliers (0 for a constant).

        The columns of a class predictor together count as one, so a rare class is no outlier.
        """
        centre = self.x.mean(axis=0)
        variance = self.x.var(axis=0, ddof=min(ddof, len(self) - 1))
        for factor in set(self.factors[self.factors >= 0].tolist()):
            variance[self.factors == factor] = variance[self.factors == factor].sum()
        spread = np.sqrt(variance)
        varies = spread > CONSTANT * np.maximum(np.abs(centre), 1e-3)
        multiplier = np.divide(1, spread, out=np.zeros(len(spread)), where=varies)
        return (self.x - centre) * multiplier, centre, multiplier


def folds(groups: Array, count: int, seed: int) -> list[tuple[Array, Array]]:
    """Training and held-out rows of folds of about equal size. A group is never split.

    >>> [held.tolist() for _, held in folds(np.array([0, 0, 1]), 5, 1)]
    [[0, 1], [2]]
    """
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    loads = np.zeros(min(count, len(sizes)), np.int64)
    fold_of = np.empty(len(sizes), np.int64)
    if (sizes == 1).all():
        fold_of[shuffled] = np.arange(len(sizes)) % len(loads)
    else:
        for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
            fold_of[group] = loads.argmin()
            loads[fold_of[group]] += sizes[group]
    fold = fold_of[members]
    return [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(len(loads))]


def inner_folds(sample: Sample, seed: int) -> list[tuple[Array, Array]]:
    """Five folds for tuning. A lone group has to be split after all."""
    lone = (sample.groups == sample.groups[0]).all()
    return folds(np.arange(len(sample)) if lone else sample.groups, 5, seed)


def canopy_floors(x: Array, roles: Array) -> list[tuple[int, float]]:
    """The chief column of height and that of cover, each with its least value under canopy."""
    floors = []
    for columns in (np.flatnonzero(roles == role) for role in (HEIGHT, COVER)):
        wooded = x[(x[:, columns] > 0).any(axis=1)][:, columns]
        if len(wooded) and (least := wooded.min(axis=0)).max() > 0:
            floors.append((int(columns[least.argmax()]), float(least.max())))
    return floors

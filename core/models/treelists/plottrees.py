"""The trees of a model's plots."""

from dataclasses import dataclass, replace

import numpy as np

from ...geo.arrays import Array


@dataclass(frozen=True)
class PlotTrees:
    # By tree
    plot: Array
    species: Array
    dbh: Array  # cm
    amounts: Array  # of shape (trees, quantities): what it stands for per hectare
    quantities: tuple[str, ...]  # stems and basal_area first
    # By species
    names: tuple[str, ...]
    groups: tuple[str, ...] = ()

    def of(self, quantity: str) -> Array:
        return self.amounts[:, self.quantities.index(quantity)]

    def by_plot(self, values: Array, count: int, kinds: Array | None = None) -> Array:
        """Sums of shape (plots,), or with each tree's kind (plots, kinds)."""
        if kinds is None:
            return np.bincount(self.plot, values, count)
        width = int(kinds.max(initial=0)) + 1
        return np.bincount(self.plot * width + kinds, values, count * width).reshape(count, width)

    def classes(self, width: float) -> Array:
        """A tree on a limit belongs to the class above."""
        return np.floor(self.dbh / width + 1e-9).astype(np.int64)

    def of_plots(self, rows: Array, count: int) -> "PlotTrees":
        """Those of these plots out of `count`, which are numbered anew."""
        numbers = np.full(count, -1, np.int64)
        numbers[rows] = np.arange(count)[: len(numbers[rows])]
        kept = numbers[self.plot] >= 0
        by_tree = {name: getattr(self, name)[kept] for name in ("species", "dbh", "amounts")}
        return replace(self, plot=numbers[self.plot[kept]], **by_tree)

    def check(self, plots: int) -> None:
        """Raise ValueError unless they fit a model with so many plots."""
        count = len(self.plot)
        if not (
            self.plot.shape == self.species.shape == self.dbh.shape == (count,)
            and self.amounts.shape == (count, len(self.quantities))
            and self.quantities[:2] == ("stems", "basal_area")
            and self.plot.dtype == self.species.dtype == np.int64
            and len(self.groups) in (0, len(self.names))
            and 0 <= self.plot.min() <= self.plot.max() < plots
            and 0 <= self.species.min() <= self.species.max() < len(self.names)
            and 0 < self.dbh.min() <= self.dbh.max() < 1e4
            and 0 <= self.amounts.min() <= self.amounts.max() < 1e12
        ):
            raise ValueError("its trees do not fit its plots")

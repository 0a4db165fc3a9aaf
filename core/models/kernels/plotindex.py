"""Plots in small boxes, so that a search can pass over most.

Lidar metrics are many but much alike, so the boxes lie along their principal axes. scipy's and
scikit-learn's trees cut along the metrics themselves, and can neither bar a group nor fix ties.
"""

import numpy as np

from ...geo.arrays import Array, compact_groups
from . import search

_PLOTS_PER_BOX, _AXES = 64, 8
_FEWEST_TO_INDEX = 256


class PlotIndex:
    def __init__(self, plots: Array, power: float) -> None:
        self._power, self._axes = power, np.empty((plots.shape[1], 0))
        groups = [np.arange(len(plots))]
        if power == 2 and len(plots) >= _FEWEST_TO_INDEX and plots.size:
            # Only Euclidean distances survive a rotation.
            self._axes = np.linalg.eigh(plots.T @ plots)[1][:, -_AXES:]
            groups = compact_groups(plots @ self._axes, _PLOTS_PER_BOX)
        sizes = np.array([len(rows) for rows in groups])
        rows = np.array([np.resize(rows, sizes.max()) for rows in groups], np.int32)
        turned = (plots @ self._axes)[rows]
        slack = 1e-9 * np.abs(turned).max(initial=0)  # for rounding
        self._arrays = (
            np.ascontiguousarray(plots[rows].transpose(0, 2, 1), float),
            rows,
            sizes,
            np.ascontiguousarray(turned.min(axis=1).T - slack),
            np.ascontiguousarray(turned.max(axis=1).T + slack),
        )

    def search(self, x: Array, k: int, groups: Array, barred: Array) -> tuple[Array, Array]:
        x = np.ascontiguousarray(x, float)
        return search.by_minkowski(self._arrays, groups, x, x @ self._axes, barred, k, self._power)

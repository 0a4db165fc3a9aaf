"""Multiscale curvature classification (Evans and Hudak 2007), with RMCC's defaults."""

from typing import Any

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel
from .cloud import Cloud, widened

# Cell size, tolerance, and the share of points below which a pass is the last
_SCALES = ((0.75, 0.3, 0.01), (1.5, 0.4, 0.001), (2.25, 0.5, 0.0001))
_MOST_PASSES = 100
_SPLINE_POINTS = 12
_THINNING = 0.5  # metres; only the lowest point in such a cell is a candidate
_SMOOTHING = 0.1


def multiscale_curvature(cloud: Cloud) -> Array:
    from scipy.ndimage import uniform_filter
    from scipy.spatial import cKDTree

    lowest = cloud.lowest(_THINNING)
    candidates = cloud.only(lowest[lowest >= 0])
    alive = np.ones(len(candidates.xyz), bool)
    for cell, tolerance, settled in _SCALES:
        needed = widened((candidates.lowest(cell) >= 0).astype(np.float32), 4) > 0
        centres = (np.argwhere(needed)[:, ::-1] + 0.5) * cell
        levels, near = np.zeros(len(centres)), np.zeros((len(centres), _SPLINE_POINTS), np.int64)
        stale: Any = np.ones(len(centres), bool)
        for _ in range(_MOST_PASSES):
            rows = np.flatnonzero(alive)
            if len(rows) <= _SPLINE_POINTS:
                break
            tree = cKDTree(candidates.xyz[rows, :2], balanced_tree=False, compact_nodes=False)
            near[stale] = rows[tree.query(centres[stale], _SPLINE_POINTS)[1]]
            levels[stale] = _splines(candidates.xyz, near[stale], centres[stale])
            surface = np.full(needed.shape, levels.mean())
            surface[needed] = levels
            raised = alive & (candidates.above(uniform_filter(surface, 3), cell) > tolerance)
            alive &= ~raised
            stale = raised[near].any(axis=1)  # The other cells' splines have not changed.
            if raised.sum() < max(settled * len(rows), 1):
                break
    # Points that were thinned out follow their cell's lowest, if they lie close above it.
    floor = np.full(lowest.shape, -np.inf)
    floor[lowest >= 0] = np.where(alive, candidates.xyz[:, 2], -np.inf)
    across, down = (cloud.xyz[:, :2] / _THINNING).astype(np.int64).T
    return np.flatnonzero(cloud.xyz[:, 2] <= floor[down, across] + _SCALES[0][1])


@kernel
def _splines(xyz: Array, near: Array, centres: Array) -> Array:
    """At each centre, the thin-plate spline through its nearest points."""
    count = near.shape[1]
    size = count + 3
    levels, system = np.empty(len(centres)), np.empty((size, size + 1))
    local, weights = np.empty((count, 3)), np.empty(size)
    for cell in range(len(centres)):
        for slot in range(count):
            point = near[cell, slot]
            local[slot, 0] = xyz[point, 0] - centres[cell, 0]
            local[slot, 1] = xyz[point, 1] - centres[cell, 1]
            local[slot, 2] = xyz[point, 2] - xyz[near[cell, 0], 2]
        system[:] = 0
        for i in range(count):
            for j in range(i):
                squared = (local[i, 0] - local[j, 0]) ** 2 + (local[i, 1] - local[j, 1]) ** 2
                system[i, j] = system[j, i] = squared * np.log(squared + 1e-12) / 2
            system[i, i], system[i, size] = _SMOOTHING, local[i, 2]
            for term, value in enumerate((1.0, local[i, 0], local[i, 1])):
                system[i, count + term] = system[count + term, i] = value
        system[size - 2, size - 2] = system[size - 1, size - 1] = -1e-3  # for points in a line
        for i in range(size):
            pivot = i
            for j in range(i + 1, size):
                pivot = j if abs(system[j, i]) > abs(system[pivot, i]) else pivot
            for k in range(i, size + 1):
                system[i, k], system[pivot, k] = system[pivot, k], system[i, k]
            for j in range(i + 1, size):
                factor = system[j, i] / system[i, i]
                for k in range(i + 1, size + 1):
                    system[j, k] -= factor * system[i, k]
        for i in range(size - 1, -1, -1):
            rest = system[i, size]
            for k in range(i + 1, size):
                rest -= system[i, k] * weights[k]
            weights[i] = rest / system[i, i]
        level: Any = weights[count]
        for i in range(count):
            squared = local[i, 0] ** 2 + local[i, 1] ** 2
            level += weights[i] * squared * np.log(squared + 1e-12) / 2
        # A spline overshoots between canopy and ground, which would pull true ground out.
        level = min(max(level, local[:, 2].min() - 1), local[:, 2].max() + 1)
        levels[cell] = xyz[near[cell, 0], 2] + level
    return levels

"""Kraus and Pfeifer's robust interpolation (1998), with FUSION's weights."""

import numpy as np

from ...geo.arrays import Array
from .cloud import Cloud
from .planes import fit_plane

_CELL = 2.0  # metres; each plane spans 5 × 5 cells
_A, _B, _G, _W = 1.0, 4, -2.0, 2.5
_ROUNDS = 10


def kraus_pfeifer(cloud: Cloud) -> Array:
    """Fit a surface, give the points above it less weight, and repeat."""
    from scipy.ndimage import correlate1d

    order = np.lexsort(cloud.xyz.T)  # Sums then round the same way for any order of the points.
    cloud, side = cloud.only(order), int(cloud.side / _CELL) + 1
    x, y, z = cloud.xyz.T
    cells = (y / _CELL).astype(np.int64) * side + (x / _CELL).astype(np.int64)
    centre_y, centre_x = (np.indices((side, side)) + 0.5) * _CELL
    weights, surface = np.ones(len(z)), np.full((side, side), z.mean())

    def around(values: Array) -> Array:
        sums = np.bincount(cells, weights * values, side * side).reshape(side, side)
        for axis in (0, 1):
            sums = correlate1d(sums, [1, 3, 4, 3, 1], axis, mode="constant")
        return sums

    for _ in range(_ROUNDS):
        total = around(np.ones(len(z)))
        sums = tuple(around(term) for term in (x, y, z))
        products = tuple(around(term) for term in (x * x, x * y, y * y, x * z, y * z))
        mx, my, mz, slope_x, slope_y = fit_plane(np.maximum(total, 1e-9), sums, products, 0.2)
        level = mz + slope_x * (centre_x - mx) + slope_y * (centre_y - my)
        surface = np.where(total > 1e-9, level, surface)
        residuals = cloud.above(surface, _CELL)
        weights = (residuals <= _G + _W) / (1 + (_A * np.maximum(residuals - _G, 0)) ** _B)
    return order[residuals <= _G + _W]

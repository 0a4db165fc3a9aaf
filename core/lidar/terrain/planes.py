"""The least-squares plane through points, from their weighted sums."""

from typing import Any

from ...runtime.jit import inline


@inline
def fit_plane(total: Any, sums: tuple[Any, ...], products: tuple[Any, ...], ridge: Any) -> Any:
    """The points' mean x, y and z, and the slopes along x and y. Numbers or arrays alike.

    `total` is the sum of the weights, `sums` those of x, y and z, and `products` those of xx, xy,
    yy, xz and yz. `ridge` (m²) shrinks the slopes, so that a few close points cannot tilt it.
    """
    x, y, z = sums[0] / total, sums[1] / total, sums[2] / total
    xx, yy = products[0] / total - x * x + ridge, products[2] / total - y * y + ridge
    xy = products[1] / total - x * y
    xz, yz = products[3] / total - x * z, products[4] / total - y * z
    determinant = xx * yy - xy * xy
    return x, y, z, (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant

"""The kernels of weighted k-NN, as in Hechenbichler and Schliep's kknn."""

from statistics import NormalDist

import numpy as np

from ...geo.arrays import Array

_TINY = 1e-6


def neighbour_weights(distances: Array, k: int, kernel: str, dimensions: int) -> Array:
    """Weights of the k nearest, summing to 1. The next distance, if there is one, sets the scale.

    >>> neighbour_weights(np.array([[1.0, 3.0, 4.0]]), 2, "triangular", 1).tolist()
    [[0.75, 0.25]]
    """
    near = distances[:, :k]
    scale = np.maximum(distances[:, min(k, distances.shape[1] - 1), None], _TINY)
    u = np.clip(near / scale, _TINY, 1 - _TINY)
    match kernel:
        case "rectangular":
            weights = np.ones_like(u)
        case "triangular":
            weights = 1 - u
        case "epanechnikov":
            weights = 1 - u**2
        case "biweight":
            weights = (1 - u**2) ** 2
        case "triweight":
            weights = (1 - u**2) ** 3
        case "cos":
            weights = np.cos(np.pi / 2 * u)
        case "inv":
            weights = 1 / u
        case "gaussian":
            weights = np.exp(-((NormalDist().inv_cdf(1 - 0.5 / (k + 1)) * u) ** 2) / 2)
        case "rank":  # Equal distances share their mean rank.
            weights = np.full_like(u, 0.5)
            for other in near.T[:, :, None]:
                weights += (other > near) + 0.5 * (other == near)
        case "optimal":
            steps = np.diff(np.arange(k + 1) ** (1 + 2 / dimensions))
            by_rank = 1 + dimensions / 2 - dimensions / (2 * k ** (2 / dimensions)) * steps
            weights = np.broadcast_to(by_rank, u.shape)
        case _:
            raise ValueError(f"unknown kernel {kernel}")
    return weights / weights.sum(axis=1, keepdims=True)

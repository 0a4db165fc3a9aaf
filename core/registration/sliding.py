"""Sums over a small picture as it slides across a larger one."""

import numpy as np
from scipy import fft

from ..geo.arrays import Array


def slid(large: Array, small: Array) -> Array:
    """For each place where `small` lies wholly on `large`, the sum of their products.

    >>> slid(np.arange(9.0).reshape(3, 3), np.ones((2, 2))).round().tolist()
    [[8.0, 12.0], [20.0, 24.0]]
    """
    side, shape = large.shape[-1] - small.shape[-1] + 1, [fft.next_fast_len(large.shape[-1])] * 2
    product = fft.rfft2(large.astype(float), shape) * fft.rfft2(small.astype(float), shape).conj()
    return fft.irfft2(product, shape)[..., :side, :side]


def steps_of(side: int, pixel: float) -> Array:
    """Of shape (side, side, 2): metres east and north of the middle pixel."""
    south, east = (np.indices((side, side)) - side // 2) * pixel
    return np.stack([east, -south], axis=-1)


def likeliest(evidence: Array, steps: Array, within: float) -> tuple[Array, float]:
    """From log-likelihoods: the shift, and the probability that the truth is `within` metres."""
    weights = np.exp(evidence - evidence.max())
    near = np.linalg.norm(steps - steps.reshape(-1, 2)[evidence.argmax()], axis=-1) <= within
    return np.average(steps[near], 0, weights[near]), float(weights[near].sum() / weights.sum())

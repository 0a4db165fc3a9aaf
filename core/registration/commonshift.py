"""Finds a shift that all plots share, from how much timber each has and how high its canopy is."""

from dataclasses import dataclass

import numpy as np

from ..geo.arrays import Array
from ..lidar.canopy.windows import Window
from .sliding import likeliest, slid, steps_of

REACH = 300.0  # m; about what the datums of one country differ by
FEWEST_PLOTS, MOST_PLOTS = 12, 200
_LEAST_SEEN = 0.7  # of a plot, and of the plots
_LEAST_FIT = 0.65
_LEAST_GAIN = 6.0  # in log-likelihood over the places as given, which chance does not reach
_SAME_PLACE = 10.0  # m


@dataclass(frozen=True)
class CommonShift:
    shift: Array  # metres east and north; zero if the plots fit as well where they are
    fit: float
    confidence: float


def common_shift(windows: list[Window], radii: Array, traits: Array) -> CommonShift | None:
    """`traits` has each plot's amount of timber, and its tallest tree. None if they fit nowhere."""
    pixel = windows[0].pixel
    distances = np.linalg.norm(steps_of(2 * int(radii.max() / pixel) + 1, pixel), axis=-1)
    sums = np.zeros(())
    for window, radius, own in zip(windows, radii, traits, strict=True):
        disc, heights = (
            np.clip((radius - distances) / pixel + 0.5, 0, 1),
            np.nan_to_num(window.heights).astype(float),
        )
        count, *powers = slid(
            np.array([np.isfinite(window.heights), heights**2, heights**12]), disc
        )
        seen = count > _LEAST_SEEN * disc.sum()
        # The mean square follows the timber, and a high power the tallest trees.
        x = (np.maximum(powers, 0) / np.maximum(count, 1)) ** np.reshape([1 / 2, 1 / 12], (2, 1, 1))
        y = np.broadcast_to(own[:, None, None], x.shape)
        sums = sums + seen * np.array([np.ones(x.shape), x, y, x * x, y * y, x * y])
    count = np.maximum(sums[0, 0], 1)
    _, x, y, xx, yy, xy = sums / count
    fits = ((xy - x * y) / np.sqrt(np.maximum((xx - x * x) * (yy - y * y), 1e-9))).clip(0, 0.995)
    possible = count >= max(_LEAST_SEEN * count.max(), FEWEST_PLOTS)
    if not possible.any():
        return None
    # The two traits tell much the same, so their evidence is averaged.
    evidence = np.where(possible, -0.5 * count * np.log1p(-(fits**2)).mean(axis=0), -np.inf)
    fit, middle = fits.max(axis=0), len(evidence) // 2
    shift, confidence = likeliest(evidence, steps_of(len(evidence), pixel), _SAME_PLACE)
    if evidence.max() - evidence[middle, middle] < _LEAST_GAIN:
        is_good = fit[middle, middle] >= _LEAST_FIT
        return CommonShift(np.zeros(2), float(fit[middle, middle]), confidence) if is_good else None
    best = float(fit.flat[evidence.argmax()])
    return CommonShift(shift, best, confidence) if best >= _LEAST_FIT and confidence > 0.9 else None

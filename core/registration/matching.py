"""Draws a canopy from a plot's stem map, and finds where it fits the real one."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

from ..field.stemmaps import Stems
from ..geo.arrays import Array
from ..lidar.canopy.windows import Window
from .sliding import likeliest, slid, steps_of

RIM = 1.5  # m of the plot, into which the crowns of unmapped trees reach
_BLUR = 0.75  # m
_LEAST_SEEN = 0.6  # of the plot, for which there must be lidar
_PATCH = 10.0  # m² of canopy that count as one independent observation
_SAME_PLACE = 2.0  # m
_CHANCE_SPREAD = 0.04


@dataclass(frozen=True)
class Match:
    shift: Array  # metres east and north
    fit: float  # the correlation there
    confidence: float  # from 0 to 1: how clearly the place beats all others, and chance
    is_at_limit: bool  # so that the true place may lie beyond the search


def _blurred(heights: Array, pixel: float) -> Array:
    known = np.isfinite(heights)
    sums, weights = (
        gaussian_filter(each, _BLUR / pixel) for each in (np.nan_to_num(heights), 1.0 * known)
    )
    return np.where(known, sums / np.maximum(weights, 1e-9), 0)


def drawn_canopy(stems: Stems, places: Array) -> Array:
    """Its heights at places that are metres east and north of the plot's centre."""
    heights = np.zeros(places.shape[:-1])
    for offset, dbh, height in zip(stems.offsets, stems.dbh, stems.height, strict=True):
        if np.isfinite(offset).all():
            outward = np.hypot(places[..., 0] - offset[0], places[..., 1] - offset[1]) / (
                1 + 0.055 * dbh
            )
            under = outward < 1
            heights[under] = np.maximum(heights[under], height * (1 - 0.45 * outward[under] ** 1.5))
    return heights


def plot_places(window: Window, radius: float) -> Array:
    """Of the window's pixels on and around the plot, in metres from its centre."""
    return steps_of(2 * int(radius / window.pixel) + 1, window.pixel) - window.centre * [1, -1]


def match(
    stems: Stems, window: Window, places: Array, inside: Array, search: float
) -> Match | None:
    """`inside` flags the `places` to compare. None if there is too little lidar."""
    # Squared, because the tall trees are the ones that both the crew and the lidar see.
    drawn = _blurred(drawn_canopy(stems, places) ** 2, window.pixel) * inside
    known, real = np.isfinite(window.heights), _blurred(window.heights**2, window.pixel)
    count, of_real, real_squares = slid(np.array([known, real, real**2]), inside)
    of_drawn, products = slid(np.array([known, real]), drawn)
    drawn_squares, steps = slid(known, drawn**2), steps_of(len(count), window.pixel)
    lengths, count = np.linalg.norm(steps, axis=-1), np.maximum(count.round(), 1)
    possible = (count >= max(_LEAST_SEEN * inside.sum(), 2)) & (lengths <= search)
    if not possible.any():
        return None
    # A little noise, so that level ground fits nothing.
    spreads = [
        squares - sums**2 / count + count
        for squares, sums in ((real_squares, of_real), (drawn_squares, of_drawn))
    ]
    fits = ((products - of_real * of_drawn / count) / np.sqrt(spreads[0] * spreads[1])).clip(
        0, 0.99
    )
    evidence = -0.5 * np.log1p(-(fits**2)) * count * window.pixel**2 / _PATCH
    evidence = np.where(possible, evidence - (lengths / search) ** 2, -np.inf)
    shift, confidence = likeliest(evidence, steps, _SAME_PLACE)
    best = evidence.argmax()
    # A wrong stem map fits about this well somewhere, and the better the further one looks.
    by_chance = 0.24 + 0.11 * np.log1p(lengths.flat[best])
    confidence *= float(expit((fits.flat[best] - by_chance) / _CHANCE_SPREAD))
    return Match(
        shift, float(fits.flat[best]), confidence, bool(lengths.flat[best] > search - window.pixel)
    )

"""Points whose place or value is plainly a slip. One such point can flatten a whole map."""

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..geo.statistics import robust_sd

_FEWEST, _MOST_WILD = 15, 0.03
_FAR = 3.0  # times the width of the other points
_NEIGHBOURS, _SPREADS, _TIMES = 8, 5.0, 4.0


def _most_wild(count: int) -> int:
    return max(1 + (count >= 30) + (count >= 60), int(_MOST_WILD * count))


def wild_places(xy: Array, places: Array) -> Array:
    """Flags. `places` are in metres, and NaN where a point has no place on the map."""
    located = np.isfinite(places).all(axis=1)
    if located.sum() < 6:
        return np.zeros(len(xy), bool)
    is_zero = ~xy.any(axis=1)  # Devices write 0, 0 for no fix, and may do so often.
    others = places[located & ~is_zero] if (located & ~is_zero).sum() > 2 else places[located]
    distances = np.linalg.norm(places - np.median(others, axis=0), axis=1)
    core = np.sort(distances[located & ~is_zero])[: -_most_wild(len(others))].max(initial=0)
    return (distances > np.where(is_zero, 2, 1 + 2 * _FAR) * core) & (core > 0)


def wild_values(y: Array, places: Array) -> Array:
    """Flags for values far outside those of all other points, and of their own neighbours."""
    wild = np.zeros(len(y), bool)
    if len(y) < _FEWEST:
        return wild
    few = _most_wild(len(y))
    low, high = np.sort(y)[[few, -1 - few]]
    is_positive, lowest = low > 0, np.sort(y)[min(few, 3 + len(y) // 1_000)]
    margin = (0.25 if is_positive else 1.5) * (high - low)
    # A tenth of a value stands out only among values that stay well clear of zero.
    suspect = (y > high + margin) | (y < (lowest / 4 if is_positive else low - margin))
    if not suspect.any() or low == high:
        return wild
    from scipy.spatial import cKDTree

    around = np.median(y[cKDTree(places).query(places, _NEIGHBOURS + 1)[1][:, 1:]], axis=1)
    if not (spread := robust_sd(y - around)):
        return wild
    wild = suspect & (np.abs(y - around) > _SPREADS * spread * (y > high if is_positive else 2))
    if is_positive:  # Skewed values, such as concentrations, are judged by their ratios.
        ratios = np.abs(np.log(np.maximum(y, 1e-3 * low) / np.maximum(around, 1e-3 * low)))
        wild &= ratios > max(np.log(_TIMES), _SPREADS * robust_sd(ratios))
        wild &= (y > high) | (low > 0.3 * np.median(y))
    return wild


def require_same_scale(name: str, own: Array, sampled: Array) -> None:
    """A model that learns from a field is applied to the band of that name."""
    both = np.isfinite(own) & np.isfinite(sampled)
    if both.sum() < 5:
        return
    own, sampled = own[both], sampled[both]
    spreads = [np.ptp(np.percentile(values, [5, 95])) for values in (own, sampled)]
    is_shifted = abs(np.median(own - sampled)) > 0.2 * max(spreads) + 1e-6 * np.abs(own).max()
    if is_shifted or max(spreads) > 2.2 * min(spreads) > 0:
        raise StandwiseError(
            f"The points' field {name} runs from {own.min():.4g} to {own.max():.4g}, but the band "
            f"of that name from {sampled.min():.4g} to {sampled.max():.4g} at the same places. "
            "They must be the same thing in the same unit, not feet and metres, say. Convert the "
            "field, or rename it so that the band alone is used."
        )

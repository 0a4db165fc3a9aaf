"""Numbers that stand for a missing value, though the file does not say so."""

import numpy as np

from ..geo.arrays import Array

_HUGE = 1e37
_LESSER_CODES = [-999, -99]
_NINES = [
    round(10.0**digits - last, 2) for digits in range(2, 9) for last in (1, 0.1, 0.01)
]  # 99, 99.9, 99.99, 999 …


def is_missing_code(values: Array, whole_column: bool = False) -> Array:
    """−9999 and huge numbers always are. −999 and −99 are, as a column's only negative values.

    A raster is read a window at a time, so it is never a `whole_column`.

    >>> is_missing_code(np.array([5, -99, 3e38]), whole_column=True).tolist()
    [False, True, True]
    """
    codes = (values == -9999) | (np.abs(values) > _HUGE)
    if whole_column and (values >= 0).any():
        negative = (values < 0) & ~codes
        if np.isin(values[negative], _LESSER_CODES).all():
            codes |= negative
    return codes


def typed_codes(values: Array) -> Array:
    """Also the nines that crews type for a missing measurement, where they are out of place.

    >>> typed_codes(np.array([310.5, 9999, 999, 1120.2])).tolist()
    [False, True, False, False]
    """
    codes, is_nines = is_missing_code(values, whole_column=True), np.isin(np.abs(values), _NINES)
    others = values[np.isfinite(values) & ~codes & ~is_nines]
    if not len(others):
        return codes
    largest, (distinct, repeats) = np.abs(others).max(), np.unique(others, return_counts=True)
    usual_repeats = repeats[distinct != 0].max(initial=1)
    for code in np.unique(values[is_nines]).tolist():
        count = np.count_nonzero(values == code)
        is_far = abs(code) > (1.5 if count == 1 else 1.1) * largest
        is_heaped = abs(code) >= 999 and count >= 3 * usual_repeats
        if is_far or is_heaped or (code < 0 and others.min() >= 0):
            codes |= values == code
    return codes

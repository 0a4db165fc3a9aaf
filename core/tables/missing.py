"""Numbers that stand for a missing value, though the file does not say so."""

import numpy as np

from ..geo.arrays import Array

_HUGE = 1e37
_LESSER_CODES = ([-999], [-99])


def is_missing_code(values: Array, whole_column: bool = False) -> Array:
    """−9999 and huge numbers always are. −999 and −99 are, as a column's only negative value.

    A raster is read a window at a time, so it is never a `whole_column`.

    >>> is_missing_code(np.array([5, -99, 3e38]), whole_column=True).tolist()
    [False, True, True]
    """
    codes = (values == -9999) | (np.abs(values) > _HUGE)
    if whole_column and (values >= 0).any():
        negative = (values < 0) & ~codes
        if np.unique(values[negative]).tolist() in _LESSER_CODES:
            codes |= negative
    return codes

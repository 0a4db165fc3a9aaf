"""Numbers as people read them."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


def decimals(size: float) -> int:
    """Those that give a number of this size three figures."""
    return min(max(2 - math.floor(math.log10(abs(size))), 0), 6) if 0 < abs(size) < math.inf else 0


def number(value: float, like: float | None = None) -> str:
    """With the decimals that give `like`, by default the value itself, three figures.

    >>> number(12345.6), number(3.14159), number(0.04, like=25)
    ('12,346', '3.14', '0.0')
    """
    if not math.isfinite(value):
        return "–"
    places = decimals(value if like is None else like)
    return f"{round(float(value), places) + 0.0:,.{places}f}"


def with_unit(value: float, unit: str, like: float | None = None) -> str:
    return f"{number(value, like)} {unit}".strip()


def usual_size(cells: Iterable[Any]) -> float:
    """That by which all of a column's numbers are rounded."""
    sizes = np.abs(np.array(list(cells), float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return (
        float(max(np.median(sizes), sizes.max() / 30, min(sizes.max(), 1), 0.1))
        if len(sizes)
        else 0
    )


def round_limits(low: float, high: float, most: int) -> list[float]:
    """Of about so many classes that cover the range.

    >>> round_limits(12, 972.5, 6)
    [0.0, 200.0, 400.0, 600.0, 800.0, 1000.0]
    """
    rough = max(high - low or abs(high), abs(high) / 100) / most or 1
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
    first = math.floor(low / step)
    return [round(n * step, 12) for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def column_decimals(heading: str, size: float) -> int:
    """For a column whose numbers are usually of this size."""
    if "(° " in heading:
        return 6
    return 1 if heading.endswith("(%)") else min(decimals(size), 2 if "(ha)" in heading else 6)

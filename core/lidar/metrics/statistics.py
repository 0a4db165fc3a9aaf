"""The one kernel that computes every metric, for cells and plots alike."""

from enum import IntEnum, auto

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import inline, kernel
from ..points import TICKS
from .sorting import (
    FIRST,
    HEIGHT_SHIFT,
    LAST,
    MISNUMBERED,
    NOT_GROUND,
    ROW_BITS,
    height_of,
    sort_by_bits,
)

DOMINANT_SUBCELL = 5 * TICKS
COVER_SUBCELL = 1 * TICKS
MAX_MISNUMBERED_SHARE = 0.01
_MODE_BINS = 64


class Statistic(IntEnum):
    # Of the sorted heights or intensities
    PERCENTILE = auto()
    MEAN = auto()
    SUM = auto()
    SD = auto()
    VARIANCE = auto()
    CV = auto()
    SKEWNESS = auto()
    KURTOSIS = auto()
    MODE = auto()
    INTERQUARTILE = auto()
    DECILE_SD = auto()
    RELIEF = auto()
    ENTROPY = auto()
    CUMULATIVE = auto()
    ABOVE_MEAN = auto()
    # Of the returns
    COUNT = auto()
    ABOVE = auto()
    SHARE_OF_KIND = auto()
    RETURN_SHARE = auto()
    GROUND_SHARE = auto()
    GROUND_INTENSITY = auto()
    INTENSITY_BELOW = auto()
    BOX_AREA = auto()
    # Of sub-cells
    DOMINANT = auto()
    AREA_COVER = auto()
    # Of the canopy's pixels, which this kernel does not see
    CANOPY = auto()


# One row per metric. Rows that pick the same returns should follow one another.
PLAN = np.dtype(
    [
        ("kind", "i8"),  # the flag that a return must have; 0 for all
        ("low", "i8"),  # heights picked, in ticks, both ends included
        ("high", "i8"),
        ("of_intensity", "i8"),
        ("statistic", "i8"),
        ("output", "i8"),
        ("parameter", "f8"),
    ]
)


@kernel
def compute(points: Array, keys: Array, starts: Array, plan: Array, rows: int) -> Array:
    """Metrics of shape (metrics, groups). A group without points is NaN."""
    results = np.full((rows, len(starts) - 1), np.nan)
    largest = 0
    for group in range(len(starts) - 1):
        largest = max(largest, starts[group + 1] - starts[group])
    spare, of_kind = np.empty(largest, np.int64), np.empty(largest, np.int64)
    values = np.empty(largest, np.int64)
    for group in range(len(starts) - 1):
        every = keys[starts[group] : starts[group + 1]]
        if len(every):
            sort_by_bits(every, HEIGHT_SHIFT, spare)
            _compute_group(points, every, plan, of_kind, values, spare, results[:, group])
    return results


@kernel
def _compute_group(
    points: Array,
    every: Array,
    plan: Array,
    of_kind: Array,
    values: Array,
    spare: Array,
    results: Array,
) -> None:
    misnumbered = 0
    for key in every:
        misnumbered += key & MISNUMBERED != 0
    numbered = misnumbered <= MAX_MISNUMBERED_SHARE * len(every)
    kind, kindred = 0, every
    summarised, moments = (-1, 0, 0, 0), (0.0, 0.0, 0.0, 0.0)
    box, occupied = (0, 0, -1, -1), 0
    for step in plan:
        statistic = step["statistic"]
        if not numbered and (step["kind"] & (FIRST | LAST) or statistic == Statistic.RETURN_SHARE):
            continue
        if step["kind"] != kind:
            kind, count = step["kind"], 0
            for key in every:
                of_kind[count] = key
                count += key & kind == kind
            kindred = of_kind[:count]
        # A sliver at the lidar's edge may lack first returns, and still has a cover.
        pool = every if kind == FIRST and not len(kindred) else kindred
        picked = pool[_below(pool, step["low"]) : _below(pool, step["high"] + 1)]
        if not len(picked):
            result = 0.0
        elif statistic <= Statistic.ABOVE_MEAN:
            picking = (kind, step["low"], step["high"], step["of_intensity"])
            ordered = values[: len(picked)]
            if picking != summarised:
                _gather(points, picked, step["of_intensity"], ordered, spare)
                summarised, moments = picking, _moments(ordered)
            unit = 1 if step["of_intensity"] else TICKS
            result = _of_values(statistic, step["parameter"], ordered, moments, unit)
        elif statistic == Statistic.SHARE_OF_KIND:
            result = 100 * len(picked) / len(pool)
        elif statistic <= Statistic.BOX_AREA:
            result = _of_returns(statistic, step["parameter"], points, picked)
        else:
            if box[2] < box[0]:
                box = _box(points, every)
                occupied = _subcell_tops(points, every, box, COVER_SUBCELL)[0]
            if statistic == Statistic.DOMINANT:
                count, total = _subcell_tops(points, picked, box, DOMINANT_SUBCELL)
                result = total / count / TICKS
            else:
                result = 100 * _subcell_tops(points, picked, box, COVER_SUBCELL)[0] / occupied
        results[step["output"]] = result


@kernel
def _below(keys: Array, height: int) -> int:
    """How many of the sorted keys are lower than `height`."""
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        if height_of(keys[middle]) < height:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _gather(points: Array, keys: Array, of_intensity: int, values: Array, spare: Array) -> None:
    if of_intensity:
        for position in range(len(keys)):
            values[position] = points[keys[position] & ROW_BITS]["intensity"]
        sort_by_bits(values, 0, spare)
    else:
        for position in range(len(keys)):
            values[position] = height_of(keys[position])


@kernel
def _moments(values: Array) -> tuple[float, float, float, float]:
    """The sum, and the sums of the second to fourth powers of the departures from the mean."""
    total = float(values.sum())
    mean = total / len(values)
    second = third = fourth = 0.0
    for value in values:
        departure = value - mean
        square = departure * departure
        second += square
        third += square * departure
        fourth += square * square
    return total, second, third, fourth


@inline
def _rank(count: int, percent: float) -> tuple[int, float]:
    position = (count - 1) * percent / 100
    return int(position), position - int(position)


@kernel
def _percentile(values: Array, percent: float) -> float:
    below, share = _rank(len(values), percent)
    return values[below] + share * (values[min(below + 1, len(values) - 1)] - values[below])


@kernel
def _count_below(values: Array, limit: float) -> int:
    return int(np.searchsorted(values, int(np.ceil(limit))))


@kernel
def _of_values(
    statistic: int, parameter: float, values: Array, moments: tuple[float, ...], unit: int
) -> float:
    """Statistics that too few or equal values leave undefined are 0."""
    count, lowest, highest = len(values), values[0], values[-1]
    total, second, third, fourth = moments
    mean = total / count
    if statistic == Statistic.PERCENTILE:
        return _percentile(values, parameter) / unit
    if statistic == Statistic.MEAN:
        return mean / unit
    if statistic == Statistic.SUM:
        return total / unit
    if statistic == Statistic.MODE:
        return _mode(values) / unit
    if statistic == Statistic.ENTROPY:
        return _entropy(values)
    if statistic == Statistic.ABOVE_MEAN:
        return 100 * (count - _count_below(values, np.floor(mean) + 1)) / count
    if statistic == Statistic.CUMULATIVE:
        floor = _count_below(values, 1.0)
        between = _count_below(values, float(highest)) - floor
        limit = highest * parameter / 10
        # lidR's limits are multiples of a rounded tenth, which decides the side of returns right on
        # one.
        limit += 0.01 * (_as_read(limit) < parameter * (_as_read(highest) / 10))
        below = _count_below(values, limit) - floor
        return 100 * below / between if between > 0 else 0.0
    if lowest == highest:
        return 0.0
    variance = second / (count - 1)
    if statistic == Statistic.SD:
        return np.sqrt(variance) / unit
    if statistic == Statistic.VARIANCE:
        return variance / unit**2
    if statistic == Statistic.CV:
        return np.sqrt(variance) / mean if mean > 0 else 0.0
    if statistic == Statistic.SKEWNESS:
        return third / count / (second / count) ** 1.5
    if statistic == Statistic.KURTOSIS:
        return count * fourth / second**2
    if statistic == Statistic.INTERQUARTILE:
        return (_percentile(values, 75.0) - _percentile(values, 25.0)) / unit
    if statistic == Statistic.RELIEF:
        return (mean - lowest) / (highest - lowest)
    total = second = 0.0
    for decile in range(1, 11):
        level = _percentile(values, 10.0 * decile) - mean
        total, second = total + level, second + level * level
    return np.sqrt(max(second - total**2 / 10, 0.0) / 9) / unit


@inline
def _as_read(height: float) -> float:
    """Metres, rounded as in a reader of the usual file in centimetres."""
    return height / (TICKS // 100) * 0.01


@kernel
def _mode(values: Array) -> float:
    width = (values[-1] - values[0]) / (_MODE_BINS - 1)
    fullest = most = before = 0
    for number in range(1, _MODE_BINS + 1):
        limit = values[0] + (values[-1] - values[0]) * number / (_MODE_BINS - 1)
        through = _count_below(values, limit)
        if through - before > most:
            fullest, most = number - 1, through - before
        before = through
    return values[0] + fullest * width


@kernel
def _entropy(heights: Array) -> float:
    if heights[-1] < 2 * TICKS or heights[0] < 0:
        return np.nan
    layers = int(np.ceil(heights[-1] / TICKS))
    counted = _count_below(heights, float(layers * TICKS))
    entropy, before = 0.0, 0
    for layer in range(1, layers + 1):
        through = _count_below(heights, float(layer * TICKS))
        if through > before:
            entropy -= (through - before) / counted * np.log((through - before) / counted)
        before = through
    return entropy / np.log(layers)


@kernel
def _of_returns(statistic: int, parameter: float, points: Array, keys: Array) -> float:
    if statistic == Statistic.COUNT:
        return len(keys)
    if statistic == Statistic.ABOVE:
        return 100 * (len(keys) - _below(keys, round(parameter * TICKS) + 1)) / len(keys)
    if statistic == Statistic.BOX_AREA:
        west, north, east, south = _box(points, keys)
        return (east - west) * (south - north) / TICKS**2
    part = whole = 0
    if statistic == Statistic.RETURN_SHARE:
        for key in keys:
            part += points[key & ROW_BITS]["returns"] & 15 == parameter
        return 100 * part / len(keys)
    if statistic == Statistic.GROUND_SHARE:
        for key in keys:
            part += key & NOT_GROUND == 0
        return 100 * part / len(keys)
    limit = height_of(keys[_rank(len(keys), parameter)[0]])
    for key in keys:
        intensity = points[key & ROW_BITS]["intensity"]
        whole += intensity
        if statistic == Statistic.GROUND_INTENSITY:
            part += intensity * (key & NOT_GROUND == 0)
        else:
            part += intensity * (height_of(key) <= limit)
    return 100 * part / whole if whole else 0.0


@kernel
def _box(points: Array, keys: Array) -> tuple[int, int, int, int]:
    west = north = 2**40
    east = south = -(2**40)
    for key in keys:
        point = points[key & ROW_BITS]
        west, east = min(west, point["east"]), max(east, point["east"])
        north, south = min(north, point["south"]), max(south, point["south"])
    return west, north, east, south


@kernel
def _subcell_tops(points: Array, keys: Array, box: tuple[int, ...], size: int) -> tuple[int, int]:
    """How many sub-cells hold one of these returns, and the sum of their highest ones."""
    west, north, east, south = box
    seen = np.zeros(((south - north) // size + 1, (east - west) // size + 1), np.uint8)
    count = total = 0
    per_size = 1 / size
    for key in keys[::-1]:
        point = points[key & ROW_BITS]
        y = int((point["south"] - north + 0.5) * per_size)
        x = int((point["east"] - west + 0.5) * per_size)
        new = 1 - seen[y, x]
        seen[y, x] = 1
        count += new
        total += new * height_of(key)
    return count, total

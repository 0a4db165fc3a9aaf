"""Sums over each area's cells, in time linear in the cells.

Area a has the cells cells[starts[a]:starts[a + 1]], with a weight for each.
"""

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import i32, inline, kernel, u32, u64

# Distances fall in bins whose width grows from a few metres, out to where nothing is correlated.
_BINS = 512
DISTANCES = (np.arange(_BINS) + 0.5) ** 2 / 16
DISTANCES[-1] = np.inf
_SAMPLED_PAIRS = 1500
_NEGLIGIBLE = 1e-5  # a correlation


@inline
def distance_bin(distance: float) -> int:
    position = 4 * np.sqrt(distance)
    return int(position) if position < _BINS else _BINS - 1  # NaN too goes to the last.


@inline
def _between(places: Array, first: int, second: int) -> int:
    squared = 0.0
    for axis in range(places.shape[1]):
        squared += (places[first, axis] - places[second, axis]) ** 2
    return distance_bin(np.sqrt(squared))


@kernel
def neighbour_sigmas(
    predicted: Array, neighbours: Array, k: int, y: Array, places: Array, correlation: Array
) -> Array:
    """Each cell's spread of its k nearest plots around its prediction.

    `correlation` is that of two plots by bin of distance, and empty if there is none.
    """
    sigmas = np.empty(len(predicted))
    for cell in range(len(predicted)):
        squares, shared = 0.0, float(k)
        for slot in range(k):
            plot = neighbours[cell, slot]
            squares += (y[plot] - predicted[cell]) ** 2
            for other in range(slot if len(correlation) else 0):
                shared += 2 * correlation[_between(places, plot, neighbours[cell, other])]
        sigmas[cell] = np.sqrt(squares / max(k - shared / k, 0.05))
    return sigmas


@kernel
def shared_plot_variance(
    starts: Array,
    cells: Array,
    weights: Array,
    sigmas: Array,
    neighbours: Array,
    k: int,
    places: Array,
    correlation: Array,
    stands: Array,
    stand_share: float,
) -> Array:
    """The variance of each area's weighted sum, when two cells covary by the plots they share.

    The double sum over cells is exactly one over plots: each plot collects weight × sigma / k
    from the cells that use it, and the variance is the quadratic function of those loads.
    `places` have three axes, the widest first.
    """
    variances = np.zeros(len(starts) - 1)
    loads, used = np.zeros(len(places)), np.empty(len(places), np.int64)
    of_stand = np.zeros(stands.max() + 1)
    notable = np.flatnonzero(correlation > _NEGLIGIBLE)
    reach = DISTANCES[min(notable[-1] + 1, _BINS - 1)] if len(notable) else 0.0
    for area in range(len(variances)):
        count = 0
        for entry in range(starts[area], starts[area + 1]):
            load = weights[entry] * sigmas[cells[entry]] / k
            for slot in range(k if load > 0 else 0):
                plot = neighbours[cells[entry], slot]
                if loads[plot] == 0:
                    used[count] = plot
                    count += 1
                loads[plot] += load
        if reach:
            variances[area] = 2 * _between_plots(used[:count], loads, places, correlation, reach)
        for plot in used[:count]:
            variances[area] += loads[plot] ** 2
            if stands[plot] >= 0:
                variances[area] += 2 * stand_share * loads[plot] * of_stand[stands[plot]]
                of_stand[stands[plot]] += loads[plot]
        for plot in used[:count]:
            loads[plot] = 0
            if stands[plot] >= 0:
                of_stand[stands[plot]] = 0
    return variances


@kernel
def _between_plots(
    plots: Array, loads: Array, places: Array, correlation: Array, reach: float
) -> float:
    """The sum of load × load × correlation over the pairs within reach along the first axis."""
    plots = plots[np.isfinite(places[:, 0][plots])]
    plots = plots[np.argsort(places[:, 0][plots], kind="mergesort")]
    x, y, z, load = places[:, 0][plots], places[:, 1][plots], places[:, 2][plots], loads[plots]
    bins, total, end = np.empty(len(plots), np.int32), 0.0, 0
    for first in range(len(plots)):
        while end < len(plots) and x[end] - x[first] <= reach:
            end += 1
        a, b, c, others = x[first], y[first], z[first], 0.0
        for other in range(u64(first + 1), u64(end)):  # Apart, so that this loop vectorises.
            squared = np.float32((x[other] - a) ** 2 + (y[other] - b) ** 2 + (z[other] - c) ** 2)
            position = np.float32(4) * np.sqrt(np.sqrt(squared))
            bins[other] = i32(position if position < _BINS else np.float32(_BINS - 1))  # NaN too
        for other in range(u64(first + 1), u64(end)):
            others += load[other] * correlation[u32(bins[other])]
        total += load[first] * others
    return total


@kernel
def mean_correlations(
    starts: Array, cells: Array, weights: Array, places: Array, sizes: Array, correlations: Array
) -> Array:
    """For each area and each row of `correlations`, its weighted mean over pairs of cells.

    Small areas use every pair, and large ones a fixed sample. `places` are columns and rows, and
    `sizes` each area's metres per column and per row.
    """
    means = np.zeros((len(starts) - 1, len(correlations)))
    histogram = np.empty(_BINS)
    for area in range(len(means)):
        start, count = starts[area], starts[area + 1] - starts[area]
        if count == 0:
            continue
        histogram[:] = 0
        partners = min(count // 2, max(1, _SAMPLED_PAIRS // count))
        every_pair, state, own = partners == count // 2, 1, 0.0
        for first in range(count):
            cell, weight = cells[start + first], weights[start + first]
            own += weight * weight
            for partner in range(partners):
                state = (state * 48271) % 2147483647
                step = partner if every_pair else (state * (count - 1)) >> 31
                second = first + 1 + step
                second -= count * (second >= count)
                across = (places[cell, 0] - places[cells[start + second], 0]) * sizes[area, 0]
                down = (places[cell, 1] - places[cells[start + second], 1]) * sizes[area, 1]
                histogram[distance_bin(np.sqrt(across**2 + down**2))] += (
                    weight * weights[start + second]
                )
        total, paired = weights[start : start + count].sum(), histogram.sum()
        if total > 0:
            alone = own / total**2
            for row in range(len(correlations)):
                mean = 0.0
                for number in range(_BINS):
                    mean += histogram[number] * correlations[row, number]
                means[area, row] = alone + (1 - alone) * (mean / paired if paired else 1.0)
    return means

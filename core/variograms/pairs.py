"""Sample variograms from all pairs of points, in the bins of R's automap."""

import numpy as np

from ..geo.arrays import Array, compact_groups
from ..runtime.jit import kernel, u64
from ..runtime.run import Run
from .fitting import SampleVariogram

_LIMITS = np.array([2, 4, 6, 9, 12, 15, 25, 35, 50, 65, 80, 100]) / 100  # of the cutoff
_CUTOFF = 0.35  # of the diagonal
_FEWEST_PAIRS = 5


def sample_variograms(places: Array, values: Array, run: Run) -> list[SampleVariogram]:
    """One for each row of `values`, from all pairs of `places`, which are in metres."""
    diagonal = float(np.linalg.norm(np.ptp(places, axis=0)))
    limits = _LIMITS * _CUTOFF * diagonal
    compact = compact_groups(places, 128)
    order, starts = np.concatenate(compact), np.cumsum([0, *map(len, compact)])
    xyz = np.zeros((3, len(places)))
    xyz[: places.shape[1]] = (places[order] - places.mean(axis=0)).T
    centred = np.ascontiguousarray((values - values.mean(axis=1, keepdims=True))[:, order])
    groups = np.arange(len(starts) - 1)
    batches = [
        groups[first :: 1 + len(groups) // 16].copy() for first in range(1 + len(groups) // 16)
    ]
    sums = sum(run.map(lambda batch: _pair_sums(xyz, centred, starts, batch, limits), batches))
    sums = np.asarray(sums)
    while len(sums) > 1 and ((sums[:, 0] > 0) & (sums[:, 0] < _FEWEST_PAIRS)).any():
        sums = np.vstack([sums[0] + sums[1], sums[2:]])
    pairs, lengths, *squares = sums[sums[:, 0] > 0].T
    return [
        SampleVariogram(pairs, lengths / pairs, total / (2 * pairs), diagonal) for total in squares
    ]


@kernel
def _pair_sums(xyz: Array, values: Array, starts: Array, groups: Array, limits: Array) -> Array:
    """By bin: pairs, summed distances, and each variable's summed squared differences.

    Most points see all of a compact group in one bin, whose sums then need no look at each pair.
    """
    sums = np.zeros((len(limits) + 1, 2 + len(values)))
    distances = np.empty(np.diff(starts).max())
    totals = np.empty((2, len(values)))
    for group in groups:
        start, end = starts[group], starts[group + 1]
        x, y, z = xyz[0, start:end].mean(), xyz[1, start:end].mean(), xyz[2, start:end].mean()
        radius = 0.0
        for row in range(start, end):
            reach = (xyz[0, row] - x) ** 2 + (xyz[1, row] - y) ** 2 + (xyz[2, row] - z) ** 2
            radius = max(radius, np.sqrt(reach) * (1 + 1e-9))
        for variable in range(len(values)):
            totals[0, variable] = values[variable, start:end].sum()
            totals[1, variable] = (values[variable, start:end] ** 2).sum()
        for other in range(start + 1, xyz.shape[1]):
            ox, oy, oz = xyz[0, other], xyz[1, other], xyz[2, other]
            middle = np.sqrt((ox - x) ** 2 + (oy - y) ** 2 + (oz - z) ** 2)
            if middle - radius > limits[-1]:
                continue
            first = last = 0
            for limit in limits:
                first, last = first + (limit < middle - radius), last + (limit < middle + radius)
            size = min(end, other) - start
            for slot in range(size):
                row = u64(start + slot)
                squared = (
                    (xyz[0, row] - ox) ** 2 + (xyz[1, row] - oy) ** 2 + (xyz[2, row] - oz) ** 2
                )
                distances[slot] = np.sqrt(squared)
            if first == last and other >= end:
                sums[first, 0] += size
                sums[first, 1] += _total(distances, size)
                for variable in range(len(values)):
                    own = values[variable, other]
                    crossed = size * own * own - 2 * own * totals[0, variable]
                    sums[first, 2 + variable] += totals[1, variable] + crossed
                continue
            for slot in range(size):
                number = first
                for limit in range(first, last):
                    number += limits[limit] < distances[slot]
                sums[number, 0] += 1
                sums[number, 1] += distances[slot]
                for variable in range(len(values)):
                    difference = values[variable, start + slot] - values[variable, other]
                    sums[number, 2 + variable] += difference * difference
    return sums[:-1]


@kernel
def _total(values: Array, size: int) -> float:
    """In four strands, so that each addition need not wait for the last."""
    a = b = c = d = 0.0
    for slot in range(0, size - 3, 4):
        a = a + values[slot]
        b = b + values[slot + 1]
        c = c + values[slot + 2]
        d = d + values[slot + 3]
    for slot in range(size - size % 4, size):
        a += values[slot]
    return (a + b) + (c + d)

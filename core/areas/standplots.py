"""The plots on which each stand's estimate rests."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from ..errors import listing
from .estate import DEFAULT_K, Estate
from .land.polygons import points_by_area

_MOST_NAMED, _MOST_BYTES = 12, 254  # the latter is all that a shapefile's cell holds


def own_plots(estate: Estate) -> list[str]:
    """By stand, those that lie in it."""
    if np.isnan(estate.model.plots.xy).all():
        return ["not known"] * estate.land.count
    labels, inside = (
        estate.model.plots.labels,
        points_by_area(estate.areas_of_plots, estate.land.count),
    )
    return [_short_list([labels[plot] for plot in own]) for own in inside]


def like_plots(estate: Estate) -> list[str]:
    """By stand, those that are most often among its wooded cells' nearest, in the predictors."""
    plots, cells, count = estate.model.plots, estate.area_cells, estate.land.count
    labels = np.array(plots.labels, object)[plots.rows_for(plots.responses[0])]
    k, starts = min(DEFAULT_K, len(labels)), cells.starts[: count + 1]
    nearest = estate.neighbours(0, k)[cells.cells[: starts[-1]], :k]
    weights = np.repeat(estate.on_canopy.weights[: starts[-1]], k)
    nearest = np.where(weights > 0, nearest.ravel(), 0)  # Open ground has no neighbours.
    sums = csr_matrix((weights, nearest, k * starts.astype(np.int64)), (count, len(labels)))
    sums.sum_duplicates()
    sums.eliminate_zeros()
    stands = np.repeat(np.arange(count), np.diff(sums.indptr))
    ranked = labels[sums.indices[np.lexsort((-sums.data.round(4), stands))]].tolist()
    spans = zip(sums.indptr[:-1].tolist(), sums.indptr[1:].tolist(), strict=True)
    return [_short_list(ranked[start : min(end, start + k)]) for start, end in spans]


def _short_list(labels: Sequence[str]) -> str:
    texts = (listing(labels, most) for most in range(min(len(labels), _MOST_NAMED), -1, -1))
    return next(text for text in texts if len(text.encode()) <= _MOST_BYTES)

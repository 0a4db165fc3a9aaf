"""Which plots belong together, and so are held out together."""

import numpy as np

from .geo import crs as crs_tools
from .geo.arrays import Array, connected
from .runtime.run import Run

_LINKS = np.geomspace(12.5, 400, 11)  # metres between neighbours in a cluster
_FEWEST_CLUSTERS, _MOST_PLOTS_EACH = 10, 15
_GAP = 3  # links, between clusters
_APART_SHARE = 0.8  # of the clusters


def group_numbers(clusters: Array, xy: Array) -> Array:
    """Plots with one label, and plots at one place, share a number. "" is no label."""
    first: dict[object, int] = {}
    pairs = [
        (plot, first.setdefault(key, plot))
        for plot, (cluster, place) in enumerate(zip(clusters.tolist(), xy.tolist(), strict=True))
        for key in (cluster, "" if np.isnan(place[0]) else tuple(place))
        if key
    ]
    return connected(len(clusters), pairs)


def evident_clusters(xy: Array, crs: str, run: Run) -> Array:
    """Labels, if the plots were plainly laid out in small clusters; else all are ""."""
    labels, places = np.full(len(xy), "", object), crs_tools.in_metres(xy, crs)
    located = np.isfinite(places).all(axis=1)
    places, each = np.unique(places[located], axis=0, return_inverse=True)
    if len(places) < 2 * _FEWEST_CLUSTERS:
        return labels
    from scipy.spatial import cKDTree

    distances, others = cKDTree(places).query(places, _MOST_PLOTS_EACH + 2)

    def linked(reach: float) -> Array:
        rows, slots = np.nonzero(distances <= reach)
        return connected(len(places), np.column_stack([rows, others[rows, slots]]))

    best, clearest = None, _APART_SHARE
    for link in _LINKS:
        clusters = linked(link)
        count = clusters.max() + 1
        if count < max(_FEWEST_CLUSTERS, len(places) / _MOST_PLOTS_EACH):
            break
        if 2 * count <= len(places):
            if (apart := (linked(_GAP * link).max() + 1) / count) > clearest:
                best, clearest = clusters, apart
    if best is not None:
        labels[located] = best[each.ravel()].astype(str)
        run.note(
            "plots",
            f"By their places, the plots lie in {best.max() + 1:,} clusters, and each is treated "
            "as one unit.",
            "To group them otherwise, name a field in GROUP.",
        )
    return labels

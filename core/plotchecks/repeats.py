"""Plots that stand more than once, and stands that were given as plots."""

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..shapes import Shapes

_LARGE_PLOT, _LARGEST_PLOT = 2_500, 12_000  # m²


def refuse_repeats(keys: Array, labels: Array, source: str, shared: str) -> None:
    """Rows with equal `keys` have what `shared` names in common."""
    _, each, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    if (repeated := counts[each.ravel()] > 1).any():
        raise StandwiseError(
            f"In {source}, {repeated.sum():,} rows share {shared} with another: "
            f"{listing(dict.fromkeys(labels[repeated].tolist()))}. If they are rows for each "
            "species, add them up to one row for each plot. If they are several visits, keep the "
            "one nearest to the flight. To use them all as they are, name the plot's field in "
            "GROUP."
        )


def refuse_stands_as_plots(plots: Shapes, stands: Shapes | None, areas: Array) -> None:
    """`areas` are the plots', in m²."""
    low, typical, high = np.percentile(areas, [25, 50, 75])
    shared = len(set(plots.wkb) & set(stands.wkb if stands else ()) - {None})
    is_same = typical > _LARGE_PLOT and 2 * shared > len(areas)
    if is_same or (typical > _LARGEST_PLOT and high > 1.05 * low):
        raise StandwiseError(
            f"PLOTS seems to hold stands: its polygons cover about {typical / 10_000:,.1f} ha each"
            f"{', and are those of STANDS' * is_same}. Choose the layer of field plots."
        )

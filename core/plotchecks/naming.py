"""The plots that a user names in EXCLUDE or KEEP."""

from collections.abc import Sequence

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..tables.names import loose_id

ALL = "*"


def named_plots(names: Sequence[str], labels: Array, parameter: str, source: str) -> Array:
    """Flags.

    >>> named_plots(["7"], np.array(["007", "008"]), "KEEP", "plots").tolist()
    [True, False]
    """
    if not names or (ALL in names and parameter == "KEEP"):
        return np.full(len(labels), bool(names))
    found, loose = np.isin(labels, names), np.array(list(map(loose_id, labels.tolist())))
    for name in sorted(set(names) - set(labels.tolist())):
        matches = loose == loose_id(name)
        if len(set(labels[matches].tolist())) != 1:
            raise StandwiseError(
                f"{source} has no plot {name}, which {parameter} names. Its plots are "
                f"{listing(labels)}. Name them as the report does."
            )
        found |= matches
    return found

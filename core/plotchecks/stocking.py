"""Stocking that no forest has, and the slip of units or plot size that would explain it."""

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array

IF_RIGHT = "If the plots are right, set KEEP to *."


def typical(values: Array) -> float:
    """The median of the plots that have trees."""
    values = values[values > 0]
    return float(np.median(values)) if len(values) else np.nan


def check_stocking(basal_area: Array, qmd: Array, height: Array, source: str) -> None:
    """By plot, in m²/ha, cm and m. `height` is that of the canopy's top, and may be NaN."""
    qmd, height = (np.where(values > 0, values, np.nan) for values in (qmd, height))
    basal, slenderness, per_metre = map(typical, (basal_area, height / qmd, basal_area / height))
    found = f"The plots' median basal area is {basal:,.4g} m²/ha"
    if basal > 150 and not per_metre < 5 and (basal > 300 or np.isfinite(per_metre)):
        raise StandwiseError(
            f"{found}, which no forest of such trees has. {source} may hold girths, or diameters "
            f"in mm, or the plots' size may be too small, as with hectares for m². {IF_RIGHT}"
        )
    if basal > 60 and slenderness < 0.33:
        raise StandwiseError(
            f"{found}, and the trees are only {100 * slenderness:.0f} times as tall as they are "
            f"thick. {source} may hold girths: divide them by 3.1416. {IF_RIGHT}"
        )
    if slenderness > 1.3 and per_metre < min(0.28 * slenderness, 0.5) and typical(height) > 12:
        raise StandwiseError(
            f"{found}, and the trees are {100 * slenderness:.0f} times as tall as they are thick, "
            f"which only crowded trees are. {source} may be in inches (DBH_UNIT), or the heights "
            f"in feet (HEIGHT_UNIT). {IF_RIGHT}"
        )


def check_radius(radius: float, basal_area: Array) -> None:
    """Crews choose radii that give round areas. Twice such a radius is a diameter."""
    halved = np.pi * (radius / 2) ** 2
    is_round = halved >= 290 and abs(halved / (100 * round(halved / 100)) - 1) < 0.002
    is_usual = abs(4 * halved / (1000 * max(round(4 * halved / 1000), 1)) - 1) < 0.002
    if is_round and not is_usual and typical(basal_area) < 20:
        raise StandwiseError(
            f"With a radius of {radius:g} m, the plots' median basal area is only "
            f"{typical(basal_area):.3g} m²/ha. If {radius:g} m is the diameter of a plot of "
            f"{round(halved, -2):.0f} m², the radius is {radius / 2:g} m. {IF_RIGHT}"
        )

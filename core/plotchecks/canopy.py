"""The plots' values as a whole against the canopy that the lidar shows over them."""

from dataclasses import dataclass

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..plotcolumns import PredictorColumns
from ..recipe import COVER, HEIGHT
from ..tables.units import AREA, LENGTH, MASS, STEMS, VOLUME, Unit
from .stocking import IF_RIGHT, check_stocking, typical

TALL, CLOSED = 10.0, 0.6  # m of mean height, and a share of cover
_FEWEST = 5
# The median under tall canopy, over the cover and, but for basal area, the mean height: what is
# impossible, too little for a closed forest, and too much. Real forests have about 30 and 45.
_LIMITS = {VOLUME: (3.5, 11.5, 130.0), AREA: (5.0, 16.0, 160.0), MASS: (0.8, 0.8, 100.0)}


@dataclass(frozen=True)
class Canopy:
    """By plot."""

    top: Array  # m
    height: Array  # the mean, in m
    cover: Array  # from 0 to 1

    @classmethod
    def of(cls, measured: PredictorColumns, rows: Array) -> "Canopy | None":
        """None without our own metrics of height and cover."""
        heights, covers = (
            {
                recipe.metric: measured.table.numbers(name)[rows]
                for name, recipe in measured.recipes.items()
                if recipe.role == role
            }
            for role in (HEIGHT, COVER)
        )
        if not heights or not covers:
            return None
        top = np.fmax.reduce(list(heights.values()))
        known = [own for own in covers.values() if np.isfinite(own).all()] or [0 * top]
        return cls(top, heights.get("zmean", 0.6 * top), known[0] / 100)

    @property
    def bulk(self) -> Array:
        return np.nan_to_num(self.height * self.cover)


def check_amount(field: str, values: Array, unit: Unit, dimension: str, canopy: Canopy) -> None:
    """For the total of all trees."""
    tall = (canopy.height >= 0.8 * TALL) & (canopy.cover >= CLOSED / 2) & (values > 0)
    if dimension not in _LIMITS or tall.sum() < _FEWEST or (str(unit) and not unit.dimension):
        return
    impossible, little, much = _LIMITS[dimension]
    held = canopy.cover if dimension == AREA else canopy.bulk
    ratios = np.where(tall, values * unit.factor / np.where(tall, held, 1), np.nan)
    closed = tall & (canopy.height >= TALL) & (canopy.cover >= CLOSED)
    is_thin = closed.sum() >= _FEWEST and typical(ratios[closed]) < little
    found = (
        f"Under a canopy about {np.median(canopy.top[tall]):.0f} m tall, the plots' median {field} "
        f"is {typical(values[tall]):,.4g} {str(unit) or 'per hectare'}"
    )
    if typical(ratios) < impossible:
        slips = "It may be per plot, not per hectare, or in another unit (UNITS)."
    elif is_thin:
        slips = (
            "The plots' diameter may have been given as their radius, which makes it a quarter, "
            "or the trees' diameters may be in inches."
        )
    elif typical(ratios) > much:
        raise StandwiseError(
            f"{found}, which is far too much. It may be in another unit, such as ft³/ac (UNITS), "
            f"or come from girths, or from too small a plot size. {IF_RIGHT}"
        )
    else:
        return
    raise StandwiseError(f"{found}, which is far too little. {slips} {IF_RIGHT}")


def check_sizes(columns: dict[str, tuple[Array, Unit]], canopy: Canopy) -> None:
    """`columns` are our own, by their names."""
    tall = (canopy.height >= 0.8 * TALL) & (canopy.cover >= CLOSED / 2)
    if tall.sum() < _FEWEST:
        return
    metric = {name: values[tall] * unit.factor for name, (values, unit) in columns.items()}
    for name, (_, unit) in columns.items():
        times = typical(metric[name] / canopy.top[tall])
        if name.endswith("height") and unit.dimension == LENGTH and (times > 2 or times < 0.36):
            raise StandwiseError(
                f"{name}, read as {unit}, is {times:.2g} times the height of the canopy in the "
                f"lidar. Give its unit in UNITS, such as {name}=ft. {IF_RIGHT}"
            )
    if "basal_area" in metric and "qmd" in metric:
        heights = 0.85 * canopy.top[tall]
        check_stocking(metric["basal_area"], 100 * metric["qmd"], heights, "The tree list")
    if STEMS in metric and not 5 < (stems := typical(metric[STEMS]) or 0) < 50_000 and stems > 0:
        raise StandwiseError(
            f"Under tall canopy, the plots' median is {stems:,.0f} stems/ha. Check the plots' "
            f"size, which must be in metres or m². {IF_RIGHT}"
        )

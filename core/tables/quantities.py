"""What foresters measure: each quantity's label and unit, and the most that nature allows."""

import re
from dataclasses import dataclass

from . import Table
from .names import words_of
from .units import AREA, LENGTH, MASS, STEMS, VOLUME, Unit


@dataclass(frozen=True)
class Quantity:
    label: str
    unit: Unit
    highest: float  # in that unit, on one plot

    @property
    def is_size(self) -> bool:
        return not self.unit.land


# By the names of our own columns
QUANTITIES = {
    "stems": Quantity("Stems", Unit("stems", "ha"), 500_000),
    "basal_area": Quantity("Basal area", Unit("m²", "ha"), 1_000),
    "qmd": Quantity("Quadratic mean diameter", Unit("cm"), 1_200),
    "top_height": Quantity("Top height", Unit("m"), 130),
    "lorey_height": Quantity("Lorey's height", Unit("m"), 130),
    "volume": Quantity("Volume", Unit("m³", "ha"), 20_000),
}
# The same in metric units, for users' columns
HIGHEST = {VOLUME: 20_000.0, AREA: 1_000.0, MASS: 10_000.0, STEMS: 500_000.0, LENGTH: 130.0}
TREES_COUNTED, TREE_ROWS = "trees", "tree_rows"
ALL_IMPERIAL = "imperial"  # in UNITS, for these units
IMPERIAL = {VOLUME: "ft³/ac", AREA: "ft²/ac", STEMS: "stems/ac", "cm": "in", "m": "ft"}

# A name made of these words alone is that of all a plot's trees, not of a species or a product.
_TOTALS = {
    VOLUME: "v vol volume tvol volumen volym vorrat tilavuus vha gsv",
    AREA: "g ba basal basalarea gha grundfläche grundflaeche",
    MASS: "agb biomass biomasse",
    STEMS: "n stems stem nha tph tpa sph",
}
_NEUTRAL = "area total tot all live gross stem standing mean per ha hectare ac acre"
_NEUTRAL += " m m2 m3 m² m³ m2ha m3ha ft2 ft3 cuft t mg vfm"


def quantity_of(field: str, table: Table) -> Quantity | None:
    """For one of our own columns, in all or of a species."""
    key = "_".join(words_of(field))
    for name, quantity in QUANTITIES.items():
        if key == name:
            return quantity
        species = key.removeprefix(f"{name}_")
        if species != key and all(table.find(f"{n}_{species}") for n in ("stems", "basal_area")):
            label = f"{quantity.label} of {species.replace('_', ' ')}"
            return Quantity(label, quantity.unit, quantity.highest) if species != "in" else None
    return None


def total_dimension(field: str) -> str:
    """What a field seems to be the total of, by its name. It only chooses what is checked.

    >>> total_dimension("V_ha"), total_dimension("Total BA (m2/ha)"), total_dimension("v_spruce")
    ('volume', 'area', '')
    """
    words = set(re.findall(r"[^\W_]+", field.casefold()))
    for dimension, names in _TOTALS.items():
        if words & set(names.split()) and words <= {*names.split(), *_NEUTRAL.split()}:
            return dimension
    return ""


def titled(label: str, unit: object) -> str:
    return f"{label} ({unit})" if str(unit) else label

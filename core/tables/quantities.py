"""What foresters measure: each quantity's label and unit, and the most that nature allows."""

import re
from collections.abc import Collection, Iterable, Sequence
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
# Ours only where a table has all three. A user's own biomass could be in any unit.
CARBON_QUANTITIES = {
    "biomass": Quantity("Above-ground biomass", Unit("t", "ha"), 10_000),
    "carbon": Quantity("Carbon", Unit("t", "ha"), 5_000),
    "co2e": Quantity("CO₂ equivalent", Unit("t", "ha"), 20_000),
}
RESIDUE = "residue"  # the part of a stem that is in no product
# In the tree table
TREE_PLOT, TREE_SPECIES, TREE_GROUP, TREE_DBH = "plot_id", "species", "species_group", "dbh"
TREE_FIELDS = (TREE_PLOT, TREE_DBH, "stems", "basal_area")  # that every such table has
TREE_COLUMNS = {
    TREE_PLOT: "Plot",
    "row": "Row in the tree list",
    TREE_SPECIES: "Species",
    TREE_GROUP: "Species group",
    TREE_DBH: "Diameter (cm)",
    "height": "Height (m)",
    "height_measured": "Height was measured",
    "tree_volume": "Volume of one tree (m³)",
}
# The highest in metric units, for users' columns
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


def part_label(label: str, ending: str) -> str:
    return f"{label} of {ending.replace('_', ' ')}"


def quantity_of(field: str, table: Table) -> Quantity | None:
    """For one of our own columns: in all, of a species or a group, or of a product."""
    key = "_".join(words_of(field))
    if key in CARBON_QUANTITIES and all(map(table.find, CARBON_QUANTITIES)):
        return CARBON_QUANTITIES[key]
    for name, quantity in QUANTITIES.items():
        if key == name:
            return quantity
        part = key.removeprefix(f"{name}_")
        # Beside no total, stems_ac is per acre, and no species.
        if part in (key, "in") or (part in ("ac", "acre") and not table.find(name)):
            continue
        is_species = all(table.find(f"{n}_{part}") for n in ("stems", "basal_area"))
        if is_species or table.find(field) in products_among(list(table.columns)):
            return Quantity(part_label(quantity.label, part), quantity.unit, quantity.highest)
    return None


def products_among(fields: Sequence[str]) -> list[str]:
    """They stand after the volume, up to its residue."""
    names = ["_".join(words_of(field)) for field in fields]
    if not {"volume", f"volume_{RESIDUE}"} <= set(names):
        return []
    return list(fields[names.index("volume") + 1 : names.index(f"volume_{RESIDUE}") + 1])


def main_amount(quantities: Collection[str]) -> str:
    """That by which species and stands are compared."""
    return "volume" if "volume" in quantities else "basal_area"


def total_fields(fields: Iterable[str]) -> list[str]:
    """Those that hold all of a plot's trees. n is also the number of lidar returns."""
    return [field for field in fields if total_dimension(field) and field != "n"]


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

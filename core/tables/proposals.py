"""What a table and its fields seem to be, by their names. Dialogs propose it, and users decide."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..choices import DBH_UNITS, HEIGHT_UNITS
from .coordinates import coordinate_pairs
from .quantities import (
    CARBON_QUANTITIES,
    QUANTITIES,
    TREE_FIELDS,
    total_dimension,
    total_fields,
)
from .units import unit_in_name

# By parameter: its usual names without their unit, in lower case and with spaces between words
_FIELDS = {
    "DBH": r"dbh|d|dia|diam|diameter|diam[eè]tre|bhd|dap|d ?1 ?3|d130|lpm",
    "HEIGHT": r"height|h|ht|tree height|total height|h[oö]e?he|hauteur|altura|pituus",
    "SPECIES": r"species( code)?|spp?|spcd|sp code|baumart|essence|especie|puulaji",
    "PLOT_ID": r"(plot|placette|parcela|probefl[aä]e?che|koeala) ?(id|no|nr|name|number)?|plt cn",
    "RADIUS_FIELD": r"(plot )?radius|rayon|radio",
    "AZIMUTH": r"azimuth?( deg)?|bearing",
    "DISTANCE": r"dist|distance",
    "AGE": r"(stand )?age|alter",
    "RESPONSE": r"site ?index|si ?\d*",
    "LEVELS": r"compartment|cpt|block|property|owner|abteilung",
}
_SIZES = r"qmd|qmdbh|dg|d mean|mean dbh|(top|dominant|lorey|mean) height|hdom"
_OTHER_MEASURES = r"dens|density|trees|tree rows|age|(stems|basal area|volume) .+"
_LAYER_NAMES = {
    "PLOTS": r"plot|placette|parcela|probe|sample",
    "TREES": r"tree|stem|arbre|b[aä]e?um",
    "STANDS": r"stand|compartment|parcelle|bestand|best[aä]e?nde|rodal",
}


def _plain(name: str) -> str:
    words = re.findall(r"[^\W_]+", name.casefold())
    if unit := unit_in_name(name):
        words = words[: -1 - ("/" in unit)]
    return " ".join(words)


def field_for(parameter: str, fields: Sequence[str]) -> str:
    """
    >>> [field_for(name, ["Plot No", "DBH (mm)"]) for name in ("PLOT_ID", "DBH", "HEIGHT")]
    ['Plot No', 'DBH (mm)', '']
    """
    pattern = _FIELDS.get(parameter)
    if parameter == "RADIUS_FIELD":  # It must be in metres.
        fields = [name for name in fields if unit_in_name(name) in ("", "m")]
    return next((name for name in fields if pattern and re.fullmatch(pattern, _plain(name))), "")


def _coordinates(fields: Sequence[str]) -> set[str]:
    return {name for pair in coordinate_pairs(fields) for name in (pair.x, pair.y)}


def amounts_in(fields: Sequence[str]) -> list[str]:
    """Volume comes first, since maps and reports lead with the first."""
    found = [name for name in total_fields(fields) if name not in _coordinates(fields)]
    return sorted(found, key=lambda name: total_dimension(name) != "volume")


def sizes_in(fields: Sequence[str]) -> list[str]:
    """qmd_in beside qmd is a field that Compile plots renamed, and is not in inches."""
    own = (name for name in fields if not (name.endswith("_in") and name[:-3] in fields))
    return [name for name in own if re.fullmatch(_SIZES, _plain(name))]


def units_in(fields: Sequence[str]) -> str:
    """For UNITS."""
    named = ((name, unit_in_name(name)) for name in fields if not re.search("[,;:=]", name))
    return ", ".join(f"{name}={unit}" for name, unit in named if unit)


def field_measurements(fields: Sequence[str]) -> list[str]:
    """Those that no raster has: what the crew measured, and the plots' names and places."""
    known = {*amounts_in(fields), *sizes_in(fields), *QUANTITIES, *CARBON_QUANTITIES, "fid"}
    known |= _coordinates(fields)
    known |= {field_for(parameter, fields) for parameter in ("PLOT_ID", "RADIUS_FIELD")}
    own = {name: name.removesuffix("_in") for name in fields}  # as Compile plots renames them
    known |= {name for name in fields if re.fullmatch(_OTHER_MEASURES, _plain(own[name]))}
    return [name for name in fields if {name, own[name]} & known]


def tree_settings(fields: Sequence[str], stated_units: Mapping[str, str]) -> dict[str, Any]:
    found = {name: field_for(name, fields) for name in ("DBH", "HEIGHT", "SPECIES")}
    for name, units in (("DBH", DBH_UNITS), ("HEIGHT", HEIGHT_UNITS)):
        unit = stated_units.get(found[name]) or unit_in_name(found[name])
        found[f"{name}_UNIT"] = unit if unit in units else next(iter(units))
    return found | {"TREE_PLOT_ID": field_for("PLOT_ID", fields)}


def fit_as(role: str, name: str, fields: Collection[str], shape: str) -> int:
    """How well a layer suits a parameter; 0 if not at all. `shape` is point, polygon or empty."""
    names, lowered = list(fields), {field.casefold() for field in fields}
    is_named = bool(re.search(_LAYER_NAMES.get(role, "$^"), name.casefold()))
    is_tree_table = set(TREE_FIELDS) <= lowered
    has_trees = bool(field_for("DBH", names)) and not amounts_in(names)
    is_placed = shape == "point" or bool(coordinate_pairs(names))
    if role == "PLOTS":
        is_plots = is_placed or (shape == "polygon" and is_named)
        hints = is_named + bool(amounts_in(names)) + bool(field_for("PLOT_ID", names))
        return (1 + hints) * (is_plots and not has_trees and not is_tree_table)
    if role == "STANDS":
        is_other = (
            re.search(_LAYER_NAMES["PLOTS"] + "|mask", name.casefold()) or "pulses_m2" in lowered
        )
        return (1 + 2 * is_named + ("net_ha" not in lowered)) * (
            shape == "polygon" and not is_other
        )
    if role == "TREES":
        return has_trees * (1 + is_named)
    required = {
        "SPECIES_GROUPS": ({"species"}, {"group", "density"}),
        "PRODUCTS": ({"name", "length"}, {"top"}),
        "COEFFICIENT_TABLE": ({"species"}, {"f", "b0", "c1"}),
    }
    every, some = required.get(role, (set(), set()))
    return int(every <= lowered and bool(some & lowered) and not shape and not has_trees)

"""Stem volumes in m³, from diameters in cm and heights in m."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...tables import Table
from ...tables.names import ANY_SPECIES, species_key

COEFFICIENT_NAMES = {
    "form-factor": ("f",),
    "schumacher-hall": ("b0", "b1", "b2"),
    "tariff": ("c1", "c2", "c3"),
}
# Single-tree tariff equations of the Woodland Carbon Code's assessment protocol (2018)
TARIFFS = {
    ("sitka spruce", "ss"): (8.292030, 1.771173, -0.416509),
    ("norway spruce", "ns"): (9.939311, 1.985697, -0.650625),
    ("lodgepole pine", "lp"): (8.855292, 1.951643, -0.689619),
    ("scots pine", "sp"): (9.817387, 1.177486, -0.114174),
    ("european larch", "el"): (5.562167, 1.908473, -0.426567),
    ("japanese larch", "jl"): (8.478127, 1.788768, -0.449816),
    ("douglas fir", "df"): (10.397480, 1.477313, -0.325653),
}


def basal_areas(dbh: Array) -> Array:
    return np.pi * (dbh / 200) ** 2


@dataclass(frozen=True)
class Equation:
    coefficients: Sequence[float]
    source: str  # for the report


def equations_by_species(
    method: str, species: Sequence[str], table: Table | None, for_all: Sequence[float]
) -> dict[str, Equation | None]:
    """From the table, else `for_all`, else the known tariffs. `species` are all in the list."""
    names = COEFFICIENT_NAMES[method]
    if for_all and len(for_all) != len(names):
        raise StandwiseError(f"The volume method {method} takes the coefficients {listing(names)}.")
    known = {ANY_SPECIES: Equation(for_all, "COEFFICIENTS")} if for_all else {}
    if method == "tariff" and not for_all:
        known = {
            species_key(name): Equation(values, f"built in, for {spellings[0]}")
            for spellings, values in TARIFFS.items()
            for name in spellings
        }
    rows = _rows_of(table, names) if table else {}
    if method == "tariff":  # A row for SS replaces the built-in Sitka spruce too.
        for spellings in TARIFFS:
            given = next(
                (rows[species_key(name)] for name in spellings if species_key(name) in rows), None
            )
            known |= {species_key(name): given for name in spellings if given}
    known |= rows
    if not known:
        raise StandwiseError(
            f"The volume method {method} needs {listing(names)}: in COEFFICIENTS, or by species "
            "in COEFFICIENT_TABLE."
        )
    found = {name: known.get(species_key(name), known.get(ANY_SPECIES)) for name in species}
    idle = [key for key, row in rows.items() if key != ANY_SPECIES and row not in found.values()]
    others = [f"'{name}'" for name in species if species_key(name) not in known]
    if table and idle and others and ANY_SPECIES in known:
        unused = [f"'{label}'" for label in table.texts("species") if species_key(label) in idle]
        raise StandwiseError(
            f"In {table.name}, no tree has the species {listing(unused)}, while {listing(others)} "
            f"would get the equation for all others ({ANY_SPECIES}). Spell the species as the tree "
            "list does, and give SPECIES. If they are other species, remove the rows without trees."
        )
    return found


def _rows_of(table: Table, names: Sequence[str]) -> dict[str, Equation]:
    values, labels = np.column_stack(list(map(table.numbers, names))), table.texts("species")
    keys = list(map(species_key, labels))
    repeats = np.array([key in keys[:row] for row, key in enumerate(keys)], bool)
    table.refuse(np.isnan(values).any(axis=1), "a coefficient is missing")
    table.refuse(repeats, "a species is listed twice")
    rows = zip(keys, labels, values.tolist(), strict=True)
    return {key: Equation(own, f"{table.name}, '{label}'") for key, label, own in rows}


def volumes(
    method: str, coefficients: Array, dbh: Array, height: Array, measured: Array, stands: Array
) -> Array:
    """For tariffs, `measured` marks the sample trees, and `stands` those that share a tariff."""
    if method == "form-factor":
        return coefficients[0] * basal_areas(dbh) * height
    first, second, third = coefficients
    if method == "schumacher-hall":
        return np.exp(first + second * np.log(dbh) + third * np.log(height))
    own = np.floor(first + second * height + third * dbh + 0.5)
    # A stand without sample trees of a species goes by the heights filled in for it.
    counted = measured | (np.bincount(stands, measured)[stands] == 0)
    tariff = np.floor(
        np.bincount(stands, own * counted) / np.maximum(np.bincount(stands, counted), 1)
    )[stands]
    slope = 0.315049301 * (tariff - 0.138763302)
    return np.maximum(0.0360541 * tariff - 0.118288 * slope + slope * basal_areas(dbh), 0)

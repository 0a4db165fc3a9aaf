"""The user's named equations: a row for each name and species."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...tables import Table
from ...tables.names import ending_of
from ...tables.units import MASS, VOLUME, Unit
from ..treechecks import CountedTrees
from .formulas import evaluate
from .species import SpeciesList

FIELDS = ("name", "unit", "equation")
_METRIC = {VOLUME: "m³", MASS: "t"}
_DIMENSIONS = {"volume": VOLUME, "biomass": MASS}
_ROUGH_UNITS = ("cords", "bd ft", "MBF")  # which have no exact size in m³


@dataclass(frozen=True)
class NamedEquation:
    name: str
    unit: str
    values: Array  # by tree


def equation_names(table: Table | None) -> list[str]:
    return list(dict.fromkeys(map(ending_of, table.texts("name")))) if table else []


def apply_equations(
    table: Table, species: SpeciesList, trees: CountedTrees, variables: Mapping[str, Array]
) -> list[NamedEquation]:
    """In the table's order, so that an equation can use those above it."""
    table.require_rows()
    names, ranks = np.array(list(map(ending_of, table.texts("name")))), species.named_in(table)
    table.refuse(~np.array([n.isidentifier() for n in names]), "the name must start with a letter")
    units = list(map(Unit.of, table.texts("unit")))
    is_known = np.array([unit.dimension in _METRIC and not unit.land for unit in units])
    table.refuse(
        ~is_known, "the unit is unknown", "Give that of one tree, such as m3, ft3, kg or t."
    )
    found: list[NamedEquation] = []
    for name in equation_names(table):
        rows = np.flatnonzero(names == name)
        unit = _common_unit(table, name, [units[row] for row in rows])
        known = dict(variables) | {each.name: each.values for each in found}
        values = np.zeros(len(trees.dbh))
        row_of_tree = _row_by_species(table, name, rows, ranks, species)[trees.species]
        for row in np.unique(row_of_tree).tolist():
            own = row_of_tree == row
            factor = units[row].factor / Unit.of(unit).factor
            values[own] = factor * _evaluated(table, row, {k: v[own] for k, v in known.items()})
        problem = f"the equation {name} in {table.name} gives a negative number or none"
        trees.refuse(~((values >= 0) & np.isfinite(values)), problem, False)
        found.append(NamedEquation(name, unit, values))
    return found


def _common_unit(table: Table, name: str, units: list[Unit]) -> str:
    kept = {u.measure if u.measure in _ROUGH_UNITS else _METRIC[u.dimension] for u in units}
    if len(kept) > 1 or (name in _DIMENSIONS and kept != {_METRIC[_DIMENSIONS[name]]}):
        given = listing(dict.fromkeys(map(str, units)))
        raise StandwiseError(f"In {table.name}, {name} cannot be in {given}.")
    return kept.pop()


def _row_by_species(
    table: Table, name: str, rows: Array, ranks: Array, species: SpeciesList
) -> Array:
    """A species' own row, else its group's, else the one for all."""
    best = ranks[rows].max(axis=0)
    for wrong, problem in (
        (best == 0, "has no row"),
        ((ranks[rows] == best).sum(axis=0) > 1, "has more than one row"),
    ):
        if wrong.any():
            raise StandwiseError(
                f"In {table.name}, the equation {name} {problem} for the species "
                f"{listing(f'{own!r}' for own in np.array(species.names)[wrong].tolist())}. Give "
                "one for each species or group. A row with * serves all others."
            )
    return rows[ranks[rows].argmax(axis=0)]


def _evaluated(table: Table, row: int, variables: dict[str, Array]) -> Array:
    """The table's other fields are coefficients."""
    text = table.texts("equation")[row]
    for word in set(re.findall(r"[^\W\d]\w*", text.casefold())) - variables.keys():
        if field := table.find(word):
            variables[word] = table.numbers(field)[row]
            if np.isnan(variables[word]):
                raise StandwiseError(
                    f"In {table.name}, the coefficient {field} is missing: {table.where([row])}."
                )
    try:
        return evaluate(text, variables)
    except ValueError as error:
        raise StandwiseError(
            f"In {table.name}, the equation in {table.where([row])} cannot be used: {error}."
        ) from error

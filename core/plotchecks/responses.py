"""The responses' units, and their values against what nature allows."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..models.plots import Observed
from ..tables import Table
from ..tables.names import words_of
from ..tables.quantities import (
    ALL_IMPERIAL,
    HIGHEST,
    IMPERIAL,
    quantity_of,
    total_dimension,
    total_fields,
)
from ..tables.units import LENGTH, Unit, is_unit, unit_in_name

_SMALL_CODES = (-1, -9)
_IMPERIAL_WORDS = {"ac", "acre", "tpa", "ft3", "ft2", "cuft", "sqft", "bf", "mbf"}


def unit_of(field: str, table: Table, declared: Mapping[str, str]) -> Unit:
    """As UNITS gives it, or the table under or in its header, or as it is for our own columns."""
    given = {table.field(name): unit for name, unit in declared.items() if name}
    in_name = re.search(r"[(\[](.+)[)\]]$", field.strip())
    stated = given.get(field) or table.units.get(field)
    if stated or (in_name and is_unit(in_name[1])):
        return Unit.of(stated or (in_name[1] if in_name else ""))
    quantity = quantity_of(field, table)
    if declared.get("") == ALL_IMPERIAL:
        kind = total_dimension(field)
        if quantity:
            kind = quantity.unit.measure if quantity.is_size else quantity.unit.dimension
        if kind not in IMPERIAL:
            raise StandwiseError(f"Give the unit of {field} in UNITS, such as {field}=tons/ac.")
        return Unit.of(IMPERIAL[kind])
    return quantity.unit if quantity else Unit("")


def checked_response(
    table: Table,
    field: str,
    is_size: bool,
    declared: Mapping[str, str],
    used: Array,
    vouched: Array,
) -> Observed:
    unit, quantity = unit_of(field, table, declared), quantity_of(field, table)
    named = Unit.of(unit_in_name(field))
    # Other endings could mean something else, as in qmd_in, or in a volume_m3 that is per hectare.
    if not str(unit) and (named.measure in ("m", "cm", "mm") if is_size else named.land == "ha"):
        unit = named
    _check_kind(field, is_size, unit)
    values = table.measurements(field, used & ~(vouched & (table.numbers(field) > 0)))
    negative = used & (values < 0)
    is_coded = np.isin(values[negative], _SMALL_CODES).all() and 4 * negative.sum() < used.sum()
    if quantity or is_coded or (total_dimension(field) and not (values[negative] % 1).any()):
        advice = "If that stands for a missing value, empty those cells."
        table.refuse(negative, f"{field} is negative, down to {np.nanmin([*values, 0]):g}", advice)
    highest = HIGHEST.get(unit.dimension, np.inf) / unit.factor
    if quantity and quantity.unit.dimension == unit.dimension:
        highest = quantity.highest * quantity.unit.factor / unit.factor
    elif quantity and unit.dimension:
        raise StandwiseError(f"{field} is {quantity.label.lower()}, and cannot be in {unit}.")
    table.refuse(
        used & ~vouched & (values > highest),
        f"{field} is above {highest:,.0f} {unit}, which no forest has",
        "If it has another unit, give that in UNITS.",
    )
    observed = Observed(field, is_size, values, str(unit), quantity.label if quantity else "")
    if not is_size:
        return observed
    # Many programs write 0 as the diameter or the height of no trees.
    is_none = treeless(table) if unit.dimension != LENGTH else True
    return replace(observed, values=np.where((values == 0) & is_none, np.nan, values))


def _check_kind(field: str, is_size: bool, unit: Unit) -> None:
    if is_size and unit.land:
        raise StandwiseError(
            f"{field} is an amount ({unit}), so it belongs in RESPONSES. SIZES is for diameters "
            "and heights."
        )
    if not is_size and unit.dimension == LENGTH:
        raise StandwiseError(
            f"{field} is a size of the trees ({unit}), so it belongs in SIZES. RESPONSES is for "
            "amounts per hectare."
        )
    if not is_size and unit.dimension and not unit.land:
        raise StandwiseError(
            f"{field} is in {unit}, but an amount must be per hectare or per acre. If it is per "
            f"plot, divide it by the plot's area. If not, give {field}={unit}/ha in UNITS."
        )
    if not is_size and not str(unit) and _IMPERIAL_WORDS.intersection(words_of(field)):
        raise StandwiseError(
            f"{field} seems to be in imperial units, and its totals would be wrong. Give its unit "
            f"in UNITS, such as {field}=ft3/ac."
        )


def totals_in(table: Table) -> dict[str, Array]:
    """The numbers of the fields that hold all of a plot's trees."""
    fields = total_fields(table.columns)
    return {f: values for f in fields if (values := table.numbers_if_any(f)) is not None}


def treeless(table: Table) -> Array:
    totals = totals_in(table).values()
    return np.all([values == 0 for values in totals], axis=0) & np.full(table.rows, bool(totals))

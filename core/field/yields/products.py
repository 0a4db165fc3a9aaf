"""Cuts each stem into logs, along a taper curve that keeps its volume.

At the height h, the diameter is dbh × ((H − h) / (H − 1.3))^(b / 2). Each tree has the b with which
the stem from the stump to the tip holds its volume.
"""

from dataclasses import dataclass

import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...tables import Table
from ...tables.names import ending_of, words_of
from ...tables.quantities import RESIDUE
from ...tables.units import LENGTH, Unit, is_unit
from ..heights import BREAST_HEIGHT
from .species import SpeciesList
from .volumes import basal_areas

FIELDS = ("name", "top", "length")
_FULLEST, _SLIMMEST = 0.2, 5.0  # b is 1 for a paraboloid, and 2 for a cone.
_SLACK = 1e-9


@dataclass(frozen=True)
class Product:
    name: str
    top: float  # the least diameter at a log's small end (cm)
    length: float  # of a log (m); 0 for any length
    species: Array  # a flag for each


def read_products(table: Table, species: SpeciesList) -> list[Product]:
    table.require_rows()
    names = np.array(list(map(ending_of, table.texts("name"))))
    table.refuse(names == "", "the name is empty")
    table.refuse(names == RESIDUE, f"{RESIDUE} is what no product takes", "Remove that row.")
    tops, lengths = _lengths(table, "top", "cm"), np.nan_to_num(_lengths(table, "length", "m"))
    table.refuse(~((tops >= 0) & (tops <= 100)), "top must be a diameter from 0 to 100 cm")
    table.refuse((tops > 0) & (tops < 1), "top seems to be in metres", "Give it in cm.")
    is_odd = (lengths != 0) & ~((lengths >= 0.3) & (lengths <= 30))
    table.refuse(is_odd, "length must be from 0.3 to 30 m, or empty for any length")
    flags = species.named_in(table) > 0
    return [
        Product(*row)
        for row in zip(names.tolist(), tops.tolist(), lengths.tolist(), flags, strict=True)
    ]


def _lengths(table: Table, name: str, usual: str) -> Array:
    """In the usual unit, from one that the header or a row of units may give."""
    spelt = (
        f
        for f in table.columns
        if words_of(f)[:1] == (name,) and is_unit(" ".join(words_of(f)[1:]))
    )
    field = table.find(name) or next(spelt, None) or table.field(name)
    unit = Unit.of(table.units.get(field) or " ".join(words_of(field)[1:]) or usual)
    if unit.dimension != LENGTH:
        raise StandwiseError(f"In {table.name}, {field} cannot be in {unit}.")
    return table.numbers(field) * (unit.factor / Unit.of(usual).factor)


def _exponents(dbh: Array, height: Array, volume: Array, stump: float) -> Array:
    """By bisection. The volume is basal area × length × r^b / (b + 1), which falls with b."""
    length = height - stump
    ratio, form = length / (height - BREAST_HEIGHT), volume / (basal_areas(dbh) * length)
    low = np.full(len(dbh), _FULLEST)
    high = np.clip(1 / np.log(np.maximum(ratio, 1.01)) - 1, _FULLEST, _SLIMMEST)
    for _ in range(45):
        middle = (low + high) / 2
        is_too_full = ratio**middle / (middle + 1) > form
        low, high = np.where(is_too_full, middle, low), np.where(is_too_full, high, middle)
    return (low + high) / 2


def cut(
    products: list[Product], species: Array, dbh: Array, height: Array, volume: Array, stump: float
) -> dict[str, Array]:
    """Each tree's volume by product, and last its residue. Products take their logs in turn."""
    height = np.maximum(height, max(BREAST_HEIGHT, stump) + 0.01)
    exponent, length = _exponents(dbh, height, volume, stump), height - stump
    left = length.copy()  # the stem above the last log

    def volume_of(top: Array) -> Array:
        return volume * (top / length) ** (exponent + 1)

    volumes: dict[str, Array] = {}
    for product in products:
        too_thin = (height - BREAST_HEIGHT) * (product.top / dbh) ** (2 / exponent)
        usable = np.maximum(left - too_thin, 0) * product.species[species]
        if product.length:
            usable = np.floor(usable / product.length + _SLACK) * product.length
        above = np.maximum(left - usable, 0)
        volumes[product.name] = volumes.get(product.name, 0) + volume_of(left) - volume_of(above)
        left = above
    return volumes | {RESIDUE: volume_of(left)}

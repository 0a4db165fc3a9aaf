"""Stem volumes in m³, from diameters in cm and heights in m."""

from collections.abc import Sequence

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..tables import Table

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
ANY_SPECIES = "*"


def basal_areas(dbh: Array) -> Array:
    return np.pi * (dbh / 200) ** 2


def coefficients_by_tree(
    method: str, species: Sequence[str], rows: Array, table: Table | None, for_all: Sequence[float]
) -> Array:
    """Of shape (coefficients, trees): from the table, else `for_all`, else the known tariffs."""
    names = COEFFICIENT_NAMES[method]
    if for_all and len(for_all) != len(names):
        raise StandwiseError(f"The volume method {method} takes the coefficients {listing(names)}.")
    known: dict[str, Sequence[float]] = {ANY_SPECIES: for_all} if for_all else {}
    if method == "tariff" and not for_all:
        known = {name: values for spellings, values in TARIFFS.items() for name in spellings}
    if table:
        values = np.column_stack([table.numbers(name) for name in names])
        labels = [label.casefold() for label in table.texts("species")]
        flawed = [
            n + 1
            for n, label in enumerate(labels)
            if np.isnan(values[n]).any() or label in labels[:n]
        ]
        if flawed:
            raise StandwiseError(
                f"In {table.name}, rows {listing(flawed)} lack a coefficient or repeat a species."
            )
        known |= dict(zip(labels, values.tolist(), strict=True))
    if not known:
        raise StandwiseError(
            f"The volume method {method} needs {listing(names)}: in COEFFICIENTS, or by species "
            "in COEFFICIENT_TABLE."
        )
    found = [known.get(name.casefold(), known.get(ANY_SPECIES)) for name in species]
    first_rows = {
        name: row + 1
        for name, row, v in zip(species[::-1], rows[::-1], found[::-1], strict=True)
        if v is None
    }
    if first_rows:
        raise StandwiseError(
            "There are no volume coefficients for the species "
            + listing(f"'{name}' (row {row})" for name, row in sorted(first_rows.items()))
            + f". Add them to COEFFICIENT_TABLE, or a row for {ANY_SPECIES} to serve all others."
        )
    return np.array(found, float).reshape(-1, len(names)).T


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

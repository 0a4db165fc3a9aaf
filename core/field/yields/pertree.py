"""What each tree yields: its volume, logs, biomass and carbon, and the user's own equations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...tables import Table
from ...tables.names import ANY_SPECIES
from ...tables.quantities import (
    CARBON_QUANTITIES,
    QUANTITIES,
    TREE_COLUMNS,
    TREE_ROWS,
    TREES_COUNTED,
)
from ..expansion import PlotDesign
from ..heights import Heights
from ..treechecks import CountedTrees
from .carbon import FACTORS, Factor, carbon_of_trees
from .equations import apply_equations, equation_names
from .products import Product, cut, read_products
from .species import SpeciesList
from .volumes import Equation, basal_areas, equations_by_species, volumes


@dataclass(frozen=True)
class VolumeRule:
    method: str = "none"
    coefficients: Sequence[float] = ()
    table: Table | None = None
    expression: Callable[[Array, Array, Array], Array] | None = None  # of rows, dbh and heights


@dataclass(frozen=True)
class YieldRules:
    volume: VolumeRule = field(default_factory=VolumeRule)
    species: Table | None = None
    equations: Table | None = None
    products: Table | None = None
    stump: float = 0.2  # m
    factors: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(FACTORS))


@dataclass(frozen=True)
class Yields:
    amounts: dict[str, Array]  # of each tree, by the name of the column; the volume is first
    units: dict[str, str]  # of the user's equations
    volume_equations: dict[str, Equation]  # by species, as spelt
    products: list[Product]
    factors: dict[str, Factor]


def tree_yields(
    rules: YieldRules,
    trees: CountedTrees,
    species: SpeciesList,
    labels: Array,
    heights: Heights | None,
    design: PlotDesign,
) -> Yields:
    """`labels` are the species of all rows."""
    _check_names(rules)
    volume, by_species = _volumes(rules.volume, trees, labels, heights, design)
    known = {"dbh": trees.dbh, "basal_area": basal_areas(trees.dbh)}
    known |= {"height": heights.values} if heights else {}
    known |= {} if volume is None else {"volume": volume}
    named = apply_equations(rules.equations, species, trees, known) if rules.equations else []
    own = {equation.name: equation.values for equation in named}
    volume, biomass = own.pop("volume", volume), own.pop("biomass", None)
    cylinders = float(basal_areas(trees.dbh) @ (heights.values if heights else 0.8 * trees.dbh))
    amounts, products = {}, []
    if volume is not None:
        _check_size(volume.sum() / cylinders, "volumes are {:.3g} times those of", "m³")
        amounts["volume"] = volume
    if biomass is not None:
        _check_size(biomass.sum() / cylinders, "biomass is {:.3g} t for each m³ of", "its unit")
    if rules.products:
        if volume is None or heights is None:
            raise StandwiseError(
                "PRODUCTS needs each tree's volume and height. Give VOLUME and HEIGHT."
            )
        products = read_products(rules.products, species)
        logs = cut(products, trees.species, trees.dbh, heights.values, volume, rules.stump)
        amounts |= {f"volume_{name}": values for name, values in logs.items()}
    carbon, factors = carbon_of_trees(rules.factors, species, trees.species, volume, biomass)
    if twice := own.keys() & amounts.keys():
        raise StandwiseError(f"{listing(twice)} is both an equation and a product. Rename one.")
    units = {equation.name: equation.unit for equation in named if equation.name in own}
    return Yields(amounts | carbon | own, units, by_species, products, factors)


def _check_names(rules: YieldRules) -> None:
    ours = {*QUANTITIES, *CARBON_QUANTITIES, *TREE_COLUMNS, TREE_ROWS, TREES_COUNTED, "fid"}
    free = {"biomass", "volume" if rules.volume.method == "none" else ""}
    if taken := [name for name in equation_names(rules.equations) if name in ours - free]:
        raise StandwiseError(
            f"EQUATIONS has the name {listing(taken)}, which Compile plots already uses. Rename it."
        )


def _check_size(ratio: float, problem: str, unit: str) -> None:
    if not 0.03 <= ratio <= 3:
        raise StandwiseError(
            f"The {problem.format(ratio)} cylinders as thick and tall as the trees. The equation "
            f"must give {unit} from diameters in cm and heights in m."
        )


def _volumes(
    rule: VolumeRule,
    trees: CountedTrees,
    labels: Array,
    heights: Heights | None,
    design: PlotDesign,
) -> tuple[Array | None, dict[str, Equation]]:
    """`labels` are the species of all rows."""
    dbh, equations = trees.dbh, {}
    if rule.expression:
        volume = rule.expression(trees.rows, dbh, heights.values if heights else trees.height)
    elif rule.method == "none":
        return None, {}
    elif heights is None:
        raise StandwiseError(f"The volume method {rule.method} needs the field of tree heights.")
    else:
        every = np.unique(labels).tolist()
        found = equations_by_species(rule.method, every, rule.table, rule.coefficients)
        names, first, each = np.unique(labels[trees.rows], True, True)
        equations = {name: equation for name in names.tolist() if (equation := found[name])}
        if len(equations) < len(names):
            lacking = (
                f"'{name}' in {trees.source.table.where([row])}"
                for name, row in zip(names.tolist(), trees.rows[first].tolist(), strict=True)
                if name not in equations
            )
            raise StandwiseError(
                f"There are no volume coefficients for the species {listing(lacking)}. Add them to "
                f"COEFFICIENT_TABLE, or a row for {ANY_SPECIES} to serve all others."
            )
        coefficients = np.array([own.coefficients for own in equations.values()], float)[each].T
        stands = np.unique(design.table.texts(design.stand or design.id), return_inverse=True)[1]
        together = stands[trees.plot] * (trees.species.max() + 1) + trees.species
        together = np.unique(together, return_inverse=True)[1]
        measured = np.isfinite(trees.height) & ~heights.is_broken
        volume = volumes(rule.method, coefficients, dbh, heights.values, measured, together)
    trees.refuse(~((volume >= 0) & np.isfinite(volume)), "the volume is empty or negative", False)
    return volume, equations

"""Above-ground biomass, carbon and CO₂ equivalent of each tree, in tonnes."""

from dataclasses import astuple, dataclass

import numpy as np

from ...basics import allowed
from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from .species import SpeciesList

CO2_PER_CARBON = 44 / 12  # their molar masses
# The least and the most, the default, and its source
FACTORS = {
    "density": (0.1, 1.4, np.nan, ""),
    "expansion": (
        *astuple(allowed.BIOMASS_EXPANSION),
        1.3,
        "IPCC Good Practice Guidance for LULUCF (2003), table 3A.1.10, temperate conifers",
    ),
    "carbon_fraction": (
        *astuple(allowed.CARBON_FRACTION),
        0.47,
        "IPCC Guidelines (2006), volume 4, table 4.3",
    ),
}
PARAMETERS = {
    "density": "DENSITY",
    "expansion": "BIOMASS_EXPANSION",
    "carbon_fraction": "CARBON_FRACTION",
}
# Density in kg/m³ and carbon in percent cannot be taken for anything else.
_OTHER_SCALES = {"density": 1000, "carbon_fraction": 100}


@dataclass(frozen=True)
class Factor:
    values: Array  # by species
    sources: list[str]


def factor_of(name: str, for_all: float | None, species: SpeciesList) -> Factor:
    """From the species' own row, else the parameter, else the default."""
    low, high, default, source = FACTORS[name]
    own = species.table.numbers(name) if species.table else np.full(len(species.names), np.nan)
    values = np.where(np.isnan(own), default if for_all is None else for_all, own)
    values = np.where(values > 10 * high, values / _OTHER_SCALES.get(name, 1), values)
    if (wrong := (values < low) | (values > high)).any():
        raise StandwiseError(
            f"The {name} of {listing(np.array(species.names)[wrong]) or 'the trees'} is "
            f"{values[wrong][0]:g}. It must be from {low:g} to {high:g}."
        )
    otherwise = source if for_all is None else PARAMETERS[name]
    table = species.table.table.name if species.table else ""
    return Factor(values, [otherwise if np.isnan(value) else table for value in own])


def carbon_of_trees(
    given: dict[str, float | None],
    species: SpeciesList,
    codes: Array,
    volume: Array | None,
    biomass: Array | None,
) -> tuple[dict[str, Array], dict[str, Factor]]:
    """Nothing, unless there is a density or the user's own `biomass`. Also the factors used."""
    factors = {name: factor_of(name, given[name], species) for name in FACTORS}
    density = factors["density"].values
    if biomass is not None:
        factors = {"carbon_fraction": factors["carbon_fraction"]}
    elif np.isnan(density).all() and not any(given.values()):
        return {}, {}
    elif np.isnan(density).any():
        lacking = listing(f"'{n}'" for n in np.array(species.names)[np.isnan(density)] if n)
        raise StandwiseError(
            f"Biomass needs the wood density of {lacking or 'the trees'}. Give it as DENSITY, or "
            "in the field density of SPECIES_GROUPS."
        )
    elif volume is None:
        raise StandwiseError("Biomass from a density needs the trees' volume. Choose a VOLUME.")
    else:
        biomass = volume * (density * factors["expansion"].values)[codes]
    carbon = biomass * factors["carbon_fraction"].values[codes]
    return {"biomass": biomass, "carbon": carbon, "co2e": carbon * CO2_PER_CARBON}, factors

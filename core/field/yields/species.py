"""The user's table of species: their groups, and the figures for their biomass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import StandwiseError, listing
from ...geo.arrays import Array
from ...runtime.run import Run
from ...tables import Table
from ...tables.names import ANY_SPECIES, species_key


@dataclass(frozen=True)
class SpeciesTable:
    table: Table
    rows: Array  # of each species of the tree list

    @classmethod
    def of(cls, table: Table, species: Sequence[str], run: Run) -> "SpeciesTable":
        table.require_rows()
        keys = list(map(species_key, table.texts("species")))
        table.refuse(
            np.array([k in keys[:row] for row, k in enumerate(keys)]), "a species is listed twice"
        )
        rows = {key: row for row, key in enumerate(keys)}
        others = [f"'{name}'" for name in species if species_key(name) not in rows]
        if others and ANY_SPECIES not in rows:
            raise StandwiseError(
                f"{table.name} has no row for the species {listing(others, 30)}. Add them, or a "
                f"row for {ANY_SPECIES} to serve all others."
            )
        if len(others) == len(species) and len(rows) > 1:
            raise StandwiseError(
                f"{table.name} names none of the trees' species, which are {listing(others)}. "
                "Spell them as the tree list does, and give SPECIES."
            )
        if others:
            run.note(
                "trees", f"In {table.name}, the row {ANY_SPECIES} serves {listing(others, 30)}."
            )
        return cls(
            table, np.array([rows.get(species_key(n), rows.get(ANY_SPECIES)) for n in species])
        )

    def groups(self) -> list[str]:
        """By species; none without the field."""
        if not self.table.find("group"):
            return []
        texts = np.array(self.table.texts("group"))
        is_used = np.isin(np.arange(len(texts)), self.rows)
        self.table.refuse(
            is_used & (np.array(list(map(species_key, texts))) == ""), "the group is empty"
        )
        spelt = {species_key(text): text for text in reversed(texts.tolist())}
        return [spelt[species_key(text)] for text in texts[self.rows]]

    def numbers(self, field: str) -> Array:
        """By species; NaN where there is none."""
        if not self.table.find(field):
            return np.full(len(self.rows), np.nan)
        return self.table.numbers(field)[self.rows]

    def known_names(self) -> set[str]:
        fields = filter(self.table.find, ("species", "group"))
        return {species_key(text) for field in fields for text in self.table.texts(field)}


@dataclass(frozen=True)
class SpeciesList:
    """The species of the tree list, for tables whose rows name species or groups."""

    names: Sequence[str]
    table: SpeciesTable | None = None

    @property
    def groups(self) -> list[str]:
        return self.table.groups() if self.table else []

    def named_in(self, table: Table) -> Array:
        """Of shape (rows, species): 3 where a row names the species, 2 its group, 1 all, else 0."""
        own = np.array(list(map(species_key, self.names)))
        groups = np.array(list(map(species_key, self.groups or self.names)))
        known = {*own, *groups, ANY_SPECIES, *(self.table.known_names() if self.table else ())}
        cells = table.texts("species") if table.find("species") else [""] * table.rows
        ranks = np.zeros((table.rows, len(own)), np.int64)
        for row, cell in enumerate(cells):
            words = [cell] if species_key(cell) in known else re.split("[,;]", cell)
            words = [word for word in words if word.strip()] or [ANY_SPECIES]
            if unknown := [f"'{word.strip()}'" for word in words if species_key(word) not in known]:
                raise StandwiseError(
                    f"In {table.name}, {table.where([row])} names the unknown species "
                    f"{listing(unknown)}. The trees have "
                    f"{listing(filter(None, self.names), 30) or 'no SPECIES'}. Spell it as they "
                    "do, or list it in SPECIES_GROUPS."
                )
            keys = list(map(species_key, words))
            ranks[row] = np.select(
                [np.isin(own, keys), np.isin(groups, keys)], [3, 2], ANY_SPECIES in keys
            )
        return ranks

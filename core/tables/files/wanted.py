"""What an algorithm looks for in a file, by which its sheet and its header row are found."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import StandwiseError, listing
from ..coordinates import coordinate_pairs
from ..names import UNREADABLE, spellings, words_of


@dataclass(frozen=True)
class Wanted:
    fields: Sequence[str] = ()  # each one name, or several with commas between
    has_places: bool = False  # whether coordinates or geometries are needed
    rivals: Sequence[str] = ()  # fields that mark another table, which may share the file

    def count_in(self, names: Sequence[str]) -> int:
        """How many of the fields are among these names."""

        known = set(map(words_of, names)) - {()}

        def holds(field: str) -> bool:
            return words_of(field) in known or bool(UNREADABLE in field and spellings(field, names))

        return sum(holds(f) or sum(map(holds, re.split("[,;]", f))) for f in self.fields)

    def fit(self, names: Sequence[str], has_geometry: bool = False) -> tuple[int, bool, bool]:
        """The higher, the better a table with these names suits."""
        is_placed = self.has_places and (has_geometry or bool(coordinate_pairs(names)))
        return self.count_in(names), is_placed, not Wanted(self.rivals).count_in(names)


def best_fitting(fits: dict[str, tuple[int, bool, bool]], path: Path, kind: str) -> str:
    """Of a file's sheets or layers, the one that has the fields."""
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        problem = "could each be meant" if any(fits[best[0]][:2]) else "lack the fields asked for"
        raise StandwiseError(
            f"In {path.name}, the {kind}s {listing(best, 40)} {problem}. Choose one by ending the "
            f"path in |layername={best[-1]}, or load it into QGIS."
        )
    return best[0]

"""Names and labels as users type them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from ..errors import StandwiseError, listing

SHAPEFILE_NAME_LENGTH = 10
ANY_SPECIES = "*"
UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def text_of(cell: object) -> str:
    """Macs save é as two characters, and other systems as one."""
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


@lru_cache(maxsize=4096)
def words_of(name: object) -> tuple[str, ...]:
    """A field's name without its letter case, spaces and brackets.

    >>> words_of(" DBH (cm)") == words_of("dbh_cm")
    True
    """
    return tuple(re.findall(r"[^\s_()\[\]]+", text_of(name).casefold()))


def ending_of(label: str) -> str:
    """For the name of a column, such as volume_sitka_spruce."""
    return re.sub(r"\W+", "_", label).strip("_").lower()


def species_key(species: str) -> str:
    """Letter case, spaces and punctuation do not matter."""
    plain = unicodedata.normalize("NFKC", species).strip()
    return plain if plain == ANY_SPECIES else ending_of(plain).replace("_", "")


def spellings(wanted: str, names: Iterable[str]) -> list[str]:
    """The names that mean `wanted`, by the strictest reading that finds any."""
    names, folded, words = list(names), text_of(wanted).casefold(), words_of(wanted)
    found = (
        [name for name in names if name == wanted]
        or [name for name in names if text_of(name).casefold() == folded]
        or [name for name in names if words and words_of(name) == words]
    )
    if not found and UNREADABLE in folded:  # QGIS offers such names for files that are not UTF-8.
        pattern = re.escape(folded).replace(UNREADABLE, r"[^\x00-\x7f]")
        return [name for name in names if re.fullmatch(pattern, text_of(name).casefold())]
    return found


def find_name(
    wanted: str, names: Iterable[str], kind: str, source: str, may_be_cut: bool = False
) -> str | None:
    """The one name that means `wanted`. In a shapefile, names `may_be_cut`.

    >>> find_name("Volume_m3_ha", ["id", "VOLUME_M3_"], "field", "plots", may_be_cut=True)
    'VOLUME_M3_'
    """
    names = list(names)
    matches, folded = spellings(wanted, names), wanted.strip().casefold()
    if may_be_cut and not matches and len(folded) > SHAPEFILE_NAME_LENGTH:
        cut = folded[:SHAPEFILE_NAME_LENGTH]
        matches = [name for name in names if name.casefold() == cut]
        # Where cut names collide, the later ones end in a number instead.
        numbered = re.compile(re.escape(cut[:-2]) + r"[_\d]\d")
        if matches:
            matches += [n for n in names if numbered.fullmatch(n.casefold()) and n not in matches]
    if len(matches) > 1:
        raise StandwiseError(f"In {source}, the {kind} '{wanted}' could be {listing(matches)}.")
    return matches[0] if matches else None


def loose_id(plot_id: str) -> str:
    """What is left after a spreadsheet has had its way: 007, 7 and 7.0 are one id."""
    return re.sub(r"^0+(?=\d+$)", "", re.sub(r"^(\d+)[.,]0*$", r"\1", plot_id)).casefold()


def column_number(name: str) -> int | None:
    """From 0, for the names that QGIS gives to columns whose header it does not find."""
    match = re.fullmatch(r"field_?([1-9]\d{0,3})", name.strip(), re.I | re.A)
    return int(match[1]) - 1 if match else None

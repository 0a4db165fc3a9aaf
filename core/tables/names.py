"""Names and labels as users type them."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ..errors import StandwiseError, listing

SHAPEFILE_NAME_LENGTH = 10


def text_of(cell: object) -> str:
    """Macs save é as two characters, and other systems as one."""
    return "" if cell is None else unicodedata.normalize("NFC", str(cell).strip())


def find_name(wanted: str, names: Iterable[str], kind: str, source: str) -> str | None:
    """The one name that means `wanted`: as it is, in other letter case, or cut by a shapefile.

    >>> find_name("Volume_m3_ha", ["id", "VOLUME_M3_"], "field", "plots")
    'VOLUME_M3_'
    """
    names = list(names)
    if wanted in names:
        return wanted
    folded = wanted.strip().casefold()
    matches = [name for name in names if name.strip().casefold() == folded]
    if not matches and len(folded) > SHAPEFILE_NAME_LENGTH:
        cut = folded[:SHAPEFILE_NAME_LENGTH]
        matches = [name for name in names if name.casefold() == cut]
        # Where cut names collide, the later ones end in a number instead.
        numbered = re.compile(re.escape(cut[:-2]) + r"[_\d]\d")
        if matches:
            matches += [n for n in names if numbered.fullmatch(n.casefold()) and n not in matches]
    if len(matches) > 1:
        raise StandwiseError(f"In {source}, the {kind} '{wanted}' could be {listing(matches)}.")
    return matches[0] if matches else None


def split_layer_name(source: object) -> tuple[Path, str]:
    """A file's path, and the layer or sheet that it names as QGIS does, if any.

    >>> split_layer_name("estate.gpkg|layername=plots")[1]
    'plots'
    """
    path, _, name = str(source).partition("|layername=")
    return Path(path), name

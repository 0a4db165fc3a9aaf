"""Which of a table's fields hold its coordinates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .names import text_of
from .numbers import looks_numeric

_PROJECTED = (
    *(("x", "y"), ("easting", "northing"), ("eastings", "northings"), ("east", "north")),
    *(("e", "n"), ("rechtswert", "hochwert"), ("rw", "hw"), ("ost", "nord"), ("este", "norte")),
)
_GEOGRAPHIC = (
    *(("lon", "lat"), ("long", "lat"), ("lng", "lat"), ("longitude", "latitude")),
    ("longitud", "latitud"),
)
# Words that may go with an axis. Others, as in slope_x, make it something else.
_COMPANIONS = (
    r"(?:[ck]oord(?:inat[ea]?n?s?|enada|onnee)?|utm|gps|gnss|point|plot|cent(?:re|er|roid)|pos"
    r"|wgs|etrs|nad|epsg|lambert|l|lv|itm|bng|osgb|gk|tm|deg(?:rees)?|dd|m|ft|\d|[\W_])*"
)
_PAIRS = [
    [re.compile(f"({_COMPANIONS}){axis}({_COMPANIONS})") for axis in pair]
    for pair in (*_PROJECTED, *_GEOGRAPHIC)
]
_LONGEST_NAME = 24


@dataclass(frozen=True)
class CoordinateFields:
    x: str
    y: str
    is_geographic: bool = False  # by their names

    def __str__(self) -> str:
        return f"{self.x} and {self.y}"


def coordinate_pairs(names: Sequence[str]) -> list[CoordinateFields]:
    """
    >>> [str(pair) for pair in coordinate_pairs(["id", "UTM_E", "UTM_N", "N_ha", "Lat", "Long"])]
    ['UTM_E and UTM_N', 'Long and Lat']
    """
    short = [name for name in names if len(name) <= _LONGEST_NAME and not looks_numeric(name)]
    folded, found = {text_of(name).casefold(): name for name in short}, []
    for number, patterns in enumerate(_PAIRS):
        across, up = (
            {match.groups(): name for key, name in folded.items() if (match := p.fullmatch(key))}
            for p in patterns
        )
        is_geographic = number >= len(_PROJECTED)
        found += [
            CoordinateFields(across[key], up[key], is_geographic) for key in across if key in up
        ]
    # Alone, e and n are as often something else.
    return [pair for pair in found if pair.x.casefold() != "e"] or found

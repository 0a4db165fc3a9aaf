"""Units as foresters write them."""

import re
import unicodedata
from dataclasses import dataclass

from ..choices import EXPANSION_UNITS

_FOOT = 0.3048
VOLUME, AREA, MASS, STEMS, LENGTH = "volume", "area", "mass", "stems", "length"
# By how it is shown: what it measures, its size in m³, m², t, stems or m, and other spellings
_MEASURES = {
    "m³": (VOLUME, 1.0, "m3 cum cbm m3ob m3ub m3sk vfm efm fm"),
    "ft³": (VOLUME, _FOOT**3, "ft3 cuft cf cubicfeet cubicft"),
    "CCF": (VOLUME, 100 * _FOOT**3, "ccf cunits"),
    "cords": (VOLUME, 80 * _FOOT**3, "cords cord"),  # of solid wood, roughly
    "bd ft": (VOLUME, _FOOT**3 / 5, "bf bdft boardfeet fbm"),  # of the log, roughly
    "MBF": (VOLUME, 200 * _FOOT**3, "mbf"),
    "m²": (AREA, 1.0, "m2 sqm"),
    "ft²": (AREA, _FOOT**2, "ft2 sqft squarefeet"),
    "t": (MASS, 1.0, "t mg tonnes tonne"),
    "kg": (MASS, 0.001, "kg"),
    "tons": (MASS, 0.90718474, "tons ton"),
    "lb": (MASS, 0.00045359237, "lb lbs"),
    "stems": (STEMS, 1.0, "stems trees n 1"),
    "m": (LENGTH, 1.0, "m metres meters"),
    "dm": (LENGTH, 0.1, "dm"),
    "cm": (LENGTH, 0.01, "cm"),
    "mm": (LENGTH, 0.001, "mm"),
    "ft": (LENGTH, _FOOT, "ft feet"),
    "in": (LENGTH, 0.0254, "in inch inches"),
}
_SPELLINGS = {word: name for name, (*_, words) in _MEASURES.items() for word in words.split()}
_LANDS = {"ha": 1.0, "ac": EXPANSION_UNITS["acre"], "m²": 1e-4, "km²": 100.0}
_LAND_SPELLINGS = {"hectare": "ha", "acre": "ac", "m2": "m²", "km2": "km²"}
_PER_LAND = re.compile(
    r"(.*?)\s*(?:(?:/|\bper\b)\s*(ha|hectare|ac|acre|k?m2)|\b(ha|ac)\^?[-−]1)\.?", re.I
)
_ABBREVIATIONS = {"tpa": "stems/ac", "tph": "stems/ha", "sph": "stems/ha"}
_OTHERS = {"%", "°", "deg", "degrees", "years", "yr", "ha", "ac"}


@dataclass(frozen=True)
class Unit:
    """
    >>> print(Unit.of("cu ft per acre"), round(Unit.of("ft2/ac").factor, 4))
    ft³/ac 0.2296
    """

    measure: str  # such as m³; the user's own words if we do not know them
    land: str = ""  # such as ha, for an amount

    @classmethod
    def of(cls, text: str) -> "Unit":
        plain = unicodedata.normalize("NFKC", text).strip(" ()[]")
        plain, land = _ABBREVIATIONS.get(plain.casefold(), plain), ""
        if match := _PER_LAND.fullmatch(plain):
            plain, land = match[1] or "stems", (match[2] or match[3]).casefold()
        measure = _SPELLINGS.get(re.sub(r"[\s.^]", "", plain.casefold()), plain)
        return cls(measure, _LAND_SPELLINGS.get(land, land))

    @property
    def dimension(self) -> str:
        """Empty if unknown."""
        return _MEASURES.get(self.measure, ("",))[0]

    @property
    def hectares(self) -> float:
        """Of the land that an amount is given for."""
        return _LANDS.get(self.land, 1.0)

    @property
    def factor(self) -> float:
        """To m³, m², t or stems per hectare, or to metres."""
        return _MEASURES.get(self.measure, ("", 1.0))[1] / self.hectares

    def __str__(self) -> str:
        return f"{self.measure}/{self.land}" if self.land else self.measure


def is_unit(text: str) -> bool:
    unit = Unit.of(text)
    is_known = unit.dimension not in ("", STEMS) or unit.measure.casefold() in _OTHERS
    return bool(unit.land) or is_known


def unit_in_name(name: str) -> str:
    """The unit in which a field's name ends, if it plainly does.

    >>> [unit_in_name(name) for name in ("G_m2_ha", "DBH (mm)", "si50_m", "V_ha", "dbh_in", "m")]
    ['m²/ha', 'mm', 'm', '', 'in', '']
    """
    in_brackets = re.search(r"[(\[](.+)[)\]]$", name.strip())
    words = re.split(r"[_\s]+", name.strip())[1:]
    endings = [in_brackets[1]] if in_brackets else ["/".join(words[-2:]), *words[-1:]]
    units = (Unit.of(text) for text in endings if is_unit(text))
    return next((str(unit) for unit in units if unit.dimension), "")

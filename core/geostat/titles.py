"""What a site index and its models are called, in a forester's words."""

import re

from ..choices import METHOD_NAMES
from ..tables.layer import Layer
from ..tables.units import Unit, unit_in_name

_NAMES = METHOD_NAMES | {
    "ok": "Ordinary kriging",
    "ensemble": "Ensemble",
    "ensemble-lowest-error": "Ensemble, by the lowest error",
}


def model_title(name: str) -> str:
    """
    >>> model_title("rf-kriging-top5")
    'Random forest with kriging, best five layers'
    """
    name, is_top = name.removesuffix("-opt").removesuffix("-top5"), name.endswith("-top5")
    title = _NAMES.get(name.removesuffix("-kriging"), name)
    return title + " with kriging" * name.endswith("-kriging") + ", best five layers" * is_top


def site_index_label(base_age: float | None) -> str:
    return f"Site index at age {base_age:g}" if base_age else "Site index"


def unit_of_field(points: Layer, field: str) -> str:
    """As far as its label, a row of units or its name tells."""
    field = points.table.field(field)
    stated = points.table.units.get(field)
    found = (unit_in_name(text) for text in (points.aliases.get(field, ""), field))
    return str(Unit.of(stated)) if stated else next(filter(None, found), "")


def base_age_of(points: Layer, field: str) -> float | None:
    """From the label that Site index from height gives its field."""
    match = re.match(
        r"Site index at age (\d+\.?\d*)", points.aliases.get(points.table.field(field), "")
    )
    return float(match[1]) if match else None

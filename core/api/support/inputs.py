"""The forms in which arguments may come, and turning them into what core works on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...rasters.reading import RasterFile
from ...tables import Table
from ...tables.files.wanted import Wanted
from ...tables.layer import Layer
from ...tables.quantities import ALL_IMPERIAL
from ..results import Result
from .files import ModelOutput

PathLike: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]
# pandas is optional, so its frames have no type here.
TableInput: TypeAlias = PathLike | Layer | Result | Mapping[str, Any] | Any
RasterInput: TypeAlias = PathLike | RasterFile | Result
Rasters: TypeAlias = RasterInput | Sequence[RasterInput]
MaskInput: TypeAlias = TableInput | RasterInput
ModelInput: TypeAlias = PathLike | ModelOutput | Result
Lidar: TypeAlias = PathLike | Result | Sequence[Any]


def first_output(value: Any) -> Any:
    return next(iter(value.outputs().values())) if isinstance(value, Result) else value


def several(value: Any) -> list[Any]:
    """One item works where a list does.

    >>> several("volume"), several(("a", "b")), several(None)
    (['volume'], ['a', 'b'], [])
    """
    value = first_output(value)
    if isinstance(value, (str, bytes, Mapping, Layer)) or not isinstance(value, Iterable):
        return [] if value is None else [value]
    return [item for part in value for item in several(part)]


def names(value: Names | None, table: Table | None = None) -> list[str]:
    """Lists are often typed with commas, which the name of one of the table's fields may have."""
    parts = (
        [text] if table and table.find(text) else re.split("[,;]", text)
        for text in map(str, several(value))
    )
    return [name.strip() or name for part in parts for name in part if name.strip()]


def wanted(*fields: Any) -> Wanted:
    """From arguments that each name a field, several, or none."""
    return Wanted([str(field) for field in several(fields) if field])


def crs_text(value: Any) -> str:
    """From a code, its number, WKT, or the CRS of pyproj or rasterio."""
    if hasattr(value, "to_wkt"):
        return str(value.to_wkt())
    return f"EPSG:{value}" if isinstance(value, int) else str(value or "")


def radii(plots: Layer, radius: float | None, radius_field: str | None) -> Array | float | None:
    if radius_field and radius:
        raise StandwiseError("Give either RADIUS or RADIUS_FIELD, not both.")
    return plots.table.measurements(radius_field) if radius_field else radius


def declared_units(value: Any, responses: Sequence[str]) -> dict[str, str]:
    """By field. "imperial" alone is for all, and stands under the empty name.

    >>> declared_units("v=ft3/ac; h: ft", ["v", "h"]) == declared_units("ft3/ac, ft", ["v", "h"])
    True
    """
    if isinstance(value, Mapping):
        return {str(name): str(unit) for name, unit in value.items()}
    entries = [re.split("[=:]", entry) for entry in names(value)]
    declared = {entry[0].strip(): entry[1].strip() for entry in entries if len(entry) == 2}
    bare = [entry[0] for entry in entries if len(entry) != 2]
    if [word.casefold() for word in bare] in ([], ["metric"], [ALL_IMPERIAL]):
        return declared | ({"": bare[0].casefold()} if bare else {})
    if declared or len(bare) != len(responses):
        raise StandwiseError("UNITS must be pairs of a field and its unit: vol=ft3/ac, ht=ft.")
    return dict(zip(responses, bare, strict=True))


def level_labels(areas: Layer, levels: Names) -> dict[str, list[str]]:
    table = areas.table
    return {table.field(name): table.texts(name) for name in names(levels, table)}


def require_function(value: Any, name: str, example: str) -> None:
    if value is not None and not callable(value):
        raise StandwiseError(
            f"In Python, {name} is a function, such as {example}. Only the toolbox takes a QGIS "
            "expression."
        )

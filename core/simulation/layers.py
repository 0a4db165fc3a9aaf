"""Writes the simulated layers as GeoPackages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..runtime.run import Run
from ..shapes import Shapes
from ..tables.files.writing import write_layer
from ..tables.layer import Layer


def write_simulated(
    path: Path, shapes: Shapes, rows: Sequence[Mapping[str, Any]], **aliases: str
) -> None:
    columns = {
        name: [round(row[name], 3) if isinstance(row[name], float) else row[name] for row in rows]
        for name in rows[0]
    }
    layer = replace(Layer.of(path.name, columns, shapes), aliases=aliases)
    write_layer(layer, path, Run(), options=["DESCRIPTION=Simulated by Standwise"])

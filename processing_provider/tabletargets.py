"""How QGIS names the destination of a table, and whether core or QGIS writes it."""

import re
from pathlib import Path

from qgis.core import QgsDataSourceUri, QgsProcessing

from ..core.basics.filenames import DATABASE_ENDINGS, file_and_layer
from ..core.errors import StandwiseError


def _place_of(destination: str) -> tuple[str, str]:
    """The file is empty for a temporary layer, and for a database on a server."""
    if destination.startswith("ogr:"):
        uri = QgsDataSourceUri(destination.removeprefix("ogr:"))
        return uri.database() or destination.removeprefix("ogr:"), uri.table()
    if destination == QgsProcessing.TEMPORARY_OUTPUT or re.match(r"\w{2,}:", destination):
        return "", ""
    return file_and_layer(destination)


def _is_database(file: str) -> bool:
    return Path(file).suffix.lower() in DATABASE_ENDINGS


def _in_same_file(file: str, destinations: list[str]) -> list[str]:
    files = {other: _place_of(other)[0] for other in destinations}
    return [
        d for d, other in files.items() if other and Path(other).resolve() == Path(file).resolve()
    ]


def is_for_core(destination: str) -> bool:
    file, layer = _place_of(destination)
    return bool(file) and (_is_database(file) or not (layer and destination.startswith("ogr:")))


def path_and_source(destination: str, others: list[str]) -> tuple[str, str]:
    """The path for core, and one that also names the layer if the file will have several."""
    from ..core.tables.files.targets import TableTarget

    file, layer = _place_of(destination)
    path, target = f"{file}|layername={layer}" if layer else file, TableTarget(Path(file))
    if _is_database(file) and not layer and (target.other_layers() or _in_same_file(file, others)):
        return path, f"{file}|layername={target.layer}"
    return path, path


def refuse_shared_sink(name: str, destination: str, others: list[str], inputs: list[str]) -> None:
    """QGIS writes a sink at once, so nothing else may use its place."""
    file, layer = _place_of(destination)
    is_temporary = destination == QgsProcessing.TEMPORARY_OUTPUT or destination.startswith(
        "memory:"
    )
    if not is_temporary and (destination in others or (file and _in_same_file(file, others))):
        raise StandwiseError(f"Two outputs are both named {file or 'alike'}. Rename {name}.")
    if file:
        from ..core.tables.files.targets import TableTarget

        for source, table in map(_place_of, inputs):
            TableTarget(Path(file), layer).refuse_to_replace(name, [Path(source)], table)

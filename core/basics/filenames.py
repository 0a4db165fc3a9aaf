"""What the name of a table's file tells."""

from pathlib import Path

TEXT_ENDINGS = (".csv", ".txt", ".tsv", ".psv")
DATABASE_ENDINGS = (".gpkg", ".sqlite", ".db")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def is_shapefile(path: str | Path) -> bool:
    return Path(path).suffix.lower() in (".shp", ".dbf", ".shz", ".zip")


def split_layer_name(source: object) -> tuple[Path, str]:
    """A file's path, and the layer or sheet that it names as QGIS does, if any.

    >>> split_layer_name("estate.gpkg|layername=plots")[1]
    'plots'
    """
    path, name = file_and_layer(str(source))
    return Path(path), name


def file_and_layer(source: str) -> tuple[str, str]:
    """The same for what may be no path, such as an address."""
    file, _, name = source.partition("|layername=")
    return file, name

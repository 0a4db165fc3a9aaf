"""Writes layers into a user's GeoPackage or SQLite file, and leaves all else in it alone.

Only GDAL opens these files: closing one by other means drops the locks that QGIS holds on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import StandwiseError
from .gdal import close, explained, gdal, ogr, quiet, watched

QGIS_TABLES = ("layer_styles", "qgis_projects")


def is_database(path: Path) -> bool:
    with quiet():
        return gdal.IdentifyDriverEx(str(path), allowed_drivers=["GPKG", "SQLite"]) is not None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Closing it takes back whatever has not been committed."""
    failure = (
        f"Cannot write into {path}, and it is unchanged. If it is being edited or is read-only, "
        "save and close it, or choose another name. The cause"
    )
    with explained(failure), quiet():
        opened = [gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)]
        try:
            yield opened[0]
        finally:
            close(opened)


def _column(database: Any, query: str) -> list[Any]:
    rows = database.ExecuteSQL(query)
    try:
        return [row.GetField(0) for row in rows or ()]
    finally:
        database.ReleaseResultSet(rows)


def require_writable(path: Path) -> None:
    """Take the lock that a commit needs, and give it back."""
    with _opened(path) as database:
        _column(database, "BEGIN EXCLUSIVE")
        _column(database, "ROLLBACK TRANSACTION")  # A plain ROLLBACK would be caught by GDAL.


def require_layer_name(path: Path, name: str) -> None:
    """A name must be free, or a vector layer's. Rasters, styles and projects are never replaced."""
    with _opened(path) as database:
        taken = {text.casefold() for text in _column(database, "SELECT name FROM sqlite_master")}
        is_layer = database.GetLayerByName(name) is not None
    if name.casefold() in QGIS_TABLES or (name.casefold() in taken and not is_layer):
        raise StandwiseError(
            f"In {path}, the name {name} belongs to something that is no vector layer. End the "
            "path in |layername=NAME to choose another."
        )


@contextmanager
def layers_replaced(path: Path, source: Path) -> Iterator[None]:
    """Copy the layers of `source` in one transaction, which is committed if the block ends well."""
    with _opened(path) as database:
        # Else the earlier rows could still be read out of a file that is sent to a client.
        _column(database, "PRAGMA secure_delete = ON")
        database.StartTransaction()
        new = [gdal.OpenEx(str(source), gdal.OF_VECTOR)]
        try:
            with watched(f"Cannot write into {path}, and it is unchanged"):
                for name in _tables(new[0]):
                    _copy(new[0].GetLayerByName(name), database)
        finally:
            close(new)
        yield
        database.CommitTransaction()


def _tables(database: Any) -> list[str]:
    """Of a file that we wrote. GDAL lists an SQLite file's tables only if they have geometries."""
    if database.GetDriver().ShortName == "GPKG":
        return _column(database, "SELECT table_name FROM gpkg_contents")
    names = _column(database, "SELECT name FROM sqlite_master WHERE type = 'table'")
    return [n for n in names if n not in ("geometry_columns", "spatial_ref_sys", "sqlite_sequence")]


def _copy(layer: Any, database: Any) -> None:
    """GDAL's CopyLayer and VectorTranslate commit as they go."""
    options = ["OVERWRITE=YES", f"FID={layer.GetFIDColumn()}"]
    if database.GetDriver().ShortName == "SQLite":
        options.append("LAUNDER=NO")
        database.GetLayerByName(layer.GetName())  # lists it, so that it can be overwritten
    elif description := layer.GetMetadataItem("DESCRIPTION"):
        options.append(f"DESCRIPTION={description}")
    copy = database.CreateLayer(
        layer.GetName(), layer.GetSpatialRef(), layer.GetGeomType(), options
    )
    copy.CreateFields(layer.schema)
    schema, same_order = copy.GetLayerDefn(), list(range(len(layer.schema)))
    for feature in layer:
        twin = ogr.Feature(schema)
        twin.SetFromWithMap(feature, 1, same_order)
        twin.SetFID(feature.GetFID())
        copy.CreateFeature(twin)
    copy.SyncToDisk()  # builds the spatial index, which would else wait until after the commit

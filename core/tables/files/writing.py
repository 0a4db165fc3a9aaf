"""Writes tables so that no column is mixed up with another, and no text turns into a formula."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...basics.filenames import DATABASE_ENDINGS
from ...errors import StandwiseError, listing
from ...geo import crs as crs_tools
from ...geo.gdal import close, explained, gdal, ogr, quiet, watched
from ...runtime.run import Run
from ..layer import BINARY, TEXT, Layer
from ..names import SHAPEFILE_NAME_LENGTH
from ..waypoints import as_placemarks, as_waypoints
from .reading import OGR_TYPES

_SHAPEFILE_TEXT = 254
_SHAPEFILES, _WITHOUT_GEOMETRY = (".shp", ".dbf"), (".csv", ".xlsx", ".ods", ".dbf")
# Endings that several drivers claim
_DRIVERS = {".json": "GeoJSON", ".geojson": "GeoJSON", ".kml": "KML", ".sqlite": "SQLite"}
_DRIVERS |= {".gpx": "GPX"}
_LAYER_OPTIONS = {"ESRI Shapefile": ["ENCODING=UTF-8"], "SQLite": ["LAUNDER=NO"]}
_FOR_GPS = {".gpx": as_waypoints, ".kml": as_placemarks, ".kmz": as_placemarks}
_ENDING = re.compile(
    r"_(knn_|field_|assisted_|map_|total_|pm_)?(mean|total|se|lo|hi|var|rsd|spvar|plots|in|(?<=pm_)pct)$"
)
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*(e[+-]?\d+)?\s*$))", re.I)


def driver_for(path: Path) -> Any:
    """The driver that writes files with this ending."""
    suffix = path.suffix.lower()
    if suffix in _DRIVERS and (driver := gdal.GetDriverByName(_DRIVERS[suffix])):
        return driver
    for driver in map(gdal.GetDriver, range(gdal.GetDriverCount())):
        item = driver.GetMetadataItem
        endings = (item(gdal.DMD_EXTENSIONS) or "").split()
        if suffix[1:] in endings and item(gdal.DCAP_VECTOR) and item(gdal.DCAP_CREATE):
            return driver
    raise StandwiseError(f"No format has the ending of {path.name}. Use .gpkg, .xlsx or .csv.")


def stored_name(name: str, path: Path) -> str:
    """A column's name in the file. A shapefile cuts its middle, so a mean is told from a total."""
    if path.suffix.lower() == ".csv":
        return str(_inert(name))
    if path.suffix.lower() not in _SHAPEFILES or len(name.encode()) <= SHAPEFILE_NAME_LENGTH:
        return name
    match = _ENDING.search(name)
    ending = f"_{(match[1] or '')[:1]}{match[2][:3]}" if match else ""
    stem = name[: match.start()] if match else name
    return stem.encode()[: SHAPEFILE_NAME_LENGTH - len(ending)].decode(errors="ignore") + ending


def write_layer(
    layer: Layer, path: Path, run: Run, name: str = "", options: Sequence[str] = ()
) -> None:
    """To a new file, or to a database that has no such layer. `options` are the driver's own."""
    driver, failure, name = driver_for(path), f"Cannot write {path.name}", name or path.stem
    is_database = path.suffix.lower() in DATABASE_ENDINGS
    if is_database:
        layer = layer.renamed(_reserved_fields(layer, driver.ShortName), run)
    if for_gps := _FOR_GPS.get(path.suffix.lower()):
        layer = for_gps(layer, run)
    if path.suffix.lower() in _SHAPEFILES:
        _check_fits_shapefile(layer, path, run)
    # Drivers write much on closing, where their errors raise nothing.
    with watched(failure), explained(failure):
        opened = [
            gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
            if is_database and path.exists()
            else driver.Create(str(path), 0, 0, 0, gdal.GDT_Unknown)
        ]
        try:
            every_option = [*_LAYER_OPTIONS.get(driver.ShortName, []), *options]
            _fill(opened[0], layer, path, name, every_option, run)
        finally:
            close(opened)
    with explained(failure), quiet():  # Some lose rows without a word.
        written = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        has_layers = is_database or written.GetLayerCount()  # SQLite lists only spatial ones.
        found = written.GetLayer(name if is_database else 0) if has_layers else None
        count = -1 if found is None else found.GetFeatureCount()
        del found, written
    if count < len(layer):
        raise StandwiseError(f"{failure} in full. Check that the disk has room.")


def _fill(dataset: Any, layer: Layer, path: Path, title: str, options: list[str], run: Run) -> None:
    suffix = path.suffix.lower()
    is_flat = suffix in _WITHOUT_GEOMETRY or not layer.has_geometry
    shape = ogr.wkbNone if is_flat else _common_type(layer.shapes.wkb)
    system = crs_tools.reference(layer.shapes.crs) if layer.shapes.crs and not is_flat else None
    target = dataset.CreateLayer(title, system, shape, options)
    # A GeoPackage takes each label once, and an earlier result's field may have one of ours.
    by_alias = {layer.aliases.get(name, ""): name for name in layer.columns}
    aliases = {name: alias for alias, name in by_alias.items()}
    columns: list[tuple[Any, int, Sequence[Any]]] = []
    for name, cells in layer.table.columns.items():
        kind = layer.kind(name)
        field = ogr.FieldDefn(stored_name(name, path), OGR_TYPES[kind][0])
        field.SetSubType(OGR_TYPES[kind][1])
        field.SetAlternativeName(aliases.get(name, ""))
        if suffix != ".gpx":  # It has its fields already.
            target.CreateField(field)
        if kind == TEXT:
            as_text = _inert if suffix == ".csv" else str
            cells = [None if cell is None else as_text(str(cell)) for cell in cells]
        elif kind == BINARY:
            cells = [None if cell is None else cell.hex() for cell in cells]
        setter = ogr.Feature.SetFieldBinaryFromHexString if kind == BINARY else ogr.Feature.SetField
        # Some formats have fields of their own, before ours.
        number = target.GetLayerDefn().GetFieldIndex(field.GetName())
        columns.append((setter, number if number >= 0 else len(columns), cells))
    schema = target.GetLayerDefn()
    target.StartTransaction()
    for row in range(len(layer)):
        if row % 500 == 0:
            run.stop_if_cancelled()
        feature = ogr.Feature(schema)
        for setter, number, cells in columns:
            if cells[row] is not None:
                setter(feature, number, cells[row])
        if not is_flat and (wkb := layer.shapes.wkb[row]):
            geometry = ogr.CreateGeometryFromWkb(wkb)
            is_same = shape in (ogr.wkbUnknown, geometry.GetGeometryType())
            feature.SetGeometry(geometry if is_same else ogr.ForceTo(geometry, shape))
        target.CreateFeature(feature)
    target.CommitTransaction()


def _common_type(geometries: Sequence[bytes | None]) -> int:
    """Single parts among multi-parts, as a shapefile has them, become multi-parts."""
    samples = {wkb[:5]: wkb for wkb in geometries if wkb}  # by byte order and type
    types = {ogr.CreateGeometryFromWkb(wkb).GetGeometryType() for wkb in samples.values()}
    if len(types) > 1:
        types = {
            k if ogr.GT_GetCollection(k) == ogr.wkbUnknown else ogr.GT_GetCollection(k)
            for k in types
        }
    return int(types.pop() if len(types) == 1 else ogr.wkbUnknown)


def _reserved_fields(layer: Layer, driver: str) -> list[str]:
    """A database takes one name for its geometry, and one for a key of distinct whole numbers."""
    key, geometry = ("fid", "geom") if driver == "GPKG" else ("ogc_fid", "geometry")
    return [
        name
        for name, cells in layer.table.columns.items()
        if (name.casefold() == geometry and layer.has_geometry)
        or (name.casefold() == key and len({c for c in cells if type(c) is int}) < len(cells))
    ]


def _inert(text: str) -> str:
    """Spreadsheets run text in a CSV that looks like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _check_fits_shapefile(layer: Layer, path: Path, run: Run) -> None:
    advice = "Save as GeoPackage (.gpkg) instead."
    texts = (cells for name, cells in layer.table.columns.items() if layer.kind(name) == TEXT)
    if any(len(str(cell).encode()) > _SHAPEFILE_TEXT for cells in texts for cell in cells):
        raise StandwiseError(
            f"A shapefile holds only {_SHAPEFILE_TEXT} characters a cell. {advice}"
        )
    seen: dict[str, str] = {}
    for name in layer.columns:
        cut = stored_name(name, path)
        if other := seen.get(cut.casefold()):
            raise StandwiseError(f"A shapefile would name both {other} and {name} {cut}. {advice}")
        seen[cut.casefold()] = name
    if long := [name for name in layer.columns if name != stored_name(name, path)]:
        changes = listing((f"{name} → {stored_name(name, path)}" for name in long), 99)
        run.warn(
            "table", f"A shapefile cuts field names to ten characters: {changes}.", advice, long
        )

"""Writes tables so that no column is mixed up with another, and no text turns into a formula."""

import math
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessing,
    QgsVectorFileWriter,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import StandwiseError, listing
from ..core.runtime.run import Run
from .layers import Features

_SHAPEFILE_NAME, _SHAPEFILE_TEXT = 10, 254
_ENDING = re.compile(r"_(knn_|field_|assisted_)?(mean|total|se|lo|hi|var|rsd|spvar|plots|in)$")
_FORMULA = re.compile(r"\s*([=@]|[+-](?![\d.,]*(e[+-]?\d+)?\s*$))", re.I)


def is_plain_file(destination: str) -> bool:
    return destination != QgsProcessing.TEMPORARY_OUTPUT and not re.match(r"\w{2,}:", destination)


def _inert(cell: Any) -> Any:
    """Spreadsheets run text in a CSV that looks like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _field(name: str, cells: list[Any]) -> Any:
    kinds = {type(cell) for cell in cells if cell is not None}
    if str in kinds:
        return QgsField(name, QMetaType.Type.QString)
    return QgsField(name, QMetaType.Type.LongLong if kinds == {int} else QMetaType.Type.Double)


def _shortened(name: str) -> str:
    """Cut the middle rather than the ending, which tells a mean from a total."""
    if len(name.encode()) <= _SHAPEFILE_NAME:
        return name
    match = _ENDING.search(name)
    ending = f"_{(match[1] or '')[:1]}{match[2][:3]}" if match else ""
    stem = name[: match.start()] if match else name
    return stem.encode()[: _SHAPEFILE_NAME - len(ending)].decode(errors="ignore") + ending


class Sheet:
    def __init__(
        self,
        columns: Mapping[str, Any],
        rows: Any,
        aliases: Mapping[str, str],
        suffix: str,
        run: Run,
    ) -> None:
        self._rows, self._suffix, self._run = rows, suffix, run
        self._columns = [
            [
                None if isinstance(cell, float) and not math.isfinite(cell) else cell
                for cell in cells
            ]
            for cells in (c.tolist() if hasattr(c, "tolist") else c for c in columns.values())
        ]
        ours = [_field(name, cells) for name, cells in zip(columns, self._columns, strict=True)]
        theirs = [QgsField(field) for field in rows.fields] if isinstance(rows, Features) else []
        self._make_room(theirs, [field.name() for field in ours])
        if suffix in (".shp", ".dbf"):
            self._fit_shapefile(theirs, ours)
        for field in theirs + ours if suffix == ".csv" else ():
            field.setName(_inert(field.name()))
        self.aliases = {
            f.name(): aliases[n] for f, n in zip(ours, columns, strict=True) if n in aliases
        }
        self.fields = QgsFields()
        for field in theirs + ours:
            self.fields.append(field)
        if len({name.casefold() for name in self.fields.names()}) < len(theirs + ours):
            raise StandwiseError(
                f"Two of these columns have the same name: {listing(columns, 60)}."
            )
        self.wkb_type, self.crs = Qgis.WkbType.NoGeometry, QgsCoordinateReferenceSystem()
        if isinstance(rows, Features):
            self.wkb_type, self.crs = rows.wkb_type, rows.crs
        elif rows is not None:
            self.wkb_type = _geometry(rows.wkb[0]).wkbType()
            self.crs = QgsCoordinateReferenceSystem.fromWkt(rows.crs)

    def _make_room(self, theirs: list[Any], names: list[str]) -> None:
        """Our columns keep their public names. A field in their way gets the ending _in."""
        ours = {name.casefold() for name in names}
        taken = ours | {field.name().casefold() for field in theirs}
        for number, field in enumerate(theirs):
            clashes = field.name().casefold() in ours
            if field.name().casefold() == "fid" and self._suffix == ".gpkg":
                # A GeoPackage takes it for its key, which must be a distinct whole number.
                keys = [cells[number] for _, cells in self._rows.rows]
                clashes = len({key for key in keys if isinstance(key, int)}) < len(keys)
            if clashes:
                name = field.name()
                while name.casefold() in taken:
                    name += "_in"
                self._run.info(f"The input's field {field.name()} is named {name} in the output.")
                taken.add(name.casefold())
                field.setName(name)

    def _fit_shapefile(self, theirs: list[Any], ours: list[Any]) -> None:
        advice = "Save as GeoPackage (.gpkg) instead."
        if any(len(str(cell)) > _SHAPEFILE_TEXT for cells in self._columns for cell in cells):
            raise StandwiseError(
                f"A shapefile holds only {_SHAPEFILE_TEXT} characters a cell. {advice}"
            )
        short: dict[str, str] = {}
        for field in theirs + ours:
            name, cut = field.name(), _shortened(field.name())
            if other := short.get(cut.casefold()):
                raise StandwiseError(
                    f"A shapefile would name both {other} and {name} {cut}. {advice}"
                )
            short[cut.casefold()] = name
            field.setName(cut)
        if changes := [
            f"{name} → {_shortened(name)}" for name in short.values() if name != _shortened(name)
        ]:
            self._run.warn(
                f"A shapefile cuts field names to ten characters: {listing(changes, 99)}."
            )

    def write(self, sink: Any) -> None:
        feature, rows = QgsFeature(self.fields), self._rows
        for number, added in enumerate(zip(*self._columns, strict=True)):
            if number % 1000 == 0:
                self._run.stop_if_cancelled()
            cells = list(added)
            if isinstance(rows, Features):
                feature.setGeometry(rows.rows[number][0])
                cells = rows.rows[number][1] + cells
            elif rows is not None:
                feature.setGeometry(_geometry(rows.wkb[number]))
            if self._suffix == ".csv":
                cells = [_inert(cell) for cell in cells]
            feature.setAttributes(cells)
            if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                raise StandwiseError(f"Cannot write row {number + 1}: {sink.lastError()}")
        sink.flushBuffer()

    def write_file(self, path: Path, context: Any) -> None:
        from ..core.geo.gdal import explained, ogr, quiet, watched

        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
        if not options.driverName:
            raise StandwiseError(
                f"No format has the ending of {path.name}. Use .gpkg, .xlsx or .csv."
            )
        options.fileEncoding, options.layerName = "UTF-8", path.stem
        options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
        flat = self._suffix in (".csv", ".xlsx", ".ods")
        kind = Qgis.WkbType.NoGeometry if flat else self.wkb_type
        failure = f"Cannot write {path.name}"
        # Drivers write much on closing, and QGIS passes over their errors then.
        with watched(failure):
            writer = QgsVectorFileWriter.create(
                str(path), self.fields, kind, self.crs, context.transformContext(), options
            )
            try:
                if writer.hasError():
                    raise StandwiseError(f"{failure}: {writer.errorMessage()}")
                self.write(writer)
            finally:
                sip.delete(writer)  # Only this closes the file.
        with explained(failure), quiet():  # Some say nothing at all when the disk is full.
            package = ogr.Open(str(path))
            count = (
                package.GetLayer().GetFeatureCount() if package and package.GetLayerCount() else -1
            )
            del package
        if count < len(self._columns[0]) or not shutil.disk_usage(path.parent).free:
            raise StandwiseError(f"{failure} whole. Is the disk full?")


def _geometry(wkb: bytes) -> Any:
    geometry = QgsGeometry()
    geometry.fromWkb(wkb)
    return geometry

"""QGIS layers as the plain data that core takes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsFeatureRequest, QgsProviderRegistry
from qgis.PyQt.QtCore import QByteArray, QDate, QDateTime, QMetaType, Qt, QTime, QVariant

from ..core import limits
from ..core.basics.filenames import TEXT_ENDINGS, WORKBOOK_ENDINGS, file_and_layer, split_layer_name
from ..core.errors import StandwiseError
from ..core.runtime.addresses import is_address
from ..core.runtime.run import Run
from .proxy import proxy_variables

if TYPE_CHECKING:
    from ..core.lidar.io.listing import LidarSource
    from ..core.rasters.reading import RasterFile
    from ..core.tables.layer import Layer

# By core's kinds of column
FIELD_TYPES = {
    "text": QMetaType.Type.QString,
    "integer": QMetaType.Type.Int,
    "integer64": QMetaType.Type.LongLong,
    "real": QMetaType.Type.Double,
    "boolean": QMetaType.Type.Bool,
    "date": QMetaType.Type.QDate,
    "time": QMetaType.Type.QTime,
    "datetime": QMetaType.Type.QDateTime,
    "binary": QMetaType.Type.QByteArray,
}
TIME_TYPES = {"date": QDate, "time": QTime, "datetime": QDateTime}
# By number, which Qt 5's enums are and Qt 6's have as their value.
_KINDS = {
    getattr(field_type, "value", field_type): kind for kind, field_type in FIELD_TYPES.items()
}
_PLAIN_TYPES = frozenset([str, int, float, bool, type(None)])


def wkt_of(crs: Any) -> str:
    return str(crs.toWkt(Qgis.CrsWktVariant.Preferred)) if crs.isValid() else ""


def file_of(layer: Any) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def plain(value: Any) -> Any:
    return None if isinstance(value, QVariant) and value.isNull() else value


def table_of(layer: Any) -> list[str]:
    """The layer's file with its name there, if it is in a file."""
    if layer.providerType() != "ogr":
        return []
    name = plain(QgsProviderRegistry.instance().decodeUri("ogr", layer.source()).get("layerName"))
    return [file_of(layer) + (f"|layername={name}" if name else "")]


def reload_layers(project: Any, outputs: Sequence[str]) -> None:
    """A loaded layer of a replaced table would show the new rows under the old fields."""
    files = {split_layer_name(output)[0].absolute() for output in outputs}
    for layer in project.mapLayers().values() if project else ():
        if table_of(layer) and not layer.isEditable() and Path(file_of(layer)) in files:
            layer.reload()


def is_plain_sheet(layer: Any) -> bool:
    """Whether it is a text file or a sheet as QGIS opens it unasked, with nothing of the user's.

    Core reads those itself, since QGIS takes a title for the header and passes over damage.
    """
    provider, suffix = layer.dataProvider(), Path(file_of(layer)).suffix.lower()
    return bool(
        layer.providerType() == "ogr"
        and suffix in (*TEXT_ENDINGS, *WORKBOOK_ENDINGS)
        and Path(file_of(layer)).is_file()
        and "|layerid=" not in layer.source()  # A path can name a sheet, but not number it.
        and not (layer.isSpatial() or layer.subsetString() or layer.isModified())
        and layer.fields().names() == provider.fields().names()
        and provider.encoding().upper() in ("UTF-8", "SYSTEM")
    )


class Features:
    """A loaded vector layer, with its filter, its selection and its unsaved edits."""

    def __init__(
        self,
        source: Any,
        layer: Any,
        is_selection: bool = False,
        limit: limits.Limit = limits.FEATURES,
    ) -> None:
        self._name, self._path = layer.name() or Path(file_of(layer)).name, file_of(layer)
        limit.check(source.featureCount(), f"{self._name} has")
        self._source, self._is_selection = source, is_selection
        self._name_in_file = file_and_layer("".join(table_of(layer)))[1]
        self._fields, self._crs = source.fields(), wkt_of(source.sourceCrs())
        self.ids: list[int] = []  # of the features that were read

    def read(self, run: Run) -> "Layer":
        """A spreadsheet's blank rows are no features."""
        from ..core.basics.filenames import is_shapefile
        from ..core.geo.gdal import watched
        from ..core.shapes import Shapes
        from ..core.tables import Table
        from ..core.tables.files.reading import check_text_file
        from ..core.tables.layer import Layer

        check_text_file(Path(self._path), self._fields.names(), run)
        rows, wkb = [], []
        # Invalid polygons are repaired later, and say so in their status.
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        with watched(
            f"Cannot read {self._name}"
        ):  # QGIS would only log it, and end the layer there.
            for number, feature in enumerate(
                self._source.getFeatures(QgsFeatureRequest(), unchecked)
            ):
                if number % 100 == 0:
                    run.stop_if_cancelled()
                cells = feature.attributes()
                if not _PLAIN_TYPES.issuperset(map(type, cells)):
                    cells = list(map(_python_value, cells))
                if feature.hasGeometry() or any(c is not None and str(c).strip() for c in cells):
                    rows.append(cells)
                    wkb.append(bytes(feature.geometry().asWkb()) or None)
                    self.ids.append(feature.id())
        self._source = None  # Closes the file.
        names = self._fields.names()
        types = {f.name(): getattr(f.type(), "value", f.type()) for f in self._fields}
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
        return Layer(
            Table(
                self._name,
                dict(zip(names, columns, strict=True)),
                len(rows),
                is_shapefile(self._path),
            ),
            Shapes(wkb, self._crs),
            {name: _KINDS[number] for name, number in types.items() if number in _KINDS},
            {field.name(): field.alias() for field in self._fields},
            Path(self._path) if self._path else None,
            self._is_selection,
            self._name_in_file,
        )


def _python_value(cell: Any) -> Any:
    cell = plain(cell)
    if type(cell) in TIME_TYPES.values():
        return cell.toString(Qt.DateFormat.ISODateWithMs) or None
    if isinstance(cell, QByteArray):
        return bytes(cell.data())
    if isinstance(cell, (list, dict)):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell if type(cell) in _PLAIN_TYPES else str(cell)


def raster_file(layer: Any) -> "RasterFile":
    """With the CRS and the nodata values that the layer has been given in QGIS."""
    from ..core.rasters.reading import RasterFile

    if layer.providerType() != "gdal":
        raise StandwiseError(
            f"The layer {layer.name()} is no raster file. Save it as GeoTIFF first."
        )
    provider = layer.dataProvider()
    nodata = tuple(
        (band, _or(values.min(), float("-inf")), _or(values.max(), float("inf")))
        for band in range(1, layer.bandCount() + 1)
        for values in provider.userNoDataValues(band)
    )
    assigned = wkt_of(layer.crs()) if layer.crs() != provider.crs() else ""
    unticked = tuple(
        band
        for band in range(1, layer.bandCount() + 1)
        if provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band)
    )
    return RasterFile(layer.source(), assigned, nodata, unticked)


def _or(limit: float, unlimited: float) -> float:
    return limit if limit == limit else unlimited


def lidar_source(layer: Any) -> "LidarSource":
    """From a layer, a path or an address. Even a local .vpc may name files on the web."""
    from ..core.lidar.io.listing import LidarSource

    if isinstance(layer, str):
        return LidarSource(layer, "", proxy_variables())
    path = layer.source() if is_address(layer.source()) else file_of(layer)
    if (
        layer.type() != Qgis.LayerType.PointCloud
        or not (is_address(path) or Path(path).is_file())
        or layer.providerType() == "ept"
    ):
        raise StandwiseError(f"The layer {layer.name()} is not a LAS, LAZ, COPC or VPC file.")
    if layer.subsetString():
        raise StandwiseError(
            f"The layer {layer.name()} has a filter ({layer.subsetString()}), which Standwise "
            "cannot apply. Clear the filter, or export the filtered points first."
        )
    elevation = layer.elevationProperties()
    if elevation.zScale() != 1 or elevation.zOffset():
        raise StandwiseError(
            f"The layer {layer.name()} has an elevation scale or offset, which Standwise cannot "
            "apply. Reset it; for Z in feet, assign a CRS with its vertical part instead."
        )
    assigned = wkt_of(layer.crs()) if layer.crs() != layer.dataProvider().crs() else ""
    return LidarSource(path, assigned, proxy_variables())

"""QGIS layers as the plain data that core takes."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsFeatureRequest, QgsProviderRegistry
from qgis.PyQt.QtCore import QVariant

from ..core import limits
from ..core.errors import StandwiseError
from ..core.runtime.run import Run

if TYPE_CHECKING:
    from ..core.lidar.delivery import LidarSource
    from ..core.rasters.reading import RasterFile
    from ..core.shapes import Shapes
    from ..core.tables import Table


def wkt_of(crs: Any) -> str:
    return str(crs.toWkt(Qgis.CrsWktVariant.Preferred)) if crs.isValid() else ""


def file_of(layer: Any) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def plain(value: Any) -> Any:
    return None if isinstance(value, QVariant) and value.isNull() else value


class Features:
    """A vector layer, as it is when `read` is called."""

    def __init__(
        self,
        source: Any,
        name: str,
        is_selection: bool = False,
        limit: limits.Limit = limits.FEATURES,
    ) -> None:
        limit.check(source.featureCount(), f"{name} has")
        self._source, self.name, self.is_selection = source, name, is_selection
        self.fields, self.crs, self.wkb_type = source.fields(), source.sourceCrs(), source.wkbType()
        self.rows: list[tuple[Any, list[Any]]] = []  # geometries with attributes
        self.ids: list[int] = []

    def read(self, run: Run) -> None:
        """A spreadsheet's blank rows are no features."""
        # Invalid polygons are repaired later, and say so in their status.
        unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        for number, feature in enumerate(self._source.getFeatures(QgsFeatureRequest(), unchecked)):
            if number % 100 == 0:
                run.stop_if_cancelled()
            cells = feature.attributes()
            if QVariant in map(type, cells):
                cells = [plain(cell) for cell in cells]
            if feature.hasGeometry() or any(
                cell is not None and str(cell).strip() for cell in cells
            ):
                self.rows.append((feature.geometry(), cells))
                self.ids.append(feature.id())
        self._source = None  # Closes the file.

    @cached_property
    def table(self) -> "Table":
        from ..core.tables import Table

        names = self.fields.names()
        columns = list(zip(*(cells for _, cells in self.rows), strict=True)) or [()] * len(names)
        return Table(self.name, dict(zip(names, columns, strict=True)), len(self.rows))

    @cached_property
    def typed_rows(self) -> list[list[Any]]:
        """The attributes with numbers for text that holds numbers, as expressions need them."""
        columns = []
        for name, cells in self.table.columns.items():
            try:
                is_text = any(isinstance(cell, str) for cell in cells)
                numbers = self.table.numbers(name).tolist() if is_text else cells
                columns.append([None if number != number else number for number in numbers])
            except StandwiseError:
                columns.append(list(cells))
        return [list(row) for row in zip(*columns, strict=True)]

    @cached_property
    def shapes(self) -> "Shapes":
        from ..core.shapes import Shapes

        return Shapes(
            [bytes(geometry.asWkb()) or None for geometry, _ in self.rows], wkt_of(self.crs)
        )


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
    from ..core.lidar.delivery import LidarSource

    path = file_of(layer)
    if (
        layer.type() != Qgis.LayerType.PointCloud
        or not Path(path).is_file()
        or path.endswith(".json")
    ):
        raise StandwiseError(
            f"The layer {layer.name()} is not a LAS, LAZ, COPC or VPC file on this computer."
        )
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
    return LidarSource(path, assigned)

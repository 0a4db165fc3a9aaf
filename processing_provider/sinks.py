"""Writes tables to where only QGIS can: temporary layers and databases."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsMemoryProviderUtils,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QByteArray, Qt

from ..core.errors import StandwiseError
from ..core.runtime.run import Run
from .layers import FIELD_TYPES, TIME_TYPES
from .styles import apply_aliases

if TYPE_CHECKING:
    from ..core.tables.layer import Layer


def write_to_sink(layer: "Layer", open_sink: Callable[..., tuple[Any, str]], run: Run) -> str:
    """`open_sink` takes the fields, the geometry type and the CRS. Returns the new layer's id."""
    fields, columns = QgsFields(), []
    for name, cells in layer.table.columns.items():
        kind = layer.kind(name)
        field = QgsField(name, FIELD_TYPES[kind])
        field.setAlias(layer.aliases.get(name, ""))
        fields.append(field)
        columns.append([_qt_value(cell, kind) for cell in cells] if kind in _CONVERTED else cells)
    geometries = list(map(_geometry, layer.shapes.wkb))
    shape, crs = _common_type(geometries), QgsCoordinateReferenceSystem.fromWkt(layer.shapes.crs)
    sink, identifier = open_sink(fields, shape, crs)
    feature = QgsFeature(fields)
    for row, (geometry, *cells) in enumerate(zip(geometries, *columns, strict=True)):
        if row % 1000 == 0:
            run.stop_if_cancelled()
        if QgsWkbTypes.isMultiType(shape):
            geometry.convertToMultiType()
        feature.setGeometry(geometry)
        feature.setAttributes(cells)
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise StandwiseError(f"Cannot write row {row + 1}: {sink.lastError()}")
    sink.flushBuffer()
    return identifier


_CONVERTED = (*TIME_TYPES, "binary")


def _qt_value(cell: Any, kind: str) -> Any:
    if cell is None:
        return None
    if kind == "binary":
        return QByteArray(cell)
    return TIME_TYPES[kind].fromString(cell, Qt.DateFormat.ISODate)


def _geometry(wkb: bytes | None) -> Any:
    geometry = QgsGeometry()
    if wkb:
        geometry.fromWkb(wkb)
    return geometry


def _common_type(geometries: list[Any]) -> Any:
    types = {geometry.wkbType() for geometry in geometries if not geometry.isNull()}
    if len(types) > 1:
        types = set(map(QgsWkbTypes.multiType, types))
    return Qgis.WkbType.Unknown if len(types) > 1 else next(iter(types), Qgis.WkbType.NoGeometry)


def memory_layer(layer: "Layer") -> Any:
    """A temporary layer that is in no project."""
    made = []

    def open_sink(fields: Any, shape: Any, crs: Any) -> tuple[Any, str]:
        made.append(
            QgsMemoryProviderUtils.createMemoryLayer(layer.table.name, fields, shape, crs, False)
        )
        return made[0].dataProvider(), ""

    write_to_sink(layer, open_sink, Run())
    apply_aliases(made[0], {name: layer.aliases.get(name, "") for name in layer.columns})
    made[0].updateExtents()
    return made[0]

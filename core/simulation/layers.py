"""Writes the simulated layers as GeoPackages."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..geo import crs as crs_tools
from ..geo.gdal import explained, ogr
from ..shapes import Shapes


def write_layer(path: Path, shapes: Shapes, rows: Sequence[Mapping[str, Any]]) -> None:
    kinds = {str: ogr.OFTString, int: ogr.OFTInteger, float: ogr.OFTReal}
    geometries = shapes.geometries()
    with explained(f"Cannot write {path.name}"):
        package = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
        layer = package.CreateLayer(
            path.stem,
            crs_tools.reference(shapes.crs),
            geometries[0].GetGeometryType(),
            ["DESCRIPTION=Simulated by Standwise"],
        )
        for name, value in rows[0].items():
            kind = next(code for kind, code in kinds.items() if isinstance(value, kind))
            layer.CreateField(ogr.FieldDefn(name, kind))
        layer.StartTransaction()
        for geometry, row in zip(geometries, rows, strict=True):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(geometry)
            for name, value in row.items():
                if value == value:  # NaN stays empty.
                    feature[name] = round(value, 3) if isinstance(value, float) else value
            layer.CreateFeature(feature)
        layer.CommitTransaction()
        package.FlushCache()

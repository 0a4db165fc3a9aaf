"""The datum transformations that the user chose for the project."""

from typing import TYPE_CHECKING, Any

from qgis.core import QgsCoordinateReferenceSystem, QgsDatumTransform

from .layers import wkt_of

if TYPE_CHECKING:
    from ..core.geo.crs import Operations


def chosen_operations(context: Any) -> "Operations":
    """Each in both directions, so that layers lie where QGIS shows them."""
    found = []
    for pair, pipeline in context.transformContext().coordinateOperations().items():
        source, target = map(QgsCoordinateReferenceSystem, pair)
        if pipeline and source.isValid() and target.isValid():
            from ..core.geo.crs import Operation

            known = QgsDatumTransform.operations(source, target, True)
            name = next((each.name for each in known if each.proj == pipeline), pipeline)
            found.append(Operation(wkt_of(source), wkt_of(target), pipeline, name))
            found.append(Operation(wkt_of(target), wkt_of(source), _inverse(pipeline), name))
    return tuple(found)


def _inverse(pipeline: str) -> str:
    head, *steps = pipeline.split(" +step ")
    turned = [s.removeprefix("+inv ") if s.startswith("+inv ") else f"+inv {s}" for s in steps]
    return " +step ".join([head, *reversed(turned)]) if steps else f"+inv {pipeline}"

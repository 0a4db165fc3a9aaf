"""Finds the project's stand tables, and reads one with its stock table in the background."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qgis.core import Qgis, QgsProcessingFeatureSource, QgsProject

from ..core.areas.columns import STOCK_FIELDS
from ..core.runtime.run import Run
from ..processing_provider.layers import Features
from ..processing_provider.proposals import project_layers
from ..processing_provider.standstyles import estimated_by
from ..processing_provider.text import tr
from .tasks import Task

if TYPE_CHECKING:
    from ..core.tables.layer import Layer


def no_stands_message() -> str:
    return tr("The project has no stand estimates yet. Run an inventory, or add its stand table.")


def stand_layers() -> list[Any]:
    """The visible ones first."""
    root = QgsProject.instance().layerTreeRoot()
    found = [
        each
        for each in project_layers(Qgis.LayerType.Vector)
        if each.isSpatial() and estimated_by(each)
    ]
    return sorted(found, key=lambda layer: not root.findLayer(layer).isVisible())


def stock_layers() -> list[Any]:
    layers = project_layers(Qgis.LayerType.Vector)
    return [layer for layer in layers if set(STOCK_FIELDS) <= set(layer.fields().names())]


def read_stands(
    task: Task, layer: Any, work: "Callable[[Layer, list[Layer], list[int], Run], Any]"
) -> None:
    """`work` gets the stands, the stock tables, and the stands' feature ids."""
    stands, *stocks = (
        Features(QgsProcessingFeatureSource(each, task.context), each)
        for each in (layer, *stock_layers())
    )
    task.call(lambda run: work(stands.read(run), [s.read(run) for s in stocks], stands.ids, run))

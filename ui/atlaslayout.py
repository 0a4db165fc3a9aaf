"""Opens the atlas's layout in QGIS's layout designer, with the project's stands in it."""

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProject

from ..processing_provider.atlas.binding import OURS, bind, own_layout
from ..processing_provider.atlas.design import standard_layout
from ..processing_provider.text import tr
from .standtables import no_stands_message, read_stands, stand_layers
from .tasks import Task


def _atlas_of(stands: Any, stocks: Any, _ids: Any, run: Any) -> Any:
    from ..core import limits
    from ..core.client.atlas import Atlas

    limits.ATLAS_PAGES.check(len(stands), "The atlas would have")
    summary = [tr("When an inventory prints the atlas, the estate's totals stand here.")]
    return Atlas.of(stands, stocks, None, stands.shapes.crs, summary, run)


def open_layout(iface: Any, failed: Callable[[str], None]) -> None:
    def show(atlas: Any) -> None:
        project = QgsProject.instance()
        if (layout := own_layout(project)) is None:
            layout = standard_layout(project)
            manager, name = project.layoutManager(), tr("Stand atlas")
            layout.setName(manager.generateUniqueTitle() if manager.layoutByName(name) else name)
            layout.setCustomProperty(OURS, True)
            manager.addLayout(layout)
        earlier = [each.id() for each in project.mapLayers().values() if each.customProperty(OURS)]
        project.addMapLayers(bind(layout, atlas), False)
        project.removeMapLayers(earlier)
        designer = iface.openLayoutDesigner(layout)
        designer.setAtlasPreviewEnabled(True)

    if layers := stand_layers():
        read_stands(Task(tr("Preparing the atlas"), show, failed), layers[0], _atlas_of)
    else:
        failed(no_stands_message())

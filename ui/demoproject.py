"""A project with the simulated plantation, ready for the inventory."""

from pathlib import Path
from typing import Any

from qgis.core import QgsFillSymbol, QgsPointCloudLayer, QgsProject, QgsVectorLayer

from ..processing_provider import styles
from ..processing_provider.text import tr


def load_demo(folder: Path) -> Any:
    """Add the demo's layers to the project. Returns the stands."""
    project = QgsProject.instance()
    stands = QgsVectorLayer(str(folder / "stands.gpkg"), tr("Stands (simulated)"))
    plots = QgsVectorLayer(str(folder / "plots.gpkg"), tr("Plots (simulated)"))
    outline = {"style": "no", "outline_color": "black", "outline_width": "0.5"}
    stands.renderer().setSymbol(QgsFillSymbol.createSimple(outline))
    styles.plots(plots)
    project.setCrs(stands.crs())
    project.addMapLayers([stands, plots])
    tables = {"trees": tr("Tree list"), "species": tr("Species"), "products": tr("Log products")}
    sheets = project.layerTreeRoot().addGroup(tr("Tables (simulated)"))
    for name, title in tables.items():
        sheets.addLayer(
            project.addMapLayer(QgsVectorLayer(str(folder / f"{name}.csv"), title), False)
        )
    group = project.layerTreeRoot().addGroup(tr("Lidar (simulated)"))
    for path in sorted((folder / "lidar").glob("*.laz")):
        tile = QgsPointCloudLayer(str(path), path.stem, "pdal")
        if tile.isValid() and ".copc" not in path.name:  # Some builds of QGIS cannot draw LAZ.
            group.addLayer(project.addMapLayer(tile, False)).setExpanded(False)
    return stands

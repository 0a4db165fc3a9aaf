"""The one list of algorithms."""

from importlib import import_module
from typing import Any

from qgis.core import QgsApplication, QgsProcessingModelAlgorithm, QgsProcessingProvider

from ..core import __version__
from ..core.basics.filenames import file_and_layer
from .text import PLUGIN_FOLDER, icon, tr

ALGORITHMS = (
    *("inventory", "demodata", "installpackages"),
    *("checklidar", "classifyground", "normalize", "surfaces", "gridmetrics", "plotmetrics"),
    "treetops",
    *("compileplots", "registerplots", "planplots", "designplots"),
    *("stackpredictors", "samplepredictors"),
    *("selectpredictors", "comparemodels", "trainmodel", "predictmap", "samplesize"),
    *("aoivariance", "kstudy", "validateareas"),
    *("krige", "siteindex", "siteindexfromheight"),
)
CHAINS = {
    "inventorychain": "Stand inventory, step by step",
    "samplesizechain": "From lidar to the number of plots",
    "siteindexchain": "Site index with slope and aspect",
}


class _Chain(QgsProcessingModelAlgorithm):
    def displayName(self) -> str:
        return tr(CHAINS[self.name()])


class StandwiseProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "standwise"

    def name(self) -> str:
        return "Standwise"

    def versionInfo(self) -> str:
        return __version__

    def icon(self) -> Any:
        return icon()

    def svgIconPath(self) -> str:
        return str(PLUGIN_FOLDER / "icons" / "standwise.svg")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this instead."""
        return [("GTiff", ending) for ending in self.supportedOutputRasterLayerExtensions()]

    def isSupportedOutputValue(self, value: Any, parameter: Any, context: Any) -> Any:
        """QGIS would take a layer's name for a part of the file's ending."""
        file = file_and_layer(value)[0] if isinstance(value, str) else value
        return super().isSupportedOutputValue(file, parameter, context)

    def loadAlgorithms(self) -> None:
        for name in ALGORITHMS:
            self.addAlgorithm(import_module(f"..algorithms.{name}", __package__).Algorithm())
        if QgsApplication.processingRegistry().providerById(self.id()):
            self.add_chains()

    def add_chains(self) -> None:
        """A model finds its steps only once this provider is in the registry."""
        for name in CHAINS:
            chain = _Chain()
            if chain.fromFile(str(PLUGIN_FOLDER / "chains" / f"{name}.model3")):
                self.addAlgorithm(chain)

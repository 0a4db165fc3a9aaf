"""The one list of algorithms."""

from importlib import import_module
from typing import Any

from qgis.core import QgsProcessingProvider

from ..core import __version__
from .text import PLUGIN_FOLDER, icon

ALGORITHMS = (
    *("inventory", "demodata", "installpackages"),
    *("checklidar", "classifyground", "normalize", "surfaces", "gridmetrics", "plotmetrics"),
    *("compileplots", "designplots", "stackpredictors", "samplepredictors"),
    *("selectpredictors", "comparemodels", "trainmodel", "predictmap", "samplesize"),
    *("aoivariance", "kstudy", "validateareas"),
    *("krige", "siteindex", "siteindexfromheight"),
)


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

    def loadAlgorithms(self) -> None:
        for name in ALGORITHMS:
            self.addAlgorithm(import_module(f"..algorithms.{name}", __package__).Algorithm())

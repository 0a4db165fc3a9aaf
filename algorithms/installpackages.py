from types import SimpleNamespace
from typing import Any

from qgis.core import QgsProcessingOutputString

from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.packages import install_packages
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Installs the Python packages that Standwise needs and this QGIS lacks.

    They are downloaded with pip into your QGIS profile, in versions that suit what QGIS already
    has. Nothing of QGIS's own, such as numpy, is replaced. To remove them, delete the folder named
    in the log.
    """

    title = "Install Python packages"
    section = "start"
    keywords = "setup,pip,dependencies,missing"
    needs_packages = False

    def parameters(self) -> list[Any]:
        return [
            QgsProcessingOutputString("INSTALLED", tr("Installed packages")),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        installed = install_packages(arguments["run"])
        arguments["run"].info(tr("Standwise has all the packages that it needs."))
        return SimpleNamespace(installed=" ".join(installed))

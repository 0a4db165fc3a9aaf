from pathlib import Path
from types import SimpleNamespace
from typing import Any

from qgis.core import Qgis, QgsProcessingOutputString, QgsProcessingParameterFile

from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.packages.folder import waiting_folder
from ..processing_provider.packages.requirements import RESTART
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Installs the Python packages that Standwise needs and this QGIS lacks, or repairs them.

    They are downloaded with pip into your QGIS profile, through QGIS's proxy, in versions that suit
    what QGIS already has. Nothing of QGIS's own, such as numpy, is replaced. To remove them, delete
    the folder named in the log.

    On a computer without internet, give a folder of wheels, which are the packages' files. Run it
    once without, and its message gives the command that downloads them elsewhere.

    It ends by compiling Standwise for this computer, so that your first inventory need not wait.
    """

    title = "Install Python packages"
    section = "start"
    keywords = "setup,pip,dependencies,missing,repair,offline"
    needs_packages = False

    def parameters(self) -> list[Any]:
        return [
            QgsProcessingParameterFile(
                "WHEELS",
                tr("Folder of wheels, to install without internet"),
                Qgis.ProcessingFileParameterBehavior.Folder,
                optional=True,
            ),
            QgsProcessingOutputString("INSTALLED", tr("Installed packages")),
        ]

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        from ..processing_provider.proxy import proxy_variables

        self._proxy = proxy_variables()
        return super().prepareAlgorithm(parameters, context, feedback)

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..processing_provider.packages.installer import install_packages
        from ..processing_provider.packages.warmup import warm_up

        run, wheels = arguments["run"], arguments.get("wheels")
        installed = install_packages(
            wheels and Path(wheels).absolute(), self._proxy, run.part(0, 0.5)
        )
        if waiting_folder().is_dir():
            run.info(RESTART)
        else:
            warm_up(run.part(0.5, 1))
            run.info(tr("Standwise has all the packages that it needs."))
        return SimpleNamespace(installed=" ".join(installed))

"""Stands in for the plugin where Python is too old for it, and says what to do.

It must run on Python 3.9, and so imports nothing else of ours.
"""

import platform
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingProvider,
)


def _message() -> str:
    return (
        "Standwise needs Python 3.10 or later, and this QGIS has Python "
        f"{platform.python_version()}. Install a newer QGIS from qgis.org, or QGIS from "
        "conda-forge, and then Standwise in it."
    )


class _Refusal(QgsProcessingAlgorithm):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def name(self) -> str:
        return self._name

    def displayName(self) -> str:
        return f"{self._name} (needs a newer QGIS)"

    def shortHelpString(self) -> str:
        return _message()

    def createInstance(self) -> "_Refusal":
        return _Refusal(self._name)

    def initAlgorithm(self, _configuration: Any = None) -> None:
        """It has no parameters."""

    def processAlgorithm(self, *_arguments: Any) -> None:
        raise QgsProcessingException(_message())


class _Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "standwise"

    def name(self) -> str:
        return "Standwise"

    def loadAlgorithms(self) -> None:
        for file in Path(__file__).with_name("algorithms").glob("[a-z]*.py"):
            self.addAlgorithm(_Refusal(file.stem))


class UnsupportedPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface, self._provider = iface, _Provider()

    def initProcessing(self) -> None:
        if not QgsApplication.processingRegistry().providerById("standwise"):
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        self._iface.messageBar().pushMessage("Standwise", _message(), Qgis.MessageLevel.Critical, 0)

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider("standwise")

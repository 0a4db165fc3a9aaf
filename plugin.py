"""What QGIS loads. Without a desktop it calls only initProcessing."""

import os
from typing import Any

from qgis.core import QgsApplication

from .core.runtime.background import wait_for_unfinished
from .processing_provider.packages.folder import use_installed_packages
from .processing_provider.provider import StandwiseProvider
from .processing_provider.text import installed_translator


def _before_quitting() -> None:
    if QgsApplication.platform() != "qgis_process":
        wait_for_unfinished()
    elif not wait_for_unfinished(0):
        os._exit(1)  # The cancel has been reported, and its files are gone.


class StandwisePlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: StandwiseProvider | None = None
        self._menu: Any = None
        self._translator = installed_translator()

    def initProcessing(self) -> None:
        if self._provider is None:
            use_installed_packages()
            self._provider = StandwiseProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            self._provider.add_chains()
            self._provider.algorithmsLoaded.emit()
            QgsApplication.instance().aboutToQuit.connect(_before_quitting)

    def initGui(self) -> None:
        from .ui.menu import Menu

        self.initProcessing()
        self._menu = Menu(self._iface)

    def unload(self) -> None:
        if self._menu:
            self._menu.remove()
        if self._provider:
            QgsApplication.processingRegistry().removeProvider(self._provider.id())
        self._provider = self._menu = None

"""What QGIS loads. Without a desktop it calls only initProcessing."""

from typing import Any

from qgis.core import QgsApplication

from .processing_provider.packages import use_installed_packages
from .processing_provider.provider import StandwiseProvider
from .processing_provider.text import installed_translator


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

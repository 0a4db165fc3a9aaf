"""QGIS with Processing and Standwise, for scripts and tests."""

from functools import cache
from typing import Any

from qgis.core import QgsApplication


@cache
def start() -> tuple[Any, Any]:
    """The application and the plugin, both of which must be kept."""
    application = QgsApplication([], True)
    application.initQgis()
    from processing.core.Processing import Processing

    from .. import classFactory

    Processing.initialize()
    plugin = classFactory(None)
    plugin.initProcessing()
    return application, plugin

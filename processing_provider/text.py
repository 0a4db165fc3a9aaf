"""Translated strings, and the plugin's own files."""

from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

PLUGIN_FOLDER = Path(__file__).parents[1]
CONTEXT = "Standwise"


def tr(text: str) -> str:
    return str(QCoreApplication.translate(CONTEXT, text))


def icon(name: str = "standwise") -> QIcon:
    return QIcon(str(PLUGIN_FOLDER / "icons" / f"{name}.svg"))

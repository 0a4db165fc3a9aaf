"""Translated strings, and the plugin's own files."""

from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator
from qgis.PyQt.QtGui import QIcon

PLUGIN_FOLDER = Path(__file__).parents[1]
CONTEXT = "Standwise"


def tr(text: str) -> str:
    return str(QCoreApplication.translate(CONTEXT, text))


def installed_translator() -> QTranslator:
    """From i18n/standwise_LANGUAGE.qm, if there is one. It works for as long as it is kept."""
    translator = QTranslator()
    if translator.load(
        QLocale(QgsApplication.locale()), "standwise", "_", str(PLUGIN_FOLDER / "i18n")
    ):
        QCoreApplication.installTranslator(translator)
    return translator


def icon(name: str = "standwise") -> QIcon:
    return QIcon(str(PLUGIN_FOLDER / "icons" / f"{name}.svg")) if name else QIcon()

"""A program that imports the whole plugin and shows its windows under real PyQt6.

No QGIS for Qt 6 is published where the tests can get it, so QGIS's own classes are stand-ins here.
"""

import importlib
import pkgutil
import sys
from types import ModuleType
from unittest.mock import MagicMock

from PyQt6 import QtCore, QtGui, QtNetwork, QtWidgets, QtXml, sip

import standwise

SUBCLASSED = ("Task", "Algorithm", "Provider", "Interface", "MultipleLayers", "ParameterField")
EMPTY = {
    "currentLayer": None,
    "currentField": "",
    "filePath": "",
    "checkedItems": [],
    "checkedItemsData": [],
}


class Qgis(ModuleType):
    __path__ = ()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {}) if name.endswith(SUBCLASSED) else MagicMock()


def widget(base):
    def attribute(_self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return MagicMock(return_value=EMPTY.get(name))

    return type(base.__name__, (base,), {"__getattr__": attribute})


sys.modules |= {name: Qgis(name) for name in ("qgis", "qgis.core", "qgis.gui", "qgis.PyQt")}
for module in (QtCore, QtGui, QtNetwork, QtWidgets, QtXml, sip):
    sys.modules[module.__name__.replace("PyQt6", "qgis.PyQt")] = module
for kind in ("Checkable", "MapLayer", "Field"):
    setattr(sys.modules["qgis.gui"], f"Qgs{kind}ComboBox", widget(QtWidgets.QComboBox))
for name in ("MessageBar", "FileWidget", "MapCanvas"):
    setattr(sys.modules["qgis.gui"], f"Qgs{name}", widget(QtWidgets.QWidget))
sys.modules["qgis.gui"].QgsFileWidget.StorageMode = MagicMock()
sys.modules["qgis.core"].QgsSettings = lambda: QtCore.QSettings(
    "s.ini", QtCore.QSettings.Format.IniFormat
)

sys.modules["qgis.core"].QgsApplication = MagicMock(getThemeIcon=lambda _name: QtGui.QIcon())

application = QtWidgets.QApplication([])
for part in ("ui", "processing_provider", "algorithms"):
    for found in pkgutil.walk_packages([f"{standwise.__path__[0]}/{part}"], f"standwise.{part}."):
        importlib.import_module(found.name)
ui, window = sys.modules["standwise.ui"], QtWidgets.QMainWindow()
for dialog in (ui.modeldialog.ModelDialog(None), ui.kdialog.KDialog(None)):
    dialog.show()
    dialog.findings.show_all([standwise.Finding("warning", "plots", "A cause.", "Advice.", ())])
    assert dialog.grab().width() > 500
for page in (
    ui.guide.checkpage.CheckPage(str),
    ui.guide.runpage.RunPage(str),
    ui.pickers.LidarPicker(),
):
    page.show()
    assert page.grab().width() > 100
iface = MagicMock(mainWindow=lambda: window, addToolBar=window.addToolBar)
iface.firstRightStandardMenu = lambda: window.menuBar().addMenu("Help")
menu = ui.menu.Menu(iface)
next(action for action in menu.menu.actions() if action.text() == "Help").trigger()
assert "forest inventory" in menu.windows["help"].toPlainText()
assert "PyQt5" not in sys.modules

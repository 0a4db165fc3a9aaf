"""Drives the desktop from the demo project to a styled stand map, and saves the manual's pictures.

xvfb-run -a -s "-screen 0 1400x900x24" python3 dev.py qgis --nologo --code scripts/screenshots.py
"""

import os
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from time import monotonic
from typing import Any

import processing
from qgis.core import QgsApplication, QgsProject
from qgis.gui import QgsProcessingAlgorithmDialogBase
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QDialogButtonBox, QDockWidget, QListView, QToolButton
from qgis.utils import iface, plugins

from standwise.processing_provider.text import PLUGIN_FOLDER
from standwise.scripts.clicks import click, click_point, tick

Steps = Iterator[Callable[[], object]]
PROJECT, MENU = QgsProject.instance(), plugins["standwise"]._menu


def pause(seconds: float = 1.5) -> Callable[[], bool]:
    end = monotonic() + seconds
    return lambda: monotonic() > end and not iface.mapCanvas().isDrawing()


def save(widget: Any, name: str) -> None:
    widget.grab().save(str(PLUGIN_FOLDER / "docs/images" / f"{name}.png"), "png", 0)


def choose(text: str) -> None:
    """Later, since some actions do not return until their dialog closes."""
    QTimer.singleShot(0, next(a for a in MENU.menu.actions() if a.text().startswith(text)).trigger)


def layer(name: str) -> Any:
    return next(iter(PROJECT.mapLayersByName(name)), None)


def hide_docks() -> None:
    for dock in iface.mainWindow().findChildren(QDockWidget):
        dock.setVisible(dock.objectName() == "Layers")


def algorithm_dialog() -> Any:
    windows = QApplication.topLevelWidgets()
    return next(
        (w for w in windows if isinstance(w, QgsProcessingAlgorithmDialogBase) and w.isVisible()),
        None,
    )


def inventory() -> Steps:
    choose("Open demo")
    yield lambda: layer("tile_1_1") and not QgsApplication.taskManager().countActiveTasks()
    yield pause(3)
    iface.messageBar().clearWidgets()
    yield pause()
    save(iface.mainWindow(), "demo")
    choose("Forest inventory")
    yield algorithm_dialog
    dialog = algorithm_dialog()
    dialog.resize(1000, 820)
    values = {
        "PLOTS": layer("Plots (simulated)").id(),
        "STANDS": layer("Stands (simulated)").id(),
        "RADIUS": 11.28,
    }
    dialog.setParameters(values)
    dialog.setParameters({"RESPONSES": ["volume", "basal_area"], "SIZES": ["qmd"]})
    click(dialog.mainWidget().wrappers["LIDAR"].wrappedWidget().findChild(QToolButton))
    yield pause()
    tiles = next(view for view in dialog.findChildren(QListView) if view.isVisible())
    buttons = tiles.parent().findChild(QDialogButtonBox)
    click(next(button for button in buttons.buttons() if button.text() == "Select All"))
    click(buttons.button(QDialogButtonBox.StandardButton.Ok))
    yield pause()
    save(dialog, "inventory")
    click(dialog.runButton())
    yield lambda: layer("Stand estimates")
    dialog.close()
    iface.messageBar().clearWidgets()
    hide_docks()
    PROJECT.layerTreeRoot().findGroup("Lidar (simulated)").setItemVisibilityChecked(False)
    yield pause(3)
    save(iface.mainWindow(), "stands")


def dialogs() -> Steps:
    lidar = [layer(f"tile_{x}_{y}") for x in (0, 1) for y in (0, 1)]
    plots = layer("Plots (simulated)")
    processing.runAndLoadResults(
        "standwise:gridmetrics", {"LIDAR": lidar, "OUTPUT": "TEMPORARY_OUTPUT"}
    )
    processing.runAndLoadResults(
        "standwise:plotmetrics",
        {"LIDAR": lidar, "PLOTS": plots, "RADIUS": 11.28, "OUTPUT": "TEMPORARY_OUTPUT"},
    )
    choose("Compare models")
    yield lambda: "ModelDialog" in MENU.windows
    dialog = MENU.windows["ModelDialog"]
    dialog.plots.setLayer(layer("Plots with metrics"))
    dialog.fields["RESPONSES"].setCheckedItems(["volume"])
    tick(dialog.rasters, "Lidar metrics")
    click(dialog.compare_button)
    yield lambda: dialog.task is None
    yield pause()
    trial = dialog.trial()
    x, y = dialog.axes[0].transData.transform([trial.held_out[0, 7], trial.response.values[7]])
    click_point(dialog.chart, x, dialog.chart.height() - y)
    yield pause()
    save(dialog, "models")
    dialog.close()

    training = {
        "PLOTS": layer("Plots with metrics"),
        "RESPONSES": "volume",
        "MODEL": "TEMPORARY_OUTPUT",
    }
    model = processing.run("standwise:trainmodel", training)["MODEL"]
    choose("Choose k")
    yield lambda: "KDialog" in MENU.windows
    dialog = MENU.windows["KDialog"]
    dialog.model.setFilePath(model)
    dialog.stands.setLayer(layer("Stands (simulated)"))
    tick(dialog.rasters, "Lidar metrics")
    click(dialog.search_button)
    yield lambda: dialog.task is None
    yield pause()
    dialog.model.setFilePath("model.swm")
    save(dialog, "k")


def site_index() -> Steps:
    folder = Path(layer("Plots (simulated)").source()).parent / "region"
    inputs = {
        "POINTS": str(folder / "site_plots.gpkg"),
        "RESPONSE": "site_index",
        "RASTERS": str(folder / "covariates.tif"),
    }
    MENU.windows["KDialog"].close()
    PROJECT.clear()
    processing.runAndLoadResults(
        "standwise:siteindex", inputs | dict.fromkeys(("OUTPUT", "CHOICE"), "TEMPORARY_OUTPUT")
    )
    yield pause()
    PROJECT.layerTreeRoot().findLayer(layer("Leading member")).setItemVisibilityChecked(False)
    iface.zoomFull()
    yield pause()
    save(iface.mainWindow(), "siteindex")


def steps() -> Steps:
    iface.mainWindow().setGeometry(0, 0, 1300, 820)
    hide_docks()
    yield pause()
    yield from inventory()
    yield from dialogs()
    yield from site_index()


def drive(remaining: Steps, ready: Callable[[], object] = lambda: True) -> None:
    try:
        if ready():
            ready = next(remaining)
    except StopIteration:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)
    QTimer.singleShot(200, lambda: drive(remaining, ready))


drive(steps())

"""A program that QGIS's desktop runs. It clicks its way from a new profile to the client's files.

It works in the current folder, where it saves pictures of what it saw, and its outcome.
"""

import faulthandler
import json
import os
import time
import traceback
from pathlib import Path

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface, plugins

from standwise.scripts.clicks import (
    answer_file_dialog,
    click,
    click_point,
    pick,
    type_in,
    wait_for,
)

PROJECT, MENU = QgsProject.instance(), plugins["standwise"]._menu
seen = {}


def choose(text):
    next(action for action in MENU.menu.actions() if action.text().startswith(text)).trigger()


def layer(name):
    (found,) = PROJECT.mapLayersByName(name)
    return found


def picture(widget, name):
    end = time.monotonic() + 0.5
    wait_for(lambda: time.monotonic() > end and not iface.mapCanvas().isDrawing())
    widget.grab().save(f"{name}.png")


def go_on(guide, name):
    wait_for(guide.next_button.isEnabled)
    picture(guide, name)
    click(guide.next_button)


def browse(button, path):
    answer_file_dialog(path)
    click(button)


def check_and_run(guide, name):
    wait_for(lambda: guide.check and guide.task is None)
    assert guide.check.is_finished, guide.check.error
    seen[f"{name} findings"] = [[each.severity, str(each)] for each in guide.check.findings]
    go_on(guide, f"{name}-check")
    type_in(guide.run_page.folder.lineEdit(), Path(name).absolute())
    click(guide.run_button)
    finish(guide)
    picture(guide, f"{name}-run")
    click(guide.copy_button)
    seen[f"{name} command"] = QgsApplication.clipboard().text()
    click(guide.script_button)
    seen[f"{name} script"] = QgsApplication.clipboard().text()
    guide.close()
    stands = layer("Stand estimates")
    seen[f"{name} legend"] = [each.label() for each in stands.renderer().ranges()]


def finish(guide):
    wait_for(lambda: guide.task is None, 600)
    assert guide.run_page.openers["ATLAS"].isVisible(), guide.messages.currentItem().text()


def inspect(name):
    choose("Inspect stands")
    canvas, stands = iface.mapCanvas(), layer("Stand estimates")
    canvas.setExtent(stands.extent())
    picture(canvas, "map")
    stand = max(stands.getFeatures(), key=lambda each: each["basal_area_total"] or 0)
    place = canvas.getCoordinateTransform().transform(stand.geometry().pointOnSurface().asPoint())
    click_point(canvas.viewport(), place.x(), place.y())
    page = MENU.windows["Inspector"].page
    wait_for(lambda: "Precision" in page.toPlainText(), 60)
    seen[f"{name} inspected"] = [stand["stand_key"], page.toPlainText()]
    iface.messageBar().clearWidgets()
    picture(iface.mainWindow(), f"{name}-inspector")


def demo():
    choose("Open demo")
    wait_for(lambda: PROJECT.mapLayersByName("Tree list"))
    choose("Guided inventory")
    guide = MENU.windows["GuideDialog"]
    go_on(guide, "demo-lidar")
    go_on(guide, "demo-plots")
    pick(guide.inputs.form["VOLUME"], "form-factor")
    type_in(guide.inputs.form["COEFFICIENTS"], 0.48)
    go_on(guide, "demo-trees")
    go_on(guide, "demo-stands")
    check_and_run(guide, "demo")
    inspect("demo")


def next_month():
    choose("Change the atlas layout")
    wait_for(iface.openLayoutDesigners, 60)
    (designer,) = iface.openLayoutDesigners()
    designer.window().resize(1300, 880)
    designer.view().zoomWidth()
    designer.layout().itemById("Footer").setText("Prepared for the owner")
    picture(designer.window(), "layout")
    designer.close()
    picture(iface.mainWindow(), "before-saving")
    PROJECT.write(str(Path("project.qgz").absolute()))
    iface.newProject()
    iface.addProject(str(Path("project.qgz").absolute()))
    Path("demo/inventory.pdf").rename("first.pdf")
    choose("Run the inventory again")
    finish(guide := MENU.windows["GuideDialog"])
    guide.close()
    inspect("again")


def french(data):
    iface.newProject()
    choose("Guided inventory")
    guide = MENU.windows["GuideDialog"]
    form = guide.inputs.form
    browse(form["LIDAR"].buttons["folder"], data / "plots_raw")
    go_on(guide, "french-lidar")
    browse(form["PLOTS"].browse_button, data / "plots.gpkg")
    type_in(form["RADIUS"], 15)
    go_on(guide, "french-plots")
    browse(form["TREES"].browse_button, data / "trees.csv")
    type_in(form["MIN_DBH"], 7.5)
    inside = "ground_dist_m * cos(slope_gr * pi() / 200) + dbh_cm / 200 <= 15"
    type_in(form["FILTER"], f"state in (1, 2) and {inside}")
    pick(form["VOLUME"], "none")
    go_on(guide, "french-trees")
    browse(form["STANDS"].browse_button, data / "Public4Montagnes.gpkg")
    go_on(guide, "french-stands")
    check_and_run(guide, "french")
    iface.mapCanvas().setDestinationCrs(layer("Stand estimates").crs())
    inspect("french")


def main():
    try:
        QgsNetworkAccessManager.setRequestPreprocessor(
            lambda request: seen.setdefault("requests", []).append(request.url().toString())
        )
        iface.mainWindow().setGeometry(0, 0, 1400, 900)
        demo()
        next_month()
        if data := os.environ.get("FRENCH_DATA"):
            french(Path(data))
    except Exception:
        seen["error"] = traceback.format_exc()
        for name, window in MENU.windows.items():
            window.grab().save(f"failed-{name}.png")
    Path("seen.json").write_text(json.dumps(seen))
    os._exit(0)


faulthandler.enable()
QTimer.singleShot(500, main)

"""A program that QGIS's desktop runs. It clicks its way from a new profile to the client's files.

It works in the current folder, where it saves pictures of what it saw, and its outcome.
"""

import faulthandler
import json
import os
import traceback
from pathlib import Path

from qgis.core import QgsApplication, QgsNetworkAccessManager, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.utils import iface, plugins

from standwise.scripts.clicks import (
    answer_file_dialog,
    click,
    pick,
    type_in,
    wait_for,
)
from standwise.scripts.desktop import choose, demo_guide, inspect_largest, layer, settle

PROJECT, MENU = QgsProject.instance(), plugins["standwise"]._menu
seen = {}


def picture(widget, name):
    settle()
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
    seen[f"{name} inspected"] = inspect_largest()
    iface.messageBar().clearWidgets()
    picture(iface.mainWindow(), f"{name}-inspector")


def demo():
    guide = demo_guide()
    for page in ("lidar", "plots", "trees", "stands"):
        go_on(guide, f"demo-{page}")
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

"""Steps in QGIS's running desktop, for its test and for the manual's pictures."""

import time
from typing import Any

from qgis.core import QgsProject
from qgis.utils import iface, plugins

from .clicks import click_point, pick, type_in, wait_for


def choose(text: str) -> None:
    """From the Standwise menu."""
    actions = plugins["standwise"]._menu.menu.actions()
    next(action for action in actions if action.text().startswith(text)).trigger()


def window(name: str) -> Any:
    return plugins["standwise"]._menu.windows[name]


def layer(name: str) -> Any:
    (found,) = QgsProject.instance().mapLayersByName(name)
    return found


def settle() -> None:
    end = time.monotonic() + 0.6
    wait_for(lambda: time.monotonic() > end and not iface.mapCanvas().isDrawing())


def demo_guide() -> Any:
    """The guided inventory on the demo, with the one choice made that it does not propose."""
    choose("Open demo")
    wait_for(lambda: QgsProject.instance().mapLayersByName("Tree list"))
    choose("Guided inventory")
    guide = window("GuideDialog")
    wait_for(lambda: not guide.inputs.is_reading)
    pick(guide.inputs.form["VOLUME"], "form-factor")
    type_in(guide.inputs.form["COEFFICIENTS"], 0.48)
    return guide


def inspect_largest() -> tuple[str, str]:
    """Clicks the stand with the most timber. Returns its name, and what the inspector says."""
    choose("Inspect stands")
    canvas, stands = iface.mapCanvas(), layer("Stand estimates")
    settle()
    canvas.setExtent(stands.extent().scaled(1.04))
    canvas.refresh()
    settle()
    stand = max(stands.getFeatures(), key=lambda each: each["basal_area_total"] or 0)
    place = canvas.getCoordinateTransform().transform(stand.geometry().pointOnSurface().asPoint())
    page = window("Inspector").page
    page.clear()
    click_point(canvas.viewport(), place.x(), place.y())
    wait_for(lambda: "Precision" in page.toPlainText(), 60)
    return stand["stand_key"], page.toPlainText()

"""Runs the plan's jobs, and puts the results into the project."""

import sys
from collections.abc import Callable
from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer

from ...core.findings import Finding
from ...processing_provider.text import tr
from ..dialog import Dialog, loaded
from .plan import COMPILE, INVENTORY, Plan

_OURS = "standwise/guided"  # the property that marks the results of the last run, and their group


def _titles() -> dict[str, str]:
    """Of the outputs that are loaded, from the top down."""
    return {
        "PLOT_METRICS": tr("Plots of the inventory"),
        "OUTPUT": tr("Stand estimates"),
        "MAP": tr("Inventory map"),
        "TOTALS": tr("Totals"),
        "STOCK": tr("Stock table"),
    }


def _earlier_layers() -> list[Any]:
    return [
        each for each in QgsProject.instance().mapLayers().values() if each.customProperty(_OURS)
    ]


def run_plan(dialog: Dialog, plan: Plan, done: Callable[[list[Finding]], None]) -> None:
    jobs, findings = plan.jobs(), list[Finding]()

    def inventory(plan: Plan) -> None:
        def finish(_results: Any) -> None:
            _arrange(task.layers)
            done(list(dict.fromkeys([*findings, *task.findings])))

        if sys.platform == "win32":  # It cannot replace a raster that is open.
            rasters = (each for each in _earlier_layers() if each.type() == Qgis.LayerType.Raster)
            QgsProject.instance().removeMapLayers([layer.id() for layer in rasters])
        job = plan.jobs()[INVENTORY]
        shown = {key: loaded(title, job[key]) for key, title in _titles().items() if key in job}
        task = dialog.start(tr("Forest inventory"), finish)
        task.shows_layers = False
        task.run_algorithm(INVENTORY, job | shown)

    def after_compiling(results: dict[str, Any]) -> None:
        findings.extend(compiling.findings)
        inventory(plan.after_compiling(QgsVectorLayer(results["TREE_TABLE"]).fields().names()))

    if COMPILE in jobs:
        compiling = dialog.start(tr("Compiling the plots"), after_compiling)
        compiling.run_algorithm(COMPILE, jobs[COMPILE])
    else:
        inventory(plan)


def _arrange(layers: dict[str, Any]) -> None:
    """They take the place of the last run's."""
    project, root = QgsProject.instance(), QgsProject.instance().layerTreeRoot()
    project.removeMapLayers([layer.id() for layer in _earlier_layers()])
    group = next((each for each in root.findGroups(True) if each.customProperty(_OURS)), None)
    if group is None:
        group = root.insertGroup(0, tr("Inventory"))
        group.setCustomProperty(_OURS, True)
    for name in (name for name in _titles() if name in layers):
        layers[name].setCustomProperty(_OURS, True)
        group.addLayer(layers[name]).setItemVisibilityChecked(name != "MAP")

"""The guided inventory on files with faults, and what the other dialogs start with."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QLabel, QMainWindow, QMessageBox

from standwise.scripts.clicks import click, click_row, pick, type_in, wait_for
from standwise.test.helpers import read_frame, read_table, write_csv
from standwise.ui.guide.dialog import CHECK, RUN, GuideDialog
from standwise.ui.guide.plan import Plan
from standwise.ui.modeldialog import ModelDialog


@pytest.fixture
def layers(demo, project):
    shutil.copy(demo / "trees.csv", "trees.csv")
    paths = (demo / "plots.gpkg", demo / "stands.gpkg", Path("trees.csv").absolute())
    yield project.addMapLayers([QgsVectorLayer(str(path), path.stem) for path in paths])
    for window in QApplication.topLevelWidgets():
        window.close()


def opened():
    guide = GuideDialog(None)
    guide.show()
    wait_for(lambda: not guide.inputs.is_reading)
    return guide


def checked(guide):
    click_row(guide.steps, CHECK)
    wait_for(lambda: guide.check and guide.task is None)
    return guide.check_page


def test_it_asks_for_the_volume_and_leads_to_a_bad_row_under_a_title(layers):
    lines = Path("trees.csv").read_text().splitlines()
    cells = lines[7].split(",")
    wrong = [*lines[:7], ",".join([*cells[:2], "-4", *cells[3:]]), *lines[8:]]
    Path("trees.csv").write_text("\n".join(["Cruise of May", "", *wrong]))
    guide = opened()
    assert guide.inputs.form["DBH"].currentText() == "dbh_cm"
    click_row(guide.steps, CHECK)
    wait_for(lambda: guide.steps.currentRow() == 2, 5)
    assert "volume" in guide.messages.currentItem().text()
    pick(guide.inputs.form["VOLUME"], "none")
    page = checked(guide)
    assert "dbh_cm is negative" in page.findings.item(0).text()
    assert (page.rows.verticalHeaderItem(0).text(), page.rows.item(0, 2).text()) == (
        "line 10",
        "-4",
    )
    assert not guide.next_button.isEnabled()
    Path("trees.csv").write_text("\n".join(lines))
    click(guide.again_button)
    wait_for(lambda: guide.check and guide.task is None)
    assert page.verdict.text() == "The checks found nothing against these inputs."


def test_findings_lead_to_their_plots_before_the_run(layers, demo):
    plots = read_table(demo / "plots.gpkg")
    plots["x"], plots["y"] = read_frame(demo / "plots.gpkg").get_coordinates().to_numpy().T.copy()
    plots["x"][4] += 2_000
    plots["volume"][plots["volume"].argsort()[20]] *= 10
    table = {name: plots[name] for name in ("plot_id", "x", "y", "volume")}
    guide = opened()
    guide.inputs.fill({"PLOTS": str(write_csv("p.csv", **table))}, False, True)
    wait_for(lambda: not guide.inputs.is_reading)
    type_in(guide.inputs.form["RADIUS"], 11.28)
    page = checked(guide)
    for words, row in (("outside the lidar", 4), ("contradicts", plots["volume"].argmax())):
        click_row(page.findings, [words in str(each) for each in page.findings.shown].index(True))
        assert page.rows.item(0, 0).text() == plots["plot_id"][row]
        (dot,) = page.drawn["plots"].selectedFeatures()
        assert dot.geometry().asPoint().x() == pytest.approx(plots["x"][row])
        assert page.map.extent().contains(dot.geometry().asPoint())


def test_it_asks_before_replacing_files_that_are_not_its_own(layers):
    Path("inventory.xlsx").write_text("mine")
    guide = opened()
    pick(guide.inputs.form["VOLUME"], "none")
    click_row(guide.steps, RUN)
    type_in(guide.run_page.folder.lineEdit(), Path.cwd())
    no = QMessageBox.StandardButton.No
    QTimer.singleShot(100, lambda: click(QApplication.activeModalWidget().button(no)))
    click(guide.run_button)
    assert guide.task is None
    assert Path("inventory.xlsx").read_text() == "mine"


def test_a_copied_project_uses_its_own_files(project):
    old, new = Path("may").absolute(), Path("june").absolute()
    (old / "out").mkdir(parents=True)
    (old / "trees.csv").touch()
    project.setFileName(str(old / "p.qgz"))
    Plan({"TREES": str(old / "trees.csv"), "LIDAR": ["/data"]}, folder=str(old / "out")).save()
    project.write()
    shutil.copytree(old, new)
    project.read(str(new / "p.qgz"))
    assert Plan.saved().values == {"TREES": str(new / "trees.csv"), "LIDAR": ["/data"]}
    assert Plan.saved().folder == str(new / "out")
    project.setFileName(str(Path("july/p.qgz").absolute()))
    assert Plan.saved().values["TREES"] == str(old / "trees.csv")
    assert Plan.saved().folder == str(Path("july/out").absolute())


def test_files_that_a_run_has_not_written_are_not_its_own():
    plan = Plan(folder=str(Path.cwd()), documents=["ATLAS"]).as_run()
    for name in ("inventory.pdf", "inventory.xlsx"):
        Path(name).touch()
    changed = replace(plan, documents=["WORKBOOK"])
    assert (changed.foreign_files(), changed.outdated_files()) == (
        ["inventory.xlsx"],
        ["inventory.pdf"],
    )


def test_an_input_stays_when_its_layer_is_removed(layers, demo, project):
    guide = opened()
    project.removeMapLayer(layers[1])
    assert guide.plan().values["STANDS"] == str(demo / "stands.gpkg")


def test_toolbox_dialogs_start_with_sensible_layers(layers, demo):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    plots, stands, trees = (layer.id() for layer in layers)
    parent = QMainWindow()
    for name, expected in {
        "inventory": {
            "PLOTS": plots,
            "STANDS": stands,
            "RESPONSES": ["volume"],
        },
        "compileplots": {"PLOTS": plots, "TREES": trees, "PLOT_ID": "plot_id", "DBH": "dbh_cm"},
        "registerplots": {"TREES": trees, "AZIMUTH": "azimuth_deg", "DISTANCE": "distance_m"},
        "aoivariance": {"AREAS": stands},
    }.items():
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"standwise:{name}")
        dialog = AlgorithmDialog(algorithm, parent=parent)
        wrappers = dialog.mainWidget().wrappers
        assert {key: wrappers[key].parameterValue() for key in expected} == expected
        if name == "inventory":
            labels = {label.text() for label in dialog.findChildren(QLabel)}
            assert {"Plot radius (m)", "Amounts per hectare to predict"} <= labels


def test_compare_models_offers_to_measure_and_offers_no_measurement(layers):
    def predictors():
        box = dialog.fields["PREDICTORS"]
        return {box.itemText(number) for number in range(box.count())}

    dialog = ModelDialog(None)
    dialog.show()
    assert dialog.plots.currentLayer() is layers[0]
    assert dialog.offer.isVisible()
    assert predictors() == set()
    click(dialog.offer.button)
    wait_for(lambda: dialog.task is None)
    assert not dialog.offer.isVisible()
    assert "zq95" in predictors()
    assert not predictors() & set(layers[0].fields().names())

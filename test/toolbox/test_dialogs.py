import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from qgis.core import Qgis, QgsApplication, QgsProject, QgsRasterLayer, QgsSettings, QgsVectorLayer
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QMainWindow, QTextEdit

from standwise.core.models.modelfile import load_model
from standwise.core.runtime.cache import cache_folder
from standwise.processing_provider.packages import warmup
from standwise.processing_provider.provider import ALGORITHMS
from standwise.scripts.clicks import answer_file_dialog, click, click_point, tick, wait_for
from standwise.test.helpers import read_csv, read_raster, read_table
from standwise.test.toolbox.helpers import run
from standwise.ui.kdialog import KDialog
from standwise.ui.menu import Menu
from standwise.ui.modeldialog import ModelDialog


@pytest.fixture
def layers(demo):
    QgsSettings().remove("Standwise")
    plots, stands = (
        QgsVectorLayer(str(demo / f"{name}.gpkg"), name) for name in ("metrics", "stands")
    )
    yield QgsProject.instance().addMapLayers(
        [plots, stands, QgsRasterLayer(str(demo / "metrics.tif"), "grid")]
    )
    for window in QApplication.topLevelWidgets():
        window.close()
    QgsProject.instance().clear()
    QgsSettings().remove("Standwise")


def finish(dialog, button):
    click(button)
    wait_for(lambda: dialog.task is None)


def message(dialog):
    item = dialog.messages.currentItem()
    return item.level(), item.text()


def column(dialog, number):
    return [dialog.table.item(row, number).text() for row in range(dialog.table.rowCount())]


@pytest.fixture
def compared(layers):
    dialog = ModelDialog(None)
    dialog.show()
    dialog.plots.setLayer(layers[0])
    assert dialog.fields["RESPONSES"].checkedItems() == ["volume"]
    for method in ("auto", "pls", "elasticnet", "extratrees", "svm"):
        tick(dialog.methods, method)
    finish(dialog, dialog.compare_button)
    return dialog


def test_the_table_equals_the_copied_command_and_sorts(compared):
    click(compared.copy_button)
    subprocess.run(shlex.split(QApplication.clipboard().text()), check=True, capture_output=True)
    scores = read_csv("scores.csv")
    assert column(compared, 1) == list(scores["method"])
    assert list(map(float, column(compared, 4))) == pytest.approx(scores["rmse_pct"], abs=0.05)
    header = compared.table.horizontalHeader()
    click_point(header.viewport(), header.sectionViewportPosition(6) + 30, 8)
    assert column(compared, 1) == list(scores["method"][np.argsort(scores["r2"], kind="stable")])


def test_a_clicked_plot_is_selected_and_can_be_left_out(compared, layers):
    place = compared.table.visualItemRect(
        compared.table.item(column(compared, 1).index("rf"), 1)
    ).center()
    click_point(compared.table.viewport(), place.x(), place.y())
    compared.chart.draw()
    assert compared.axes[0].get_title("left") == "Volume (m³/ha), rf"
    trial = compared.trial()
    plot = int(np.argmax(trial.response.values))
    x, y = compared.axes[0].transData.transform(
        [trial.held_out[0, plot], trial.response.values[plot]]
    )
    click_point(compared.chart, x, compared.chart.height() - y)
    (feature,) = layers[0].selectedFeatures()
    assert feature["volume"] == trial.response.values.max()
    finish(compared, compared.leave_button)
    assert set(column(compared, 2)) == {"47"}

    answer_file_dialog("chosen")
    finish(compared, compared.save_button)
    model = load_model("chosen.swm")
    assert (model.method, model.plots.left_out) == (
        column(compared, 1)[0],
        {feature["plot_id"]: "excluded by you"},
    )
    finish(compared, compared.map_button)
    (mapped,) = QgsProject.instance().mapLayersByName("Predicted map")
    run("predictmap", MODEL=Path("chosen.swm"), RASTERS=layers[2], OUTPUT=Path("map.tif"))
    np.testing.assert_array_equal(
        read_raster(mapped.source())["volume"], read_raster("map.tif")["volume"]
    )


def test_settings_are_remembered_errors_shown_and_tasks_cancelled(compared):
    dialog = ModelDialog(None)
    dialog.show()
    assert dialog.command() == compared.command()
    tick(dialog.methods, "auto")
    click(dialog.compare_button)
    assert not dialog.compare_button.isEnabled()
    finish(dialog, dialog.cancel_button)
    assert (message(dialog)[1], dialog.table.rowCount()) == ("Cancelled.", 0)
    tick(dialog.fields["SIZES"], "volume")
    finish(dialog, dialog.compare_button)
    assert message(dialog) == (
        Qgis.MessageLevel.Critical,
        "volume cannot be both an amount per hectare and a size.",
    )


def test_the_k_slider_redraws_from_one_search_and_writes_the_table(layers, demo):
    dialog = KDialog(None)
    dialog.show()
    finish(dialog, dialog.search_button)
    assert "MODEL (Model) must be given" in message(dialog)[1]
    dialog.model.setFilePath(str(demo / "model.swm"))
    assert dialog.rasters.checkedItems() == ["grid"]
    finish(dialog, dialog.search_button)
    assert "recommended" in dialog.k_label.text()
    assert "fits held-out plots best" in dialog.reason.text()
    for key in (Qt.Key.Key_Home, Qt.Key.Key_Right):
        QTest.keyClick(dialog.slider, key)
    assert (dialog.slider.value(), dialog.task) == (3, None)
    answer_file_dialog("stands.gpkg")
    finish(dialog, dialog.write_button)
    written = read_table("stands.gpkg")["volume_knn_rsd"]
    np.testing.assert_allclose(dialog.shapes.get_array(), written)
    np.testing.assert_allclose(dialog.dots.get_offsets()[: len(written), 1], written)
    assert (
        QgsProject.instance().mapLayersByName("Stand estimates")[0].renderer().classAttribute()
        == "volume_mean"
    )


def test_every_toolbox_dialog_opens_and_batch_mode_runs(layers, demo):
    from processing.gui.AlgorithmDialog import AlgorithmDialog
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    registry, parent = QgsApplication.processingRegistry(), QMainWindow()
    for name in ALGORITHMS:
        algorithm = registry.createAlgorithmById(f"standwise:{name}")
        assert set(AlgorithmDialog(algorithm, parent=parent).mainWidget().wrappers) == {
            d.name() for d in algorithm.parameterDefinitions()
        }
    dialog = BatchAlgorithmDialog(registry.createAlgorithmById("standwise:gridmetrics"), parent)
    dialog.show()  # A hidden one deletes itself when it is done.
    tiles = sorted((demo / "lidar").glob("*.laz"))[:2]
    dialog.execute(
        [
            {"LIDAR": [str(tile)], "OUTPUT": str(Path(f"{tile.stem}.tif").absolute())}
            for tile in tiles
        ]
    )
    wait_for(
        lambda: "Batch execution completed" in dialog.findChild(QTextEdit, "txtLog").toPlainText(),
        60,
    )
    assert [read_raster(f"{tile.stem}.tif")["n"].shape for tile in tiles] == [(15, 15)] * 2


def test_a_dialog_lists_the_findings(compared, layers):
    assert not compared.findings.isVisible()
    gaps = run(
        "native:fieldcalculator",
        INPUT=layers[0],
        FIELD_NAME="volume",
        FORMULA="if($id = 3, NULL, volume)",
        OUTPUT="memory:",
    )["OUTPUT"]
    compared.plots.setLayer(QgsProject.instance().addMapLayer(gaps))
    if not compared.fields["RESPONSES"].checkedItems():
        tick(compared.fields["RESPONSES"], "volume")
    finish(compared, compared.compare_button)
    assert compared.findings.isVisible()
    assert "P003" in compared.findings.item(0).text()


@pytest.fixture
def menu(layers):
    window, bar = QMainWindow(), QgsMessageBar()
    iface = SimpleNamespace(
        mainWindow=lambda: window,
        messageBar=lambda: bar,
        addToolBar=window.addToolBar,
        firstRightStandardMenu=lambda: window.menuBar().addMenu("Help"),
    )
    yield (menu := Menu(iface))
    menu.remove()


def choose(menu, text):
    next(action for action in menu.menu.actions() if text in action.text()).trigger()


def test_the_menu_empties_the_cache(menu, demo, cache):
    run("gridmetrics", LIDAR=demo / "lidar", OUTPUT="metrics.tif")
    assert list(cache_folder().iterdir())
    choose(menu, "Empty")
    wait_for(lambda: not list(cache_folder().iterdir()), 30)


def test_the_first_dialog_after_an_update_starts_the_compiler(menu, monkeypatch):
    monkeypatch.setattr(warmup, "_marker", Path("compiled").absolute)
    assert menu.compiling is None
    choose(menu, "Compare")
    assert menu.windows["ModelDialog"].isVisible()
    wait_for(warmup.is_warm, 600)
    wait_for(lambda: not QgsApplication.taskManager().countActiveTasks())

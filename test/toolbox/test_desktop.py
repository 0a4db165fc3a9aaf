"""The guided inventory in QGIS's own desktop, from a new profile. Under Xvfb, if that is there."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from standwise import Run
from standwise.core.tables.files.reading import read_layer
from standwise.test.helpers import DATA, ROOT
from standwise.test.toolbox.helpers import pdf_pages

FRENCH = DATA / "quatre_montagnes"
# Without QGIS's own news, fonts and updates, which would reach for the network
SETTINGS = r"""
[PythonPlugins]
standwise=true
processing=true
[core]
httpsfeedqgisorg\disabled=true
NewsFeed\httpsfeedqgisorg\disabled=true
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desktop")
    (settings := folder / "home/profiles/default/QGIS/QGIS3.ini").parent.mkdir(parents=True)
    settings.write_text(SETTINGS)
    command = ["qgis", "--nologo", "--noversioncheck", "--code", ROOT / "test/toolbox/desktop.py"]
    variables = {"QGIS_CUSTOM_CONFIG_PATH": str(folder / "home"), "TMPDIR": str(folder)}
    variables["FRENCH_DATA"] = str(FRENCH) * FRENCH.exists()
    variables["DISPLAY"] = ""  # QGIS insists on the variable, even off screen.
    if shutil.which("xvfb-run"):
        command = ["xvfb-run", "-a", "-s", "-screen 0 1400x900x24", *command]
        variables["QT_QPA_PLATFORM"] = "xcb"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=900
    )
    assert (folder / "seen.json").exists(), done.stderr.partition("Extension modules")[0][-3000:]
    return folder


@pytest.fixture(scope="module")
def seen(folder):
    seen = json.loads((folder / "seen.json").read_text())
    assert "error" not in seen, seen["error"]
    assert "requests" not in seen
    return seen


def test_the_demo_reaches_the_client_with_its_true_volume(seen, folder):
    assert [text for kind, text in seen["demo findings"] if kind == "warning"] == []
    assert seen["demo legend"][0].endswith("00 m³/ha")
    sheet = openpyxl.load_workbook(folder / "demo/inventory.xlsx")["Stands"]
    stands = {cells[0]: np.array(cells[1:]) for cells in zip(*sheet.values, strict=True)}
    truth = stands["true_volume"] @ stands["Area (ha)"]
    assert stands["Volume: total (m³)"].sum() == pytest.approx(truth, rel=0.04)
    first, *pages = pdf_pages(folder / "first.pdf")
    assert "The model of volume is good" in first
    assert len(pages) == 25
    for page, name, mean in zip(
        pages, stands["Stand"], stands["Volume: mean (m³/ha)"], strict=True
    ):
        assert f"Stand {name}" in page
        assert f"Volume (m³/ha) {mean:,.0f} " in page


def test_the_inspector_shows_the_clicked_stand(seen):
    name, text = seen["demo inspected"]
    for part in (
        f"Stand {name}",
        "Status: ok",
        "Volume of sawlog",
        "Sitka spruce",
        "Plots most like",
    ):
        assert part in text


def test_the_saved_project_runs_again_with_the_changed_layout(seen, folder):
    assert seen["again inspected"] == seen["demo inspected"]
    pages = pdf_pages(folder / "demo/inventory.pdf")
    assert len(pages) == 26
    assert "Prepared for the owner" in "".join(pages)


def test_the_copied_command_and_script_give_the_same(seen, folder):
    def volumes(place):
        return read_layer(f"{place}/inventory.gpkg|layername=stands", Run())["volume_mean"]

    here, there = Path.cwd().as_posix(), f"{folder}/demo/"
    subprocess.run(
        ["bash", "-ec", seen["demo command"].replace(there, f"{here}/a/")],
        check=True,
        capture_output=True,
    )
    exec(seen["demo script"].replace(there, f"{here}/b/"), {})
    for place in "ab":
        np.testing.assert_allclose(volumes(place), volumes(there))
        assert len(pdf_pages(f"{place}/inventory.pdf")) == 26


@pytest.mark.skipif(not FRENCH.exists(), reason="needs the shared data")
def test_quatre_montagnes_from_its_raw_tree_list(seen, folder):
    plots = read_layer(f"{folder}/french/inventory.gpkg|layername=plots", Run())
    assert np.sum(np.abs(plots["basal_area"] - plots["G_m2_ha"]) < 1e-3) >= 92
    assert seen["french legend"][0].endswith(" m²/ha")
    assert len(pdf_pages(folder / "french/inventory.pdf")) == 2
    assert "Stock table" in openpyxl.load_workbook(folder / "french/inventory.xlsx")

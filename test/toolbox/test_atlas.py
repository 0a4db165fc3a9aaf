"""The atlas without a desktop, and how results look in a project."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from qgis.core import QgsProcessingFeedback, QgsReadWriteContext

from standwise.core.basics.colours import PALETTE
from standwise.processing_provider.atlas.design import standard_layout
from standwise.test.helpers import AWKWARD_NAMES, X0, Y0, box, read_table, write_layer
from standwise.test.toolbox.helpers import pdf_pages, qgis_process, refused, run


@pytest.fixture
def job(demo):
    west, south = 625_000 - X0, 702_000 - Y0
    shapes = [
        box(west + 100 * n, south, west + 100 * n + 100, south + 300) for n in (0, 1, 2, 3, 9)
    ]
    stands = write_layer(
        "s.gpkg", [*shapes, None], "EPSG:2157", name=[*AWKWARD_NAMES, "far", "none"]
    )
    return {"MODEL": demo / "model.swm", "RASTERS": demo / "metrics.tif", "AREAS": Path(stands)} | {
        "OUTPUT": Path("out.gpkg"),
        "ATLAS": Path("atlas.pdf"),
    }


def test_qgis_process_prints_a_page_for_each_stand_and_names_stay_text(job):
    done = qgis_process("aoivariance", WORKBOOK=Path("book.xlsx"), **job)
    assert done.returncode == 0, done.stderr
    overview, *pages, outside = pdf_pages("atlas.pdf")
    table = read_table("out.gpkg")
    assert re.search(r"Volume: \d+ m³/ha \(95% interval", overview)
    for page, name, total in zip(pages, AWKWARD_NAMES, table["volume_total"][:4], strict=True):
        assert page.startswith(f"Stand {name} 3.00 ha")
        assert f"{total:,.0f} m³" in page
        assert re.search(r"0 \d+ \d+ m ", page)
    chart = "pdftoppm -r 25.4 -f 2 -l 2 -x 13 -y 141 -W 98 -H 55 -png -singlefile atlas.pdf chart"
    subprocess.run(chart.split(), check=True)
    colours = imread("chart.png")[..., :3].reshape(-1, 3)
    assert np.isclose(colours, to_rgb(PALETTE[5]), atol=0.02).all(axis=1).sum() > 30
    assert "Status: outside. There is no data here" in outside
    assert "Precision" not in outside


def test_a_template_replaces_the_layout(job, project):
    layout = standard_layout(project)
    layout.itemById("Figures").setText('Owner\'s copy: [% round("volume_mean") %]')
    layout.saveAsTemplate("own.qpt", QgsReadWriteContext())
    run("aoivariance", ATLAS_LAYOUT=Path("own.qpt"), **job)
    assert (
        f"Owner's copy: {read_table('out.gpkg')['volume_mean'][0]:.0f}" in pdf_pages("atlas.pdf")[1]
    )


def test_a_wrong_layout_or_ending_and_a_cancel_leave_nothing(job):
    refused("aoivariance", "no print layout of the project", ATLAS_LAYOUT="mine", **job)
    refused("aoivariance", "End the name a.png in .pdf", **job | {"ATLAS": Path("a.png")})
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 50 and feedback.cancel())
    refused("aoivariance", "Cancelled", feedback=feedback, **job)


def test_layers_have_units_and_labels_and_hide_the_knn_columns(demo, project):
    import processing

    inputs = {"LIDAR": demo / "lidar", "PLOTS": demo / "plots.gpkg", "STANDS": demo / "stands.gpkg"}
    outputs = dict.fromkeys(("OUTPUT", "MAP"), "TEMPORARY_OUTPUT")
    texts = {name: str(path) for name, path in inputs.items()}
    processing.runAndLoadResults(
        "standwise:inventory", texts | outputs | {"RADIUS": 11.28, "RESPONSES": "volume"}
    )
    (stands,), (cells,) = map(project.mapLayersByName, ("Stand estimates", "Inventory map"))
    for each in stands.renderer().ranges():
        assert re.fullmatch(r"(0|[\d,]+00) – [\d,]+00 m³/ha", each.label())
    assert cells.renderer().shader().rasterShaderFunction().legendSettings().suffix() == " m³/ha"
    for style in stands.styleManager().styles():
        stands.styleManager().setCurrentStyle(style)
        hidden = [each.name for each in stands.attributeTableConfig().columns() if each.hidden]
        assert [name for name in hidden if name] == [
            n for n in stands.fields().names() if "knn" in n
        ]
        assert stands.labelsEnabled()


def test_the_toolbox_writes_waypoints(demo):
    run("designplots", RASTERS=demo / "metrics.tif", COUNT=3, OUTPUT=Path("new.gpx"))
    assert re.findall("<name>(.*)</name>", Path("new.gpx").read_text()) == ["N001", "N002", "N003"]

"""Results in the user's GeoPackage, however QGIS names it, and while QGIS shows it."""

import shutil
from pathlib import Path

import pytest
from osgeo import ogr
from qgis.core import QgsField, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

from standwise.test.jobs import jobs
from standwise.test.toolbox.helpers import qgis_process, refused, run


def sizes(path):
    package = ogr.Open(str(path))
    return {layer.GetName(): layer.GetFeatureCount() for layer in package}


def table(file, name):
    return f"ogr:dbname='{Path(file).absolute()}' table=\"{name}\" (geom)"


@pytest.mark.parametrize("exists", [False, True])
def test_a_table_and_a_plain_path_share_a_file(demo, exists):
    if exists:
        shutil.copy(demo / "stands.gpkg", "e.gpkg")
    job = jobs(demo)["aoivariance"] | {"OUTPUT": table("e.gpkg", "est")}
    for totals in (table("e.gpkg", "EST"), Path("e.gpkg|layername=est")):
        refused("aoivariance", "Two outputs", **job | {"TOTALS": totals})
    done = run("aoivariance", **job | {"TOTALS": Path("e.gpkg")})
    assert sizes("e.gpkg") == {"est": 9, "e": 1} | ({"stands": 9} if exists else {})
    assert [QgsVectorLayer(done[name]).featureCount() for name in ("OUTPUT", "TOTALS")] == [9, 1]
    assert run("aoivariance", **job | {"OUTPUT": Path("alone.gpkg")})["OUTPUT"].endswith(".gpkg")


def test_qgis_process_takes_a_layers_name(demo):
    shutil.copy(demo / "stands.gpkg", "e.gpkg")
    outputs = {"OUTPUT": Path("e.gpkg"), "TOTALS": Path("e.gpkg|layername=sums")}
    done = qgis_process("aoivariance", **jobs(demo)["aoivariance"] | outputs)
    assert done.returncode == 0, done.stderr
    assert sizes("e.gpkg") == {"stands": 9, "e": 9, "sums": 1}


def test_two_outputs_never_share_what_qgis_writes(demo):
    job = jobs(demo)["aoivariance"] | {"OUTPUT": table("e.xlsx", "a"), "TOTALS": Path("e.xlsx")}
    refused("aoivariance", "Two outputs", **job)


@pytest.mark.parametrize("is_edited", [False, True])
def test_results_join_the_loaded_stands_and_are_shown(demo, project, is_edited):
    import processing

    path = Path(shutil.copy(demo / "stands.gpkg", "estate.gpkg")).absolute()
    run("native:buffer", INPUT=demo / "plots.gpkg", OUTPUT=table(path, "plots"))
    stands = project.addMapLayer(QgsVectorLayer(f"{path}|layername=stands", "stands"))
    if is_edited:
        stands.startEditing()
        stands.deleteFeature(1)
    job = {name: str(value) for name, value in jobs(demo)["aoivariance"].items()}
    for areas in (QgsVectorLayer(f"{demo / 'stands.gpkg'}|subset=fid <= 4"), stands):
        outputs = {"AREAS": areas, "OUTPUT": str(path)}
        if areas is not stands:
            areas.addExpressionField("1", QgsField("shift", QMetaType.Type.Int))
        done = processing.runAndLoadResults("standwise:aoivariance", job | outputs)
        (shown,) = (
            each for each in project.mapLayers().values() if each.source() == done["OUTPUT"]
        )
        assert shown.renderer().type() == "graduatedSymbol"
        count = sum(row["volume_mean"] >= 0 for row in shown.getFeatures())
        assert {row["status"] for row in shown.getFeatures()} == {"ok"}
        assert count == shown.featureCount() == areas.featureCount()
    assert not is_edited or stands.commitChanges()
    assert sizes(path)["stands"] == 9 - is_edited
    own = {"AREAS": stands, "OUTPUT": table(path, "stands")}
    refused("aoivariance", "would replace the input", **job | own)

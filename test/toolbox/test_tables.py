"""Plot and tree tables as spreadsheets in several countries save them, as files and as layers."""

import csv
import io
import math
from pathlib import Path

import numpy as np
import pytest
from osgeo import ogr
from qgis.core import QgsVectorLayer

from standwise.core.errors import StandwiseError
from standwise.core.models.modelfile import load_model
from standwise.core.tables import Table
from standwise.test.helpers import read_table
from standwise.test.toolbox.helpers import refused, run

PLOTS = [["Plot", "Area"], ["007", 1250.5], ["008", 400.0], ["009", 400.0]]
TREES = [
    ["Plot", "Species", "DBH"],
    [7, "épicéa", 20.0],
    [7, "Сосна", 40.5],
    [8, "Пихта", 30.0],
    [8, "épicéa", None],
]
BASAL_AREA = [math.pi * (0.1**2 + 0.2025**2) / 0.12505, math.pi * 0.15**2 / 0.04, 0]
STANDS = [["Plot", "Height", "Volume"]]
STANDS += [[n, 10 + n / 2, 50.5 * (10 + n / 2) + 300] for n in range(1, 21)]
# The separator, the decimal mark, the thousands mark, the encoding and the end of a line
COUNTRIES = {
    "United States": (",", ".", ",", "utf-8", "\r\n"),
    "Germany": (";", ",", ".", "utf-8-sig", "\r\n"),
    "France": (";", ",", "\N{NARROW NO-BREAK SPACE}", "utf-8-sig", "\r\n"),
    "Switzerland": (";", ".", "’", "utf-8-sig", "\r\n"),
    "Finland, from LibreOffice": (",", ",", "\N{NO-BREAK SPACE}", "utf-8", "\n"),
    "Brazil, with tabs": ("\t", ",", "", "utf-8", "\n"),
}


def saved(path, rows, country, encoding=None):
    separator, decimal, thousands, usual, ending = COUNTRIES[country]
    marks, text = {ord("."): decimal, ord(","): thousands}, io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(
        [f"{cell:,.2f}".translate(marks) if isinstance(cell, float) else cell for cell in row]
        for row in [*rows, [None] * len(rows[0])]
    )
    Path(path).write_bytes(text.getvalue().encode(encoding or usual, errors="replace"))
    return Path(path).absolute()


def workbook(path, rows):
    book = ogr.GetDriverByName(Path(path).suffix[1:].upper()).CreateDataSource(path)
    sheet = book.CreateLayer("Sheet 1")
    for name, cell in zip(*rows[:2], strict=True):
        sheet.CreateField(ogr.FieldDefn(name, ogr.OFTString if cell == str(cell) else ogr.OFTReal))
    for row in rows[1:]:
        feature = ogr.Feature(sheet.GetLayerDefn())
        for number, cell in enumerate(row):
            feature[number] = cell
        sheet.CreateFeature(feature)
    return Path(path).absolute()


def delimited_text(path, separator, encoding="UTF-8"):
    """As Layer ▸ Add Delimited Text Layer loads it."""
    separator = "\\t" if separator == "\t" else separator
    options = f"type=csv&delimiter={separator}&detectTypes=yes&geomType=none&encoding={encoding}"
    return QgsVectorLayer(f"{path.as_uri()}?{options}", path.stem, "delimitedtext")


def compiling(trees, plots):
    fields = {"PLOT_ID": "plot", "DBH": "dbh", "SPECIES": "species", "AREA_FIELD": "area"}
    return {"TREES": trees, "PLOTS": plots, "OUTPUT": Path("out.gpkg"), **fields}


def assert_right(trees, plots, stands):
    run("compileplots", **compiling(trees, plots))
    found = read_table("out.gpkg")
    np.testing.assert_allclose(found["basal_area"], BASAL_AREA)
    np.testing.assert_allclose(found["stems_пихта"], [0, 25, 0])
    roles = {"RESPONSES": "volume", "PREDICTORS": "height"}
    run("trainmodel", PLOTS=stands, METHOD="ols", MODEL=Path("model.swm"), **roles)
    np.testing.assert_allclose(load_model("model.swm").predict(np.array([[16.0]])), [[1108]])


@pytest.mark.parametrize("way", ["path", "dragged in", "delimited text"])
@pytest.mark.parametrize("country", COUNTRIES)
def test_csv_files(country, way):
    load = {
        "path": lambda path: path,
        "dragged in": lambda path: QgsVectorLayer(str(path)),
        "delimited text": lambda path: delimited_text(path, COUNTRIES[country][0]),
    }[way]
    tables = enumerate((TREES, PLOTS, STANDS))
    assert_right(*(load(saved(f"{number}.csv", rows, country)) for number, rows in tables))


@pytest.mark.parametrize("load", [Path, QgsVectorLayer])
@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_workbooks(ending, load):
    tables = enumerate((TREES, PLOTS, STANDS))
    assert_right(*(load(str(workbook(f"{number}.{ending}", rows))) for number, rows in tables))


def test_another_encoding_stops_until_the_layer_is_given_it():
    """Read as UTF-8, Сосна and Пихта would be one species."""
    rows = [row for row in TREES if row[1] != "épicéa"]
    trees, plots = saved("t.csv", rows, "Germany", "cp1251"), saved("p.csv", PLOTS, "Germany")
    refused("compileplots", "field Species, row 1.*CSV UTF-8", **compiling(trees, plots))
    run("compileplots", **compiling(delimited_text(trees, ";", "windows-1251"), plots))
    np.testing.assert_allclose(read_table("out.gpkg")["stems_пихта"], [0, 25, 0])


@pytest.mark.parametrize(
    ("first_line", "encoding", "message"),
    [("sep=;", "utf-8", "remove any title"), ("", "utf-16", "CSV UTF-8")],
)
def test_files_that_qgis_cannot_split_name_the_cause(first_line, encoding, message):
    trees, plots = saved("t.csv", TREES, "Germany", "utf-8"), saved("p.csv", PLOTS, "Germany")
    trees.write_text(f"{first_line}\n{trees.read_text()}".lstrip(), encoding)
    refused("compileplots", message, **compiling(trees, plots))


def test_a_point_is_ambiguous_beside_decimal_commas():
    stems = {"stems": ["1.250", "850"]}
    assert Table("plots", stems | {"g": ["31.5", "28"]}, 2).numbers("stems").tolist() == [1.25, 850]
    with pytest.raises(StandwiseError, match=r"1\.250.*thousands separator, since g has decimal"):
        Table("plots", stems | {"g": ["31,5", "28"]}, 2).numbers("stems")


def test_a_word_that_plots_have_too_marks_no_summary():
    table = Table("plots", {"tally": ["total", "sample"] * 5, "id": [*"abcdefghi", "Mean"]}, 10)
    assert np.flatnonzero(table.summary_rows([])).tolist() == [9]

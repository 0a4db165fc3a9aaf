"""Plot and tree tables as spreadsheets in several countries save them, as files and as layers."""

import csv
import io
import math
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsVectorLayer

from standwise.core.errors import StandwiseError
from standwise.core.models.modelfile import load_model
from standwise.core.tables import Table
from standwise.test.helpers import read_frame, read_table
from standwise.test.jobs import jobs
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


def test_a_layer_that_was_given_the_wrong_encoding_stops():
    """Read as UTF-8, Сосна and Пихта would be one species."""
    rows = [row for row in TREES if row[1] != "épicéa"]
    trees, plots = saved("t.csv", rows, "Germany", "cp1251"), saved("p.csv", PLOTS, "Germany")
    wrong = compiling(delimited_text(trees, ";"), plots)
    refused("compileplots", "field Species, row 1.*layer's encoding", **wrong)
    for right in (trees, QgsVectorLayer(str(trees)), delimited_text(trees, ";", "windows-1251")):
        run("compileplots", **compiling(right, plots))
        np.testing.assert_allclose(read_table("out.gpkg")["stems_пихта"], [0, 25, 0])


@pytest.mark.parametrize(
    ("top", "encoding", "way"),
    [
        ("sep=;\n", "utf-8", "dragged in"),
        ("", "utf-16", "dragged in"),
        ("Trees of 2026\n\n", "utf-8", "dragged in"),
        ("Trees of 2026;;\n;;\n", "utf-8", "delimited text"),
    ],
)
def test_layers_whose_header_qgis_misses(top, encoding, way):
    trees, plots = saved("t.csv", TREES, "Germany", "utf-8"), saved("p.csv", PLOTS, "Germany")
    trees.write_text(top + trees.read_text(), encoding)
    layer = QgsVectorLayer(str(trees)) if way == "dragged in" else delimited_text(trees, ";")
    run("compileplots", **compiling(layer, plots))
    np.testing.assert_allclose(read_table("out.gpkg")["basal_area"], BASAL_AREA)


@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize("names", [("plot", "dbh"), ("Field1", "Field3")])
def test_a_loaded_sheet_with_a_legend_works_by_either_name(names, is_filtered):
    book = openpyxl.Workbook()
    for row, legend in zip(TREES, [7, "épicéa = spruce", None, None, None], strict=True):
        book.active.append([*row, None, legend])
    book.save("t.xlsx")
    layer = QgsVectorLayer(str(Path("t.xlsx").absolute()))
    assert layer.fields().names()[0] == "Field1"
    if is_filtered:
        assert layer.setSubsetString("Field1 <> '8'")
    job = compiling(layer, saved("p.csv", PLOTS, "Germany")) | {"SPECIES": None}
    run("compileplots", **job | {"TREE_PLOT_ID": names[0], "DBH": names[1]})
    expected = np.multiply(BASAL_AREA, [1, not is_filtered, 1])
    np.testing.assert_allclose(read_table("out.gpkg")["basal_area"], expected)


@pytest.mark.parametrize("way", ["dragged in", "filtered", "delimited text"])
@pytest.mark.parametrize(
    ("row", "message"), [('7,"oak,20', "line 3 is not closed"), ("7,oak,23,48", "line 3 has 4")]
)
def test_what_qgis_passes_over_in_a_loaded_file_stops(row, message, way):
    trees, plots = Path("t.csv").absolute(), saved("p.csv", PLOTS, "Germany")
    trees.write_text(f"Plot,Species,DBH\n7,oak,30\n{row}\n8,oak,25\n8,oak,27\n")
    layer = delimited_text(trees, ",") if way == "delimited text" else QgsVectorLayer(str(trees))
    if way == "filtered":
        assert layer.setSubsetString("Plot <> '9'")
    refused("compileplots", message, **compiling(layer, plots))


@pytest.mark.parametrize("load", [Path, lambda path: QgsVectorLayer(str(path))])
def test_a_shapefile_that_ends_too_soon_stops(load, demo):
    gdal.VectorTranslate("p.shp", str(demo / "plots.gpkg"))
    Path("p.dbf").write_bytes(Path("p.dbf").read_bytes()[:-900])
    job = jobs(demo)["samplepredictors"] | {"PLOTS": load(Path("p.shp").absolute())}
    refused("samplepredictors", "Cannot read", **job)


@pytest.mark.parametrize("way", ["path", "dragged in", "in degrees"])
def test_a_table_of_coordinates_gives_the_layers_inventory(way, demo):
    job, plots = jobs(demo)["inventory"] | {"METHOD": "ols"}, read_frame(demo / "plots.gpkg")
    run("inventory", **job | {"OUTPUT": Path("clean.gpkg")})
    names, places = ("Easting", "Northing"), plots.geometry
    if way == "in degrees":
        names, places = ("a", "b"), places.to_crs(4326)
        job |= {"X_FIELD": "a", "Y_FIELD": "b", "PLOTS_CRS": "EPSG:4326"}
    table = plots.drop(columns="geometry").assign(**{names[0]: places.x, names[1]: places.y})
    table.to_excel("p.xlsx", index=False, startrow=2)
    path = Path("p.xlsx").absolute()
    run("inventory", **job | {"PLOTS": QgsVectorLayer(str(path)) if way == "dragged in" else path})
    means = [read_table(name)["volume_mean"] for name in ("out.gpkg", "clean.gpkg")]
    np.testing.assert_allclose(*means, rtol=0.002, atol=0.05)


def test_a_point_is_ambiguous_beside_decimal_commas():
    stems = {"stems": ["1.250", "850"]}
    assert Table("plots", stems | {"g": ["31.5", "28"]}, 2).numbers("stems").tolist() == [1.25, 850]
    with pytest.raises(StandwiseError, match=r"1\.250.*thousands separator, since g has decimal"):
        Table("plots", stems | {"g": ["31,5", "28"]}, 2).numbers("stems")


def test_from_a_tree_list_to_a_stock_table(demo):
    compiled = run(
        "compileplots",
        TREES=demo / "trees.csv",
        PLOTS=demo / "plots.gpkg",
        PLOT_ID="plot_id",
        DBH="dbh_cm",
        HEIGHT="height_m",
        SPECIES="species",
        RADIUS=11.28,
        VOLUME="form-factor",
        COEFFICIENTS="0.48",
        SPECIES_GROUPS=demo / "species.csv",
        PRODUCTS=demo / "products.csv",
        OUTPUT="TEMPORARY_OUTPUT",
        TREE_TABLE="TEMPORARY_OUTPUT",
    )
    outputs = {
        "OUTPUT": Path("stands.gpkg"),
        "TOTALS": Path("totals.csv"),
        "STOCK": Path("stock.xlsx"),
    }
    run(
        "inventory",
        LIDAR=demo / "lidar",
        PLOTS=compiled["OUTPUT"],
        TREES=compiled["TREE_TABLE"],
        RADIUS=11.28,
        RESPONSES="volume",
        STANDS=demo / "stands.gpkg",
        STAND_PREDICTORS="species",
        STAND_ID="stand_id",
        DBH_CLASS=10,
        **outputs,
    )
    stands, stock = read_table("stands.gpkg"), read_table("stock.xlsx")
    richest = stands["volume_mean"].argmax()
    rows = stock["name"] == stands["stand_id"][richest]
    assert stock["volume_sawlog"][rows].sum() == pytest.approx(
        stands["volume_sawlog_mean"][richest]
    )
    assert set(stock["dbh_to"] - stock["dbh_from"]) == {10}
    assert stands["volume_mean"] == pytest.approx(stands["true_volume"], rel=0.15, abs=15)

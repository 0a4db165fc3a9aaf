"""Tree lists and plot tables as people and spreadsheets save them."""

import math
from pathlib import Path

import geopandas
import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal

import standwise as sw
from standwise.core.tables import Table
from standwise.core.tables.coordinates import coordinate_pairs
from standwise.core.tables.summaries import summary_rows
from standwise.test.helpers import log_of, read_frame, refused, write_csv

TREES = "plot,species,dbh,note\nP1,Hêtre,20.5,\nP1,Föhre,40,leaning\nP2,Hêtre,30,\nP2,Hêtre,31,\n"
BASAL_AREA = [25 * math.pi * (0.1025**2 + 0.2**2), 25 * math.pi * (0.15**2 + 0.155**2), 0]
PLOTS = {"plot": ["P1", "P2", "P3"], "m2": [400] * 3}
FIELDS = {"plot_id": "plot", "dbh": "dbh", "species": "species", "area_field": "m2"}
ROWS = [line.split(",") for line in TREES.splitlines()]


def assert_clean(trees, plots=PLOTS):
    found = sw.compile_plots(trees, plots, **FIELDS).output
    np.testing.assert_allclose(found["basal_area"], BASAL_AREA)
    assert found["stems_hêtre"].tolist() == [25, 50, 0]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@given(
    st.sampled_from(["", "Trees, 2026\n\n", "\n\n", "Crew;A\nDate;4.5.2026\n", "sep={}\n"]),
    st.sampled_from([",.", ";.", ";,", "\t,", "|.", " ."]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\n\n", "Total{0}{0}121{1}5{0}\n", "\nMeasured in the spring\n"]),
    st.sampled_from(["t.csv", "t.txt", "T.CSV"]),
)
def test_a_text_file_in_any_dialect(top, marks, encoding, line_end, foot, name):
    text = TREES.translate(str.maketrans(",.", marks))
    if marks[0] == " ":  # Spaces cannot mark an empty cell.
        text, foot = text.replace(" \n", " -\n"), ""
    text = top.format(marks[0]) + text + foot.format(*marks)
    Path(name).write_bytes(text.replace("\n", line_end).encode(encoding))
    assert_clean(name)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("note\n", "note\n,,(cm),\n"),
        lambda text: text.replace("note\n", "note\n,,-,\n"),
        lambda text: text.replace("P2,", "plot,species,dbh,note\nP2,", 1),
        lambda text: text.replace("leaning", '"leaning,\nand forked"'),
        lambda text: text.replace("leaning", 'about 16" thick'),
        lambda text: text.replace("Föhre", "Föhre\0"),
        lambda text: text.replace(",\n", "\n"),
        lambda text: text.replace(",dbh,", ", DBH ,"),
        lambda text: text.replace("note\n", "note,,species\n").replace(",\n", ",,,oak\n", 1),
        lambda text: text + ",,,Codes: 1 = live\n",
    ],
)
def test_habits_of_typing(change):
    Path("t.csv").write_text(change(TREES), "utf-8")
    assert_clean("t.csv")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("leaning", '"leaning', "line 3 is not closed"),
        ("leaning\nP2,Hêtre,30,", '"leaning\nP2,Hêtre,30,12"', "line 3 is not closed"),
        ("20.5", "20,5", "line 2 has 5 cells, but the header has 4"),
        ("note\n", "note\n,,mm,\n", "gives dbh in mm, but DBH_UNIT is cm"),
        ("dbh,note", "dbh,DBH", "two columns named dbh"),
        ("P1,Föhre", ",Föhre", "plot is empty: row 2 .line 3 of the file"),
    ],
)
def test_what_would_be_misread_stops_with_its_line(old, new, message):
    Path("t.csv").write_text(TREES.replace(old, new), "utf-8")
    refused(sw.compile_plots, message, trees="t.csv", plots=PLOTS, **FIELDS)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Inventory 2026"], [], *([None, *row] for row in ROWS)],
        [[*row, None, code, "live"] for code, row in enumerate([*ROWS, [None] * 4, [None] * 4])],
        [ROWS[0], [*ROWS[1][:2], "20,5"], *([*row[:2], float(row[2])] for row in ROWS[2:])],
    ],
    ids=["numbers as text", "a title and a margin", "a legend", "one number typed as text"],
)
def test_workbooks(rows):
    assert_clean(workbook("t.xlsx", Notes=[["Read me"]], Trees=rows))
    assert_clean(pandas.read_excel("t.xlsx", "Trees", dtype=object))


def test_a_sheet_without_a_header_loses_no_row():
    fields = FIELDS | {"tree_plot_id": "Field1", "dbh": "Field3", "species": None}
    for rows in (ROWS[1:], [["Inventory 2026"], *ROWS]):
        found = sw.compile_plots(workbook("t.xlsx", a=rows), PLOTS, **fields).output
        np.testing.assert_allclose(found["basal_area"], BASAL_AREA)


def test_the_sheet_is_the_one_that_has_the_fields():
    plots = [list(PLOTS), *zip(*PLOTS.values(), strict=True)]
    workbook("both.xlsx", Trees=ROWS, Plots=plots)
    assert_clean("both.xlsx", "both.xlsx")
    found = sw.compile_plots("both.xlsx", "both.xlsx", plot_id="plot", dbh="dbh", radius=10)
    assert len(found.output) == 3
    workbook("years.xlsx", **{"2019": ROWS[:3], "2026": ROWS})
    refused(sw.compile_plots, "sheets 2019, 2026", trees="years.xlsx", plots=PLOTS, **FIELDS)
    assert_clean("years.xlsx|layername=2026")


def test_a_workbooks_ids_numbers_and_dates_keep_their_kind():
    day = pandas.Timestamp("2026-05-04").date()
    rows = [["id", "h", "age", "day"], ["007", 20.5, 20, day], ["1.10", 18, 20, day]]
    table = sw.site_index_from_height(workbook("p.xlsx", a=rows), height="h", age="age", b=1, c=1)
    found = table.output
    assert [found.kind(name) for name in rows[0]] == ["text", "real", "integer64", "date"]
    assert (found["id"].tolist(), found["day"][0]) == (["007", "1.10"], "2026-05-04")


def test_cut_names_match_only_in_shapefiles(demo):
    job = {"responses": "basal_area_spruce", "predictors": "zmean", "method": "ols"}
    refused(sw.train_model, "no field 'basal_area_spruce'", plots=demo / "metrics.gpkg", **job)
    sql = "select zmean, basal_area as basal_area_spruce, geom from metrics"
    with gdal.quiet_errors():
        gdal.VectorTranslate("p.shp", str(demo / "metrics.gpkg"), SQLStatement=sql)
    assert sw.train_model("p.shp", **job).scores["n"][0] == 48


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("id X Y", "X and Y"),
        ("POINT_X POINT_Y slope_x slope_y", "POINT_X and POINT_Y"),
        ("Rechtswert Hochwert", "Rechtswert and Hochwert"),
        ("xcoord ycoord e n", "xcoord and ycoord"),
        ("Latitude Longitude", "Longitude and Latitude"),
        ("x_L93 y_L93", "x_L93 and y_L93"),
        ("max may N_ha E_ha", ""),
    ],
)
def test_the_usual_names_of_coordinates(names, expected):
    assert ", ".join(map(str, coordinate_pairs(names.split()))) == expected


@pytest.fixture
def table(demo):
    plots = read_frame(demo / "plots.gpkg")
    return pandas.DataFrame(plots.assign(X=plots.geometry.x, Y=plots.geometry.y)).drop(
        columns="geometry"
    )


def test_coordinates_take_the_crs_of_what_they_fall_on(demo, table):
    def sampled(plots, **options):
        return sw.sample_predictors(plots, demo / "metrics.tif", **options)

    clean, done = sampled(demo / "plots.gpkg").output["zmax"], sampled(table)
    np.testing.assert_equal(done.output["zmax"], clean)
    assert done.to_geopandas().crs.to_epsg() == 2157
    places = read_frame(demo / "plots.gpkg").geometry
    degrees, utm = (table.assign(X=p.x, Y=p.y) for p in map(places.to_crs, (4326, 32629)))
    np.testing.assert_equal(sampled(degrees).output["zmax"], clean)
    np.testing.assert_equal(sampled(utm, plots_crs=32629).output["zmax"], clean)
    refused(sampled, "do not fall on the rasters.*PLOTS_CRS", plots=utm)
    refused(sampled, "could be X and Y, gps_x and gps_y", plots=table.eval("gps_x=X\ngps_y=Y"))
    refused(sampled, "no fields such as X and Y", plots=table.drop(columns="Y"))
    refused(sampled, "only for plots that have no CRS", plots=demo / "plots.gpkg", plots_crs=4326)


def test_spreadsheets_go_all_the_way(demo, table):
    table.loc[len(table)] = ["Average", *table.iloc[:, 1:].mean()]
    table[["plot_id", "X", "Y"]].to_csv("plots.csv", sep=";", decimal=",", index=False)
    job = {"plot_id": "plot_id", "dbh": "dbh_cm", "radius": 11.28}
    sw.compile_plots(demo / "trees.csv", "plots.csv", output="compiled.gpkg", **job)
    job = {"responses": "basal_area", "radius": 11.28, "method": "ols"}
    as_points = geopandas.GeoDataFrame(table, geometry=geopandas.points_from_xy(table.X, table.Y))
    totals = [
        sw.inventory(demo / "lidar", plots, **job).totals["basal_area_total"][0]
        for plots in ("compiled.gpkg", table, demo / "plots.gpkg", as_points)
    ]
    assert totals == pytest.approx([totals[2]] * 4, rel=0.002)


HEIGHTS = [12.5, 14.1, 17.3, 21.8, 19.2, 25.4, 9.7, 28.3, 16.6, 23.9]
VOLUMES = [110.2, 150.7, 212.4, 340.9, 260.3, 455.1, 60.8, 540.6, 190.5, 401.7]
IDS = [f"P{number}" for number in range(10)]


@pytest.mark.parametrize(
    ("rows", "dropped"),
    [
        ([["Average", 18.9, 272.3], ["SD", 5.9, 157.2], ["n", 10, 10]], 3),
        ([["Total (10 plots)", None, 2500]], 1),
        ([["Mittelwert", None, 272]], 1),
        ([["Átlag", 18.88, 272.32]], 1),
        ([[None, None, 2723.2]], 1),
        ([["P10", 31.2, 2723.2]], 0),
        ([["P10", 18.88, 272.32]], 0),
        ([["extra", 31.2, 2723.2]], 0),
    ],
)
def test_a_row_that_sums_up_is_no_plot_and_a_real_plot_stays(rows, dropped):
    cells = zip(*[*zip(IDS, HEIGHTS, VOLUMES, strict=True), *rows], strict=True)
    plots = write_csv("p.csv", **dict(zip(["id", "h", "w"], cells, strict=True)))
    done = sw.train_model(plots, responses="w", predictors="h", method="ols")
    assert done.scores["n"][0] == 10 + len(rows) - dropped
    assert ("summary of the rows above" in log_of(done)) == bool(dropped)


def test_a_word_that_plots_have_too_marks_no_summary():
    table = Table("plots", {"tally": ["total", "sample"] * 5, "id": [*"abcdefghi", "Mean"]}, 10)
    assert np.flatnonzero(summary_rows(table, np.zeros(10, bool))).tolist() == [9]


def test_a_total_under_the_plot_table_is_no_plot_of_zeros():
    Path("t.csv").write_text(TREES + "Total,,121.5,\n", "utf-8")
    assert_clean("t.csv", {"plot": [*PLOTS["plot"], "Total"], "m2": [400, 400, 400, 1200]})

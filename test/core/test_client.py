"""The workbook, the stand sheets, the report and the crew's files."""

import base64
import re
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal

import standwise as sw
from standwise.core.client.rounding import round_limits
from standwise.core.client.standsheets import StandSheets
from standwise.core.findings import Finding
from standwise.core.tables import Table, proposals
from standwise.core.tables.files.reading import read_layer
from standwise.core.tables.layer import Layer
from standwise.core.tables.mentions import rows_mentioned
from standwise.test.helpers import (
    AWKWARD_NAMES,
    compiled_demo,
    points,
    read_raster,
    refused,
    write_layer,
)


@pytest.fixture(scope="module")
def done(demo):
    stands = read_layer(demo / "stands.gpkg", sw.Run())
    names = [*AWKWARD_NAMES, *stands["stand_id"][len(AWKWARD_NAMES) :]]
    table = replace(stands.table, columns=stands.table.columns | {"stand_id": names})
    plots = compiled_demo(demo)
    return sw.inventory(
        demo / "lidar",
        plots,
        trees=plots,
        radius=11.28,
        responses="volume",
        sizes="qmd",
        stands=replace(stands, table=table),
        levels="compartment",
    )


@pytest.fixture(scope="module")
def book(done, tmp_path_factory):
    path = done.workbook(tmp_path_factory.mktemp("book") / "book.xlsx")
    return pytest.importorskip("openpyxl").load_workbook(path)


def columns(sheet):
    return {cells[0].value: cells[1:] for cells in sheet.columns}


def test_the_workbook_has_the_tables_numbers_with_their_units(book, done):
    assert book.sheetnames == [
        *("Summary", "Stands", "Levels", "Stock table", "Products", "Plots", "Method")
    ]
    for name, heading, expected in (
        ("Stands", "Volume: mean (m³/ha)", done.stands["volume_mean"]),
        ("Stands", "Volume: total, 95% to (m³)", done.stands["volume_total_hi"]),
        ("Levels", "Quadratic mean diameter: mean (cm)", done.totals["qmd_mean"]),
        ("Stock table", "Stems (stems/ha)", done.stock["stems"]),
        ("Plots", "Volume: measured (m³/ha)", done.plot_metrics["volume"]),
        (
            "Products",
            "Volume of sawlog: total (m³)",
            [*done.stands["volume_sawlog_total"], *done.totals["volume_sawlog_total"]],
        ),
    ):
        sheet = book[name]
        cells = columns(sheet)[heading]
        np.testing.assert_allclose(np.array([cell.value for cell in cells], float), expected)
        assert re.fullmatch(r"#,##0(\.0{1,2})?", cells[-1].number_format or "#,##0")
        assert sheet.freeze_panes.endswith("2")
        assert sheet.auto_filter.ref == sheet.dimensions
        assert not [each for each in columns(sheet) if "k-NN" in each]
    row = next(row for row in book["Summary"].values if row[0] == "Volume")
    assert row[6] == pytest.approx(done.totals["volume_total"][-1])
    assert (row[4], row[9]) == ("m³/ha", "m³")


def test_names_stay_text_in_the_workbook_the_report_and_the_sheets(book, done):
    assert [c.value for c in columns(book["Stands"])["Stand"]][
        : len(AWKWARD_NAMES)
    ] == AWKWARD_NAMES
    assert {cell.data_type for sheet in book for row in sheet.rows for cell in row} == {"n", "s"}
    report = done.report("report.html").read_text("utf-8")
    assert report.count("<script") == 1
    assert "<td>&lt;script&gt;</td>" in report
    assert "<td>=1+1</td>" in report
    for address in re.findall(r"svg\+xml;base64,([^\"]+)", report):
        assert b"<script" not in base64.b64decode(address)
        assert ElementTree.fromstring(base64.b64decode(address)).tag.endswith("svg")
    assert StandSheets(done.stands).of(1).name == "<script>"


def test_the_report_leads_with_the_answer_and_has_one_row_for_each_stand(done):
    report = done.report("report.html").read_text("utf-8").partition("<body>")[2]
    order = ["Volume: ", "The model of volume is good", "<h2>Maps", "<h2>Stand table", "<h2>Log"]
    places = [report.index(text) for text in order]
    assert places == sorted(places)
    assert report.count(f"<tr><td>{done.stands['stand_id'][-1]}</td>") == 1


@pytest.mark.skipif(not gdal.GetDriverByName("XLSX"), reason="this GDAL cannot read workbooks")
def test_a_workbook_replaces_only_its_own_kind(done, book):
    done.workbook("book.xlsx")
    done.workbook("book.xlsx")
    book.create_sheet("Prices")["A1"] = "sawlog"
    book.save("book.xlsx")
    del book["Prices"]
    refused(done.workbook, "would delete its sheets Prices", path="book.xlsx")
    refused(done.workbook, "End the name book.csv in .xlsx", path="book.csv")


def test_documents_that_cannot_be_made_are_refused_before_the_work(demo, reads, monkeypatch):
    job = {"lidar": demo / "lidar", "plots": demo / "plots.gpkg", "responses": "volume"}
    refused(sw.inventory, "atlas is printed by QGIS", **job, radius=11.28, atlas="a.pdf")
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    refused(sw.inventory, "needs the Python package XlsxWriter", **job, workbook="a.xlsx")
    assert not reads


def test_a_sheet_has_its_stands_figures_and_no_other_runs_stock(done):
    row = int(np.argmax(done.stands["volume_mean"]))
    sheet = StandSheets(done.stands, [done.stock]).of(row)
    low, high = (done.stands[f"volume_{end}"][row] for end in ("lo", "hi"))
    assert f"{low:,.0f} to {high:,.0f}<" in sheet.figures
    assert "Volume of sawlog" in sheet.figures
    assert "Basal area\n(m²/ha)" in sheet.species
    assert b"Diameter (cm)" in base64.b64decode(sheet.chart)
    other = Layer.of("", done.stock.table.columns | {"volume": 1.1 * done.stock["volume"]})
    assert StandSheets(done.stands, [other, done.stock]).of(row) == sheet
    alone = StandSheets(done.stands, [other]).of(row)
    assert alone.species == ""
    assert b"Among all stands" in base64.b64decode(alone.chart)


def test_a_stands_own_plots_lie_in_it_and_its_like_plots_resemble_it(done):
    plots = done.plot_metrics
    places = dict(zip(plots["plot_id"], plots.shapes.geometries(), strict=True))
    volumes = dict(zip(plots["plot_id"], plots["volume"], strict=True))
    for row, outline in enumerate(done.stands.shapes.geometries()):
        inside = [name for name, place in places.items() if outline.Contains(place)]
        assert done.stands["own_plots"][row].startswith(", ".join(inside[:12]))
        assert bool(done.stands["own_plots"][row]) == bool(inside)
        if (truth := done.stands["true_volume"][row]) > 150:
            like = [volumes[name] for name in done.stands["like_plots"][row].split(", ")]
            assert np.mean(like) == pytest.approx(truth, rel=0.3)


@given(
    st.floats(-1e6, 1e6).map(lambda x: round(x, 4)), st.floats(0, 1e6).map(lambda x: round(x, 4))
)
def test_class_limits_are_few_and_cover_the_range(low, span):
    limits = round_limits(low, low + span, 7)
    assert 2 <= len(limits) <= 10
    assert limits[0] - 1e-6 <= low <= low + span <= limits[-1] + 1e-6


@pytest.mark.parametrize("ending", ["gpx", "kml"])
def test_waypoints_have_their_names_and_degrees(ending):
    # The natural origin of the Irish grid is 53.5° N, 8° W.
    path = write_layer(
        "p.gpkg",
        points([600_000, 600_100], [750_000] * 2),
        "EPSG:2157",
        plot=AWKWARD_NAMES[:2],
        age=[5, 6],
    )
    root = ElementTree.parse(read_layer(path, sw.Run()).write(f"p.{ending}")).getroot()
    marks = root.findall(".//{*}wpt") + root.findall(".//{*}Placemark")
    assert [mark.findtext("{*}name") for mark in marks] == AWKWARD_NAMES[:2]
    degrees = marks[0].findtext(".//{*}coordinates") or "{lon},{lat}".format(**marks[0].attrib)
    assert list(map(float, degrees.split(",")[:2])) == pytest.approx([-8, 53.5], abs=1e-6)
    refused(Layer.of("", {"a": [1]}).write, "holds places on the earth", path=f"q.{ending}")


def test_new_plots_go_to_a_gps_and_come_back(demo):
    new = sw.design_plots(demo / "metrics.tif", 9, output="new.gpx")
    marks = ElementTree.parse("new.gpx").getroot().findall("{*}wpt")
    assert [mark.findtext("{*}name") for mark in marks] == list(new.output["plot_id"])
    assert [float(mark.get("lat")) for mark in marks] == pytest.approx(new.output["latitude"])
    table = {name: new.output[name] for name in ("plot_id", "latitude", "longitude")}
    back = sw.sample_predictors(table, demo / "metrics.tif").output["zmax"]
    grid = read_raster(demo / "metrics.tif")
    assert back == pytest.approx(grid.at("zmax", new.output["x"], new.output["y"]))


def test_the_site_index_report_has_units_the_base_age_and_plain_names(demo):
    done = sw.site_index(demo / "sites.gpkg", "site_index", demo / "region/covariates.tif")
    report = done.report("site.html").read_text("utf-8").partition("<summary><h2>Log")[0]
    assert re.search(r"Site index at age 20: .* \(RMSE\) is [\d.]+ m and", report)
    assert "Random forest with kriging" in report
    assert not re.search(r"-(opt|top5)\b", report)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            "plot_id,tree_id,species,dbh_cm,ground_dist_m,height_m",
            "dbh_cm,height_m,species,cm,m,plot_id",
        ),
        ("PLT_CN,SPCD,DIA (in),HT (ft)", "DIA (in),HT (ft),SPCD,in,ft,PLT_CN"),
        ("Probefläche,Baumart,BHD_mm,Höhe_dm", "BHD_mm,Höhe_dm,Baumart,mm,dm,Probefläche"),
        ("id,crown_height,crown_diameter", ",,,cm,m,"),
    ],
)
def test_a_tree_lists_fields_are_proposed(fields, expected):
    assert ",".join(proposals.tree_settings(fields.split(","), {}).values()) == expected


def test_field_measurements_are_told_from_metrics():
    measured = (
        "plot_id X Y V_ha ba_ha G_m2_ha N_ha qmdbh D_mean_cm dens top_height volume_in".split()
    )
    assert proposals.field_measurements([*measured, "zmax", "p95", "cov", "d0"]) == measured


def test_lookalikes_are_not_proposed():
    fields = ["E", "N", "volume", "qmd", "qmd_in", "radius_ft"]
    assert (proposals.amounts_in(fields), proposals.sizes_in(fields)) == (["volume"], ["qmd"])
    assert proposals.field_for("RADIUS_FIELD", fields) == ""


def test_a_finding_leads_to_its_rows():
    tables = {
        "plots": Table("p.csv", {"id": ["A1", "A2", "7"]}, 3),
        "trees": Table("t.csv", {"d": [1, 2, 3]}, 3, lines=[2, 4, 5]),
    }

    def rows(cause, subject="table", items=()):
        return rows_mentioned(Finding("warning", subject, cause, "", items), tables, "id")

    assert rows("Left out.", "plots", ("7", "A1")) == ("plots", [0, 2])
    assert rows("In t.csv, d is negative: row 2 (line 4 of the file).") == ("trees", [1])
    assert rows("In t.csv, d is negative: row 2 (line 5 of the file).") == ("trees", [2])
    assert rows("No forest has that: A2.") == ("plots", [1])
    assert rows("The method needs at least 7 plots.") == ("", [])

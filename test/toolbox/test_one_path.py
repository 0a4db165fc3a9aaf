"""The toolbox and the Python API take the same parameters, and give the same results."""

import inspect
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsApplication, QgsProcessingFeedback, QgsVectorLayer
from qgis.PyQt.QtCore import QDate

from standwise.core.basics import allowed
from standwise.processing_provider.inputs import MAY_BE_EMPTY
from standwise.test.helpers import assert_same_rasters, read_csv, read_table, write_csv
from standwise.test.jobs import FUNCTIONS, call, first_output, jobs
from standwise.test.toolbox.helpers import refused, run


@pytest.mark.parametrize("name", jobs(Path()))
def test_parameters_and_defaults_are_the_same(name):
    algorithm = QgsApplication.processingRegistry().algorithmById(f"standwise:{name}")
    theirs = {d.name().lower(): d.defaultValue() for d in algorithm.parameterDefinitions()}
    ours = {}
    for key, parameter in inspect.signature(FUNCTIONS[name]).parameters.items():
        default = None if parameter.default in (parameter.empty, ()) else parameter.default
        ours[key] = list(default) if isinstance(default, tuple) else default
    assert ours == theirs | {"run": None}


def test_the_dialogs_offer_the_choices_that_the_api_takes():
    compared = 0
    for name in jobs(Path()):
        algorithm = QgsApplication.processingRegistry().algorithmById(f"standwise:{name}")
        described = " ".join(FUNCTIONS[name].__doc__.split())
        for definition in algorithm.parameterDefinitions():
            if definition.type() == "enum":
                assert f"Choose from {', '.join(definition.options())}." in described
            elif definition.type() == "number":
                within = allowed.Between(definition.minimum(), definition.maximum())
                if MAY_BE_EMPTY in definition.metadata():  # 0 stands for none.
                    within = allowed.rule_for(definition.name())
                assert f"From {within.low:,.10g} to {within.high:,.10g}." in described
            compared += definition.type() in ("enum", "number")
    assert compared > 100


@pytest.mark.parametrize("name", [name for name in jobs(Path()) if name != "selectpredictors"])
def test_results_are_the_same(name, demo):
    parameters = jobs(demo)[name]
    output = first_output(parameters)
    first, second = parameters[output], "api" / parameters[output]
    run(name, **parameters)
    call(name, parameters | {output: second})
    if first.suffix == ".tif":
        assert_same_rasters(first, second)
    elif first.suffix == ".gpkg":
        np.testing.assert_equal(read_table(first), read_table(second))
    else:
        files = [first] if first.suffix else list(first.rglob("*.laz"))
        assert files
        assert all(file.read_bytes() == ("api" / file).read_bytes() for file in files)


def test_a_warning_reaches_the_log_as_a_warning_and_the_top_of_the_report(demo):
    class Feedback(QgsProcessingFeedback):
        def pushWarning(self, text):
            warnings.append(text)

    warnings, parameters = [], jobs(demo)["inventory"]
    parameters |= {"LIDAR": sorted((demo / "lidar").iterdir())[:3], "REPORT": Path("r.html")}
    run("inventory", Feedback(), **parameters)
    found = [str(f) for f in call("inventory", parameters).findings if f.severity == "warning"]
    assert warnings == found != []
    assert Path("r.html").read_text().partition("<h2>")[0].count('class="warning"') == len(found)


def test_a_temporary_layer_keeps_its_recipe_and_its_users_fields(demo):
    plots = QgsVectorLayer(str(demo / "plots.gpkg"))
    dated = run(
        "native:fieldcalculator",
        INPUT=plots,
        FIELD_NAME="visited",
        FIELD_TYPE=3,
        FORMULA="make_date(2026, 5, 17)",
        OUTPUT="memory:",
    )["OUTPUT"]
    parameters = jobs(demo)["plotmetrics"] | {"PLOTS": dated, "OUTPUT": "TEMPORARY_OUTPUT"}
    measured = run("plotmetrics", MIN_HEIGHT=3, **parameters)["OUTPUT"]
    assert {feature["visited"] for feature in measured.getFeatures()} == {QDate(2026, 5, 17)}
    run("trainmodel", PLOTS=measured, RESPONSES="volume", METHOD="ols", MODEL=Path("m.swm"))
    conflicting = jobs(demo)["predictmap"] | {"MODEL": Path("m.swm")}
    refused("predictmap", "cut-off of 2 m, not a cut-off of 3 m", **conflicting)


def test_qgis_expressions_stand_for_pythons_functions():
    trees = write_csv("t.csv", plot=[1] * 3, d=[40, 20, 30], h=[30, 20, 25], alive=[1, 1, 0])
    inputs = {"TREES": trees, "PLOTS": write_csv("p.csv", plot=[1], m2=[500], h=[30], age=[40])}
    inputs |= {"PLOT_ID": "plot", "DBH": "d", "HEIGHT": "h", "AREA_FIELD": "m2"}
    inputs |= {"VOLUME": "expression", "OUTPUT": Path("out.csv")}
    run("compileplots", FILTER="alive = 1", EXPRESSION="d * @dbh * @height / 25000", **inputs)
    assert read_csv("out.csv")["volume"] == pytest.approx([20 * (1.92 + 0.32)])
    refused("compileplots", "uses @diameter", EXPRESSION="@diameter", **inputs)
    curve = {"CURVE": "expression", "EXPRESSION": "@height * sqrt(@base_age / @age)"}
    plots = {"PLOTS": inputs["PLOTS"], "HEIGHT": "h", "AGE": "age", "OUTPUT": Path("si.csv")}
    run("siteindexfromheight", **plots, **curve)
    assert read_csv("si.csv")["site_index"] == pytest.approx([30 / 2**0.5])


def test_parameters_that_qgis_would_ignore_are_refused(demo):
    parameters = jobs(demo)["plotmetrics"]
    refused("plotmetrics", "RADIUS is '11,28'", **parameters | {"RADIUS": "11,28"})
    refused("plotmetrics", "has no parameter RADUIS", RADUIS=10, **parameters)

"""What core makes of the parameters that describe tree lists."""

import re
from typing import TYPE_CHECKING, Any

from ..core.errors import StandwiseError
from ..core.runtime.run import Run
from . import plot_inputs
from .expressions import evaluate
from .inputs import Inputs

if TYPE_CHECKING:
    from ..core.field.compilation import PlotDesign, TreeList, VolumeRule


def _numbers(given: Inputs, parameter: str) -> list[float]:
    try:
        return [float(word) for word in re.findall(r"[^\s,;:]+", given.get(parameter, ""))]
    except ValueError as error:
        raise StandwiseError(
            f"{parameter} must hold numbers with decimal points: {error}."
        ) from error


def tree_list(given: Inputs, run: Run) -> "TreeList":
    import numpy as np

    from ..core.field.compilation import TreeList

    trees, wanted = given["TREES"], None
    if given["FILTER"]:
        rows = range(trees.table.rows)
        wanted = np.nan_to_num(evaluate(given["FILTER"], "FILTER", run, None, trees, rows)) != 0
    names = ("DBH", "HEIGHT", "SPECIES", "COUNT", "DBH_UNIT", "HEIGHT_UNIT", "MIN_DBH")
    settings = {name.lower(): given[name] for name in names}
    return TreeList(
        trees.table, given["TREE_PLOT_ID"] or given["PLOT_ID"], wanted=wanted, **settings
    )


def plot_design(given: Inputs) -> "PlotDesign":
    from ..core.field.compilation import PlotDesign

    table = given["PLOTS"].table
    circles = _numbers(given, "NESTED")
    if len(circles) != 2 * given.get("NESTED", "").count(":"):
        raise StandwiseError(
            "NESTED must be pairs of a diameter in cm and a radius in m, such as 7:5.64, 20:12.62."
        )
    nested = list(zip(circles[::2], circles[1::2], strict=True))
    return PlotDesign(
        table,
        given["PLOT_ID"],
        radii=plot_inputs.radii(given),
        areas=table.numbers(given["AREA_FIELD"]) if given["AREA_FIELD"] else None,
        nested=nested,
        baf=given["BAF"],
        slopes=table.numbers(given["SLOPE_FIELD"]) if given["SLOPE_FIELD"] else None,
        slope_unit=given["SLOPE_UNIT"],
        stand=given["STAND_FIELD"],
        is_selection=given["PLOTS"].is_selection,
    )


def volume_rule(given: Inputs, run: Run) -> "VolumeRule":
    import numpy as np

    from ..core.field.compilation import VolumeRule

    method, table = given["VOLUME"], given["COEFFICIENT_TABLE"]
    if method == "none" and (table or given["COEFFICIENTS"] or given["EXPRESSION"]):
        raise StandwiseError(
            "Coefficients or an expression are given, but VOLUME is none. Choose its method."
        )

    def by_expression(rows: Any, dbh: Any, height: Any) -> Any:
        variables = {"dbh": dbh, "height": height}
        return np.array(
            evaluate(given["EXPRESSION"], "EXPRESSION", run, variables, given["TREES"], rows)
        )

    expression = by_expression if method == "expression" else None
    return VolumeRule(method, _numbers(given, "COEFFICIENTS"), table and table.table, expression)

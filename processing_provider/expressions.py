"""Users' QGIS expressions, as the functions that the Python API takes."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextScope,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
)

from ..core.errors import StandwiseError, listing
from ..core.runtime.run import Run
from .layers import plain

if TYPE_CHECKING:
    from ..core.tables.rows import Rows


_OF_ROWS = {"filter": (), "not_forest": (), "expression": ("dbh", "height")}  # with variables


def as_functions(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with functions in place of the expressions about a table's rows."""
    return arguments | {
        name: _of_rows(text, name.upper(), arguments["run"], *variables)
        for name, variables in _OF_ROWS.items()
        if (text := arguments.get(name))
    }


def _of_rows(text: str, parameter: str, run: Run, *variables: str) -> Callable[..., list[float]]:
    """A function of a table's rows, and then of an array for each of the @variables."""
    return lambda rows, *values: _evaluate(
        text, parameter, run, dict(zip(variables, values, strict=True)), rows
    )


def site_curve(text: str, run: Run) -> Callable[..., list[float]]:
    return lambda height, age, base_age: _evaluate(
        text, "EXPRESSION", run, {"height": height, "age": age, "base_age": [base_age] * len(age)}
    )


def _evaluate(
    text: str,
    parameter: str,
    run: Run,
    variables: Mapping[str, Iterable[float]],
    rows: "Rows | None" = None,
) -> list[float]:
    """NaN for NULL."""
    expression = QgsExpression(text)
    if expression.hasParserError():
        raise StandwiseError(
            f"{parameter} is no valid expression: {expression.parserErrorString()}."
        )
    if unknown := set(expression.referencedVariables()) - set(variables):
        known = listing(f"@{name}" for name in variables) or "none"
        raise StandwiseError(f"{parameter} uses @{listing(unknown)}. Its variables are: {known}.")
    if expression.needsGeometry() or "$id" in expression.referencedFunctions():
        raise StandwiseError(
            f"{parameter} can use only fields, not the geometry or $id. Put what it needs into a "
            "field first, with the field calculator."
        )
    used = expression.referencedColumns()
    every = QgsFeatureRequest.ALL_ATTRIBUTES in used
    names = [] if rows is None else list(rows) if every else [n for n in used if n in rows]
    fields = QgsFields()
    for name in names:
        fields.append(QgsField(name))
    context, scope, feature = (
        QgsExpressionContext(),
        QgsExpressionContextScope(),
        QgsFeature(fields),
    )
    context.appendScope(scope)
    context.setFields(fields)
    columns: list[Any] = list(variables.values())
    if rows is not None:
        columns += [[None if c != c else c for c in rows[name].tolist()] for name in names]
        columns.append(rows.positions.tolist())
    values = []
    for number, cells in enumerate(zip(*columns, strict=True)):
        if number % 1000 == 0:
            run.stop_if_cancelled()
        for name, value in zip(variables, cells, strict=False):
            scope.setVariable(name, float(value))
        if rows is not None:
            feature.setAttributes(list(cells[len(variables) : -1]))
            context.setFeature(feature)
        result = plain(expression.evaluate(context))
        if expression.hasEvalError() or not isinstance(result, (int, float, type(None))):
            where = "" if rows is None else f" in row {cells[-1] + 1}"
            raise StandwiseError(
                f"{parameter} fails{where}: {expression.evalErrorString() or 'it gives no number'}."
            )
        values.append(float("nan") if result is None else float(result))
    return values

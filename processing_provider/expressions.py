"""Users' QGIS expressions, as functions on arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

from qgis.core import QgsExpression, QgsExpressionContext, QgsExpressionContextScope, QgsFeature

from ..core.errors import StandwiseError, listing
from ..core.runtime.run import Run
from .layers import Features, plain


def evaluate(
    text: str | None,
    parameter: str,
    run: Run,
    variables: Mapping[str, Iterable[float]] | None = None,
    layer: Features | None = None,
    rows: Iterable[int] | None = None,
) -> list[float]:
    """The expression for each of some rows of a layer, or of the @variables; NaN for NULL."""
    expression, variables = QgsExpression(text or ""), variables or {}
    if not text or expression.hasParserError():
        raise StandwiseError(
            f"{parameter} is no valid expression: "
            f"{expression.parserErrorString() or 'it is empty'}."
        )
    if unknown := set(expression.referencedVariables()) - set(variables):
        known = listing(f"@{name}" for name in variables) or "none"
        raise StandwiseError(f"{parameter} uses @{listing(unknown)}. Its variables are: {known}.")
    context, scope, feature = QgsExpressionContext(), QgsExpressionContextScope(), QgsFeature()
    context.appendScope(scope)
    if layer:
        context.setFields(layer.fields)
        feature.setFields(layer.fields)
    columns: list[Any] = [*variables.values(), *([rows] if layer else [])]
    values = []
    for number, cells in enumerate(zip(*columns, strict=True)):
        if number % 1000 == 0:
            run.stop_if_cancelled()
        for name, value in zip(variables, cells, strict=False):
            scope.setVariable(name, float(value))
        if layer:
            feature.setAttributes(layer.typed_rows[cells[-1]])
            context.setFeature(feature)
        result = plain(expression.evaluate(context))
        if expression.hasEvalError() or not isinstance(result, (int, float, type(None))):
            where = f" in row {cells[-1] + 1}" if layer else ""
            raise StandwiseError(
                f"{parameter} fails{where}: {expression.evalErrorString() or 'it gives no number'}."
            )
        values.append(float("nan") if result is None else float(result))
    return values

"""How the stand table is drawn and shown."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsEditorWidgetSetup,
    QgsExpression,
    QgsGraduatedSymbolRenderer,
    QgsRendererRange,
)

from ..core.basics.colours import NO_VALUE, ORANGES, PRECISION_LIMITS
from .layers import plain
from .styles import fill, graduated, named_styles, show_labels
from .text import tr

if TYPE_CHECKING:
    from ..core.areas.columns import Estimated


def estimated_by(layer: Any) -> "list[Estimated]":
    """The responses of a loaded stand table; none for any other layer."""
    from ..core.areas.columns import estimated_in

    fields = layer.fields()
    return estimated_in(fields.names(), {field.name(): field.alias() for field in fields})


def hide_knn_columns(layer: Any) -> None:
    """They stay in the data. The table's Organize Columns shows them again."""
    hidden = {f"{r.name}_knn_{end}" for r in estimated_by(layer) for end in ("var", "rsd", "spvar")}
    table = layer.attributeTableConfig()
    for number, column in enumerate(table.columns()):
        table.setColumnHidden(number, column.name in hidden)
    layer.setAttributeTableConfig(table)
    for name in hidden & set(layer.fields().names()):
        layer.setEditorWidgetSetup(layer.fields().indexOf(name), QgsEditorWidgetSetup("Hidden", {}))


def _label_with(layer: Any, value: str) -> None:
    from ..core.areas.columns import STAND_KEY

    show_labels(layer, f"concat({QgsExpression.quotedColumnRef(STAND_KEY)}, '\\n' || {value})")


def by_mean(layer: Any, response: "Estimated") -> Any:
    """Labels the layer, and returns its renderer."""
    from ..core.client.rounding import decimals

    field = f"{response.name}_mean"
    places = decimals(plain(layer.maximumValue(layer.fields().lookupField(field))) or 0)
    unit = QgsExpression.quotedString(f" {response.unit}".rstrip())
    _label_with(layer, f"format_number({QgsExpression.quotedColumnRef(field)}, {places}) || {unit}")
    return graduated(layer, field, response.unit)


def _by_precision(layer: Any, response: "Estimated") -> Any:
    half, error = (
        QgsExpression.quotedColumnRef(f"{response.name}_{end}") for end in ("pm_pct", "se")
    )
    percent = f"if({error} = 0, 0, {half})"  # A mean of 0 has no percent.
    _label_with(layer, f"'± ' || round({percent}) || '%'")
    ranges = [
        QgsRendererRange(a, b, fill(colour), f"± {a} to {b}%" if b < 100 else f"> ± {a}%")
        for (a, b), colour in zip(pairwise([*PRECISION_LIMITS, 1e9]), ORANGES, strict=True)
    ]
    ranges.append(QgsRendererRange(-2, -1, fill(NO_VALUE), tr("no interval")))
    return QgsGraduatedSymbolRenderer(f"coalesce({percent}, -1)", ranges)


def stands(layer: Any) -> None:
    """For each response its mean, and a second style for the width of its interval."""
    hide_knn_columns(layer)
    renderers: dict[str, Callable[[], Any]] = {}
    for response in estimated_by(layer) if layer.isSpatial() else ():
        renderers[tr("{}: mean").format(response.name)] = partial(by_mean, layer, response)
        renderers[f"{response.name}: {response.interval}"] = partial(_by_precision, layer, response)
    if renderers:
        named_styles(layer, renderers)

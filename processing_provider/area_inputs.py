"""The parameters and outputs that the stand algorithms share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core import limits
from . import expressions, styles
from . import parameters as p
from .destinations import Destinations
from .text import tr

if TYPE_CHECKING:
    from ..core.api.results import StandResult


def model_and_areas(optional: bool = False) -> list[Any]:
    return [
        p.model_input(optional),
        p.rasters(optional=optional),
        p.features(
            "AREAS", "Stands or other areas", p.POLYGONS, optional=optional, limit=limits.AREAS
        ),
        p.features(
            "PARTS",
            "Cell parts",
            p.TABLE,
            optional=True,
            hint="From Grid metrics with these stands. Each is then estimated from its own points.",
        ),
    ]


def not_forest(layer: str) -> Any:
    hint = "Such as \"kind\" = 'lake'. These stands hold no timber, and are not in net_ha."
    return p.expression("NOT_FOREST", "Stands that are not forest", layer, hint)


def with_not_forest(arguments: dict[str, Any]) -> dict[str, Any]:
    """With the QGIS expression as a function."""
    if text := arguments.get("not_forest"):
        return arguments | {"not_forest": expressions.of_rows(text, "NOT_FOREST", arguments["run"])}
    return arguments


def confidence() -> Any:
    return p.number("CONFIDENCE", "Confidence of the intervals (%)", 95)


def level_options(layer: str) -> list[Any]:
    levels = (
        "Fields such as compartment or property. Each of their values gets a row in the totals."
    )
    sample = (
        "Adds the field-only and the model-assisted estimates to the totals. Only for random plots."
    )
    return [
        p.field("LEVELS", "Fields that group the stands", layer, several=True, hint=levels),
        confidence(),
        *p.advanced(
            p.flag("PROBABILITY_SAMPLE", "The plots are a probability sample", hint=sample)
        ),
    ]


def stock_options(layer: str) -> list[Any]:
    return p.advanced(
        p.field(
            "STAND_ID", "Stand id", layer, hint="By default the first field that tells them apart."
        ),
        p.number("DBH_CLASS", "Width of diameter classes (cm)", 5),
    )


def stock_output() -> Any:
    return p.table_output("STOCK", "Stock table", optional=True, by_default=False)


def responses_in(columns: Sequence[str]) -> list[str]:
    """Those whose estimates stand in an area table, after the user's own fields."""
    ours = columns[list(columns).index("status") :]
    return [name.removesuffix("_pm_pct") for name in ours if name.endswith("_pm_pct")]


def show_estimates(done: "StandResult", outputs: Destinations, percent: float) -> None:
    responses = responses_in(done.stands.columns)
    outputs.show("OUTPUT", tr("Stand estimates"), styles.stands(responses, percent))
    outputs.show("TOTALS", tr("Totals"))
    outputs.show("STOCK", tr("Stock table"))

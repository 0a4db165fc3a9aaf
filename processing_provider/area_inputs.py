"""The parameters and outputs that the stand algorithms share."""

from typing import Any

from ..core import limits
from . import parameters as p
from . import standstyles
from .destinations import Destinations
from .text import tr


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


def client_outputs() -> list[Any]:
    layout = (
        "The name of a print layout in the project, or a .qpt file. By default the one that "
        "Standwise ▸ Change the atlas layout made, and else the standard one."
    )
    return [
        *p.advanced(p.text("ATLAS_LAYOUT", "Layout of the atlas", hint=layout)),
        p.table_output("STOCK", "Stock table", optional=True, by_default=False),
        p.file_output("WORKBOOK", "Workbook", "Excel workbooks (*.xlsx)"),
        p.file_output("ATLAS", "Atlas, with a page for each stand", "PDF files (*.pdf)"),
    ]


def show_estimates(outputs: Destinations) -> None:
    outputs.show("OUTPUT", tr("Stand estimates"), standstyles.stands)
    outputs.show("TOTALS", tr("Totals"), standstyles.hide_knn_columns)
    outputs.show("STOCK", tr("Stock table"))

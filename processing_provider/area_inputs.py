"""The parameters and outputs that the stand algorithms share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core import limits
from ..core.runtime.run import Run
from . import parameters as p
from . import styles
from .destinations import Destinations
from .inputs import Inputs
from .layers import Features
from .text import tr

if TYPE_CHECKING:
    from ..core.areas.estate import Estate
    from ..core.areas.estimates import Estimates


def model_and_areas() -> list[Any]:
    return [
        p.model_input(),
        p.rasters(),
        p.features("AREAS", "Stands or other areas", p.POLYGONS, limit=limits.AREAS),
    ]


def level_options(layer: str) -> list[Any]:
    levels = (
        "Fields such as compartment or property. Each of their values gets a row in the totals."
    )
    sample = (
        "Adds the field-only and the model-assisted estimates to the totals. Only for random plots."
    )
    return [
        p.field("LEVELS", "Fields that group the stands", layer, several=True, hint=levels),
        *p.advanced(
            p.flag("PROBABILITY_SAMPLE", "The plots are a probability sample", hint=sample)
        ),
    ]


def levels(given: Inputs, layer: str) -> dict[str, list[str]]:
    table = given[layer].table
    return {table.field(name): table.texts(name) for name in given.get("LEVELS", [])}


def estate(given: Inputs, k: int, run: Run) -> "Estate":
    from ..core.areas.estate import Estate
    from ..core.models.modelfile import load_model

    model, shapes = load_model(given["MODEL"]), given["AREAS"].shapes
    return Estate(model, given["RASTERS"], shapes, k, levels(given, "AREAS"), given["MASK"], run)


def aliases(responses: Sequence[str]) -> dict[str, str]:
    endings = {
        "mean": tr("{}: mean"),
        "total": tr("{}: total"),
        "se": tr("{}: standard error"),
        "lo": tr("{}: 95% from"),
        "hi": tr("{}: 95% to"),
        "knn_var": tr("{}: k-NN variance"),
        "knn_rsd": tr("{}: k-NN RSD (%)"),
        "knn_spvar": tr("{}: k-NN variance, correlated plots"),
    }
    return {
        "area_ha": tr("Area (ha)"),
        "covered_pct": tr("Covered (%)"),
        "open_pct": tr("Open ground (%)"),
        "extrapolated_pct": tr("Extrapolated (%)"),
        "status": tr("Status"),
        **{
            f"{name}_{end}": alias.format(name)
            for name in responses
            for end, alias in endings.items()
        },
    }


def write_estimates(found: "Estimates", areas: Features, results: Destinations) -> None:
    responses = [response.name for response in found.estate.model.responses]
    results.table("OUTPUT", found.areas, areas, aliases(responses))
    results.show("OUTPUT", tr("Stand estimates"), styles.stands(responses))
    results.table("TOTALS", found.totals, aliases=aliases(responses))
    results.show("TOTALS", tr("Totals"))

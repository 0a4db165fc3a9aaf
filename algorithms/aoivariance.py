from typing import Any

from ..core.api.support import allowed
from ..processing_provider import area_inputs, expressions
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Estimates the mean, the total and the 95% interval of every stand or other area.

    The columns ending in lo and hi are the interval for the area's true mean, and se is its
    standard error. They count both the model's error and the stand's own departure from the model.
    The columns knn_var and knn_rsd hold the k-NN variance of McRoberts et al., which leaves the
    second out: never use it as a stand's interval.

    With the cell parts from Grid metrics, each area is estimated from its own points. Without them,
    cells on a border count by their share inside. Means and totals are for net_ha, the forest that
    has data and is not masked. The totals have a row for each level and for the estate.
    If the model was trained with trees, the stock table splits each by species and diameter class.
    """

    title = "Stand estimates with intervals"
    section = "stands"
    keywords = "uncertainty,variance,zonal,confidence,small area"

    def parameters(self) -> list[Any]:
        return [
            *area_inputs.model_and_areas(),
            area_inputs.not_forest("AREAS"),
            *area_inputs.level_options("AREAS"),
            p.mask(),
            *area_inputs.stock_options("AREAS"),
            *p.advanced(
                p.number(
                    "K",
                    "Neighbours for the k-NN variance",
                    5,
                    "The interval does not depend on it.",
                    within=allowed.VARIANCE_K,
                )
            ),
            p.table_output("OUTPUT", "Stand estimates", p.POLYGONS),
            p.table_output("TOTALS", "Totals", optional=True),
            *area_inputs.client_outputs(),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.stands import aoi_variance

        done = aoi_variance(**expressions.as_functions(arguments))
        area_inputs.show_estimates(outputs)
        return done

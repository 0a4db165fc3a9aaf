from typing import Any

from ..core.basics import allowed
from ..processing_provider import area_inputs, expressions
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Estimates the mean, the total and the 95% interval of every stand, from a saved model.

    Use it to estimate other stands or a sale area without reading the lidar again. Give the model
    from Train model or Forest inventory, the raster of lidar metrics, and the polygons.

    The stand's true mean most likely lies between the columns that end in lo and hi. Means and
    totals are for net_ha, the forest that has data and is not masked. The totals have a row for
    each group of stands, and for the estate. If the model was trained with trees, you can also get
    the stock table.

    Give the cell parts from Grid metrics too, if you have them. Then the trees next door do not
    count for a stand, and its interval is narrower.

    The hidden columns with knn in their name hold the k-NN variance of McRoberts and others. It
    covers only a part of the error, so never quote it as a stand's precision.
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

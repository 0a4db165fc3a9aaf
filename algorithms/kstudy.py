from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ..processing_provider import area_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Shows how the k-NN variance of your stands changes with k and with area, and recommends a k.

    You need this only if you must report that variance. The estimates and the intervals of the
    stand table do not depend on k.

    k is the number of similar plots that are used for each cell. A larger k always gives a smaller
    relative standard deviation (RSD), but the estimate is no better for it. Standwise therefore
    recommends the k whose variance best matches the real errors on plots.
    """

    title = "Study of k"
    section = "stands"
    keywords = "knn,variance,rsd,neighbours,area size"

    def parameters(self) -> list[Any]:
        return [
            *area_inputs.model_and_areas(),
            p.number("K_MIN", "Smallest k", 2),
            p.number("K_MAX", "Largest k", 7),
            area_inputs.level_options("AREAS")[0],
            p.mask(),
            p.table_output("OUTPUT", "RSD by area and k"),
            QgsProcessingOutputNumber("RECOMMENDED_K", tr("Recommended k for the first response")),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.stands import k_study

        return k_study(**arguments)

from typing import Any

from ..processing_provider import parameters as p
from ..processing_provider import styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Maps each response of a model from rasters of its predictors.

    Bands are found by name, in any order and in any of the rasters. Metrics made with another
    cut-off than the plots' are refused. Open ground gets no timber, and no tree size.

    The last band, extrapolation, is 1 where a cell is unlike every plot. Trust the map less there.
    """

    title = "Predict map"
    section = "models"
    keywords = "prediction,raster,wall-to-wall,apply"

    def parameters(self) -> list[Any]:
        return [
            p.model_input(),
            p.rasters(),
            p.mask(),
            *p.advanced(p.scheduler()),
            p.raster_output("OUTPUT", "Map"),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.models import predict_map

        outputs.show("OUTPUT", tr("Predicted map"), styles.bands)
        return predict_map(**arguments)

from typing import Any

from ..processing_provider import parameters as p
from ..processing_provider import styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Makes a map from a saved model and the rasters of its predictors.

    The map has a band for each field that the model predicts. Open ground gets no timber and no
    tree size. The last band, extrapolation, is 1 where the forest is unlike every plot, so trust
    the map less there.

    Bands are found by their names, in any of the rasters. Lidar metrics must have been made with
    the same settings as those of the plots.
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

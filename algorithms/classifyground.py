from typing import Any

from ..core.choices import GROUND_FILTERS
from ..processing_provider import lidar_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Finds the ground in lidar, and writes the tiles again with class 2 for it.

    The files keep their names, and the points their order and attributes. Any earlier ground class
    is replaced. Isolated points get class 7. Buildings, water, overlap points and bridges keep
    their class.

    The default filter is usually the most accurate. You need this only to keep or inspect the
    ground: the other algorithms classify by themselves where the class is missing.
    """

    title = "Classify ground"
    section = "lidar"
    keywords = "lidar,point cloud,filter,smrf,pmf,mcc,terrain"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            p.choice("METHOD", "Filter", GROUND_FILTERS, "auto"),
            *lidar_inputs.lidar_options(ground_filter=False),
            *lidar_inputs.tile_outputs("Classified tiles"),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import classify_ground

        return classify_ground(**arguments)

from typing import Any

from ..processing_provider import lidar_inputs
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Writes the tiles again with each point's height above the ground as its Z.

    The terrain comes from the ground class, or from a terrain model. Every attribute and flag is
    kept, and so are the CRS and its units. Wild points, and points with no terrain under them, are
    left out and counted in the log.

    You need this only for other software: Standwise's own algorithms normalise on the way.
    """

    title = "Normalise heights"
    section = "lidar"
    keywords = "lidar,point cloud,normalize,height above ground"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            *lidar_inputs.lidar_options(),
            *lidar_inputs.tile_outputs("Normalised tiles"),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import normalize

        return normalize(**arguments)

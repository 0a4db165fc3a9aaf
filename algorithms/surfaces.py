from typing import Any

from ..core.choices import INTERPOLATIONS
from ..processing_provider import lidar_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Makes a terrain model (DTM), a surface model (DSM) and a canopy height model (CHM) in one
    pass.

    The terrain is interpolated between ground points, across gaps up to 50 m wide. The surface and
    the canopy take each cell's highest return. Their gaps are filled up to 5 m wide, and pits in
    the canopy are closed. Values are metres.
    """

    title = "Terrain and canopy models"
    section = "lidar"
    keywords = "lidar,dtm,dem,dsm,chm,pit-free,natural neighbour"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            lidar_inputs.cell_size("By default 1 m, or the cell size of the raster to align with."),
            p.choice("INTERPOLATION", "Interpolation", INTERPOLATIONS, "natural"),
            *p.advanced(lidar_inputs.snap()),
            *lidar_inputs.lidar_options(),
            p.raster_output("DTM", "Terrain model"),
            p.raster_output("DSM", "Surface model", optional=True),
            p.raster_output("CHM", "Canopy height model", optional=True),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import surfaces

        outputs.show("DTM", tr("Terrain"), styles.hillshaded)
        outputs.show("DSM", tr("Surface"), styles.hillshaded)
        outputs.show("CHM", tr("Canopy height"), styles.bands)
        return surfaces(**arguments)

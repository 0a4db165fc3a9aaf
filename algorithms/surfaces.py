from typing import Any

from ..core.choices import INTERPOLATIONS
from ..core.runtime.run import Run
from ..processing_provider import lidar_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs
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

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.lidar.surfaces import SURFACES, write_surfaces

        write_surfaces(
            lidar_inputs.delivery(given, run),
            {name: path for name in SURFACES if (path := results[name.upper()])},
            given["CELL_SIZE"],
            given["INTERPOLATION"],
            given["SNAP"],
            lidar_inputs.engine_options(given),
            run,
        )
        results.show("DTM", tr("Terrain"), styles.hillshaded)
        results.show("DSM", tr("Surface"), styles.hillshaded)
        results.show("CHM", tr("Canopy height"), styles.bands)

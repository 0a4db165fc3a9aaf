from typing import Any

from ..core.runtime.run import Run
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs


class Algorithm(StandwiseAlgorithm):
    """Writes a simulated spruce plantation whose true volumes are known, to try Standwise on.

    The folder gets lidar/ (LAZ tiles with elevations), plots.gpkg (radius 11.28 m, with volume,
    basal_area, stems and qmd), trees.csv (the plots' trees) and stands.gpkg (with the truth in the
    true_ fields). For site index, region/ has plots, environmental layers and the true map.
    """

    title = "Create demo data"
    section = "start"
    keywords = "simulate,example,sample,tutorial"

    def parameters(self) -> list[Any]:
        return [
            p.number("SIZE", "Side of the estate (m)", 300, 10_000, 1_000),
            p.seed(),
            p.folder_output("Demo data"),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.simulation.demo import write_demo

        write_demo(results.path("OUTPUT"), given["SIZE"], given["SEED"], run)

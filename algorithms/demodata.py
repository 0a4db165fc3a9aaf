from typing import Any

from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Writes a simulated conifer plantation whose true volumes are known, to try Standwise on.

    The folder gets lidar/ (LAZ tiles with elevations), plots.gpkg (radius 11.28 m, with volume,
    basal_area, stems and qmd), trees.csv (the plots' trees) and stands.gpkg (with the truth in the
    true_ fields). For the stock table there are species.csv and products.csv, and the truth in
    true_stock.csv. For site index, region/ has plots, environmental layers and the true map.
    """

    title = "Create demo data"
    section = "start"
    keywords = "simulate,example,sample,tutorial"

    def parameters(self) -> list[Any]:
        return [
            p.number("SIZE", "Side of the estate (m)", 1_000),
            p.seed(),
            p.folder_output("Demo data"),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.start import demo_data

        return demo_data(**arguments)

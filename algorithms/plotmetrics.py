from typing import Any

from ..processing_provider import lidar_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Computes lidar metrics for field plots, from the points inside each.

    Every plot gets a row, its covered share and a status. Plots that are outside the lidar, or less
    than 95% covered, are kept out of models later. Only the tiles near plots are read.

    The column recipe records how the metrics were made. Keep it: Train model finds its predictors
    by it.
    """

    title = "Plot metrics"
    section = "lidar"
    keywords = "lidar,point cloud,percentiles,clip,plots"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            *plot_inputs.located_plots(needs_radius=True),
            *lidar_inputs.metric_options(),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Plots with metrics", p.Source.VectorAnyGeometry),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import plot_metrics

        return plot_metrics(**arguments)

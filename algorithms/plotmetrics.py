from typing import Any

from ..core.errors import listing
from ..core.runtime.run import Run
from ..processing_provider import lidar_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs
from ..processing_provider.text import tr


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
            *plot_inputs.located_plots(),
            *lidar_inputs.metric_options(),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Plots with metrics", p.Source.VectorAnyGeometry),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.lidar.metrics.plots import plot_metrics
        from ..core.plotcolumns import metric_columns

        measured = plot_metrics(
            lidar_inputs.delivery(given, run),
            given["PLOTS"].shapes,
            plot_inputs.radii(given),
            lidar_inputs.metrics(given),
            lidar_inputs.engine_options(given),
            run,
        )
        labels = given["PLOTS"].table.labels()
        if flawed := [
            f"{n} ({s})" for n, s in zip(labels, measured.status, strict=True) if s != "ok"
        ]:
            run.warn(tr("These plots will be kept out of models: {}.").format(listing(flawed, 30)))
        results.table("OUTPUT", metric_columns(measured), given["PLOTS"])

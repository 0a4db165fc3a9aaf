from typing import Any

from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Adds the values of rasters to plots, as predictors.

    A plot gets the area-weighted mean of each band, and of a class band the class that covers most
    of it. Points without a radius take the cell that they lie in. A plot that is less than half
    covered gets no value.

    Use Plot metrics for lidar: metrics from the points are truer than those from a grid.
    """

    title = "Sample predictors"
    section = "plots"
    keywords = "extract,satellite,sentinel,climate,soil,zonal"

    def parameters(self) -> list[Any]:
        return [
            *plot_inputs.located_plots(),
            p.rasters(),
            plot_inputs.class_bands(),
            p.table_output("OUTPUT", "Plots with predictors", p.Source.VectorAnyGeometry),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.predictors import sample_predictors

        return sample_predictors(**arguments)

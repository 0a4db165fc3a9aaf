from typing import Any

from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs, styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Puts rasters and polygon attributes on one grid, as a raster with named bands.

    Use it to bring satellite bands, soil and climate layers, and stand attributes such as age or
    species onto the grid of the lidar metrics. Amounts are averaged over each cell. Classes, and
    polygons, go by the cell's centre.

    Name the bands and fields whose numbers are class codes. Fields of words are classes anyway.
    """

    title = "Stack predictors"
    section = "plots"
    keywords = "align,resample,rasterize,merge,bands,sentinel"

    def parameters(self) -> list[Any]:
        return [
            p.rasters("Rasters"),
            p.features("POLYGONS", "Polygons with predictors", p.POLYGONS, optional=True),
            p.field("FIELDS", "Their fields to add", "POLYGONS", several=True),
            p.text("NAMES", "New names for the first bands", hint="In order, with commas between."),
            plot_inputs.class_bands(),
            p.raster("SNAP", "Output grid", "By default that of the first raster."),
            p.raster_output("OUTPUT", "Predictors"),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.predictors import stack_predictors

        outputs.show("OUTPUT", tr("Predictors"), styles.bands)
        return stack_predictors(**arguments)

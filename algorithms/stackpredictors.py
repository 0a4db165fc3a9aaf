from typing import Any

from ..core.runtime.run import Run
from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs, styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs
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

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.rasters.aligning import stack_predictors
        from ..core.rasters.reading import Raster
        from ..core.rasters.stack import Stack

        polygons, stack = given["POLYGONS"], Stack(given["RASTERS"])
        stack.rename(plot_inputs.names(given, "NAMES"))
        stack_predictors(
            stack,
            results.path("OUTPUT"),
            given["SNAP"] and Raster(given["SNAP"]).grid,
            polygons and (polygons.table, polygons.shapes),
            given["FIELDS"],
            plot_inputs.names(given, "CATEGORIES"),
            run,
        )
        results.show("OUTPUT", tr("Predictors"), styles.bands)

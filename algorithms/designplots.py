from typing import Any

from ..core import limits
from ..core.basics import allowed
from ..core.choices import DESIGNS
from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs, styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Places new field plots, so that they cover every kind of forest that you have.

    Give the raster from Grid metrics. Then give either the number of plots, or the areas from Plan
    plots, each of which gets the plots that it needs. Plots fall at random under canopy, away from
    edges, and never overlap. Kinds of forest that your existing plots cover get fewer new ones.

    For the crew's GPS, save the output as GPX or KML. Every other format has latitude and
    longitude. Measure a reserve plot only in place of one that cannot be reached, best one of the
    same stratum.

    The field weight gives the hectares that a plot stands for, and inclusion its cell's chance of
    being drawn. Both count only the land on which a plot could fall, and take existing plots to be
    random too.
    """

    title = "Design plots"
    section = "plots"
    keywords = "sampling,stratified,balanced,survey,new plots"

    def parameters(self) -> list[Any]:
        return [
            p.rasters(),
            p.number("COUNT", "Number of new plots", within=allowed.NEW_PLOTS),
            p.features(
                "AREAS",
                "Or the areas from Plan plots",
                p.POLYGONS,
                optional=True,
                limit=limits.AREAS,
            ),
            p.number("RADIUS", "Plot radius (m)", 11.28),
            p.number("RESERVE", "Reserve plots", 0, "In all, or with areas in each of them."),
            p.choice("METHOD", "Design", DESIGNS, "spread"),
            p.mask(),
            p.number(
                "EDGE",
                "Distance from edges (m)",
                15,
                "From the mask's edge, open ground and land without data.",
            ),
            p.features("EXISTING", "Existing plots", p.TABLE, optional=True),
            *plot_inputs.coordinates("EXISTING"),
            *p.advanced(
                p.number("STRATA", "Number of strata, if stratified", 5),
                plot_inputs.class_bands(),
                p.seed(),
            ),
            p.table_output("OUTPUT", "New plots", p.POINTS),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.planning import design_plots

        outputs.show("OUTPUT", tr("New plots"), styles.new_plots)
        return design_plots(**arguments)

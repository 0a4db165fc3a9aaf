from typing import Any

from ..core import limits
from ..core.api.support import allowed
from ..core.choices import DESIGNS
from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs, styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Draws places for new field plots, so that they cover every kind of forest in the predictors.

    Plots fall at random on cell centres with canopy, inside the mask and away from edges. Kinds of
    forest that existing plots already cover get fewer new ones. No two plots overlap.

    Give either the number of plots, or the areas from Plan plots, each of which then gets the plots
    that it needs. Measure a reserve only in place of a plot that cannot be reached, best one of the
    same stratum.

    The field inclusion is a cell's chance of being drawn, and weight is the hectares that a plot
    stands for. Both are for the eligible land only, and count existing plots as if they too had
    been drawn at random.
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

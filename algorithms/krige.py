from typing import Any

from ..core import limits
from ..core.basics import allowed
from ..core.choices import TRENDS, VARIOGRAMS
from ..processing_provider import method_inputs, plot_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Maps a value from points by ordinary kriging, or by a trend on rasters plus kriging of its
    residuals.

    The output has the prediction and its standard deviation, which includes the trend's error. The
    variogram is fitted for you, unless you give its model, partial sill and range. The report shows
    it, with a cross-validation.

    The map has the grid and the nodata of SNAP, or else of the first raster. Without either, it
    covers the points. Repeated locations are averaged, and points with a wild place or value are
    named and left out. Distances are metres, also for data in
    degrees.
    """

    title = "Kriging"
    section = "site"
    keywords = "interpolation,geostatistics,variogram,regression kriging"

    def parameters(self) -> list[Any]:
        return [
            p.features("POINTS", "Points", p.TABLE, limit=limits.POINTS),
            p.field("RESPONSE", "Field to map", "POINTS", optional=False),
            p.rasters(optional=True),
            p.choice(
                "TREND",
                "Trend",
                TRENDS,
                hint="By default none without rasters, and auto with them.",
            ),
            p.raster("SNAP", "Output grid"),
            p.number(
                "CELL_SIZE",
                "Cell size (m)",
                hint="By default the grid's, or about 500 cells across the points.",
                within=allowed.KRIGING_CELL_SIZE,
            ),
            p.mask(),
            plot_inputs.group("POINTS"),
            *plot_inputs.coordinates("POINTS"),
            *p.advanced(plot_inputs.keep("Points to keep")),
            *p.advanced(
                p.number(
                    "NEIGHBOURS",
                    "Nearest points to use",
                    100,
                    "0 uses all points, of which there may be 5,000.",
                ),
                p.choice("VARIOGRAM", "Variogram model", VARIOGRAMS, "auto"),
                p.number("NUGGET", "Nugget"),
                p.number("PSILL", "Partial sill"),
                p.number(
                    "RANGE",
                    "Range (m)",
                    hint="As in gstat: an exponential model levels off at three times this.",
                ),
                p.number("KAPPA", "Kappa of the stein model", 0.5),
                method_inputs.tree_count(),
                plot_inputs.class_bands(),
                p.seed(),
                p.scheduler(),
            ),
            p.raster_output("OUTPUT", "Kriged map"),
            p.raster_output(
                "EXTRAPOLATION", "Cells unlike any point", optional=True, by_default=False
            ),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.sites import krige

        outputs.show("OUTPUT", tr("{}: kriged").format(arguments["response"]), styles.bands)
        outputs.show("EXTRAPOLATION", tr("Cells unlike any point"), styles.bands)
        return krige(**arguments)

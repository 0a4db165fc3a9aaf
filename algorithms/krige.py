from typing import Any

from ..core import limits
from ..core.choices import METHODS, VARIOGRAMS
from ..core.runtime.run import Run
from ..processing_provider import method_inputs, plot_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Maps a value from points by ordinary kriging, or by a trend on rasters plus kriging of its
    residuals.

    The output has the prediction and its standard deviation, which includes the trend's error. The
    variogram is fitted for you, unless you give its model, partial sill and range. The report shows
    it, with a cross-validation.

    The map has the grid and the nodata of SNAP, or else of the first raster. Without either, it
    covers the points. Repeated locations are averaged. Distances are metres, also for data in
    degrees.
    """

    title = "Kriging"
    section = "site"
    keywords = "interpolation,geostatistics,variogram,regression kriging"

    def parameters(self) -> list[Any]:
        return [
            p.features("POINTS", "Points", p.POINTS, limit=limits.POINTS),
            p.field("RESPONSE", "Field to map", "POINTS", optional=False),
            p.rasters(optional=True),
            p.choice(
                "TREND",
                "Trend",
                {"none": "Ordinary kriging", **METHODS},
                hint="By default none without rasters, and auto with them.",
            ),
            p.raster("SNAP", "Output grid"),
            p.number(
                "CELL_SIZE",
                "Cell size (m)",
                0.001,
                1e6,
                hint="By default the grid's, or about 500 cells across the points.",
            ),
            p.mask(),
            *p.advanced(
                p.number(
                    "NEIGHBOURS",
                    "Nearest points to use",
                    0,
                    500,
                    100,
                    "0 uses all points, of which there may be 5,000.",
                ),
                p.choice("VARIOGRAM", "Variogram model", VARIOGRAMS, "auto"),
                p.number("NUGGET", "Nugget", 0.0, 1e15),
                p.number("PSILL", "Partial sill", 0.0, 1e15),
                p.number(
                    "RANGE",
                    "Range (m)",
                    0.0,
                    1e9,
                    hint="As in gstat: an exponential model levels off at three times this.",
                ),
                p.number("KAPPA", "Kappa of the stein model", 0.05, 10, 0.5),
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

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.geostat.krige import krige_map
        from ..core.geostat.kriging import VariogramChoice
        from ..core.geostat.sites import prepare_sites

        points, name = given["POINTS"], given["TREND"] or ("auto" if given["RASTERS"] else "none")
        trend = None if name == "none" else method_inputs.method(given, name)
        choice = VariogramChoice(
            *(given[n] for n in ("VARIOGRAM", "NUGGET", "PSILL", "RANGE", "KAPPA"))
        )
        sites = prepare_sites(
            points.table,
            points.shapes,
            given["RESPONSE"],
            given["RASTERS"],
            as_predictors=trend is not None,
            snap=given["SNAP"],
            cell_size=given["CELL_SIZE"],
            mask=given["MASK"],
            categories=plot_inputs.names(given, "CATEGORIES"),
            run=run.part(0, 0.05),
        )
        path = results.path("OUTPUT")
        flags = results["EXTRAPOLATION"]
        scheduler = given.get("SCHEDULER", "")
        members = krige_map(
            sites, path, trend, choice, given["NEIGHBOURS"], flags, scheduler, run.part(0.05, 0.97)
        )
        results.show("OUTPUT", tr("{}: kriged").format(sites.name), styles.bands)
        results.show("EXTRAPOLATION", tr("Cells unlike any point"), styles.bands)
        if results.wanted("REPORT"):
            from ..core.reports.geostat import kriging_report

            results.report(kriging_report(sites, members, path))

from typing import Any

from ..core import limits
from ..core.choices import ENSEMBLES, HEIGHT_UNITS
from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs, styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Maps site index from plots and rasters of soil, climate and terrain.

    It tries eight kinds of model, with and without kriging, and combines the five that work best
    together. The report gives two errors. One holds near your plots, and the other far from any
    plot.

    The map has the site index, its standard deviation, and a band that is 1 where the land is
    unlike any plot. If the plots have a field with the name of a band, their own value is used in
    place of the raster's.
    """

    title = "Site index ensemble"
    section = "site"
    keywords = "productivity,ensemble,stacking,kriging,growth"

    def parameters(self) -> list[Any]:
        return [
            p.features("POINTS", "Plots", p.TABLE, limit=limits.POINTS),
            p.field("RESPONSE", "Site index", "POINTS", optional=False),
            p.rasters("Environmental rasters"),
            p.choice(
                "HEIGHT_UNIT",
                "Unit of the site index",
                list(HEIGHT_UNITS),
                hint="For the maps and the report. By default its field tells.",
            ),
            p.number("BASE_AGE", "Base age (years)", hint="For the report."),
            p.choice("ENSEMBLE", "Ensemble", ENSEMBLES, "stack"),
            p.mask(),
            plot_inputs.group("POINTS"),
            *plot_inputs.coordinates("POINTS"),
            *p.advanced(plot_inputs.keep("Points to keep")),
            *p.advanced(plot_inputs.class_bands(), p.seed(), p.scheduler()),
            p.raster_output("OUTPUT", "Site index"),
            p.raster_output("MEMBERS", "Members", optional=True),
            p.raster_output("CHOICE", "Leading member", optional=True),
            p.table_output("SCORES", "Scores", optional=True),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.sites import site_index
        from ..core.geostat.titles import model_title

        done = site_index(**arguments)
        outputs.show("OUTPUT", tr("Site index"), styles.bands)
        outputs.show("MEMBERS", tr("Members of the ensemble"), styles.bands)
        outputs.show(
            "CHOICE",
            tr("Leading member"),
            styles.named_classes(list(map(model_title, done.member_names))),
        )
        return done

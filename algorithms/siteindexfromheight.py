from typing import Any

from ..core.basics import allowed
from ..core.choices import HEIGHT_UNITS, SITE_CURVES
from ..processing_provider import expressions, plot_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Converts top height and age to site index, the top height at a base age, by your own curve.

    For plots, choose the layer and its fields of top height and age. The output is that layer with
    site_index.

    For lidar, choose a raster of top height, and a layer of stands with their age. You get a map,
    and as the output a random sample of its cells, which can be merged with field plots for the
    Site index ensemble. Lidar heights differ from field heights, so prefer a map of top height from
    Predict map.
    """

    title = "Site index from height"
    section = "site"
    keywords = "top height,dominant height,age,chapman-richards,schumacher"

    def parameters(self) -> list[Any]:
        return [
            p.features("PLOTS", "Plots, or stands with ages", p.TABLE),
            p.field("AGE", "Age (years)", "PLOTS", optional=False),
            p.field("HEIGHT", "Top height", "PLOTS"),
            p.raster("HEIGHT_RASTER", "Or a raster of top height"),
            p.choice(
                "HEIGHT_UNIT",
                "Unit of heights",
                list(HEIGHT_UNITS),
                "m",
                hint="The site index is in metres.",
            ),
            p.text("HEIGHT_BAND", "Its band", hint="By name, if it has several."),
            p.choice("CURVE", "Curve", SITE_CURVES, "chapman-richards"),
            p.number("B", "Coefficient B"),
            p.number("C", "Coefficient C", hint="For schumacher, 1 by default."),
            p.number("BASE_AGE", "Base age (years)", 20),
            *p.advanced(
                p.expression(
                    "EXPRESSION",
                    "Expression for site index",
                    hint="With @height, @age and @base_age.",
                ),
                p.number("MIN_AGE", "Youngest age to use", 5),
                p.number(
                    "COUNT", "Points to sample from the map", 500, within=allowed.SAMPLED_POINTS
                ),
                p.seed(),
            ),
            *plot_inputs.coordinates(),
            p.table_output("OUTPUT", "Site index points"),
            p.raster_output("MAP", "Site index map", optional=True, by_default=False),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.sites import site_index_from_height

        if text := arguments.get("expression"):
            arguments["expression"] = expressions.site_curve(text, arguments["run"])
        outputs.show("MAP", tr("Site index from height"), styles.bands)
        return site_index_from_height(**arguments)

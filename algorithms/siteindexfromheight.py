from typing import Any

from ..core.choices import SITE_CURVES
from ..core.errors import StandwiseError
from ..core.runtime.run import Run
from ..processing_provider import parameters as p
from ..processing_provider import styles
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.expressions import evaluate
from ..processing_provider.inputs import Inputs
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
            p.field("HEIGHT", "Top height (m)", "PLOTS"),
            p.raster("HEIGHT_RASTER", "Or a raster of top height (m)"),
            p.text("HEIGHT_BAND", "Its band", hint="By name, if it has several."),
            p.choice("CURVE", "Curve", SITE_CURVES, "chapman-richards"),
            p.number("B", "Coefficient B", 0.0, 1e6),
            p.number("C", "Coefficient C", 0.0, 1e6, hint="For schumacher, 1 by default."),
            p.number("BASE_AGE", "Base age (years)", 1.0, 500, 20),
            *p.advanced(
                p.expression(
                    "EXPRESSION",
                    "Expression for site index",
                    hint="With @height, @age and @base_age.",
                ),
                p.number("MIN_AGE", "Youngest age to use", 0.0, 500, 5),
                p.number("COUNT", "Points to sample from the map", 1, 500_000, 500),
                p.seed(),
            ),
            p.table_output("OUTPUT", "Site index points"),
            p.raster_output("MAP", "Site index map", optional=True, by_default=False),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.field import sitecurves
        from ..core.rasters.stack import Stack

        def by_expression(height: Any, age: Any) -> Any:
            variables = {"height": height, "age": age, "base_age": [given["BASE_AGE"]] * len(age)}
            return evaluate(given["EXPRESSION"], "EXPRESSION", run, variables)

        shape = by_expression if given["CURVE"] == "expression" else given["CURVE"]
        curve = sitecurves.SiteCurve(
            shape, *(given[name] for name in ("B", "C", "BASE_AGE", "MIN_AGE"))
        )
        layer, raster = given["PLOTS"], given["HEIGHT_RASTER"]
        if bool(raster) == bool(given["HEIGHT"]) or (results["MAP"] and not raster):
            raise StandwiseError(
                "Give top height either as a field (HEIGHT), or as HEIGHT_RASTER, which MAP needs."
            )
        if not raster:
            values = sitecurves.plot_site_index(
                layer.table, given["HEIGHT"], given["AGE"], curve, run
            )
            results.table("OUTPUT", {sitecurves.SITE_INDEX: values}, layer)
            return
        points, columns = sitecurves.map_site_index_from_height(
            Stack([raster]),
            given["HEIGHT_BAND"],
            layer.shapes,
            layer.table.numbers(given["AGE"]),
            curve,
            results.path("MAP"),
            given["COUNT"],
            given["SEED"],
            run,
        )
        results.table("OUTPUT", columns, points)
        results.show("MAP", tr("Site index from height"), styles.bands)

from typing import Any

from ..core import limits
from ..processing_provider import (
    area_inputs,
    expressions,
    lidar_inputs,
    method_inputs,
    plot_inputs,
    styles,
)
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Makes maps and a stand table with 95% intervals from lidar, field plots and stands.

    If you start from a tree list, or are new to Standwise, use Standwise ▸ Guided inventory
    instead.

    Choose the lidar, the plots with their radius, the fields to predict, and the stands. Volume,
    basal area and stems are amounts per hectare. Diameters and heights are sizes. Give the lidar as
    it was delivered: Standwise leaves out noise, finds the ground, and works out the heights.

    Each stand gets its mean, its total, their intervals, and a status that says whether you can
    rely on them. Means and totals are for the net area, which is the stand's forest that has lidar.
    The report gives the totals, the maps and the accuracy of the model. A plot that plainly
    contradicts the lidar is left out, and the report gives the total with and without it.

    With the tree table from Compile plots, you also get volumes by log product and species, and a
    stock table by diameter class. For a client, ask for the workbook and the atlas.
    """

    title = "Forest inventory"
    section = "start"
    keywords = "forest,lidar,stand,volume,area-based,plots"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            *plot_inputs.located_plots(needs_radius=True),
            *plot_inputs.responses(),
            plot_inputs.trees(),
            plot_inputs.group(),
            *plot_inputs.checks(),
            p.features(
                "STANDS",
                "Stands",
                p.POLYGONS,
                optional=True,
                hint="Without them, you get the map and the total of all land.",
                limit=limits.AREAS,
            ),
            area_inputs.not_forest("STANDS"),
            *area_inputs.level_options("STANDS"),
            p.mask(),
            *area_inputs.stock_options("STANDS"),
            *p.advanced(
                method_inputs.method_choice(),
                p.rasters(
                    "Other predictors",
                    True,
                    "Such as satellite bands, or stand age from Stack predictors.",
                ),
                p.field(
                    "STAND_PREDICTORS",
                    "Fields of the stands to predict from",
                    "STANDS",
                    several=True,
                    hint="Such as their main species, which lidar often cannot tell.",
                ),
                plot_inputs.class_bands(),
                plot_inputs.weight(),
                lidar_inputs.cell_size("By default, cells have about the plots' area."),
                *lidar_inputs.metric_options(),
                p.seed(),
            ),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Stand estimates", p.POLYGONS, optional=True),
            p.table_output("TOTALS", "Totals", optional=True),
            *area_inputs.client_outputs(),
            p.raster_output("MAP", "Map", optional=True),
            p.raster_output("METRIC_GRID", "Lidar metrics", optional=True, by_default=False),
            p.table_output(
                "PLOT_METRICS",
                "Plots with metrics",
                p.Source.VectorAnyGeometry,
                optional=True,
                by_default=False,
            ),
            p.model_output(optional=True),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.start import inventory

        done = inventory(**expressions.as_functions(arguments))
        area_inputs.show_estimates(outputs)
        outputs.show("MAP", tr("Inventory map"), styles.bands)
        outputs.show("PLOT_METRICS", tr("Plots with metrics"), styles.plots)
        outputs.show("METRIC_GRID", tr("Lidar metrics"), styles.bands)
        return done

from typing import Any

from ..core.choices import ANGLE_UNITS, DBH_UNITS, HEIGHT_UNITS
from ..processing_provider import expressions, lidar_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Moves each plot to where its stem map fits the canopy.

    Under trees, GPS is often 5 to 10 m off, and then the lidar describes other trees than the crew
    measured. Give each tree's azimuth and distance, or its X and Y. The output has the plots in
    their new places, with the shift and a confidence. A doubtful plot stays where it is. The report
    shows the plots before and after.

    Without stem maps, it looks for a shift of up to 300 m that all plots share, as from a wrong
    datum. That needs 12 plots or more.
    """

    title = "Register plots"
    section = "plots"
    keywords = "gps,gnss,position,stem map,coregistration,datum,shift"

    def parameters(self) -> list[Any]:
        coordinates = "In the plots' CRS, or in metres from the plot's centre."
        return [
            lidar_inputs.lidar(),
            *plot_inputs.located_plots(),
            p.field("PLOT_ID", "Plot id", "PLOTS", optional=False),
            p.features("TREES", "Tree list", p.TABLE),
            p.field("DBH", "Diameter at breast height", "TREES", optional=False),
            p.field("HEIGHT", "Tree height", "TREES", hint="Empty or 0 where it was not measured."),
            p.field(
                "AZIMUTH", "Azimuth from the plot's centre", "TREES", hint="Clockwise from north."
            ),
            p.field("DISTANCE", "Distance from the plot's centre", "TREES"),
            p.field("TREE_X", "Or the tree's X", "TREES", hint=coordinates),
            p.field("TREE_Y", "And its Y", "TREES"),
            p.number("SEARCH", "How far a plot may be off (m)", 12),
            *p.advanced(
                p.choice("ANGLE_UNIT", "Unit of angles", list(ANGLE_UNITS), "degrees"),
                p.number("DECLINATION", "Compass declination (degrees east of grid north)", 0),
                p.field(
                    "SLOPE",
                    "Slope to the tree",
                    "TREES",
                    hint="Only if distances were measured along the slope.",
                ),
                p.choice("DBH_UNIT", "Unit of diameters", list(DBH_UNITS), "cm"),
                p.choice("HEIGHT_UNIT", "Unit of heights", list(HEIGHT_UNITS), "m"),
                p.choice("DISTANCE_UNIT", "Unit of distances", list(HEIGHT_UNITS), "m"),
                p.field(
                    "TREE_PLOT_ID",
                    "The trees' plot id",
                    "TREES",
                    hint="By default the field of the same name.",
                ),
                p.expression(
                    "FILTER", "Use only trees for which", "TREES", "Such as the living ones."
                ),
            ),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Moved plots"),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.registration import register_plots

        return register_plots(**expressions.as_functions(arguments))

from typing import Any

from ..core import limits
from ..processing_provider import lidar_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Computes lidar metrics for every cell of a grid, as a raster with a named band per metric.

    Elevations become heights on the way, so tiles need no normalising first. A cell without lidar
    is nodata. A cell with lidar but nothing above the cut-off is open ground, and its height
    metrics and cover are 0.

    For modelling, use the same metrics and cut-off as in Plot metrics, and cells of about the
    plots' area.

    The last two bands are no predictors: covered_pct is the share of the cell that has lidar, and
    doubts is above 0 where the lidar cannot be trusted. If you give the stands, each part of a cell
    that their borders cut is measured too. Give that table to Stand estimates with intervals.
    """

    title = "Grid metrics"
    section = "lidar"
    keywords = "lidar,point cloud,percentiles,canopy,cover,raster"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            lidar_inputs.cell_size(
                "By default 20 m, or the cell size of the raster to align with."
            ),
            *lidar_inputs.metric_options(),
            p.features(
                "STANDS",
                "Stands",
                p.POLYGONS,
                optional=True,
                hint="Their borders cut cells into parts.",
                limit=limits.AREAS,
            ),
            *p.advanced(
                p.explained(p.mask(), "Its polygons cut the stands, for the cell parts."),
                lidar_inputs.snap(),
            ),
            *lidar_inputs.lidar_options(),
            p.raster_output("OUTPUT", "Lidar metrics"),
            p.table_output("PARTS", "Cell parts", optional=True),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import grid_metrics

        outputs.show("OUTPUT", tr("Lidar metrics"), styles.bands)
        return grid_metrics(**arguments)

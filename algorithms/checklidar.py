from typing import Any

from ..processing_provider import lidar_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Checks a lidar delivery, and says what to do with it next.

    The report shows point and pulse density, returns, classes, the CRS and its units, whether Z is
    height or elevation, the flights' dates, and any gaps, overlaps, duplicates and outliers. It
    runs the same checks as the inventory, and maps where the lidar is in doubt. The output has each
    file's true footprint and figures.
    """

    title = "Check lidar"
    section = "lidar"
    keywords = "lidar,point cloud,quality,density,footprint,index"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Tile footprints", p.POLYGONS),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import check_lidar

        outputs.show(
            "OUTPUT", tr("Pulses per m²"), styles.coloured_by("pulses_m2", tr("pulses/m²"))
        )
        return check_lidar(**arguments)

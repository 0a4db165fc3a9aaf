from typing import Any

from ..processing_provider import lidar_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Finds the tops of the trees that can be seen from above, with height and crown area.

    Hidden trees are missed: those under taller ones, those close beside them, and all under 5 m.
    In a natural forest that can be half of the trees, so never take the count for the number of
    stems. For stems per hectare, run the inventory with field plots.

    There is no window to set. It is narrow where the canopy is closed, and wide where trees stand
    in the open. The lidar should have at least 2 pulses per m².
    """

    title = "Find treetops"
    section = "lidar"
    keywords = "lidar,single trees,individual tree detection,crowns,local maxima"

    def parameters(self) -> list[Any]:
        return [
            lidar_inputs.lidar(),
            *lidar_inputs.lidar_options(),
            p.table_output("OUTPUT", "Treetops", p.POINTS),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.lidar import treetops

        outputs.show("OUTPUT", tr("Treetops"), styles.coloured_by("height", "m"))
        return treetops(**arguments)

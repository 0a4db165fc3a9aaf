"""The parameters that lidar algorithms share, and what core makes of them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterCrs,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
)

from ..core.choices import GROUND_FILTERS, HEIGHTS
from ..core.runtime.run import Run
from . import parameters as p
from .destinations import Destinations
from .inputs import Inputs, listed
from .text import tr

if TYPE_CHECKING:
    from ..core.lidar.delivery import Delivery
    from ..core.lidar.metrics.definitions import MetricSet
    from ..core.lidar.options import LidarOptions


class _Lidar(QgsProcessingParameterMultipleLayers):
    """The stock parameter refuses folders, and opens every file whenever it looks at them."""

    def __init__(self) -> None:
        super().__init__("LIDAR", tr("Lidar"), p.Source.PointCloud)
        p.explained(self, "Point cloud layers, LAS, LAZ or COPC files, folders of them, or a .vpc.")

    def clone(self) -> "_Lidar":
        return _Lidar()

    def checkValueIsAcceptable(self, value: Any, _context: Any = None) -> bool:
        return bool(listed(value))

    def valueAsJsonObject(self, value: Any, context: Any) -> list[str]:
        layers = [
            item
            if isinstance(item, QgsMapLayer)
            else QgsProcessingUtils.mapLayerFromString(str(item), context, False)
            for item in listed(value)
        ]
        return [
            layer.source() if layer else str(item)
            for layer, item in zip(layers, listed(value), strict=True)
        ]

    def valueAsStringList(self, value: Any, context: Any) -> tuple[list[str], bool]:
        return self.valueAsJsonObject(value, context), True

    def valueAsPythonString(self, value: Any, context: Any) -> str:
        return repr(self.valueAsJsonObject(value, context))


def lidar() -> Any:
    return _Lidar()


def lidar_options(ground_filter: bool = True) -> list[Any]:
    crs = QgsProcessingParameterCrs(
        "LIDAR_CRS", tr("CRS of lidar files that have none"), optional=True
    )
    return p.advanced(
        crs,
        p.choice("HEIGHTS", "Heights above the ground", HEIGHTS, "auto"),
        p.raster(
            "TERRAIN", "Terrain model (DTM)", "In its band's unit, else in that of the lidar's Z."
        ),
        *[
            p.choice(
                "GROUND_FILTER", "Filter for lidar without a ground class", GROUND_FILTERS, "auto"
            )
        ]
        * ground_filter,
        p.flag("DROP_ISOLATED", "Noise: leave out isolated points", True),
        p.number("MAX_HEIGHT", "Noise: greatest height above the ground (m)", 1.0, 150, 120),
        p.number("MAX_DEPTH", "Noise: greatest depth below the ground (m)", 0.0, 50, 10),
        p.number("LOWEST_Z", "Noise: lowest elevation (m)", -1000.0, 9000),
        p.number("HIGHEST_Z", "Noise: highest elevation (m)", -1000.0, 9000),
        p.scheduler(),
    )


def metric_options() -> list[Any]:
    presets = (
        "Presets (standard, lidr, plantation, extended) and metrics such as zq97, with commas "
        "between."
    )
    cut_off = (
        "Height metrics use the returns above this. By default the preset's: 2 m for standard."
    )
    return [
        p.text("METRICS", "Metrics", "standard", presets),
        p.number("MIN_HEIGHT", "Height cut-off (m)", 0.0, 100, hint=cut_off),
    ]


def cell_size(hint: str) -> Any:
    return p.number("CELL_SIZE", "Cell size (m)", 0.1, 500, hint=hint)


def snap() -> Any:
    return p.raster("SNAP", "Align cells with", "Cell edges fall on this raster's.")


def tile_outputs(label: str) -> list[Any]:
    """A model cannot hand a folder to the next step's LIDAR, so the files are listed too."""
    return [p.folder_output(label), QgsProcessingOutputMultipleLayers("OUTPUT_FILES", tr("Files"))]


def tile_folder(tiles: "Delivery", results: Destinations) -> Path:
    from ..core.lidar.rewriting import output_names

    targets = [Path(results.values["OUTPUT"], name) for name in output_names(tiles)]
    results.refuse_inputs("OUTPUT", targets, [tile.path for tile in tiles.tiles])
    results.values["OUTPUT_FILES"] = [str(target) for target in targets]
    return results.path("OUTPUT")


def delivery(given: Inputs, run: Run) -> "Delivery":
    from ..core.lidar.delivery import Delivery

    return Delivery.open(given["LIDAR"], given.get("LIDAR_CRS", ""), run)


def engine_options(given: Inputs, filter_parameter: str = "GROUND_FILTER") -> "LidarOptions":
    from ..core.lidar.options import LidarOptions

    return LidarOptions(
        heights=given["HEIGHTS"],
        terrain=given["TERRAIN"],
        ground_filter=given[filter_parameter],
        max_height=given["MAX_HEIGHT"],
        max_depth=given["MAX_DEPTH"],
        lowest_z=given["LOWEST_Z"],
        highest_z=given["HIGHEST_Z"],
        drop_isolated=given["DROP_ISOLATED"],
        scheduler=given.get("SCHEDULER", ""),
    )


def metrics(given: Inputs) -> "MetricSet":
    from ..core.lidar.metrics.definitions import MetricSet

    return MetricSet(given["METRICS"], given["MIN_HEIGHT"])

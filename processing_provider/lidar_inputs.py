"""The parameters that lidar algorithms share."""

from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
)

from ..core.choices import DEFAULT_METRICS, GROUND_FILTERS, HEIGHTS
from . import parameters as p
from .inputs import listed
from .text import tr


class _Lidar(QgsProcessingParameterMultipleLayers):
    """The stock parameter refuses folders, and opens every file whenever it looks at them."""

    def __init__(self) -> None:
        super().__init__("LIDAR", tr("Lidar"), p.Source.PointCloud)
        p.explained(
            self, "Point cloud layers, LAS, LAZ or COPC files, folders, a .vpc, or addresses."
        )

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
    return p.advanced(
        p.crs("LIDAR_CRS", "CRS of lidar files that have none"),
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
        p.text(
            "DROP_CLASSES",
            "Classes that are no vegetation",
            hint="By default 6, 13-17, 19, 64-255: buildings, wires and the like. Or none.",
        ),
        p.flag("DROP_ISOLATED", "Noise: leave out isolated points, haze and unclassed wires", True),
        p.number("MAX_HEIGHT", "Noise: greatest height above the ground (m)", 120),
        p.number("MAX_DEPTH", "Noise: greatest depth below the ground (m)", 10),
        p.number("LOWEST_Z", "Noise: lowest elevation (m)"),
        p.number("HIGHEST_Z", "Noise: highest elevation (m)"),
        p.flag("CACHE", "Keep results for later runs, and use those of earlier ones", True),
        p.scheduler(),
    )


def metric_options() -> list[Any]:
    presets = (
        "Presets (canopy, standard, lidr, plantation, extended) and metrics such as zq97, with "
        "commas between."
    )
    cut_off = "Height metrics use the returns above this. By default the preset's, such as 2 m."
    return [
        p.text("METRICS", "Metrics", DEFAULT_METRICS, presets),
        p.number("MIN_HEIGHT", "Height cut-off (m)", hint=cut_off),
    ]


def cell_size(hint: str) -> Any:
    return p.number("CELL_SIZE", "Cell size (m)", hint=hint)


def snap() -> Any:
    return p.raster("SNAP", "Align cells with", "Cell edges fall on this raster's.")


def tile_outputs(label: str) -> list[Any]:
    """A model cannot hand a folder to the next step's LIDAR, so the files are listed too."""
    return [p.folder_output(label), QgsProcessingOutputMultipleLayers("OUTPUT_FILES", tr("Files"))]

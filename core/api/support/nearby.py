"""Opens lidar for some places. Of a national list on the web, only the files near them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import touching
from ...lidar.delivery import Delivery
from ...lidar.io.georeference import from_wkt
from ...lidar.io.remote import RemoteFile
from ...lidar.options import LidarOptions
from ...shapes import Shapes, boxes
from .call import Call
from .places import Footprint

_REACH = 1_200.0  # m; more than the widest plot or block, with all its margins


class NearbyLidar:
    def __init__(self, call: Call, lidar: Any, options: Mapping[str, Any]) -> None:
        self._call, self._options, self._files = call, options, call.lidar_files(lidar)
        systems = {file.assigned_crs or file.listed_crs for file in self._files}
        is_listed = all(isinstance(f.source, RemoteFile) and f.listed_box for f in self._files)
        crs = (
            from_wkt(systems.pop().encode(errors="replace")).crs
            if is_listed and len(systems) == 1
            else ""
        )
        self._whole = None
        if crs_tools.is_on_earth(crs):
            self.footprint = Footprint(
                "the lidar", crs, np.array([f.listed_box for f in self._files])
            )
        else:
            self._whole = call.delivery(self._files, options)
            self.footprint = Footprint.of_lidar(self._whole[0])

    def around(self, places: Sequence[Shapes] | None) -> tuple[Delivery, LidarOptions]:
        """None is everywhere."""
        if self._whole or places is None:
            return self._whole or self._call.delivery(self._files, self._options)
        crs, tiles = self.footprint.crs, self.footprint.boxes
        spans = np.vstack([boxes(shapes.geometries(crs)) for shapes in places])
        reach = _REACH / crs_tools.metres_per_unit(crs)
        near = [
            file
            for file, box in zip(self._files, tiles, strict=True)
            if touching(spans, box, reach).any()
        ]
        if not near:
            extents = crs_tools.compare_extents(crs, {"lidar": tiles, "plots": spans})
            raise StandwiseError(f"No plot touches the lidar. {extents}")
        return self._call.delivery(near, self._options)

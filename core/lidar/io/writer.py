"""Writes a tile anew, with its points edited and all else as it was."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr

from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import Array
from ...runtime.jit import kernel
from .georeference import read_georeference
from .headers import Tile, decoding, read_header


class Edit(Protocol):
    """Turns a whole number for each point into a change of that point."""

    missing: int  # the number of a point that was in no block

    def edit_header(self, header: Any) -> None: ...

    def edited(self, points: Any, values: Array, z_unit: float) -> Any: ...


def _header_for(tile: Tile, crs: str) -> Any:
    header = read_header(tile.source)
    dropped = {"copc", "laszip encoded", "LAStools"}  # indexes, which would no longer fit
    if crs and read_georeference(header).crs != tile.georeference.crs:  # The user gave a CRS.
        dropped.add("LASF_Projection")
    header.vlrs = [record for record in header.vlrs if record.user_id not in dropped]
    if header.evlrs:
        header.evlrs[:] = [record for record in header.evlrs if record.user_id not in dropped]
    if "LASF_Projection" in dropped:
        header.vlrs.append(WktCoordinateSystemVlr(crs_tools.reference(crs).ExportToWkt()))
        header.global_encoding.wkt = header.version.minor >= 4
    if header.version.minor == 0:  # laspy cannot write LAS 1.0.
        with decoding(tile.source):
            header.version = laspy.header.Version(1, 1 if tile.point_format < 2 else 2)
    return header


@kernel
def _place(values: Array, positions: Array, found: Array) -> None:
    for row in range(len(positions)):
        values[positions[row]] = found[row]


@kernel
def _summary(x: Array, y: Array, z: Array, numbers: Array) -> tuple[Array, Array]:
    """The rows of the lowest and highest coordinates, and the count of each return number."""
    extremes, counts = np.zeros(6, np.int64), np.zeros(16, np.uint64)
    for axis, values in enumerate((x, y, z)):
        low = high = values[0]
        for row in range(len(values)):
            if values[row] < low:
                low, extremes[axis] = values[row], row
            if values[row] > high:
                high, extremes[axis + 3] = values[row], row
    for number in numbers:
        counts[number] += 1
    return extremes, counts


def _append(writer: Any, points: Any) -> None:
    """laspy's write_points sorts every chunk to update the header, with the other cores idle."""
    header = writer.header
    if len(points) < 2 or header.vlrs.get("ExtraBytesVlr"):  # Those have statistics of their own.
        writer.write_points(points)
        return
    x, y, z = (points.array[axis] for axis in "XYZ")
    extremes, counts = _summary(x, y, z, np.asarray(points.return_number))
    before = header.point_count, header.number_of_points_by_return.copy()
    header.grow(points[extremes])
    header.point_count = before[0] + len(points)
    header.number_of_points_by_return = before[1] + counts[1:]
    writer.point_writer.write_points(points)


@dataclass(frozen=True)
class LasWriter:
    edit: Edit
    tiles: tuple[Tile, ...]
    z_units: list[float]
    paths: list[Path]

    def write(self, tile: int, records: Iterator[Array], results: Iterator[Array]) -> None:
        """Each result has a row of positions in the file, and a row of their values."""
        source, path = self.tiles[tile], self.paths[tile]
        values = np.full(source.count, self.edit.missing, np.int32)
        for positions, found in results:
            _place(values, positions.view(np.uint32), found)
        header = _header_for(source, source.georeference.crs)
        self.edit.edit_header(header)
        layout, start = header.point_format, 0
        try:
            with laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
                for chunk in records:
                    array = chunk.reshape(-1).view(layout.dtype())
                    points = laspy.ScaleAwarePointRecord(
                        array, layout, header.scales, header.offsets
                    )
                    own, start = values[start : start + len(chunk)], start + len(chunk)
                    _append(writer, self.edit.edited(points, own, self.z_units[tile]))
                if header.evlrs:
                    writer.write_evlrs(header.evlrs)
        except (RuntimeError, laspy.LaspyException) as error:
            raise StandwiseError(f"Cannot write {path.name}: {error}.") from error

"""Writes a tile anew, with its points edited and all else as it was."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import laspy
import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import Array
from ...runtime.jit import kernel
from .georeference import projection_records, read_georeference
from .headers import Tile, decoding, read_header

_PROJECTION = "LASF_Projection"
_WAVEFORM_RECORDS = (*range(100, 355), 65535)  # Waveforms are not copied.


class Edit(Protocol):
    """Turns a whole number for each point into a change of that point."""

    missing: int  # the number of a point that was in no block

    def edit_header(self, header: Any) -> None: ...

    def edited(self, points: Any, values: Array, z_unit: float) -> Any: ...


def _header_for(tile: Tile) -> Any:
    header = read_header(tile.source)
    dropped = {"copc", "laszip encoded", "LAStools"}  # indexes, which would no longer fit
    is_assigned = read_georeference(header) != tile.georeference
    if is_assigned:
        dropped.add(_PROJECTION)

    def is_kept(record: Any) -> bool:
        is_waveform = record.user_id == "LASF_Spec" and record.record_id in _WAVEFORM_RECORDS
        return record.user_id not in dropped and not is_waveform

    header.vlrs = list(filter(is_kept, header.vlrs))
    if header.evlrs:
        header.evlrs[:] = filter(is_kept, header.evlrs)
    encoding = header.global_encoding
    encoding.value &= ~(encoding.WAVEFORM_INTERNAL_MASK | encoding.WAVEFORM_EXTERNAL_MASK)
    header.start_of_waveform_data_packet_record = 0
    if is_assigned:
        as_wkt = header.version.minor >= 4
        encoding.value = encoding.value & ~encoding.WKT_MASK | encoding.WKT_MASK * as_wkt
        for number, content in projection_records(tile.georeference, as_wkt).items():
            header.vlrs.append(laspy.VLR(_PROJECTION, number, record_data=content))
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
    if header.version.minor >= 5:  # Its header has the range of times too.
        times = points.array["gps_time"]
        extremes = np.append(extremes, [times.argmin(), times.argmax()])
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
        header = _header_for(source)
        self.edit.edit_header(header)
        layout, start = header.point_format, 0
        try:
            with laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
                for chunk in records:
                    array = chunk.reshape(-1).view(layout.dtype())
                    if "wavepacket_index" in array.dtype.names:
                        array["wavepacket_index"] = 0
                    points = laspy.ScaleAwarePointRecord(
                        array, layout, header.scales, header.offsets
                    )
                    own, start = values[start : start + len(chunk)], start + len(chunk)
                    _append(writer, self.edit.edited(points, own, self.z_units[tile]))
                if header.evlrs:
                    writer.write_evlrs(header.evlrs)
        except (RuntimeError, laspy.LaspyException) as error:
            raise StandwiseError(f"Cannot write {path.name}: {error}.") from error

"""One LAS, LAZ or COPC file: what its header says."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

import laspy
import numpy as np

from ... import limits
from ...errors import StandwiseError
from .georeference import Georeference, read_georeference
from .remote import RemoteFile
from .sources import TileSource


@dataclass(frozen=True)
class Tile:
    source: TileSource
    count: int
    version: str
    point_format: int
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    box: tuple[float, ...]  # as the header declares it, which may be wrong
    lowest: float
    highest: float
    georeference: Georeference
    start: int  # of the point records
    end: int | None  # None: they run to the end of the file
    record_size: int
    compression: bytes | None  # LASzip's record
    time_offset: float  # to add to its times, for seconds since the start of GPS time
    octree: bytes | None  # COPC's record

    @property
    def name(self) -> str:
        return self.source.name


def damaged(source: TileSource, cause: object) -> StandwiseError:
    return StandwiseError(f"{source} is truncated or damaged: {cause}. Copy or download it again.")


@contextmanager
def decoding(source: TileSource) -> Iterator[None]:
    try:
        yield
    except (StandwiseError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise StandwiseError(f"Cannot read {source}: {error.strerror}.") from error
    except BaseException as error:  # A panic in lazrs is not an Exception.
        raise damaged(source, error) from error


def _check_header(source: TileSource, file: BufferedIOBase) -> None:
    """Refuse counts that would have laspy loop or allocate without end."""
    start, size = file.read(247), source.size()
    file.seek(0)
    if start[:4] != b"LASF":
        raise StandwiseError(f"{source} is not a LAS or LAZ file{'' if size else ': it is empty'}.")
    points_start, records = struct.unpack_from("<II", start, 96)
    if points_start > size or 54 * records > points_start:
        raise damaged(source, "its header is longer than the file")
    position, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    for _ in range(extended):
        file.seek(min(position + 20, size))
        position += 60 + int.from_bytes(file.read(8), "little")
        if position > size:
            raise damaged(source, "it ends before its last record")
    file.seek(0)


def read_header(source: TileSource) -> Any:
    with decoding(source), source.open() as file:
        _check_header(source, file)
        return laspy.LasHeader.read_from(file, read_evlrs=True)


def read_tile(source: TileSource) -> Tile:
    source = source.as_it_is_now() if isinstance(source, RemoteFile) else source
    header = read_header(source)
    if not (np.isfinite([header.scales, header.offsets]).all() and (header.scales > 0).all()):
        raise damaged(source, "its scales or offsets are not usable numbers")
    limits.POINTS_IN_FILE.check(header.point_count, f"{source} declares")
    laszip = header.vlrs.get("LasZipVlr")
    if header.are_points_compressed and header.point_count and not laszip:
        raise damaged(source, "it does not say how it was compressed")
    with decoding(source):
        georeference = read_georeference(header)
    return Tile(
        source,
        header.point_count,
        str(header.version),
        header.point_format.id,
        tuple(header.scales),
        tuple(header.offsets),
        (*header.mins[:2], *header.maxs[:2]),
        header.mins[2],
        header.maxs[2],
        georeference,
        header.offset_to_point_data,
        header.start_of_first_evlr if header.number_of_evlrs else None,
        header.point_format.size,
        bytes(laszip[0].record_data) if header.are_points_compressed and laszip else None,
        1e6 * header.gps_time_offset if getattr(header, "gps_time_offset", 0) else 1e9,
        _octree(source, header),
    )


def _octree(source: TileSource, header: Any) -> bytes | None:
    """COPC puts its record first, at a fixed place."""
    if not header.are_points_compressed or not header.vlrs.get("CopcInfoVlr"):
        return None
    with decoding(source), source.open() as file:
        start = file.read(589)
    return start[429:] if start[377:381] == b"copc" and len(start) == 589 else None

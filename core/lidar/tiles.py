"""One LAS, LAZ or COPC file: its header, and its point records a chunk at a time."""

import io
import os
import struct
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import lazrs
import numpy as np

from ..arrays import Array
from ..errors import StandwiseError
from .georeference import Georeference, read_georeference

MAX_POINTS_PER_FILE = 2**32 - 1
# lazrs decodes runs of 50,000 points on all cores, and holds the GIL meanwhile.
CHUNK_POINTS = 100_000 * max(2, min(os.cpu_count() or 1, 16))

_Fields = laspy.DecompressionSelection
BASIC_FIELDS = _Fields.base() | _Fields.Z | _Fields.CLASSIFICATION | _Fields.FLAGS
BASIC_FIELDS |= _Fields.INTENSITY
TIMED_FIELDS = BASIC_FIELDS | _Fields.GPS_TIME
ALL_FIELDS = _Fields.all()


@dataclass(frozen=True)
class Tile:
    path: Path
    count: int
    version: str
    point_format: int
    scales: tuple[float, ...]
    offsets: tuple[float, ...]
    box: tuple[float, ...]  # as the header declares it, which may be wrong
    lowest: float
    highest: float
    georeference: Georeference

    @property
    def name(self) -> str:
        return self.path.name


def damaged(path: Path, cause: object) -> StandwiseError:
    return StandwiseError(f"{path} is truncated or damaged: {cause}. Copy or download it again.")


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except (StandwiseError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise StandwiseError(f"Cannot read {path}: {error.strerror}.") from error
    except BaseException as error:  # A panic in lazrs is not an Exception.
        raise damaged(path, error) from error


def _check_header(path: Path, file: BinaryIO) -> None:
    """Refuse counts that would have laspy loop or allocate without end."""
    start, size = file.read(247), path.stat().st_size
    file.seek(0)
    if start[:4] != b"LASF":
        raise StandwiseError(f"{path} is not a LAS or LAZ file{'' if size else ': it is empty'}.")
    points_start, records = struct.unpack_from("<II", start, 96)
    if points_start > size or 54 * records > points_start:
        raise damaged(path, "its header is longer than the file")
    position, extended = struct.unpack_from("<QI", start, 235) if start[25] >= 4 else (0, 0)
    for _ in range(extended):
        file.seek(min(position + 20, size))
        position += 60 + int.from_bytes(file.read(8), "little")
        if position > size:
            raise damaged(path, "it ends before its last record")
    file.seek(0)


def read_header(path: Path) -> Any:
    with _decoding(path), path.open("rb") as file:
        _check_header(path, file)
        return laspy.LasHeader.read_from(file, read_evlrs=True)


def read_tile(path: Path) -> Tile:
    header = read_header(path)
    if not (np.isfinite([header.scales, header.offsets]).all() and (header.scales > 0).all()):
        raise damaged(path, "its scales or offsets are not usable numbers")
    if header.point_count > MAX_POINTS_PER_FILE:
        raise StandwiseError(
            f"{path} declares {header.point_count:,} points. The limit for one file is "
            f"{MAX_POINTS_PER_FILE:,}."
        )
    return Tile(
        path,
        header.point_count,
        str(header.version),
        header.point_format.id,
        tuple(header.scales),
        tuple(header.offsets),
        (*header.mins[:2], *header.maxs[:2]),
        header.mins[2],
        header.maxs[2],
        read_georeference(header),
    )


def _compressed_runs(path: Path, file: BinaryIO, header: Any) -> int:
    """How many runs of points can be decoded side by side. Checks that they are all there."""
    size, start = path.stat().st_size, header.offset_to_point_data
    layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    if layout.item_size() != header.point_format.size:
        raise damaged(path, "its point size and its compression do not match")
    file.seek(start)
    (table_start,) = struct.unpack("<q", file.read(8))
    if table_start == -1:  # Written to a pipe: the position stands at the end.
        file.seek(-8, os.SEEK_END)
        (table_start,) = struct.unpack("<q", file.read(8))
    if not start < table_start <= size - 8:
        raise damaged(path, "it ends before its last points")
    file.seek(table_start + 4)
    # lazrs aborts the whole process when asked for more memory than there is.
    if struct.unpack("<I", file.read(4))[0] > 1 + size // layout.item_size():
        raise damaged(path, "its table of compressed chunks is too long")
    file.seek(start)
    table = lazrs.read_chunk_table(file, layout)
    counts, lengths = [count for count, _ in table], [length for _, length in table]
    if len(table) == 1:
        return 1
    if sum(lengths) > size or max(counts, default=0) > header.point_count:
        raise damaged(path, "its table of compressed chunks does not fit its points")
    if sum(counts) < header.point_count:
        raise damaged(path, f"it holds fewer than the {header.point_count:,} points it declares")
    return len(table)


def _checked_backend(tile: Tile, file: BinaryIO) -> Any:
    header = laspy.LasHeader.read_from(file)
    runs = 1
    if header.are_points_compressed:
        runs = _compressed_runs(tile.path, file, header)
    else:
        end = header.start_of_first_evlr if header.number_of_evlrs else tile.path.stat().st_size
        held = (end - header.offset_to_point_data) // header.point_format.size
        if held < tile.count:
            raise damaged(tile.path, f"it holds {held:,} of the {tile.count:,} points it declares")
    file.seek(0)
    return laspy.LazBackend.LazrsParallel if runs > 1 else laspy.LazBackend.Lazrs


def check_complete(tile: Tile) -> None:
    """Find a truncated file before hours go into the others."""
    with _decoding(tile.path), tile.path.open("rb") as file:
        _checked_backend(tile, file)


def read_records(tile: Tile, fields: Any) -> Generator[Array, None, None]:
    """Chunks of raw point records, as bytes of shape (points, record length)."""
    with _decoding(tile.path), tile.path.open("rb") as file:
        backend = _checked_backend(tile, file)
        reader = laspy.LasReader(file, False, backend, False, fields)
        for points in reader.chunk_iterator(CHUNK_POINTS):
            yield points.array.view(np.uint8).reshape(len(points), -1)


def check_intact(tile: Tile, stop_if_cancelled: Callable[[], None]) -> None:
    """Tell a wrong header from damaged points, when the two disagree.

    LAZ has no checksum, and damage can decode to wrong points without an error. But those do not
    compress back to the length that they came from.
    """
    with _decoding(tile.path), tile.path.open("rb") as file:
        header = laspy.LasHeader.read_from(file)
        if not header.are_points_compressed:
            return
        layout = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
        if layout.uses_variable_size_chunks() or not layout.chunk_size():
            return
        file.seek(header.offset_to_point_data)
        lengths = [length for _, length in lazrs.read_chunk_table(file, layout)]
        again, size = [], layout.chunk_size()
        file.seek(0)
        reader = laspy.LasReader(file, False, _checked_backend(tile, file), False)
        for points in reader.chunk_iterator(max(1, CHUNK_POINTS // size) * size):
            stop_if_cancelled()
            packed = lazrs.compress_points(layout, points.array.view(np.uint8), True)
            again += [length for _, length in lazrs.read_chunk_table(io.BytesIO(packed), layout)]
    differing = sum(abs(first - second) > 4 for first, second in zip(lengths, again, strict=False))
    # If all of several chunks differ, another program's compression does.
    if differing and (differing < len(again) or len(again) == 1):
        raise damaged(tile.path, f"{differing} of its {len(again)} chunks do not decode properly")

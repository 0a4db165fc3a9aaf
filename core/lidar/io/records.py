"""A tile's raw point records, a chunk at a time, and whether they are all there and sound."""

import os
import struct
from collections.abc import Callable, Generator
from contextlib import closing
from io import BufferedIOBase, BytesIO
from typing import Any

import laspy
import lazrs
import numpy as np

from ...geo.arrays import Array, touching
from . import copc
from .headers import Tile, damaged, decoding

# lazrs decodes runs of 50,000 points on all cores, and holds the GIL meanwhile.
CHUNK_POINTS = 100_000 * max(2, min(os.cpu_count() or 1, 16))

_Fields = laspy.DecompressionSelection
BASIC_FIELDS = _Fields.base() | _Fields.Z | _Fields.CLASSIFICATION | _Fields.FLAGS
BASIC_FIELDS |= _Fields.INTENSITY | _Fields.GPS_TIME
ALL_FIELDS = _Fields.all()


def _run_lengths(tile: Tile, file: BufferedIOBase) -> list[int]:
    """The bytes in each compressed run of points. Checks that all points are there."""
    source, size = tile.source, tile.source.size()
    if tile.compression is None:
        held = (min(tile.end or size, size) - tile.start) // tile.record_size
        if held < tile.count:
            raise damaged(source, f"it holds {held:,} of the {tile.count:,} points it declares")
        return []
    layout = lazrs.LazVlr(tile.compression)
    if layout.item_size() != tile.record_size:
        raise damaged(source, "its point size and its compression do not match")
    file.seek(tile.start)
    (table_start,) = struct.unpack("<q", file.read(8))
    if table_start == -1:  # Written to a pipe: the position stands at the end.
        file.seek(-8, os.SEEK_END)
        (table_start,) = struct.unpack("<q", file.read(8))
    if not tile.start < table_start <= size - 8:
        raise damaged(source, "it ends before its last points")
    file.seek(table_start + 4)
    # lazrs aborts the whole process when asked for more memory than there is.
    if struct.unpack("<I", file.read(4))[0] > 1 + size // layout.item_size():
        raise damaged(source, "its table of compressed chunks is too long")
    file.seek(tile.start)
    table = lazrs.read_chunk_table(file, layout)
    counts, lengths = [count for count, _ in table], [length for _, length in table]
    if len(table) != 1:
        if sum(lengths) > size or max(counts, default=0) > tile.count:
            raise damaged(source, "its table of compressed chunks does not fit its points")
        if sum(counts) < tile.count:
            raise damaged(source, f"it holds fewer than the {tile.count:,} points it declares")
    return lengths


def check_complete(tile: Tile) -> None:
    """Refuse a truncated file, without decoding it."""
    with decoding(tile.source), tile.source.open() as file:
        _run_lengths(tile, file)


def read_records(tile: Tile, fields: Any, chunk: int = 0) -> Generator[Array, None, None]:
    """Bytes of shape (points, record size). laspy's reader would parse the header once more."""
    chunk = chunk or CHUNK_POINTS
    with decoding(tile.source), tile.source.open() as file:
        runs, fill = len(_run_lengths(tile, file)), file.readinto
        file.seek(tile.start)
        if runs:
            decoder = lazrs.ParLasZipDecompressor if runs > 1 else lazrs.LasZipDecompressor
            fill = decoder(file, tile.compression, fields.to_lazrs()).decompress_many
        for first in range(0, tile.count, chunk):
            records = np.empty((min(chunk, tile.count - first), tile.record_size), np.uint8)
            if fill(records.reshape(-1).data) not in (None, records.size):
                raise damaged(tile.source, "it ends before its last points")
            yield records


def starts_inside(tile: Tile) -> bool:
    """Whether the first point lies within the header's bounds."""
    with closing(read_records(tile, BASIC_FIELDS, 1)) as chunks:
        xy = next(chunks)[0, :8].view("<i4") * np.array(tile.scales[:2]) + tile.offsets[:2]
    return bool(touching(np.array([tile.box]), np.tile(xy, 2), margin=1)[0])


def check_intact(tile: Tile, stop_if_cancelled: Callable[[], None]) -> None:
    """Tell odd points from damaged ones.

    LAZ has no checksum, and damage can decode to wrong points without an error. But those do not
    compress back to the length that they came from.
    """
    if tile.compression is None:
        return
    with decoding(tile.source), tile.source.open() as file:
        layout = lazrs.LazVlr(tile.compression)
        if layout.uses_variable_size_chunks() or not layout.chunk_size():
            return
        lengths, again, size = _run_lengths(tile, file), [], layout.chunk_size()
        for records in read_records(tile, ALL_FIELDS, max(1, CHUNK_POINTS // size) * size):
            stop_if_cancelled()
            packed = lazrs.compress_points(layout, records.reshape(-1), True)
            again += [length for _, length in lazrs.read_chunk_table(BytesIO(packed), layout)]
    differing = sum(abs(first - second) > 4 for first, second in zip(lengths, again, strict=False))
    # If all of several chunks differ, another program's compression does.
    if differing and (differing < len(again) or len(again) == 1):
        raise damaged(tile.source, f"{differing} of its {len(again)} chunks do not decode properly")


def read_within(
    tile: Tile, fields: Any, kept: Array | None, needed: Array | None
) -> Generator[Array, None, None]:
    """The records in the `kept` boxes of a COPC file, at least as far as those are `needed`."""
    boxes = kept if needed is None else needed
    nodes = None if boxes is None else copc.nodes_under(tile, boxes)
    chunks = (
        read_records(tile, fields)
        if nodes is None
        else copc.read_nodes(tile, nodes, fields, CHUNK_POINTS)
    )
    with closing(chunks):
        for records in chunks:
            if len(own := records if kept is None else copc.inside(tile, records, kept)):
                yield own

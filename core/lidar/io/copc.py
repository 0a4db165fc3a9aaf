"""Reads only those nodes of a COPC file that touch some boxes."""

import struct
from collections.abc import Generator
from itertools import islice
from typing import Any

import lazrs
import numpy as np

from ...geo.arrays import Array, touching, touching_any
from ...runtime.run import Run
from .headers import Tile, decoding

_NODE = np.dtype(
    [("level", "<i4"), ("place", "<i4", 3), ("start", "<i8"), ("length", "<i4"), ("count", "<i4")]
)
_REQUESTS = 8  # at a time
_SLACK = 1e-3  # of a node's side, for rounded coordinates
_MOST_POINTS = 50_000_000  # in a node


def _nodes(tile: Tile, octree: bytes) -> Array | None:
    """In the file's order. None if the index does not describe the points, as after an edit."""
    pages, found, size = [struct.unpack_from("<QQ", octree, 40)], [], tile.source.size()
    with tile.source.open() as file:
        for start, length in pages:
            if (
                length % _NODE.itemsize
                or not 0 < start <= size - length
                or length < 0
                or len(pages) > size // 64
            ):
                return None
            file.seek(start)
            found.append(page := np.frombuffer(file.read(length), _NODE))
            pages += page[page["count"] == -1][["start", "length"]].tolist()
    nodes = np.concatenate(found)
    nodes = np.sort(nodes[nodes["count"] > 0], order="start")
    ends = nodes["start"] + nodes["length"]
    is_sound = (
        nodes["count"].sum(dtype=np.int64) == tile.count
        and nodes["count"].max() <= _MOST_POINTS
        and (nodes["start"] == np.append(tile.start + 8, ends[:-1])).all()
        and ((nodes["length"] > 0) & (ends <= size) & (nodes["level"] >= 0)).all()
    )
    return nodes if is_sound else None


def _boxes_of(nodes: Array, octree: bytes) -> Array:
    *centre, _, half = struct.unpack_from("<4d", octree)
    sides = 2 * half * 0.5 ** nodes["level"][:, None]
    corners = np.subtract(centre, half) + nodes["place"][:, :2] * sides
    return np.hstack([corners - _SLACK * sides, corners + (1 + _SLACK) * sides])


def nodes_under(tile: Tile, boxes: Array) -> Array | None:
    """None if the whole file has to be read."""
    if tile.octree is None or tile.compression is None:
        return None
    with decoding(tile.source):
        nodes = _nodes(tile, tile.octree)
    if nodes is None or lazrs.LazVlr(tile.compression).item_size() != tile.record_size:
        return None
    spans = _boxes_of(nodes, tile.octree)
    if not np.isfinite(spans).all():
        return None
    return nodes[touching_any(spans, boxes)]


def read_nodes(tile: Tile, nodes: Array, fields: Any, chunk: int) -> Generator[Array, None, None]:
    """Their records, about `chunk` at a time. Later ones are fetched meanwhile."""
    if not len(nodes):
        return

    def fetched(span: Array) -> bytes:
        with tile.source.open() as file:
            file.seek(int(span["start"][0]))
            return file.read(int(span["length"].sum()))

    batch_of = (np.cumsum(nodes["count"], dtype=np.int64) - nodes["count"]) // chunk
    is_first = np.diff(batch_of) > 0
    # Nodes that follow one another in the file take one request.
    is_apart = nodes["start"][1:] != (nodes["start"] + nodes["length"])[:-1]
    contents = Run(threads=_REQUESTS).map(
        fetched, np.split(nodes, 1 + np.flatnonzero(is_first | is_apart))
    )
    requests = np.bincount(batch_of[np.append(True, is_first | is_apart)])
    with decoding(tile.source):
        for batch, count in zip(
            np.split(nodes, 1 + np.flatnonzero(is_first)), requests[requests > 0], strict=True
        ):
            packed = b"".join(islice(contents, count))
            records = np.empty((batch["count"].sum(), tile.record_size), np.uint8)
            table = batch[["count", "length"]].tolist()
            lazrs.decompress_points_with_chunk_table(
                packed, tile.compression, records.reshape(-1).data, table, fields.to_lazrs()
            )
            yield records


def inside(tile: Tile, records: Array, boxes: Array) -> Array:
    """The records in the boxes. Coarse nodes reach far beyond, and would look like thin lidar."""
    whole = np.ascontiguousarray(records[:, :8]).view("<i4")
    x, y = (whole[:, axis] * tile.scales[axis] + tile.offsets[axis] for axis in (0, 1))
    kept = np.zeros(len(records), bool)
    for west, south, east, north in boxes[
        touching(boxes, np.array([x.min(), y.min(), x.max(), y.max()]))
    ]:
        kept |= (x >= west) & (x <= east) & (y >= south) & (y <= north)
    return records if kept.all() else records[kept]

"""Writes tiles anew with a ground class or with heights, and otherwise as they were."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr

from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..runtime.jit import kernel
from ..runtime.run import Run
from .delivery import Delivery
from .engine.block import Block
from .engine.lidarpass import lidar_pass
from .io.georeference import read_georeference
from .io.headers import Tile, decoding, read_header
from .metrics.grid import DEFAULT_CELL_SIZE
from .options import LidarOptions
from .points import (
    DUPLICATE,
    FLAGGED,
    GROUND,
    LOW_NOISE,
    TICKS,
    UNCLASSIFIED,
    USABLE,
    WILD,
    Lattice,
)
from .terrain.tin import NO_VALUE

# Buildings, noise, water, overlap and bridges say something that a ground filter cannot.
_KEPT_CLASSES = np.isin(np.arange(256), [6, 7, 9, 12, 17, 18])


def _by_tile(block: Block, values: Array) -> dict[str, Array]:
    """Rows of positions in the file and of values. A duplicate has its original's."""
    copies = np.flatnonzero(block.fates == DUPLICATE)
    values[copies] = values[block.originals[copies]]
    positions = block.points["index"].view(np.int32)
    return {str(tile): np.array([positions[rows], values[rows]]) for tile, rows in block.by_tile()}


class _ClassifyJob:
    missing = LOW_NOISE  # for a point at no place on Earth

    def measure(self, block: Block) -> dict[str, Array]:
        labels = np.full(len(block.points), UNCLASSIFIED, np.int32)
        labels[block.filtered_ground()] = GROUND
        labels[block.fates == WILD] = LOW_NOISE
        return _by_tile(block, labels)

    def edited(self, points: Any, values: Array, z_unit: float) -> Any:
        old = np.asarray(points.classification)
        changes = ((values != UNCLASSIFIED) | (old <= GROUND)) & ~_KEPT_CLASSES[old]
        points.classification = np.where(changes & ~np.asarray(points.withheld, bool), values, old)
        return points


class _NormalizeJob:
    """A value is twice the height in ticks, plus 1 for ground that was classified on the way."""

    missing = NO_VALUE

    def measure(self, block: Block) -> dict[str, Array]:
        heights, fates = block.heights, block.fates
        kept = (fates == USABLE) | ((fates == FLAGGED) & (heights != NO_VALUE))
        found = block.classified and block.points["label"] == GROUND
        return _by_tile(block, np.where(kept, 2 * heights + found, NO_VALUE).astype(np.int32))

    def edited(self, points: Any, values: Array, z_unit: float) -> Any:
        kept = values != NO_VALUE
        if not kept.all():
            points, values = points[kept], values[kept]
        points.array["Z"] = np.rint((values >> 1) * (1 / (TICKS * z_unit * points.scales[2])))
        if (values & 1).any():
            points.classification = np.where(values & 1, GROUND, points.classification)
        return points


def output_names(delivery: Delivery) -> list[str]:
    """The tiles' own names. The index of a COPC file is not kept, so neither is its ending."""
    names = [tile.name.replace(".copc.laz", ".laz") for tile in delivery.tiles]
    if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise StandwiseError(
            f"Files in different folders share a name: {listing(twice)}. Process each folder alone."
        )
    return names


def _header_for(tile: Tile, crs: str) -> Any:
    header = read_header(tile.path)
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
        with decoding(tile.path):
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
class _Writer:
    job: _ClassifyJob | _NormalizeJob
    delivery: Delivery
    z_units: list[float]
    paths: list[Path]

    def write(self, tile: int, records: Iterator[Array], results: Iterator[Array]) -> None:
        source, path = self.delivery.tiles[tile], self.paths[tile]
        values = np.full(source.count, self.job.missing, np.int32)
        for positions, found in results:
            _place(values, positions.view(np.uint32), found)
        header = _header_for(source, source.georeference.crs)
        if isinstance(self.job, _NormalizeJob):
            header.z_offset = 0.0
        layout, start = header.point_format, 0
        try:
            with laspy.open(path, "w", header=header, encoding_errors="ignore") as writer:
                for chunk in records:
                    array = chunk.reshape(-1).view(layout.dtype())
                    points = laspy.ScaleAwarePointRecord(
                        array, layout, header.scales, header.offsets
                    )
                    own, start = values[start : start + len(chunk)], start + len(chunk)
                    _append(writer, self.job.edited(points, own, self.z_units[tile]))
                if header.evlrs:
                    writer.write_evlrs(header.evlrs)
        except (RuntimeError, laspy.LaspyException) as error:
            raise StandwiseError(f"Cannot write {path.name}: {error}. Is the disk full?") from error


def _rewrite(
    job: _ClassifyJob | _NormalizeJob,
    delivery: Delivery,
    folder: str | Path,
    options: LidarOptions | None,
    run: Run | None,
) -> None:
    paths = [Path(folder, name) for name in output_names(delivery)]
    if {path.resolve() for path in paths} & {tile.path.resolve() for tile in delivery.tiles}:
        raise StandwiseError(
            f"The output would replace the input in {folder}. Choose another folder."
        )
    Path(folder).mkdir(parents=True, exist_ok=True)
    writer = _Writer(job, delivery, delivery.z_units(), paths)
    classifies = isinstance(job, _ClassifyJob)
    lattice, options = Lattice.of_cells(DEFAULT_CELL_SIZE), options or LidarOptions()
    more: dict[str, Any] = {"wide": classifies, "needs_heights": not classifies}
    with lidar_pass(
        delivery, lattice, [job], options, run or Run(), rewriter=writer, **more
    ) as found:
        if not found.fates[USABLE]:
            raise StandwiseError("No point has a height: there is no ground or terrain under them.")


def classify_ground(
    delivery: Delivery,
    folder: str | Path,
    options: LidarOptions | None = None,
    run: Run | None = None,
) -> None:
    """Every point stays, in its order. Ground gets class 2, and isolated points class 7."""
    _rewrite(_ClassifyJob(), delivery, folder, options, run)


def normalize(
    delivery: Delivery,
    folder: str | Path,
    options: LidarOptions | None = None,
    run: Run | None = None,
) -> None:
    """Z becomes height, in the file's own unit. Wild points and those without terrain go."""
    _rewrite(_NormalizeJob(), delivery, folder, options, run)

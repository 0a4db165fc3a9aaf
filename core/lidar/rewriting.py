"""What classifying and normalising share: a pass that writes every tile anew."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import StandwiseError, listing
from ..geo.arrays import Array
from ..runtime.run import Run
from .delivery import Delivery
from .engine.block import CleanBlock
from .engine.job import Job
from .engine.lidarpass import lidar_pass
from .io.writer import Edit, LasWriter
from .metrics.grid import DEFAULT_CELL_SIZE
from .options import LidarOptions
from .points import DUPLICATE, USABLE


def results_by_tile(block: CleanBlock, values: Array) -> dict[str, Array]:
    """Rows of positions in the file and of values. A duplicate has its original's."""
    copies = np.flatnonzero(block.fates == DUPLICATE)
    values[copies] = values[block.originals[copies]]
    positions = block.points["index"].view(np.int32)
    return {str(tile): np.array([positions[rows], values[rows]]) for tile, rows in block.by_tile()}


def output_names(delivery: Delivery) -> list[str]:
    """The tiles' own names. The index of a COPC file is not kept, so neither is its ending."""
    names = [tile.name.replace(".copc.laz", ".laz") for tile in delivery.tiles]
    if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise StandwiseError(
            f"Files in different folders share a name: {listing(twice)}. Process each folder alone."
        )
    return names


def rewrite(
    delivery: Delivery, job: Job[Any], edit: Edit, folder: Path, options: LidarOptions, run: Run
) -> None:
    paths = [folder / name for name in output_names(delivery)]
    writer = LasWriter(edit, delivery.tiles, delivery.z_units(), paths)
    lattice = delivery.lattice(DEFAULT_CELL_SIZE)
    with lidar_pass(delivery, lattice, [job], options, run, writer) as found:
        if not found.fates[USABLE]:
            raise StandwiseError("No point has a height: there is no ground or terrain under them.")

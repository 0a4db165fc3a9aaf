"""Writes tiles anew with heights above the ground as Z."""

from pathlib import Path
from typing import Any

import numpy as np

from ..geo.arrays import Array
from ..runtime.run import Run
from .delivery import Delivery
from .engine.block import Block
from .engine.job import Job
from .options import LidarOptions
from .points import FATES, FLAGGED, GROUND, OLDER_FLIGHT, STRUCTURE, TICKS, USABLE, WIRE
from .rewriting import results_by_tile, rewrite
from .terrain.tin import NO_VALUE

# Later jobs know all these again, by their classes, dates and shapes.
_KEPT = np.isin(np.arange(FATES), [USABLE, FLAGGED, STRUCTURE, WIRE, OLDER_FLIGHT])


class _NormalizeJob(Job[Block]):
    """A value is twice the height in ticks, plus 1 for ground that was classified on the way."""

    missing = NO_VALUE

    def measure(self, block: Block) -> dict[str, Array]:
        heights, fates = block.heights, block.fates
        kept = _KEPT[fates] & (heights != NO_VALUE)
        found = block.ground_was_found and block.points["label"] == GROUND
        values = np.where(kept, 2 * heights + found, NO_VALUE).astype(np.int32)
        return results_by_tile(block, values)

    def edit_header(self, header: Any) -> None:
        header.z_offset = 0.0

    def edited(self, points: Any, values: Array, z_unit: float) -> Any:
        kept = values != NO_VALUE
        if not kept.all():
            points, values = points[kept], values[kept]
        points.array["Z"] = np.rint((values >> 1) * (1 / (TICKS * z_unit * points.scales[2])))
        if (values & 1).any():
            points.classification = np.where(values & 1, GROUND, points.classification)
        return points


def write_normalized(delivery: Delivery, folder: Path, options: LidarOptions, run: Run) -> None:
    """Z becomes height, in the file's own unit. Noise and points without terrain go."""
    job = _NormalizeJob()
    rewrite(delivery, job, job, folder, options, run)

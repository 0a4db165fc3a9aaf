"""Writes tiles anew with a ground class."""

from pathlib import Path
from typing import Any

import numpy as np

from ..geo.arrays import Array
from ..runtime.run import Run
from .delivery import Delivery
from .engine.block import CleanBlock
from .engine.job import Job
from .engine.stages import filtered_ground
from .options import LidarOptions
from .points import BUILDING, GROUND, HIGH_NOISE, LOW_NOISE, UNCLASSIFIED, WATER, WILD
from .rewriting import results_by_tile, rewrite
from .terrain.filters import FILTER_MARGIN

_OVERLAP, _BRIDGE = 12, 17
# These say something that a ground filter cannot.
_KEPT_CLASSES = np.isin(np.arange(256), [BUILDING, LOW_NOISE, WATER, _OVERLAP, _BRIDGE, HIGH_NOISE])


class _ClassifyJob(Job[CleanBlock]):
    margin = FILTER_MARGIN
    needs_heights = False
    missing = LOW_NOISE  # for a point at no place on Earth

    def measure(self, block: CleanBlock) -> dict[str, Array]:
        labels = np.full(len(block.points), UNCLASSIFIED, np.int32)
        labels[filtered_ground(block)] = GROUND
        labels[block.fates == WILD] = LOW_NOISE
        return results_by_tile(block, labels)

    def edit_header(self, header: Any) -> None:
        """Classes are not in the header."""

    def edited(self, points: Any, values: Array, z_unit: float) -> Any:
        old = np.asarray(points.classification)
        changes = ((values != UNCLASSIFIED) | (old <= GROUND)) & ~_KEPT_CLASSES[old]
        points.classification = np.where(changes & ~np.asarray(points.withheld, bool), values, old)
        return points


def write_classified(delivery: Delivery, folder: Path, options: LidarOptions, run: Run) -> None:
    """Every point stays, in its order. Ground gets class 2, and isolated points class 7."""
    job = _ClassifyJob()
    rewrite(delivery, job, job, folder, options, run)

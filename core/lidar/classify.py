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
from .points import (
    GROUND,
    HAZE,
    HIGH_NOISE,
    IGNORED_GROUND,
    KEY_POINT,
    LOW_NOISE,
    OVERLAP,
    ROAD,
    UNCLASSIFIED,
    WATER,
    WILD,
)
from .rewriting import results_by_tile, rewrite
from .terrain.filters import FILTER_MARGIN

# These say something that a ground filter cannot, as do the classes of structures.
_KEPT_CLASSES = (LOW_NOISE, KEY_POINT, WATER, ROAD, OVERLAP, HIGH_NOISE, IGNORED_GROUND)


class _ClassifyJob(Job[CleanBlock]):
    margin = FILTER_MARGIN
    needs_heights = False
    missing = LOW_NOISE  # for a point at no place on Earth

    def __init__(self, options: LidarOptions) -> None:
        self._is_kept = np.isin(np.arange(256), [*_KEPT_CLASSES, *options.dropped_classes()])

    def measure(self, block: CleanBlock) -> dict[str, Array]:
        labels = np.full(len(block.points), UNCLASSIFIED, np.int32)
        labels[filtered_ground(block)] = GROUND
        labels[(block.fates == WILD) | (block.fates == HAZE)] = LOW_NOISE
        return results_by_tile(block, labels)

    def edit_header(self, header: Any) -> None:
        """Classes are not in the header."""

    def edited(self, points: Any, values: Array, z_unit: float) -> Any:
        old = np.asarray(points.classification)
        changes = ((values != UNCLASSIFIED) | (old <= GROUND)) & ~self._is_kept[old]
        points.classification = np.where(changes & ~np.asarray(points.withheld, bool), values, old)
        return points


def write_classified(delivery: Delivery, folder: Path, options: LidarOptions, run: Run) -> None:
    """Every point stays, in its order. Ground gets class 2, and haze and wild points class 7."""
    job = _ClassifyJob(options)
    rewrite(delivery, job, job, folder, options, run)

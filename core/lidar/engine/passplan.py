"""What a pass reads, and which blocks it runs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...geo.arrays import Array, touching
from ..delivery import Delivery
from ..points import TICKS, Key, boxes_to_map
from ..terrain.models import GROUND_SPAN
from .job import Job, TileWriter
from .plan import HEADER_SLACK, PassSettings


@dataclass(frozen=True)
class PassPlan:
    delivery: Delivery
    settings: PassSettings
    jobs: tuple[Job[Any], ...]
    boxes: Array  # each tile's bounds, in ticks
    order: Array  # the tiles to read
    wanted: Array | None = None  # if given, only blocks that touch these boxes are run
    share: frozenset[int] | None = None  # on Dask: the tiles that this task answers for
    writer: TileWriter | None = None
    done: frozenset[Key] = frozenset()  # the blocks that came from the cache
    # The tiles whose own outcome came from the cache, with the blocks that still need them
    again: dict[int, list[Key]] = field(default_factory=dict)

    @property
    def needs_heights(self) -> bool:
        return any(job.needs_heights for job in self.jobs)

    @property
    def skips_tiles(self) -> bool:
        return self.wanted is not None or self.share is not None or bool(self.done)

    def wants(self, key: Key) -> bool:
        return self.wanted is None or bool(
            touching(self.wanted, self.settings.lattice.box(key)).any()
        )

    def kept_of(self, tile: int) -> Array | None:
        """The boxes, in ticks, outside which a COPC file's points are ignored. None for all."""
        if self.wanted is None or self.delivery.tiles[tile].octree is None:
            return None
        boxes, own = (
            widened(self.wanted, max(_reach(self.settings), GROUND_SPAN) + HEADER_SLACK),
            self.boxes[tile],
        )
        boxes = np.unique(boxes[touching(boxes, own)], axis=0)
        return None if _cover(boxes, widened(own, HEADER_SLACK)) else boxes

    def parts_to_read(self, tile: int) -> tuple[Array | None, Array | None]:
        """On the map: the boxes whose points are kept, and those that have to be read."""
        kept, needed = self.kept_of(tile), None
        if tile in self.again and self.delivery.tiles[tile].octree is not None:
            blocks = np.array([self.settings.lattice.box(key) for key in self.again[tile]], float)
            needed = widened(blocks, self.settings.margins.reach)
        if kept is not None and needed is not None:
            needed = None if _area(kept) < _area(needed) else needed
        first, second = (
            None if each is None else boxes_to_map(each, self.delivery.unit)
            for each in (kept, needed)
        )
        return first, second


def widened(boxes: Array, margin: float) -> Array:
    return boxes + np.array([-1, -1, 1, 1]) * margin


def holding(boxes: Array, box: Array) -> Array:
    return np.asarray(((boxes[:, :2] <= box[:2]) & (boxes[:, 2:] >= box[2:])).all(axis=1))


def _reach(settings: PassSettings) -> float:
    """How far beyond a wanted place its points are read."""
    return settings.margins.reach + settings.can_find_ground * settings.lattice.side


def reading_order(boxes: Array, settings: PassSettings, wanted: Array | None) -> Array:
    """Row by row across the narrow way, which leaves the fewest blocks waiting."""
    needed = np.ones(len(boxes), bool)
    if wanted is not None:
        needed = np.array([touching(wanted, box, _reach(settings)).any() for box in boxes])
    finite = np.nan_to_num(boxes, posinf=0, neginf=0)
    centres = (finite[:, :2] + finite[:, 2:]) / 2
    along = int(np.argmax(np.ptp(centres, axis=0)))
    step = max(float(np.median(finite[:, along + 2] - finite[:, along])), TICKS)
    rows = np.rint((centres[:, along] - centres[:, along].min()) / step)
    order = np.lexsort([centres[:, 1 - along], rows])
    return order[needed[order]]


def exceeds_header(declared: Array, true: Array) -> bool:
    beyond = np.concatenate([declared[:2] - true[:2], true[2:] - declared[2:]])
    return bool((beyond > HEADER_SLACK).any())


def _area(boxes: Array) -> float:
    return float((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum())


def _cover(boxes: Array, box: Array) -> bool:
    """Whether together they do. Very many are not looked into."""
    if len(boxes) > 1_000 or not np.isfinite(box).all():
        return False
    inside = np.clip(np.vstack([box, boxes]), np.tile(box[:2], 2), np.tile(box[2:], 2))
    across, down = np.unique(inside[:, ::2]), np.unique(inside[:, 1::2])
    covered = np.zeros((len(down) - 1, len(across) - 1), bool)
    for each in inside[1:]:
        covered[
            slice(*np.searchsorted(down, each[1::2])), slice(*np.searchsorted(across, each[::2]))
        ] = True
    return bool(covered.all())

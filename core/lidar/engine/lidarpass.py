"""Runs jobs over a delivery.

What the headers suggest (the tiles' bounds, heights or elevations) is only a guess. When the
points show it to be wrong the pass starts again, so the result never depends on the guess.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import Array, joint_box, touching
from ...runtime.run import Run
from ..delivery import Delivery
from ..io.records import BASIC_FIELDS, check_complete, read_records
from ..options import LidarOptions
from ..points import TICKS, WILD, Lattice
from .accounting import account_for_points, mostly, without_strays
from .block import PassSettings, RestartError
from .distributed import schedule_on_dask
from .partition import Margins, partition
from .scheduler import (
    BlockResults,
    Job,
    PassCounts,
    PassPlan,
    Rewriter,
    check_block,
    reach_of,
    schedule,
)
from .zkind import ELEVATIONS, HEIGHTS


@dataclass(frozen=True)
class LidarPass:
    delivery: Delivery
    settings: PassSettings
    results: BlockResults
    counts: PassCounts
    fates: Array  # points by fate


@contextmanager
def lidar_pass(
    delivery: Delivery,
    lattice: Lattice,
    jobs: Sequence[Job],
    options: LidarOptions,
    run: Run,
    *,
    reach: Array | None = None,
    rewriter: Rewriter | None = None,
    wide: bool = False,
    needs_heights: bool = True,
) -> Iterator[LidarPass]:
    """Run `jobs` on every block, or on those that touch the boxes in `reach` (in ticks)."""
    z_unit = delivery.z_units()[0]
    heights = "terrain" if options.terrain else options.heights
    if heights == "auto":
        lowest = np.median([tile.lowest for tile in delivery.tiles]) * z_unit
        heights = "ground" if lowest > 2 and needs_heights else "normalized"
    # A few stray points are no reason to start over, unless they are all there is.
    fewest = 100 if sum(tile.count for tile in delivery.tiles) > 10_000 else 1
    settings = PassSettings(
        lattice, options, delivery.crs, (delivery.unit, z_unit), heights, wide, fewest
    )
    boxes, tried = delivery.tick_boxes(), set()
    for tile, spans in zip(delivery.tiles, boxes[:, 2:] - boxes[:, :2], strict=True):
        check_block(tile.count / np.maximum(spans / lattice.side, 1).prod(), lattice, tile.name)
    for attempt in range(8):  # Each guess can be wrong once.
        tried.add(settings.heights)
        order = _reading_order(boxes, settings, reach)
        for number in order if attempt == 0 else ():
            run.stop_if_cancelled()
            check_complete(delivery.tiles[number])
        plan = PassPlan(delivery, settings, tuple(jobs), boxes, order, reach, rewriter=rewriter)
        with closing(BlockResults()) as results:
            try:
                counts = _sweep_whole(plan, results, run)
                if needs_heights:
                    _check_guess(settings, counts, tried)
            except RestartError as restart:
                changes: dict[str, Any] = dict(restart.changes)
                if changes.pop("boxes", False) is None:
                    boxes = _true_boxes(delivery, run)
                settings = replace(settings, **changes)
                continue
            found = LidarPass(delivery, settings, results, counts, without_strays(counts, results))
            account_for_points(delivery, settings, counts, found.fates, needs_heights, run)
            yield found
            return
    raise StandwiseError("The lidar files changed while they were being read.")


def _sweep_whole(plan: PassPlan, results: BlockResults, run: Run) -> PassCounts:
    """Blocks that turn out to lack ground are read again alone, with the margins to find it."""
    one_pass = schedule_on_dask if plan.settings.options.scheduler else schedule
    counts = one_pass(plan, results, run)
    if counts.deferred:
        settings = replace(plan.settings, wide=True)
        reach = np.array([settings.lattice.box(key) for key in counts.deferred]) + np.array(
            [1, 1, -1, -1]
        )
        order = _reading_order(plan.boxes, settings, reach)
        counts.update(
            one_pass(replace(plan, settings=settings, reach=reach, order=order), results, run)
        )
    return counts


def _reading_order(boxes: Array, settings: PassSettings, reach: Array | None) -> Array:
    """Row by row across the narrow way, which leaves the fewest blocks waiting."""
    needed = np.ones(len(boxes), bool)
    if reach is not None:
        margin = reach_of(settings.margins) + settings.wide * settings.lattice.side
        needed = np.array([touching(reach, box, margin).any() for box in boxes])
    finite = np.nan_to_num(boxes, posinf=0, neginf=0)
    centres = (finite[:, :2] + finite[:, 2:]) / 2
    along = int(np.argmax(np.ptp(centres, axis=0)))
    step = max(float(np.median(finite[:, along + 2] - finite[:, along])), TICKS)
    rows = np.rint((centres[:, along] - centres[:, along].min()) / step)
    order = np.lexsort([centres[:, 1 - along], rows])
    return order[needed[order]]


def _true_boxes(delivery: Delivery, run: Run) -> Array:
    run.info("A header's bounds are wrong, so the true bounds of every tile are being read.")
    boxes, whole = [], Lattice(TICKS * 1e4, 1)
    for number, (tile, z_unit) in enumerate(zip(delivery.tiles, delivery.z_units(), strict=True)):
        parts = []
        for records in read_records(tile, BASIC_FIELDS):
            run.advance(number / len(delivery.tiles))
            parts.append(
                partition(records, 0, tile, (delivery.unit, z_unit), whole, Margins(0, 0)).box
            )
        boxes.append(joint_box(np.array(parts)))
    return np.array(boxes)


def _check_guess(settings: PassSettings, counts: PassCounts, tried: set[str]) -> None:
    if settings.options.heights != "auto" or settings.heights == "terrain":
        return
    z_kinds = set(counts.z_kinds.values())
    if settings.heights == "ground":
        if HEIGHTS in z_kinds and ELEVATIONS not in z_kinds and "normalized" not in tried:
            raise RestartError({"heights": "normalized"})
    elif counts.fates and mostly(WILD, sum(counts.fates.values())):  # too sparse to be judged
        raise RestartError({"heights": "ground"})

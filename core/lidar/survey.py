"""Runs jobs over a delivery.

What the headers suggest (the tiles' bounds, heights or elevations) is only a guess. When the
points show it to be wrong the pass starts again, so the result never depends on the guess.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array, joint_box, touching
from ..errors import StandwiseError
from ..run import Run
from .accounting import account_for_points, mostly, without_strays
from .block import RestartError, Setting
from .cluster import sweep_on_cluster
from .delivery import Delivery
from .levels import ELEVATIONS, HEIGHTS
from .points import TICKS, WILD, Lattice
from .records import BASIC_FIELDS, check_complete, read_records
from .scatter import Margins, scatter
from .sweep import Job, Plan, Results, Rewriter, Tally, check_block, reach_of, sweep
from .treatment import Treatment


@dataclass(frozen=True)
class Survey:
    delivery: Delivery
    setting: Setting
    results: Results
    tally: Tally
    fates: Array  # points by fate


@contextmanager
def survey(
    delivery: Delivery,
    lattice: Lattice,
    jobs: Sequence[Job],
    treatment: Treatment,
    run: Run,
    *,
    reach: Array | None = None,
    rewriter: Rewriter | None = None,
    wide: bool = False,
    needs_heights: bool = True,
) -> Iterator[Survey]:
    """Run `jobs` on every block, or on those that touch the boxes in `reach` (in ticks)."""
    z_unit = delivery.z_units()[0]
    heights = "terrain" if treatment.terrain else treatment.heights
    if heights == "auto":
        lowest = np.median([tile.lowest for tile in delivery.tiles]) * z_unit
        heights = "ground" if lowest > 2 and needs_heights else "normalized"
    # A few stray points are no reason to start over, unless they are all there is.
    fewest = 100 if sum(tile.count for tile in delivery.tiles) > 10_000 else 1
    setting = Setting(
        lattice, treatment, delivery.crs, (delivery.unit, z_unit), heights, wide, fewest
    )
    boxes, tried = delivery.tick_boxes(), set()
    for tile, spans in zip(delivery.tiles, boxes[:, 2:] - boxes[:, :2], strict=True):
        check_block(tile.count / np.maximum(spans / lattice.side, 1).prod(), lattice, tile.name)
    for attempt in range(8):  # Each guess can be wrong once.
        tried.add(setting.heights)
        order = _reading_order(boxes, setting, reach)
        for number in order if attempt == 0 else ():
            run.stop_if_cancelled()
            check_complete(delivery.tiles[number])
        plan = Plan(delivery, setting, tuple(jobs), boxes, order, reach, rewriter=rewriter)
        with closing(Results()) as results:
            try:
                tally = _sweep_whole(plan, results, run)
                if needs_heights:
                    _check_guess(setting, tally, tried)
            except RestartError as restart:
                changes: dict[str, Any] = dict(restart.changes)
                if changes.pop("boxes", False) is None:
                    boxes = _true_boxes(delivery, run)
                setting = replace(setting, **changes)
                continue
            found = Survey(delivery, setting, results, tally, without_strays(tally, results))
            account_for_points(delivery, setting, tally, found.fates, needs_heights, run)
            yield found
            return
    raise StandwiseError("The lidar files changed while they were being read.")


def _sweep_whole(plan: Plan, results: Results, run: Run) -> Tally:
    """Blocks that turn out to lack ground are read again alone, with the margins to find it."""
    one_pass = sweep_on_cluster if plan.setting.treatment.scheduler else sweep
    tally = one_pass(plan, results, run)
    if tally.deferred:
        setting = replace(plan.setting, wide=True)
        reach = np.array([setting.lattice.box(key) for key in tally.deferred]) + np.array(
            [1, 1, -1, -1]
        )
        order = _reading_order(plan.boxes, setting, reach)
        tally.update(
            one_pass(replace(plan, setting=setting, reach=reach, order=order), results, run)
        )
    return tally


def _reading_order(boxes: Array, setting: Setting, reach: Array | None) -> Array:
    """Row by row across the narrow way, which leaves the fewest blocks waiting."""
    needed = np.ones(len(boxes), bool)
    if reach is not None:
        margin = reach_of(setting.margins) + setting.wide * setting.lattice.side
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
                scatter(records, 0, tile, (delivery.unit, z_unit), whole, Margins(0, 0)).box
            )
        boxes.append(joint_box(np.array(parts)))
    return np.array(boxes)


def _check_guess(setting: Setting, tally: Tally, tried: set[str]) -> None:
    if setting.treatment.heights != "auto" or setting.heights == "terrain":
        return
    levels = set(tally.levels.values())
    if setting.heights == "ground":
        if HEIGHTS in levels and ELEVATIONS not in levels and "normalized" not in tried:
            raise RestartError({"heights": "normalized"})
    elif tally.fates and mostly(WILD, sum(tally.fates.values())):  # too sparse to be judged
        raise RestartError({"heights": "ground"})

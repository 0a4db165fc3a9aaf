"""Runs jobs over a delivery.

What the headers suggest (the tiles' bounds, heights or elevations) is only a guess. When the
points show it to be wrong the pass starts again, so the result never depends on the guess.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array, joint_box, touching
from ..errors import StandwiseError, listing
from ..run import Run
from .block import RestartError, Setting
from .cluster import sweep_on_cluster
from .delivery import Delivery
from .levels import ELEVATIONS, HEIGHTS
from .points import DUPLICATE, FLAGGED, NO_TERRAIN, TICKS, USABLE, WATER, WILD, Key, Lattice
from .records import BASIC_FIELDS, check_complete, read_records
from .scatter import Margins, scatter
from .sweep import Job, Plan, Results, Rewriter, Tally, check_block, lies, reach_of, sweep
from .treatment import Treatment

# So few points, with no others within this many blocks, are strays.
_STRAY_POINTS, _STRAY_BLOCKS = 50, 25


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
            found = Survey(delivery, setting, results, tally, _without_strays(tally, results))
            _account_for_points(found, needs_heights, run)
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
    elif tally.fates and _mostly(WILD, sum(tally.fates.values())):  # too sparse to be judged
        raise RestartError({"heights": "ground"})


def _mostly(fate: int, fates: Any) -> bool:
    return bool(fates[fate] > fates[USABLE])


def _without_strays(tally: Tally, results: Results) -> Array:
    """Drop the results of far-flung points, and count all points by fate."""

    def square(key: Key) -> Key:
        return key[0] // _STRAY_BLOCKS, key[1] // _STRAY_BLOCKS

    held: Counter[Key] = Counter()
    for key, fates in tally.fates.items():
        held[square(key)] += int(fates.sum())
    few = min(_STRAY_POINTS, held.total() / 20)
    total = np.zeros(NO_TERRAIN + 1, np.int64)
    for key, fates in tally.fates.items():
        row, column = square(key)
        if sum(held[row + y, column + x] for y in (-1, 0, 1) for x in (-1, 0, 1)) <= few:
            fates[WILD] += fates[USABLE] + fates[NO_TERRAIN]
            fates[[USABLE, NO_TERRAIN]] = 0
            for keys in results.blocks.values():
                keys.discard(key)
        total += fates
    total[WILD] += sum(tally.impossible.values())
    return total


def _account_for_points(found: Survey, needs_heights: bool, run: Run) -> None:
    tally, fates, tiles = found.tally, found.fates, found.delivery.tiles
    if needs_heights and _mostly(WILD, fates):
        raise StandwiseError(
            f"{fates[WILD]:,} of {fates.sum():,} points lie outside the limits for noise, such as "
            f"{found.setting.treatment.max_height:g} m above the ground. Check HEIGHTS (elevations "
            "are not 'normalized'), the terrain model, the limits, and the unit of Z."
        )
    run.info(f"Used {fates[USABLE]:,} points from {len(tally.classes):,} lidar files.")
    if needs_heights:
        sources = {
            "normalized": "The points are already normalised: Z is taken as height.",
            "ground": "Heights are measured from the terrain of the ground class.",
            "terrain": "Heights are measured from the terrain model.",
        }
        run.info(sources[found.setting.heights])
        if tally.classified:
            share = len(tally.classified) / len(tally.fates)
            run.info(f"The ground was classified in the {share:.0%} of blocks that lacked it.")
    for fate, kind in (
        (FLAGGED, "points that are withheld or classed as noise (7, 18)"),
        (DUPLICATE, "duplicate points that another file also holds"),
        (WILD, "wild points: isolated, or far above or below the ground"),
    ):
        if fates[fate]:
            run.info(f"Left out {fates[fate]:,} {kind}.")
    if fates[NO_TERRAIN]:
        run.warn(f"Left out {fates[NO_TERRAIN]:,} points with no terrain under them.")
    declared = found.delivery.tick_boxes()
    if wrong := [tiles[n].name for n, box in tally.boxes.items() if lies(declared[n], box)]:
        run.warn(f"Points lie outside the header's bounds in {listing(wrong)}.")
    if lakes := [
        tiles[n].name for n, seen in tally.classes.items() if seen[WATER] == seen.sum() > 0
    ]:
        run.info(f"All water: {listing(lakes)}.")

"""What became of a delivery's points, told in the log and in findings."""

from collections import Counter
from typing import Any

import numpy as np

from ....errors import StandwiseError, listing
from ....geo.arrays import Array
from ....runtime.run import Run
from ...delivery import Delivery
from ...points import (
    DUPLICATE,
    FATES,
    FLAGGED,
    HAZE,
    NO_TERRAIN,
    STRUCTURE,
    USABLE,
    WATER,
    WILD,
    WIRE,
    Key,
)
from ..passplan import PassPlan, exceeds_header
from ..results import BlockResults, PassCounts

# So few points, with no others within this many blocks, are strays.
_STRAY_POINTS, _STRAY_BLOCKS = 50, 25


def mostly(fate: int, fates: Any) -> bool:
    return bool(fates[fate] > fates[USABLE])


def without_strays(counts: PassCounts, results: BlockResults) -> Array:
    """Drop the results of far-flung points, and count all points by fate."""

    def square(key: Key) -> Key:
        return key[0] // _STRAY_BLOCKS, key[1] // _STRAY_BLOCKS

    held: Counter[Key] = Counter()
    for key, fates in counts.fates.items():
        held[square(key)] += int(fates.sum())
    few = min(_STRAY_POINTS, held.total() / 20)
    total = np.zeros(FATES, np.int64)
    for key, fates in counts.fates.items():
        row, column = square(key)
        if sum(held[row + y, column + x] for y in (-1, 0, 1) for x in (-1, 0, 1)) <= few:
            fates[WILD] += fates[USABLE] + fates[NO_TERRAIN]
            fates[[USABLE, NO_TERRAIN]] = 0
            for keys in results.blocks.values():
                keys.discard(key)
        total += fates
    total[WILD] += sum(counts.impossible.values())
    return total


def account_for_points(plan: PassPlan, counts: PassCounts, fates: Array, run: Run) -> None:
    settings, needs_heights = plan.settings, plan.needs_heights
    if needs_heights and mostly(WILD, fates):
        raise StandwiseError(
            f"{fates[WILD]:,} of {fates.sum():,} points lie outside the limits for noise, such as "
            f"{settings.options.max_height:g} m above the ground. Check HEIGHTS (elevations "
            "are not 'normalized'), the terrain model, the limits, and the unit of Z."
        )
    run.info(f"Used {fates[USABLE]:,} points from {len(counts.classes):,} lidar files.")
    if needs_heights:
        sources = {
            "normalized": "The points are already normalised: Z is taken as height.",
            "ground": "Heights are measured from the terrain of the ground class.",
            "terrain": "Heights are measured from the terrain model.",
        }
        run.info(sources[settings.heights])
        if counts.classified:
            share = len(counts.classified) / len(counts.fates)
            run.note(
                "lidar",
                f"The ground was classified in the {share:.0%} of blocks that lacked it.",
                "Run Classify ground to see it and keep it.",
            )
    _report_left_out(fates, run)
    if needs_heights:
        _report_classes(counts, run)
    _report_tiles(plan.delivery, counts, run)


def _report_left_out(fates: Array, run: Run) -> None:
    for fate, kind in (
        (FLAGGED, "points that are withheld or classed as noise (7, 18)"),
        (DUPLICATE, "duplicate points that another file also holds"),
        (WILD, "wild points: isolated, or far above or below the ground"),
        (HAZE, "points of haze, high above the vegetation"),
        (STRUCTURE, "points whose class is no vegetation (DROP_CLASSES)"),
        (WIRE, "points on power lines that have no class"),
    ):
        if fates[fate]:
            run.note("lidar", f"Left out {fates[fate]:,} {kind}.")
    if fates[NO_TERRAIN]:
        run.warn(
            "lidar",
            f"Left out {fates[NO_TERRAIN]:,} points with no terrain under them.",
            "To keep them, give a TERRAIN that covers them.",
        )


def _report_classes(counts: PassCounts, run: Run) -> None:
    screenings = counts.screenings.values()
    if solid := sum(each.on_structures for each in screenings):
        run.note("lidar", f"{solid:,} points on buildings and bridges count as no canopy.")
    if kept := sorted({label for each in screenings for label in each.vegetation_classes}):
        run.note(
            "lidar",
            f"The points of class {listing(kept)} lie all through the crowns, so they count as "
            "vegetation there, not as structures.",
            "To leave them out anyway, name them in DROP_CLASSES.",
            kept,
        )


def _report_tiles(delivery: Delivery, counts: PassCounts, run: Run) -> None:
    names, declared = [tile.name for tile in delivery.tiles], delivery.tick_boxes()
    if wrong := [names[n] for n, box in counts.boxes.items() if exceeds_header(declared[n], box)]:
        run.warn(
            "lidar",
            f"Points lie outside the header's bounds in {listing(wrong)}.",
            "The result is right, but wrong bounds cost time and mislead other software.",
            wrong,
        )
    if lakes := [names[n] for n, seen in counts.classes.items() if seen[WATER] == seen.sum() > 0]:
        run.note("lidar", f"All water: {listing(lakes)}.", items=lakes)

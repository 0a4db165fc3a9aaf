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
from ...findings import Finding
from ...geo.arrays import Array
from ...runtime.cache import Cache, code_version, key_of
from ...runtime.run import Run
from ..delivery import Delivery
from ..io.records import BASIC_FIELDS, check_complete, read_records
from ..io.remote import each_waiting
from ..options import LidarOptions
from ..points import TICKS, WILD, Lattice
from ..terrain.filters import FILTER_MARGIN
from .checks.accounting import account_for_points, mostly, without_strays
from .checks.trust import Doubts, grave_faults, report_flights
from .checks.zkind import ELEVATIONS, HEIGHTS
from .distributed import schedule_on_dask
from .job import MAX_MARGIN, Job, TileWriter
from .outcomes import BlockOutcome, Outcome, TileOutcome
from .partition import partition
from .passplan import PassPlan, reading_order, widened
from .plan import Margins, PassSettings, Reason, SecondPassError
from .results import BlockResults, PassCounts
from .reuse import Reuse, is_cached, tile_key
from .scheduler import check_block, schedule

_ONE_BLOCK = Lattice(TICKS * 1e4, 1)
_MOST_PASSES = 8  # Each guess can be wrong once.


@dataclass(frozen=True)
class LidarPass:
    delivery: Delivery
    settings: PassSettings
    results: BlockResults
    counts: PassCounts
    fates: Array  # points by fate
    doubts: Doubts
    faults: list[Finding]  # that stop any job but a check


@contextmanager
def lidar_pass(
    delivery: Delivery,
    lattice: Lattice,
    jobs: Sequence[Job[Any]],
    options: LidarOptions,
    run: Run,
    writer: TileWriter | None = None,
    is_check: bool = False,
) -> Iterator[LidarPass]:
    """Run the jobs on every block that they want. The results last until the `with` ends."""
    plan = _first_plan(delivery, lattice, tuple(jobs), options, writer)
    _check_density(plan)
    tried_heights = set()
    for _ in range(_MOST_PASSES):
        tried_heights.add(plan.settings.heights)
        with closing(BlockResults()) as results:
            try:
                counts = _run_blocks(plan, results, run)
                reason = _wrong_heights(plan, counts, tried_heights)
            except SecondPassError as error:
                reason = error.reason
            if reason is None:
                yield _judged(plan, results, counts, is_check, run)
                return
        plan = _corrected(plan, reason, run)
    raise StandwiseError("The lidar files changed while they were being read.")


def _judged(
    plan: PassPlan, results: BlockResults, counts: PassCounts, is_check: bool, run: Run
) -> LidarPass:
    names, fates = [tile.name for tile in plan.delivery.tiles], without_strays(counts, results)
    faults = list(grave_faults(counts, names))
    if faults and not is_check:
        raise StandwiseError(str(faults[0]))
    for fault in faults:
        run.warn(fault.subject, fault.cause, fault.advice, fault.items)
    account_for_points(plan, counts, fates, run)
    doubts = Doubts(counts, plan.settings.lattice)
    if plan.needs_heights:
        report_flights(counts, fates, run)
        doubts.report(names, run)
    return LidarPass(plan.delivery, plan.settings, results, counts, fates, doubts, faults)


def _first_plan(
    delivery: Delivery,
    lattice: Lattice,
    jobs: tuple[Job[Any], ...],
    options: LidarOptions,
    writer: TileWriter | None,
) -> PassPlan:
    """From the headers alone."""
    margin, z_unit = max(job.margin for job in jobs), delivery.z_units()[0]
    if margin > MAX_MARGIN:
        raise ValueError(f"A job's margin can be at most {MAX_MARGIN / TICKS:g} m.")
    heights = "terrain" if options.terrain else options.heights
    if heights == "auto":
        is_raised = np.median([tile.lowest for tile in delivery.tiles]) * z_unit > 2
        needs_heights = any(job.needs_heights for job in jobs)
        heights = "ground" if is_raised and needs_heights else "normalized"
    settings = PassSettings(
        lattice,
        options,
        delivery.crs,
        (delivery.unit, z_unit),
        heights,
        job_margin=margin,
        can_find_ground=margin >= FILTER_MARGIN,
        # A few stray points are no reason to start over, unless they are all there is.
        fewest_to_classify=100 if sum(tile.count for tile in delivery.tiles) > 10_000 else 1,
    )
    places = [job.boxes for job in jobs if job.boxes is not None]
    wanted = np.concatenate(places) if len(places) == len(jobs) else None
    boxes = delivery.tick_boxes()
    order = reading_order(boxes, settings, wanted)
    return PassPlan(delivery, settings, jobs, boxes, order, wanted, writer=writer)


def _check_density(plan: PassPlan) -> None:
    tiles, lattice = plan.delivery.tiles, plan.settings.lattice
    for tile, spans in zip(tiles, plan.boxes[:, 2:] - plan.boxes[:, :2], strict=True):
        check_block(tile.count / np.maximum(spans / lattice.side, 1).prod(), lattice, tile.name)


def _run_blocks(plan: PassPlan, results: BlockResults, run: Run) -> PassCounts:
    """Blocks that turn out to lack ground are read again alone, with the margins to find it."""
    counts = PassCounts()
    _run_plan(plan, results, counts, run)
    if counts.deferred:
        boxes = np.array([plan.settings.lattice.box(key) for key in sorted(counts.deferred)])
        only_those = replace(plan, wanted=widened(boxes, -1))
        _run_plan(_corrected(only_those, Reason.NO_GROUND_CLASS, run), results, counts, run)
    counts.put_in_order()
    return counts


def _run_plan(plan: PassPlan, results: BlockResults, counts: PassCounts, run: Run) -> None:
    earlier, reuse = set(counts.classes), Reuse.of(plan)

    def take(outcome: Outcome) -> None:
        if isinstance(outcome, BlockOutcome):
            results.add(outcome)
        elif outcome.number in earlier:  # It may have been read only in part this time.
            return
        counts.add(outcome)

    def take_new(outcome: Outcome) -> None:
        if reuse:
            reuse.keep(outcome)
        take(outcome)

    rest = reuse.restore(take, run) if reuse else plan
    # A truncated file is found before hours go into the others.
    tiles = [plan.delivery.tiles[number] for number in rest.order if plan.kept_of(number) is None]
    each_waiting(check_complete, tiles, run)
    try:
        if len(rest.order):
            (schedule_on_dask if plan.settings.options.scheduler else schedule)(
                rest, results, take_new, run
            )
    finally:
        if reuse:
            reuse.close()


def _wrong_heights(plan: PassPlan, counts: PassCounts, tried: set[str]) -> Reason | None:
    """What only the whole delivery can tell about a guess at the meaning of Z."""
    settings, kinds = plan.settings, set(counts.z_kinds.values())
    if not plan.needs_heights or settings.options.heights != "auto":
        return None
    if settings.heights == "ground":
        if HEIGHTS in kinds and ELEVATIONS not in kinds and "normalized" not in tried:
            return Reason.HOLDS_HEIGHTS
    elif settings.heights == "normalized":
        if counts.fates and mostly(WILD, sum(counts.fates.values())):  # too sparse to be judged
            return Reason.HOLDS_ELEVATIONS
    return None


def _corrected(plan: PassPlan, reason: Reason, run: Run) -> PassPlan:
    settings, boxes = plan.settings, plan.boxes
    match reason:
        case Reason.WRONG_BOUNDS:
            boxes = _true_boxes(plan, run)
        case Reason.NO_GROUND_CLASS:
            settings = replace(settings, can_find_ground=True)
        case Reason.HOLDS_ELEVATIONS:
            settings = replace(settings, heights="ground")
        case Reason.HOLDS_HEIGHTS:
            settings = replace(settings, heights="normalized")
    order = reading_order(boxes, settings, plan.wanted)
    return replace(plan, settings=settings, boxes=boxes, order=order)


def _true_boxes(plan: PassPlan, run: Run) -> Array:
    run.info("A header's bounds are wrong, so the true bounds of every tile are being read.")
    delivery, boxes, cache = plan.delivery, [], Cache()
    for number, (tile, z_unit) in enumerate(zip(delivery.tiles, delivery.z_units(), strict=True)):
        units, own = (delivery.unit, z_unit), is_cached(plan) and tile_key(tile)
        key = key_of(code_version(), own, units) if own else ""
        if not (found := cache.get(key) if key else None):
            outcome = TileOutcome(number)
            for records in read_records(tile, BASIC_FIELDS):
                run.advance(number / len(delivery.tiles))
                outcome.add(partition(records, 0, tile, units, _ONE_BLOCK, Margins(0, 0)))
            found = {"box": outcome.box}
            if key:
                cache.put(key, found)
        boxes.append(found["box"])
    return np.array(boxes)

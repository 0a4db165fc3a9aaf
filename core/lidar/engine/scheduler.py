"""Reads the tiles in order, each once, and runs a block as soon as its last tile is in."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ... import limits
from ...geo.arrays import Array, touching
from ...runtime.run import Run
from ...runtime.spill import SpillStore
from ..delivery import Delivery
from ..io.records import ALL_FIELDS, BASIC_FIELDS, check_intact, read_records
from ..points import FATES, GROUND, KEY_POINT, TICKS, USABLE, Key, Lattice, joined
from ..screening.flights import campaigns
from . import stages
from .block import Block, CleanBlock
from .job import Job, TileWriter
from .partition import Partition, partition
from .plan import HEADER_SLACK, PassSettings, Reason, SecondPassError
from .results import MEMORY_BUDGET, BlockResults, PassCounts

_MOST_FLIGHTS_IN_FILE = 2  # More may be damage, and are worth a check.
_POINTS_AT_WORK = 12_000_000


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

    @property
    def needs_heights(self) -> bool:
        return any(job.needs_heights for job in self.jobs)


def reading_order(boxes: Array, settings: PassSettings, wanted: Array | None) -> Array:
    """Row by row across the narrow way, which leaves the fewest blocks waiting."""
    needed = np.ones(len(boxes), bool)
    if wanted is not None:
        margin = settings.margins.reach + settings.can_find_ground * settings.lattice.side
        needed = np.array([touching(wanted, box, margin).any() for box in boxes])
    finite = np.nan_to_num(boxes, posinf=0, neginf=0)
    centres = (finite[:, :2] + finite[:, 2:]) / 2
    along = int(np.argmax(np.ptp(centres, axis=0)))
    step = max(float(np.median(finite[:, along + 2] - finite[:, along])), TICKS)
    rows = np.rint((centres[:, along] - centres[:, along].min()) / step)
    order = np.lexsort([centres[:, 1 - along], rows])
    return order[needed[order]]


def schedule(plan: PassPlan, results: BlockResults, run: Run) -> PassCounts:
    """Raises SecondPassError when the points contradict the plan."""
    budget = MEMORY_BUDGET * (3 if plan.writer else 1)  # Raw records wait there too.
    with closing(SpillStore(budget)) as store, run.pool() as pool:
        return _Scheduler(plan, results, run, store, pool).run_all()


@dataclass
class _Waiting:
    last_turn: int  # of the last tile that can reach the block
    sizes: Counter[int] = field(default_factory=Counter)  # points by tile, in their order


class _Scheduler:
    def __init__(
        self, plan: PassPlan, results: BlockResults, run: Run, store: SpillStore, pool: Executor
    ) -> None:
        self.plan, self.results, self.run, self.store, self.pool = plan, results, run, store, pool
        self.counts = PassCounts()
        self.names = [tile.name for tile in plan.delivery.tiles]
        self.z_units = plan.delivery.z_units()
        self.declared = plan.delivery.tick_boxes()
        self.off_header: set[int] = set()
        self.ordered_boxes = plan.boxes[plan.order]
        self.waiting: dict[Key, _Waiting] = {}
        self.unwanted: set[Key] = set()
        self.started: set[Key] = set()
        self.running: deque[tuple[Future[None], Key, int]] = deque()
        self.unwritten: dict[int, set[Key]] = {}  # by tile: its blocks that have yet to finish
        self.total = sum(plan.delivery.tiles[tile].count for tile in plan.order)
        self.decoded = 0

    def run_all(self) -> PassCounts:
        for turn, tile in enumerate(self.plan.order.tolist()):
            self._read_tile(tile)
            self._check_bounds(tile)
            for key in sorted(key for key, w in self.waiting.items() if w.last_turn <= turn):
                self._start_block(key)
            self._write_finished_tiles()
        while self.running:
            self._finish_oldest()
        self._write_finished_tiles()
        return self.counts

    def _read_tile(self, number: int) -> None:
        """Decode it on this thread, while the pool partitions the chunks."""
        plan, settings = self.plan, self.plan.settings
        tile = plan.delivery.tiles[number]
        rewrites = plan.writer is not None and (plan.share is None or number in plan.share)
        fields = ALL_FIELDS if rewrites else BASIC_FIELDS
        if rewrites:
            self.unwritten[number] = set()
        units = (settings.units[0], self.z_units[number])
        chunks_at_work: deque[Future[Partition]] = deque()
        first_index = 0
        with closing(read_records(tile, fields)) as chunks:
            for records in chunks:
                task = (records, first_index, tile, units, settings.lattice, settings.margins)
                chunks_at_work.append(self.pool.submit(partition, *task))
                if rewrites:
                    self.store.add(number, records)
                first_index += len(records)
                self.decoded += len(records)
                self.run.advance(self.decoded / self.total)
                while len(chunks_at_work) > 3 or (chunks_at_work and chunks_at_work[0].done()):
                    self._take_chunk(number, self.run.result(chunks_at_work.popleft()))
        while chunks_at_work:
            self._take_chunk(number, self.run.result(chunks_at_work.popleft()))

    def _take_chunk(self, tile: int, chunk: Partition) -> None:
        counts, settings = self.counts, self.plan.settings
        if (
            not counts.classes
            and not chunk.classes[[GROUND, KEY_POINT]].any()
            and settings.heights == "ground"
        ):
            if not settings.can_find_ground:  # Most blocks will lack it too: start over now.
                raise SecondPassError(Reason.NO_GROUND_CLASS)
        counts.classes[tile] = counts.classes.get(tile, 0) + chunk.classes
        counts.impossible[tile] = counts.impossible.get(tile, 0) + chunk.impossible
        counts.days.setdefault(tile, Counter()).update(chunk.days)
        if chunk.off_header:
            self.off_header.add(tile)
        box = counts.boxes.get(tile, chunk.box)
        low, high = np.minimum(box, chunk.box), np.maximum(box, chunk.box)
        counts.boxes[tile] = np.concatenate([low[:2], high[2:]])
        for key, piece in chunk.pieces.items():
            if key in self.started:
                raise SecondPassError(Reason.WRONG_BOUNDS)
            if key in self.unwanted or (key not in self.waiting and not self._admit(key)):
                continue
            self.waiting[key].sizes[tile] += len(piece)
            self.store.add(key, piece)
            if tile in self.unwritten:
                self.unwritten[tile].add(key)

    def _admit(self, key: Key) -> bool:
        plan = self.plan
        box = plan.settings.lattice.box(key)
        turns = np.flatnonzero(touching(self.ordered_boxes, box, plan.settings.margins.reach))
        wanted = plan.wanted is None or bool(touching(plan.wanted, box).any())
        if plan.share is not None:
            # A block's results come from the task of its first tile; a tile needs all its blocks.
            near = plan.order[turns if plan.writer else turns[:1]].tolist()
            wanted = wanted and not plan.share.isdisjoint(near)
        if wanted:
            self.waiting[key] = _Waiting(turns[-1] if len(turns) else len(plan.order) - 1)
        else:
            self.unwanted.add(key)
        return wanted

    def _check_bounds(self, tile: int) -> None:
        plan, true = self.plan, self.counts.boxes[tile]
        has_odd_dates = len(campaigns(self.counts.days[tile])) > _MOST_FLIGHTS_IN_FILE
        if tile in self.off_header or has_odd_dates or exceeds_header(self.declared[tile], true):
            check_intact(plan.delivery.tiles[tile], self.run.stop_if_cancelled)
        skips_tiles = plan.wanted is not None or plan.share is not None
        if skips_tiles and exceeds_header(plan.boxes[tile], true):  # Theirs may be wrong too.
            raise SecondPassError(Reason.WRONG_BOUNDS)

    def _start_block(self, key: Key) -> None:
        sizes = self.waiting.pop(key).sizes
        main_tile = self.names[sizes.most_common(1)[0][0]]
        check_block(sizes.total(), self.plan.settings.lattice, main_tile)
        self.started.add(key)
        while self.running and (
            len(self.running) > 2 * self.run.threads
            or sum(points for _, _, points in self.running) + sizes.total() > _POINTS_AT_WORK
        ):
            self._finish_oldest()
        self.running.append((self.pool.submit(self._run_block, key, sizes), key, sizes.total()))

    def _run_block(self, key: Key, sizes: Counter[int]) -> None:
        """The stages and then the jobs, on one of the pool's threads."""
        plan, points = self.plan, joined(self.store.take(key), sizes.total())
        cleaned = stages.clean(key, points, sizes, plan.settings)
        if not cleaned.own.any():
            return
        block = stages.with_heights(cleaned, self.names) if plan.needs_heights else cleaned
        if block is Reason.NO_GROUND_CLASS and not plan.writer:  # A tile is written only once.
            self.counts.deferred.add(key)
        elif isinstance(block, Reason):
            raise SecondPassError(block)
        else:
            for job in plan.jobs:
                self.results.add(key, job.measure(block))
            self._count(block)

    def _count(self, block: CleanBlock) -> None:
        own_fates = block.fates[block.own]
        by_fate = np.bincount(own_fates[own_fates != USABLE], minlength=FATES)
        by_fate[USABLE] = len(own_fates) - by_fate.sum()
        self.counts.fates[block.key] = by_fate
        self.counts.z_kinds[block.key] = block.z_kind
        self.counts.screenings[block.key] = screening = block.screening
        if not screening.doubts.any():
            screening.doubts = np.zeros((0, 0), np.uint8)  # Most have none, and need no room.
        if isinstance(block, Block) and block.ground_was_found:
            self.counts.classified.add(block.key)

    def _finish_oldest(self) -> None:
        future, key, _ = self.running.popleft()
        self.run.result(future)
        self.run.advance(self.decoded / self.total)
        for blocks in self.unwritten.values():
            blocks.discard(key)

    def _write_finished_tiles(self) -> None:
        if self.plan.writer is None:
            return
        while self.running and self.running[0][0].done():
            self._finish_oldest()
        for tile in [tile for tile, blocks in self.unwritten.items() if not blocks]:
            del self.unwritten[tile]
            self.plan.writer.write(tile, self._records(tile), self.results.take_all(str(tile)))

    def _records(self, tile: int) -> Iterator[Array]:
        for records in self.store.take(tile):
            self.run.advance(self.decoded / self.total)
            yield records


def check_block(points: float, lattice: Lattice, tile: str) -> None:
    limits.POINTS_IN_BLOCK.check(points, f"A {lattice.side / TICKS:.0f} m square of {tile} holds")


def exceeds_header(declared: Array, true: Array) -> bool:
    beyond = np.concatenate([declared[:2] - true[:2], true[2:] - declared[2:]])
    return bool((beyond > HEADER_SLACK).any())

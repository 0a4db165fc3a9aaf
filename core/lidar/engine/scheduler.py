"""Reads the tiles in order, each once, and runs a block as soon as its last tile is in."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from ... import limits
from ...geo.arrays import Array, touching
from ...runtime.run import Run
from ...runtime.spill import SpillStore
from ..io.records import ALL_FIELDS, BASIC_FIELDS, check_intact, read_within
from ..points import BLOCK_METRES, FATES, GROUND, KEY_POINT, TICKS, USABLE, Key, Lattice, joined
from ..screening.flights import campaigns
from . import stages
from .block import Block, CleanBlock
from .outcomes import BlockOutcome, Outcome, TileOutcome
from .partition import Partition, partition
from .passplan import PassPlan, exceeds_header
from .plan import Reason, SecondPassError
from .results import MEMORY_BUDGET, BlockResults

_MOST_FLIGHTS_IN_FILE = 2  # More may be damage, and are worth a check.
_POINTS_PER_THREAD, _POINTS_AT_WORK = 6_000_000, 48_000_000


def schedule(
    plan: PassPlan, results: BlockResults, take: Callable[[Outcome], None], run: Run
) -> None:
    """`take` is called from several threads, and puts the blocks' results into `results`.

    Raises SecondPassError when the points contradict the plan.
    """
    budget = MEMORY_BUDGET * (3 if plan.writer else 1)  # Raw records wait there too.
    if plan.settings.lattice.side < 0.65 * BLOCK_METRES * TICKS:  # Most would go to disk anyway.
        budget //= 4
    with closing(SpillStore(budget)) as store, run.pool() as pool:
        _Scheduler(plan, results, take, run, store, pool).run_all()


@dataclass
class _Waiting:
    last_turn: int  # of the last tile that can reach the block
    sizes: Counter[int] = field(default_factory=Counter)  # points by tile, in their order


class _Scheduler:
    def __init__(
        self,
        plan: PassPlan,
        results: BlockResults,
        take: Callable[[Outcome], None],
        run: Run,
        store: SpillStore,
        pool: Executor,
    ) -> None:
        self.plan, self.results, self.run, self.store, self.pool = plan, results, run, store, pool
        self.take = take
        self.has_seen_points = bool(plan.done)
        self.names = [tile.name for tile in plan.delivery.tiles]
        self.z_units = plan.delivery.z_units()
        self.declared = plan.delivery.tick_boxes()
        self.off_header: set[int] = set()
        self.ordered_boxes = plan.boxes[plan.order]
        self.waiting: dict[Key, _Waiting] = {}
        self.unwanted = set(plan.done)
        self.started: set[Key] = set()
        self.running: deque[tuple[Future[None], Key, int]] = deque()
        self.unwritten: dict[int, set[Key]] = {}  # by tile: its blocks that have yet to finish
        self.total = max(sum(plan.delivery.tiles[tile].count for tile in plan.order), 1)
        self.decoded = 0

    def run_all(self) -> None:
        for turn, tile in enumerate(self.plan.order.tolist()):
            outcome = self._read_tile(tile)
            if tile not in self.plan.again:
                self._check_bounds(outcome)
                self.take(outcome)
            for key in sorted(key for key, w in self.waiting.items() if w.last_turn <= turn):
                self._start_block(key)
            self._write_finished_tiles()
        while self.running:
            self._finish_oldest()
        self._write_finished_tiles()

    def _read_tile(self, number: int) -> TileOutcome:
        """Decode it on this thread, while the pool partitions the chunks."""
        plan, settings = self.plan, self.plan.settings
        tile = plan.delivery.tiles[number]
        rewrites = plan.writer is not None and (plan.share is None or number in plan.share)
        fields = ALL_FIELDS if rewrites else BASIC_FIELDS
        if rewrites:
            self.unwritten[number] = set()
        units = (settings.units[0], self.z_units[number])
        chunks_at_work: deque[Future[Partition]] = deque()
        first_index, outcome = 0, TileOutcome(number)
        with closing(read_within(tile, fields, *plan.parts_to_read(number))) as chunks:
            for records in chunks:
                task = (records, first_index, tile, units, settings.lattice, settings.margins)
                chunks_at_work.append(self.pool.submit(partition, *task))
                if rewrites:
                    self.store.add(number, records)
                first_index += len(records)
                self.decoded += len(records)
                self.run.advance(self.decoded / self.total)
                while len(chunks_at_work) > 3 or (chunks_at_work and chunks_at_work[0].done()):
                    self._take_chunk(outcome, self.run.result(chunks_at_work.popleft()))
        while chunks_at_work:
            self._take_chunk(outcome, self.run.result(chunks_at_work.popleft()))
        self.decoded += tile.count - first_index
        return outcome

    def _take_chunk(self, outcome: TileOutcome, chunk: Partition) -> None:
        tile, settings = outcome.number, self.plan.settings
        if not self.has_seen_points and not chunk.classes[[GROUND, KEY_POINT]].any():
            if settings.heights == "ground" and not settings.can_find_ground:
                raise SecondPassError(Reason.NO_GROUND_CLASS)  # Most blocks will lack it too.
        self.has_seen_points = True
        outcome.add(chunk)
        if chunk.off_header:
            self.off_header.add(tile)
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
        wanted = plan.wants(key)
        if plan.share is not None:
            # A block's results come from the task of its first tile; a tile needs all its blocks.
            near = plan.order[turns if plan.writer else turns[:1]].tolist()
            wanted = wanted and not plan.share.isdisjoint(near)
        if wanted:
            self.waiting[key] = _Waiting(turns[-1] if len(turns) else len(plan.order) - 1)
        else:
            self.unwanted.add(key)
        return wanted

    def _check_bounds(self, outcome: TileOutcome) -> None:
        plan, tile, true = self.plan, outcome.number, outcome.box
        has_odd_dates = len(campaigns(outcome.days)) > _MOST_FLIGHTS_IN_FILE
        if tile in self.off_header or has_odd_dates or exceeds_header(self.declared[tile], true):
            check_intact(plan.delivery.tiles[tile], self.run.stop_if_cancelled)
        if plan.skips_tiles and exceeds_header(plan.boxes[tile], true):  # Theirs may be wrong too.
            raise SecondPassError(Reason.WRONG_BOUNDS)

    def _start_block(self, key: Key) -> None:
        sizes = self.waiting.pop(key).sizes
        main_tile = self.names[sizes.most_common(1)[0][0]]
        check_block(sizes.total(), self.plan.settings.lattice, main_tile)
        self.started.add(key)
        while self.running and (
            len(self.running) > 2 * self.run.threads
            or sum(points for _, _, points in self.running) + sizes.total()
            > min(_POINTS_PER_THREAD * max(self.run.threads, 2), _POINTS_AT_WORK)
        ):
            self._finish_oldest()
        self.running.append((self.pool.submit(self._run_block, key, sizes), key, sizes.total()))

    def _run_block(self, key: Key, sizes: Counter[int]) -> None:
        """The stages and then the jobs, on one of the pool's threads."""
        plan, points = self.plan, joined(self.store.take(key), sizes.total())
        cleaned = stages.clean(key, points, sizes, plan.settings)
        if not cleaned.own.any():
            self.take(BlockOutcome(key))
            return
        block = stages.with_heights(cleaned, self.names) if plan.needs_heights else cleaned
        if block is Reason.NO_GROUND_CLASS and not plan.writer:  # A tile is written only once.
            self.take(BlockOutcome(key, is_deferred=True))
        elif isinstance(block, Reason):
            raise SecondPassError(block)
        else:
            self.take(_outcome_of(block, [job.measure(block) for job in plan.jobs]))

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


def _outcome_of(block: CleanBlock, results: list[dict[str, Array]]) -> BlockOutcome:
    own_fates, screening = block.fates[block.own], block.screening
    by_fate = np.bincount(own_fates[own_fates != USABLE], minlength=FATES)
    by_fate[USABLE] = len(own_fates) - by_fate.sum()
    if not screening.doubts.any():
        screening.doubts = np.zeros((0, 0), np.uint8)  # Most have none, and need no room.
    is_classified = isinstance(block, Block) and block.ground_was_found
    return BlockOutcome(block.key, False, screening, by_fate, block.z_kind, is_classified, results)

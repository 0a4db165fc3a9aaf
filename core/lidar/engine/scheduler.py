"""One pass over the tiles: each is decoded once, and a block runs when its last tile is in."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ... import limits
from ...geo.arrays import Array, touching
from ...runtime.run import Run
from ...runtime.spill import SpillStore
from ..delivery import Delivery
from ..io.records import ALL_FIELDS, BASIC_FIELDS, TIMED_FIELDS, check_intact, read_records
from ..points import GROUND, NO_TERRAIN, TICKS, USABLE, Key, Lattice, joined
from .block import Block, PassSettings, RestartError
from .partition import Margins, Partition, partition

MEMORY_BUDGET = 256 * 2**20
HEADER_SLACK = TICKS  # bounds are often rounded
_POINTS_AT_WORK = 12_000_000


class Job(Protocol):
    """Work on blocks. It must be picklable, to run on a cluster."""

    def measure(self, block: Block) -> dict[str, Array]:
        """Named results of one block."""


class Rewriter(Protocol):
    def write(self, tile: int, records: Iterator[Array], results: Iterator[Array]) -> None:
        """Write a tile anew, from its raw records and the results named by its number."""


@dataclass(frozen=True)
class PassPlan:
    delivery: Delivery
    settings: PassSettings
    jobs: tuple[Job, ...]
    boxes: Array  # each tile's bounds, in ticks
    order: Array  # the tiles to read
    reach: Array | None = None  # if given, only blocks that touch these boxes are wanted
    share: frozenset[int] | None = None  # on a cluster: the tiles that this task answers for
    rewriter: Rewriter | None = None


@dataclass
class PassCounts:
    """What a pass saw, by block and by tile."""

    fates: dict[Key, Array] = field(default_factory=dict)
    z_kinds: dict[Key, int] = field(default_factory=dict)
    classified: set[Key] = field(default_factory=set)
    deferred: set[Key] = field(default_factory=set)  # until they are read with wider margins
    classes: dict[int, Array] = field(default_factory=dict)
    impossible: dict[int, int] = field(default_factory=dict)
    boxes: dict[int, Array] = field(default_factory=dict)

    def update(self, other: "PassCounts") -> None:
        for name, seen in vars(other).items():
            getattr(self, name).update(seen)


class BlockResults:
    """The jobs' results by name and block, on disk if they outgrow memory."""

    def __init__(self) -> None:
        self._store = SpillStore(MEMORY_BUDGET // 2)
        self.blocks: dict[str, set[Key]] = {}

    def add(self, key: Key, results: dict[str, Array]) -> None:
        for name, array in results.items():
            self._store.add((name, key), array)
            self.blocks.setdefault(name, set()).add(key)

    def keys_of(self, name: str) -> list[Key]:
        return sorted(self.blocks.get(name, ()))

    def take(self, name: str, key: Key) -> Array:
        (array,) = self._store.take((name, key))
        return array

    def take_all(self, name: str) -> Iterator[Array]:
        return (self.take(name, key) for key in self.keys_of(name))

    def close(self) -> None:
        self._store.close()


@dataclass
class _Waiting:
    last_turn: int
    sizes: Counter[int] = field(default_factory=Counter)  # points by tile, in their order


def schedule(plan: PassPlan, results: BlockResults, run: Run) -> PassCounts:
    budget = MEMORY_BUDGET * (3 if plan.rewriter else 1)  # Raw records wait there too.
    with closing(SpillStore(budget)) as store, run.pool() as pool:
        return _Scheduler(plan, results, run, store, pool).go()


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
        self.released: set[Key] = set()
        self.running: deque[tuple[Future[None], Key, int]] = deque()
        self.unwritten: dict[int, set[Key]] = {}  # by tile: its blocks that have yet to finish
        self.total = sum(plan.delivery.tiles[tile].count for tile in plan.order)
        self.decoded = 0

    def go(self) -> PassCounts:
        for turn, tile in enumerate(self.plan.order.tolist()):
            self._read(tile)
            for key in sorted(key for key, w in self.waiting.items() if w.last_turn <= turn):
                self._release(key)
            self._write_finished_tiles()
        while self.running:
            self._finish_oldest()
        self._write_finished_tiles()
        return self.counts

    def _read(self, number: int) -> None:
        plan, settings = self.plan, self.plan.settings
        tile = plan.delivery.tiles[number]
        rewrites = plan.rewriter is not None and (plan.share is None or number in plan.share)
        # Times are needed only to tell duplicates, and so only where tiles can overlap.
        overlapped = touching(self.ordered_boxes, plan.boxes[number], HEADER_SLACK).sum() > 1
        fields = ALL_FIELDS if rewrites else TIMED_FIELDS if overlapped else BASIC_FIELDS
        if rewrites:
            self.unwritten[number] = set()
        units = (settings.units[0], self.z_units[number])
        partitioning: deque[Future[Partition]] = deque()
        first_index = 0
        with closing(read_records(tile, fields)) as chunks:
            for records in chunks:
                task = (records, first_index, tile, units, settings.lattice, settings.margins)
                partitioning.append(self.pool.submit(partition, *task))
                if rewrites:
                    self.store.add(number, records)
                first_index += len(records)
                self.decoded += len(records)
                self.run.advance(self.decoded / self.total)
                while len(partitioning) > 3 or (partitioning and partitioning[0].done()):
                    self._deal(number, self.run.result(partitioning.popleft()))
        while partitioning:
            self._deal(number, self.run.result(partitioning.popleft()))
        if number in self.off_header or exceeds_header(
            self.declared[number], self.counts.boxes[number]
        ):
            check_intact(tile, self.run.stop_if_cancelled)
        if exceeds_header(plan.boxes[number], self.counts.boxes[number]):
            if plan.reach is not None or plan.share is not None:  # Tiles left unread may lie too.
                raise RestartError({"boxes": None})

    def _deal(self, tile: int, parts: Partition) -> None:
        counts, settings = self.counts, self.plan.settings
        if not counts.classes and not parts.classes[GROUND] and settings.heights == "ground":
            if not settings.wide:  # The ground will most likely have to be found: start over now.
                raise RestartError({"wide": True})
        counts.classes[tile] = counts.classes.get(tile, 0) + parts.classes
        counts.impossible[tile] = counts.impossible.get(tile, 0) + parts.impossible
        if parts.off_header:
            self.off_header.add(tile)
        box = counts.boxes.get(tile, parts.box)
        low, high = np.minimum(box, parts.box), np.maximum(box, parts.box)
        counts.boxes[tile] = np.concatenate([low[:2], high[2:]])
        for key, piece in parts.pieces.items():
            if key in self.released:
                raise RestartError({"boxes": None})
            if key in self.unwanted or (key not in self.waiting and not self._admit(key)):
                continue
            self.waiting[key].sizes[tile] += len(piece)
            self.store.add(key, piece)
            if tile in self.unwritten:
                self.unwritten[tile].add(key)

    def _admit(self, key: Key) -> bool:
        plan = self.plan
        box = plan.settings.lattice.box(key)
        turns = np.flatnonzero(touching(self.ordered_boxes, box, reach_of(plan.settings.margins)))
        wanted = plan.reach is None or bool(touching(plan.reach, box).any())
        if plan.share is not None:
            # A block's results come from the task of its first tile; a tile needs all its blocks.
            near = plan.order[turns if plan.rewriter else turns[:1]].tolist()
            wanted = wanted and not plan.share.isdisjoint(near)
        if wanted:
            self.waiting[key] = _Waiting(turns[-1] if len(turns) else len(plan.order) - 1)
        else:
            self.unwanted.add(key)
        return wanted

    def _release(self, key: Key) -> None:
        sizes = self.waiting.pop(key).sizes
        check_block(
            sizes.total(), self.plan.settings.lattice, self.names[sizes.most_common(1)[0][0]]
        )
        self.released.add(key)
        while self.running and (
            len(self.running) > 2 * self.run.threads
            or sum(points for _, _, points in self.running) + sizes.total() > _POINTS_AT_WORK
        ):
            self._finish_oldest()
        self.running.append((self.pool.submit(self._work, key, sizes), key, sizes.total()))

    def _work(self, key: Key, sizes: Counter[int]) -> None:
        points = joined(self.store.take(key), sizes.total())
        block = Block(key, points, sizes, self.plan.settings, self.names)
        if not block.own.any():
            return
        try:
            measured = [job.measure(block) for job in self.plan.jobs]
        except RestartError as restart:
            if self.plan.rewriter or "wide" not in restart.changes:
                raise
            self.counts.deferred.add(key)
            return
        for results in measured:
            self.results.add(key, results)
        own_fates = block.fates[block.own]
        counts = np.bincount(own_fates[own_fates != USABLE], minlength=NO_TERRAIN + 1)
        counts[USABLE] = len(own_fates) - counts.sum()
        self.counts.fates[key] = counts
        self.counts.z_kinds[key] = block.z_kinds
        if block.classified:
            self.counts.classified.add(key)

    def _finish_oldest(self) -> None:
        future, key, _ = self.running.popleft()
        self.run.result(future)
        self.run.advance(self.decoded / self.total)
        for blocks in self.unwritten.values():
            blocks.discard(key)

    def _write_finished_tiles(self) -> None:
        if self.plan.rewriter is None:
            return
        while self.running and self.running[0][0].done():
            self._finish_oldest()
        for tile in [tile for tile, blocks in self.unwritten.items() if not blocks]:
            del self.unwritten[tile]
            self.plan.rewriter.write(tile, self._records(tile), self.results.take_all(str(tile)))

    def _records(self, tile: int) -> Iterator[Array]:
        for records in self.store.take(tile):
            self.run.advance(self.decoded / self.total)
            yield records


def check_block(points: float, lattice: Lattice, tile: str) -> None:
    limits.POINTS_IN_BLOCK.check(points, f"A {lattice.side / TICKS:.0f} m square of {tile} holds")


def reach_of(margins: Margins) -> int:
    """How far from a block a tile's declared bounds can be, and still matter to it."""
    return max(margins.points, margins.ground) + HEADER_SLACK + 1


def exceeds_header(declared: Array, true: Array) -> bool:
    beyond = np.concatenate([declared[:2] - true[:2], true[2:] - declared[2:]])
    return bool((beyond > HEADER_SLACK).any())

"""What a pass leaves behind: the jobs' results, and its own counts of the points."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...geo.arrays import Array
from ...runtime.spill import SpillStore
from ..points import Key
from .block import Screening
from .outcomes import BlockOutcome, Outcome, TileOutcome

MEMORY_BUDGET = 256 * 2**20  # bytes of arrays that wait their turn; more go to disk


class BlockResults:
    """The jobs' results by name and block, on disk if they outgrow memory."""

    def __init__(self) -> None:
        self._store = SpillStore(MEMORY_BUDGET // 2)
        self.blocks: dict[str, set[Key]] = {}

    def add(self, block: BlockOutcome) -> None:
        for name, array in (named for results in block.results for named in results.items()):
            self._store.add((name, block.key), array)
            self.blocks.setdefault(name, set()).add(block.key)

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
class PassCounts:
    # By block
    fates: dict[Key, Array] = field(default_factory=dict)  # its own points, by fate
    z_kinds: dict[Key, int] = field(default_factory=dict)
    classified: set[Key] = field(default_factory=set)  # where the ground had to be found
    deferred: set[Key] = field(default_factory=set)  # until they are read with wider margins
    screenings: dict[Key, Screening] = field(default_factory=dict)
    # By tile
    days: dict[int, Counter[int]] = field(default_factory=dict)  # points by day
    classes: dict[int, Array] = field(default_factory=dict)  # points by class
    impossible: dict[int, int] = field(default_factory=dict)  # points at no place on Earth
    boxes: dict[int, Array] = field(default_factory=dict)  # true bounds, in ticks

    def add(self, outcome: Outcome) -> None:
        if isinstance(outcome, TileOutcome):
            tile = outcome.number
            self.days[tile], self.classes[tile] = outcome.days, outcome.classes
            self.impossible[tile], self.boxes[tile] = outcome.impossible, outcome.box
        elif outcome.is_deferred:
            self.deferred.add(outcome.key)
        elif outcome.screening:
            key = outcome.key
            self.fates[key], self.z_kinds[key] = outcome.fates, outcome.z_kind
            self.screenings[key] = outcome.screening
            self.classified.update([key] * outcome.is_classified)

    def put_in_order(self) -> None:
        """So that no message depends on which part came first, or from the cache."""
        for name, seen in vars(self).items():
            if isinstance(seen, dict):
                setattr(self, name, {key: seen[key] for key in sorted(seen)})

"""What a pass leaves behind: the jobs' results, and its own counts of the points."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...geo.arrays import Array
from ...runtime.spill import SpillStore
from ..points import Key
from .block import Screening

MEMORY_BUDGET = 256 * 2**20  # bytes of arrays that wait their turn; more go to disk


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

    def update(self, other: "PassCounts") -> None:
        for name, seen in vars(other).items():
            getattr(self, name).update(seen)

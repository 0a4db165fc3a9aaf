"""Arrays that wait for their turn, in memory up to a budget and on disk beyond it."""

import io
import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from ..geo.arrays import Array
from .folders import ScratchFolder


@dataclass
class _Pile:
    entries: deque[Array | None] = field(default_factory=deque)  # None: the next one in the file
    file: Path | None = None


class SpillStore:
    """Piles of arrays by key. Each pile keeps its order and is taken once.

    >>> store = SpillStore(budget=8)
    >>> store.add("a", np.array([1.0])); store.add("a", np.array([2.0]))
    >>> np.concatenate(list(store.take("a"))).tolist()
    [1.0, 2.0]
    >>> store.close()
    """

    def __init__(self, budget: int) -> None:
        self._free = budget
        self._piles: defaultdict[Hashable, _Pile] = defaultdict(_Pile)
        self._folder: ScratchFolder | None = None
        self._numbers = count()
        self._lock = threading.Lock()

    def add(self, key: Hashable, array: Array) -> None:
        with self._lock:
            pile = self._piles[key]
            if array.nbytes <= self._free:
                self._free -= array.nbytes
                pile.entries.append(array)
                return
            self._folder = self._folder or ScratchFolder()
            pile.file = pile.file or self._folder.path / str(next(self._numbers))
            try:
                with pile.file.open("ab") as file:
                    np.save(file, array, allow_pickle=False)
            except OSError as error:
                self._folder.refuse_if_full(error)
                raise
            pile.entries.append(None)

    def take(self, key: Hashable) -> Iterator[Array]:
        """The pile's arrays one by one, so that a pile may be larger than memory."""
        with self._lock:
            pile = self._piles.pop(key, _Pile())
            self._free += sum(entry.nbytes for entry in pile.entries if entry is not None)
        with pile.file.open("rb") if pile.file else io.BytesIO() as file:
            while pile.entries:
                entry = pile.entries.popleft()
                yield np.load(file) if entry is None else entry
        if pile.file:
            pile.file.unlink()

    def close(self) -> None:
        self._piles.clear()
        if self._folder:
            self._folder.remove()

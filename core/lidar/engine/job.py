"""What the engine asks of the work that runs on its blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

from ...geo.arrays import Array
from ..terrain.filters import FILTER_MARGIN
from .block import CleanBlock

MAX_MARGIN = FILTER_MARGIN  # The kernels' working arrays have room for no more.

Box = tuple[int, int, int, int]
BlockKind = TypeVar("BlockKind", bound=CleanBlock)


class Job(ABC, Generic[BlockKind]):
    """Work on one block at a time. It must be picklable, to run on Dask."""

    # How far beyond a block the job needs points, and their heights, in ticks
    margin: int = 0
    # If not, it gets a CleanBlock rather than a Block, and no terrain is made for it.
    needs_heights: bool = True
    # Where it needs results, as boxes in ticks; None for everywhere. Other tiles are not read.
    boxes: Array | None = None

    def cache_key(self, box: Box) -> str | None:
        """All of the job on which its results in this block depend.

        It is empty if there are no results, and None if they are not to be cached.
        """
        return None

    @abstractmethod
    def measure(self, block: BlockKind) -> dict[str, Array]:
        """Named results of one block. The block is shared with other jobs: change nothing."""


class TileWriter(Protocol):
    def write(self, tile: int, records: Iterator[Array], results: Iterator[Array]) -> None:
        """Write a tile anew, from its raw records and the results named by its number."""

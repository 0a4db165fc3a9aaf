"""Where a tile's bytes come from."""

from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import Protocol, runtime_checkable

from ...runtime.cache import file_stamp


@runtime_checkable
class TileSource(Protocol):
    """One LAS or LAZ file. It must be picklable, and its `str` names it in messages."""

    @property
    def name(self) -> str:
        """The file's name, without its folder."""

    def size(self) -> int:
        """In bytes."""

    def open(self) -> BufferedIOBase:
        """A new reader that can seek. Each caller closes its own."""

    def stamp(self) -> str | None:
        """A text that changes whenever the bytes do. Without one, nothing is cached."""


@dataclass(frozen=True)
class LocalFile:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    def size(self) -> int:
        return self.path.stat().st_size

    def open(self) -> BufferedIOBase:
        return self.path.open("rb")

    def stamp(self) -> str:
        return file_stamp(self.path)

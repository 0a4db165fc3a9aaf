"""Folders of our own: temporary ones, and the user's cache."""

import os
import secrets
import shutil
import tempfile
import threading
import weakref
from pathlib import Path
from types import TracebackType
from typing import Protocol

from ..errors import Cancelled, StandwiseError

_FULL_BYTES = 2**20


class Reader(Protocol):
    def close_if_within(self, folder: Path) -> None: ...


_readers: "weakref.WeakSet[Reader]" = weakref.WeakSet()
_readers_lock = threading.RLock()


def register_reader(reader: Reader) -> None:
    with _readers_lock:
        _readers.add(reader)


def close_files_in(folder: Path) -> None:
    """Windows neither moves nor deletes an open file, and a traceback keeps its readers alive."""
    with _readers_lock:
        readers = list(_readers)
    for reader in readers:
        reader.close_if_within(folder)


def remove_folder(folder: Path) -> None:
    close_files_in(folder)
    shutil.rmtree(folder, ignore_errors=True)


def new_folder(parent: Path, prefix: str) -> Path:
    """With its parent's usual permissions.

    On Windows, tempfile's folders shut colleagues out, and it retries a refusal for hours.
    """
    folder = parent / f"{prefix}{secrets.token_hex(4)}"
    folder.mkdir()
    return folder


def user_cache() -> Path:
    base = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache") / "standwise"


def is_full(folder: Path, failure: BaseException | None = None) -> bool:
    """Drivers have many words for it, few are plain, and some say nothing at all."""
    if failure and (isinstance(failure, Cancelled) or not isinstance(failure, Exception)):
        return False
    return folder.exists() and shutil.disk_usage(folder).free < (_FULL_BYTES if failure else 1)


class ScratchFolder:
    """A temporary folder. It lasts while anything refers to it, or to the end of a `with`."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="standwise-"))
        self.remove = weakref.finalize(self, remove_folder, self.path)

    def __enter__(self) -> Path:
        return self.path

    def __exit__(
        self,
        _kind: type[BaseException] | None,
        failure: BaseException | None,
        _trace: TracebackType | None,
    ) -> None:
        try:
            self.refuse_if_full(failure)
        finally:
            self.remove()

    def refuse_if_full(self, failure: BaseException | None) -> None:
        if failure is not None and is_full(self.path, failure):
            raise StandwiseError(
                f"The disk of the temporary folder {self.path.parent} is full, and nothing was "
                "written. Make room there, or set the environment variable TMPDIR to a folder on "
                "a larger disk and start again."
            ) from failure

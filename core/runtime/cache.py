"""Arrays that outlive a run, in the user's cache folder.

An entry is one file, which appears whole under its key, so runs can share the folder without locks.
Whatever goes wrong with an entry only means that it is made again.
"""

import hashlib
import io
import os
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from .folders import user_cache

_GIGABYTES = 5.0
_LEFT_FREE = 2 * 10**9  # bytes of the disk, for results and temporary files
_ENDING = ".standwise-entry"
_DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("STANDWISE_CACHE_FOLDER") or user_cache() / "lidar")


def cache_budget() -> int:
    """In bytes."""
    text = os.environ.get("STANDWISE_CACHE_GB") or _GIGABYTES
    try:
        return int(float(text) * 10**9)
    except (ValueError, OverflowError):
        raise StandwiseError(f"STANDWISE_CACHE_GB is '{text}'. It must be a number.") from None


def key_of(*parts: object) -> str:
    """Of arrays, and of values whose repr tells all about them."""
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(
            repr((part.dtype.str, part.shape) if isinstance(part, np.ndarray) else part).encode()
        )
        digest.update(np.asarray(part).tobytes() if is_array else b"\0")
    return digest.hexdigest()[:40]


@cache
def code_version() -> str:
    """Changes with any source file of core, and with the libraries that compute."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest, versions = hashlib.sha256(b"".join(sources)).hexdigest(), []
    for library in ("numpy", "scipy", "numba", "lazrs"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(metadata.version(library))
    return key_of(digest, versions)


def file_stamp(path: Path) -> str:
    """Its ends are read too, because some disks keep times only to two seconds."""
    with path.open("rb") as file:
        about, first = os.fstat(file.fileno()), file.read(4096)
        file.seek(max(about.st_size - 4096, 0))
        ends = np.frombuffer(first + file.read(), np.uint8)
    return key_of(str(path.absolute()), about.st_size, about.st_mtime_ns, about.st_ctime_ns, ends)


class Cache:
    def __init__(self) -> None:
        self._folder, self._budget = cache_folder(), cache_budget()
        self._untrimmed = 0  # bytes
        self._lock = threading.Lock()

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}{_ENDING}"

    def get(self, key: str) -> dict[str, Array] | None:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        if content[:_DIGEST_BYTES] != _digest(key, content[_DIGEST_BYTES:]):
            return None
        with suppress(OSError):
            os.utime(self._path(key))  # The entries that were used last are the last to go.
        file = io.BytesIO(content)
        file.seek(_DIGEST_BYTES)
        return {name: np.load(file) for name in np.load(file).tolist()}

    def put(self, key: str, arrays: Mapping[str, Array]) -> None:
        content = io.BytesIO()
        for array in (np.array(list(arrays), str), *arrays.values()):
            np.save(content, array, allow_pickle=False)
        unfinished = self._path(f"{key}-{secrets.token_hex(4)}")
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            if content.tell() > self._budget or shutil.disk_usage(self._folder).free < _LEFT_FREE:
                return
            unfinished.write_bytes(_digest(key, content.getvalue()) + content.getvalue())
            unfinished.replace(self._path(key))
        except OSError:
            _remove(unfinished)
        with self._lock:
            self._untrimmed += content.tell()
        if self._untrimmed > self._budget / 20:
            self.trim()

    def trim(self) -> None:
        with self._lock:
            written, self._untrimmed = self._untrimmed, 0
        if written:
            _keep_at_most(self._folder, self._budget)


def empty_cache() -> int:
    """Returns the bytes that were freed."""
    return _keep_at_most(cache_folder(), -1)


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _entries(folder: Path) -> Iterator[tuple[float, int, str]]:
    """Only our own files, because the user may have chosen the folder."""
    with suppress(OSError), os.scandir(folder) as files:
        for file in files:
            with suppress(OSError):
                if file.name.endswith(_ENDING):
                    yield file.stat().st_mtime, file.stat().st_size, file.path


def _keep_at_most(folder: Path, budget: int) -> int:
    total = freed = 0
    for _, size, path in sorted(_entries(folder), reverse=True):
        total += size
        freed += size if total > budget and _remove(Path(path)) else 0
    return freed


def _remove(path: Path) -> bool:
    try:
        path.unlink()
    except OSError:
        return False
    return True

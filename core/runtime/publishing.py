"""Puts finished files in their places: all of them, or none."""

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from ..basics.filenames import DATABASE_ENDINGS
from ..errors import StandwiseError
from .folders import new_folder, remove_folder

# Left by programs that had the earlier file open. They would describe, or corrupt, the new one.
_STALE_ENDINGS = (".aux.xml", ".ovr", "-wal", "-shm")
_SHAPEFILE_SUFFIXES = (".shx", ".dbf", ".cpg", ".prj", ".qix", ".sbn", ".sbx")
_PAUSES = (0.1, 0.3, 1.0)


def _files_of(target: Path) -> list[Path]:
    """Those that a new file of this name replaces or outdates."""
    paths = [target, *(target.with_name(target.name + ending) for ending in _STALE_ENDINGS)]
    if target.suffix.lower() == ".shp":
        paths += [target.with_suffix(suffix) for suffix in _SHAPEFILE_SUFFIXES]
    return [path for path in paths if os.path.lexists(path)]


def takes_layers(target: Path) -> bool:
    """Whether it is an existing database, which is written into and never replaced."""
    if target.suffix.lower() not in DATABASE_ENDINGS or not target.is_file():
        return False
    from ..geo.databases import is_database

    return is_database(target)


def _cannot_replace(path: Path, error: OSError) -> StandwiseError:
    return StandwiseError(
        f"Cannot replace {path}, which is open in a program or is read-only ({error.strerror}). "
        "Close it, or remove its layer from QGIS, or choose another name. Nothing was written."
    )


def require_replaceable(target: Path) -> None:
    if takes_layers(target):
        from ..geo.databases import require_writable

        require_writable(target)
        return
    for path in _files_of(target):
        if not path.is_file():
            raise StandwiseError(f"{path} is a folder or a device. Give the output a file name.")
        try:
            path.open("r+b").close()
            path.rename(path)  # Windows refuses even this while any program has the file open.
        except OSError as error:
            raise _cannot_replace(path, error) from error


def _move(source: Path, target: Path) -> None:
    """Virus scanners and indexers hold new files for a moment."""
    for pause in _PAUSES:
        try:
            source.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    source.replace(target)


class _Swaps:
    """Replaces files, and keeps the earlier ones aside until all are in place."""

    def __init__(self) -> None:
        self._done: list[tuple[Path, Path]] = []
        self._aside: dict[Path, Path] = {}

    def put(self, moves: Mapping[Path, Path]) -> None:
        earlier = dict.fromkeys(path for target in moves.values() for path in _files_of(target))
        try:
            for path in earlier:
                if path.parent not in self._aside:
                    self._aside[path.parent] = new_folder(path.parent, ".standwise-earlier-")
                self._move(path, self._aside[path.parent] / path.name)
            for source, path in moves.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._move(source, path)
        except OSError as error:
            raise _cannot_replace(path, error) from error

    def _move(self, source: Path, target: Path) -> None:
        _move(source, target)
        self._done.append((source, target))

    def __enter__(self) -> "_Swaps":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_failure: object) -> None:
        try:
            for source, target in reversed(self._done if kind else []):
                _move(target, source)
        except OSError as error:
            raise StandwiseError(
                f"Writing failed, and the earlier files could not be put back ({error.strerror}). "
                f"They are in {', '.join(map(str, self._aside.values()))}."
            ) from error
        for folder in self._aside.values():
            remove_folder(folder)


def publish(moves: Mapping[Path, Path]) -> None:
    """`moves` leads from each finished file to its target."""
    for target in moves.values():
        require_replaceable(target)
    merged = {source: target for source, target in moves.items() if takes_layers(target)}
    with _Swaps() as swaps, ExitStack() as transactions:
        for source, target in merged.items():
            from ..geo.databases import layers_replaced

            transactions.enter_context(layers_replaced(target, source))
        swaps.put({source: target for source, target in moves.items() if source not in merged})

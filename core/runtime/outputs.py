"""Outputs that appear whole and together, or not at all."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from ..errors import Cancelled, StandwiseError

# Left by programs that had the earlier file open. They would describe, or corrupt, the new one.
_STALE_ENDINGS = (".aux.xml", ".ovr", "-wal", "-shm")
_STALE_SHAPEFILE_SUFFIXES = (".qix", ".sbn", ".sbx", ".prj")
_FULL_BYTES = 2**20


class Outputs:
    """Files are written in hidden folders beside their targets, and renamed on success."""

    def __init__(self) -> None:
        self._staging: dict[Path, Path] = {}
        self._created: list[Path] = []
        self._targets: set[Path] = set()

    def folder(self, target: str | Path) -> Path:
        """Where to write the files of an output folder. Its other files are kept."""
        target = Path(target).absolute()
        if target not in self._staging:
            try:
                self._created += [path for path in (target, *target.parents) if not path.exists()]
                target.mkdir(parents=True, exist_ok=True)
                self._staging[target] = Path(tempfile.mkdtemp(prefix=".standwise-", dir=target))
            except OSError as error:
                raise StandwiseError(f"Cannot write in {target}: {error.strerror}.") from error
        return self._staging[target]

    def file(self, target: str | Path) -> Path:
        """Where to write the file that will become `target`."""
        target = Path(target).resolve()
        if target.is_dir():
            raise StandwiseError(f"{target} is a folder. Give the output a file name.")
        if target in self._targets:
            raise StandwiseError(f"Two outputs are both named {target}. Rename one.")
        self._targets.add(target)
        return self.folder(target.parent) / target.name

    def _publish(self) -> None:
        for folder, staging in self._staging.items():
            files = sorted(path for path in staging.rglob("*") if path.is_file())
            moves = {path: folder / path.relative_to(staging) for path in files}
            for target in moves.values():
                stale = [target.with_name(target.name + ending) for ending in _STALE_ENDINGS]
                if target.suffix.lower() == ".shp":
                    stale += [target.with_suffix(suffix) for suffix in _STALE_SHAPEFILE_SUFFIXES]
                for path in stale:
                    path.unlink(missing_ok=True)
            for source, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)

    def _refuse_full_disk(self, failure: object = None) -> None:
        """Drivers have many words for it, few are plain, and some say nothing at all."""
        for folder in self._staging:
            if folder.exists() and shutil.disk_usage(folder).free < (_FULL_BYTES if failure else 1):
                raise StandwiseError(
                    f"The disk of {folder} is full, and nothing was written. Make room, or write "
                    f"elsewhere.{f' ({failure})' if failure else ''}"
                )

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, failure: object, _trace: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                self._refuse_full_disk()
                self._publish()
            elif issubclass(kind, Exception) and kind is not Cancelled:
                self._refuse_full_disk(failure)
        except OSError as error:
            raise StandwiseError(
                f"Cannot replace {error.filename2 or error.filename}: {error.strerror}. "
                "If it is open in QGIS or another program, close it."
            ) from error
        finally:
            self.discard()

    def discard(self) -> None:
        """Remove whatever has not been published."""
        for staging in self._staging.values():
            shutil.rmtree(staging, ignore_errors=True)
        for folder in sorted(self._created, reverse=True):
            with suppress(OSError):  # It holds results, or is gone already.
                folder.rmdir()


def refuse_to_replace(parameter: str, targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Stop if an output is one of the inputs, under whatever name."""

    def identity(path: Path) -> tuple[int, int]:
        return path.stat().st_dev, path.stat().st_ino

    # A shapefile's two main files are both layers, and writing one spoils the other.
    endings = (".shp", ".dbf", ".SHP", ".DBF")
    twins = [t.with_suffix(ending) for t in targets if t.suffix in endings for ending in endings]
    existing = [target for target in (*targets, *twins) if target.exists()]
    taken = {identity(path) for path in inputs if existing and path.exists()}
    for target in existing:
        if identity(target) in taken:
            raise StandwiseError(
                f"{parameter} would replace the input {target}. Choose another name."
            )

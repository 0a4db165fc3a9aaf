"""Outputs that appear whole and together, or not at all."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType

from ..basics.filenames import DATABASE_ENDINGS
from ..errors import StandwiseError
from .folders import close_files_in, is_full, new_folder, remove_folder
from .publishing import publish, require_replaceable


class Outputs:
    """Files are written in hidden folders beside their targets, and published on success."""

    def __init__(self) -> None:
        self._staging: dict[Path, Path] = {}
        self._created: list[Path] = []
        self._claimed: set[tuple[str, str]] = set()

    def folder(self, target: str | Path) -> Path:
        """Where to write the files of an output folder. Its other files are kept."""
        target = Path(target).absolute()
        if target not in self._staging:
            try:
                self._created += [path for path in (target, *target.parents) if not path.exists()]
                target.mkdir(parents=True, exist_ok=True)
                self._staging[target] = new_folder(target, ".standwise-")
            except OSError as error:
                raise StandwiseError(f"Cannot write in {target}: {error.strerror}.") from error
        return self._staging[target]

    def file(self, target: str | Path, layer: str = "") -> Path:
        """Where to write the file that will become `target`, or that `layer` of a database."""
        target = Path(target).resolve()
        if target.suffix.lower() in DATABASE_ENDINGS and not layer:
            raise StandwiseError(f"{target} can hold only tables. Give this output another ending.")
        self._claim(target, layer)
        staged = self.folder(target.parent) / target.name
        require_replaceable(target)
        return staged

    def _claim(self, target: Path, layer: str) -> None:
        """Windows and macOS ignore letter case, and a shapefile owns the .dbf of its name."""
        owner = target.with_suffix(".shp") if target.suffix.lower() == ".dbf" else target
        key = str(owner).casefold(), layer.casefold()
        if key in self._claimed and layer:
            raise StandwiseError(
                f"Two outputs are both named {layer} in {target}. Give one a layer of its own, by "
                "ending its path in |layername=NAME."
            )
        if key in self._claimed:
            raise StandwiseError(f"Two outputs are both named {target}. Rename one.")
        self._claimed.add(key)

    def _publish(self) -> None:
        moves: dict[Path, Path] = {}
        for folder, staging in self._staging.items():
            close_files_in(staging)
            files = sorted(path for path in staging.rglob("*") if path.is_file())
            moves |= {path: folder / path.relative_to(staging) for path in files}
        publish(moves)

    def _refuse_full_disk(self, failure: BaseException | None = None) -> None:
        for folder in self._staging:
            if is_full(folder, failure):
                raise StandwiseError(
                    f"The disk of {folder} is full, and nothing was written. Make room, or write "
                    "elsewhere."
                ) from failure

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(
        self,
        _kind: type[BaseException] | None,
        failure: BaseException | None,
        _trace: TracebackType | None,
    ) -> None:
        try:
            self._refuse_full_disk(failure)
            if failure is None:
                self._publish()
        finally:
            self.discard()

    def discard(self) -> None:
        """Remove whatever has not been published."""
        for staging in self._staging.values():
            remove_folder(staging)
        for folder in sorted(self._created, reverse=True):
            with suppress(OSError):  # It holds results, or is gone already.
                folder.rmdir()


def refuse_to_replace(parameter: str, targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Stop if an output is one of the inputs, under whatever name."""

    def identity(path: Path) -> object:
        status = path.stat()  # Some shared drives number no files.
        return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()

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

"""The files that a user means by folders, virtual point clouds and single names."""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from ...errors import StandwiseError, listing
from ...runtime.run import Run
from .headers import read_tile
from .sources import LocalFile, TileSource

_SUFFIXES, _COPC = (".las", ".laz"), ".copc.laz"


@dataclass(frozen=True)
class LidarSource:
    """A file, a folder or a .vpc. `crs` replaces whatever its files declare."""

    path: str | Path | TileSource
    crs: str = ""


LidarInput: TypeAlias = LidarSource | TileSource | str | Path


@dataclass(frozen=True)
class ListedFile:
    source: TileSource
    place: Path  # tells it from other files
    listed_crs: str = ""  # by a virtual point cloud
    assigned_crs: str = ""  # by the user


def list_files(sources: Sequence[LidarInput], run: Run) -> list[ListedFile]:
    """Each file once, in an order that does not depend on the one given."""
    found: dict[tuple[Path, str], ListedFile] = {}
    repeats = []
    every = [
        replace(file, assigned_crs=source.crs)
        for source in (s if isinstance(s, LidarSource) else LidarSource(s) for s in sources)
        for file in _files_of(source.path)
    ]
    for file in sorted(every, key=lambda each: len(each.place.name)):
        folder, name = file.place.parent, file.place.name.lower()
        # QGIS writes a.copc.laz beside a.las or a.laz when it loads it.
        names = [name, *(name.replace(_COPC, suffix) for suffix in _SUFFIXES)]
        if twin := next((each for each in names if (folder, each) in found), None):
            kept = found[folder, twin]
            found[folder, twin] = replace(kept, assigned_crs=kept.assigned_crs or file.assigned_crs)
            repeats.append(file.source)
        else:
            found[folder, name] = file
    if repeats:
        points, names = sum(read_tile(file).count for file in repeats), [f.name for f in repeats]
        cause = f"Dropped {points:,} duplicate points in files that repeat others"
        run.note("lidar", f"{cause}: {listing(names)}.", items=names)
    if not found:
        raise StandwiseError("No lidar was given. Choose point cloud layers, files or a folder.")
    return [found[identity] for identity in sorted(found)]


def _files_of(given: str | Path | TileSource) -> list[ListedFile]:
    if isinstance(given, TileSource):
        return [ListedFile(given, Path(str(given)))]
    path = Path(given)
    if not path.exists():
        raise StandwiseError(f"The lidar file or folder {path} does not exist.")
    if path.is_dir():
        files = [(file, "") for file in _in_folder(path)]
        if not files:
            raise StandwiseError(f"The folder {path} holds no LAS or LAZ files.")
    else:
        files = _in_vpc(path) if path.suffix.lower() in (".vpc", ".vpz") else [(path, "")]
    return [ListedFile(LocalFile(file), file.resolve(), crs) for file, crs in files]


def _in_folder(path: Path) -> Iterator[Path]:
    """Also in its sub-folders. Hidden names are other programs' leftovers, such as macOS's ._a."""

    def refuse(error: OSError) -> None:
        raise StandwiseError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    seen = set()
    for folder, below, names in os.walk(path, onerror=refuse, followlinks=True):
        is_new = Path(folder).resolve() not in seen  # A link can lead in a circle.
        seen.add(Path(folder).resolve())
        below[:] = [name for name in sorted(below) if is_new and not name.startswith((".", "$"))]
        for name in sorted(names) if is_new else ():
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(folder, name)


def _in_vpc(path: Path) -> list[tuple[Path, str]]:
    """Each file with the CRS that the list gives it."""
    try:
        features = json.loads(_vpc_text(path))["features"]
        assets = [feature["assets"] for feature in features]
        links = [(asset.get("data") or next(iter(asset.values())))["href"] for asset in assets]
        files = [path.parent / link for link in links]
        missing = [link for link, file in zip(links, files, strict=True) if not file.is_file()]
        systems = [str(each.get("properties", {}).get("proj:wkt2") or "") for each in features]
    except Exception as error:  # A damaged file can fail in any way.
        raise StandwiseError(f"{path} is not a readable virtual point cloud: {error}.") from error
    if missing:
        raise StandwiseError(f"{path} lists files that are not on disk: {listing(missing)}.")
    return list(zip(files, systems, strict=True))


def _vpc_text(path: Path) -> bytes:
    if path.suffix.lower() == ".vpc":
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        (name,) = [name for name in archive.namelist() if name.lower().endswith(".vpc")]
        return archive.read(name)

"""The files that a user means by folders, virtual point clouds and single names."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import TypeAlias
from urllib.parse import urljoin

from ... import limits
from ...errors import StandwiseError, listing
from ...runtime.addresses import is_address
from ...runtime.cache import key_of
from ...runtime.run import Run
from .headers import read_tile
from .remote import RemoteFile
from .sources import LocalFile, TileSource

_SUFFIXES, _LISTS, _COPC = (".las", ".laz"), (".vpc", ".vpz"), ".copc.laz"


@dataclass(frozen=True)
class LidarSource:
    """A file, a folder, a .vpc or an address. `crs` replaces whatever its files declare."""

    path: str | Path | TileSource
    crs: str = ""
    proxy: Mapping[str, str] = field(default_factory=dict, repr=False)  # as pip's variables


LidarInput: TypeAlias = LidarSource | TileSource | str | Path


@dataclass(frozen=True)
class ListedFile:
    source: TileSource
    place: Path  # tells it from other files
    listed_crs: str = ""  # by a virtual point cloud
    assigned_crs: str = ""  # by the user
    listed_box: tuple[float, ...] | None = None


def list_files(sources: Sequence[LidarInput], run: Run) -> list[ListedFile]:
    """Each file once, in an order that does not depend on the one given."""
    found: dict[tuple[Path, str], ListedFile] = {}
    repeats = []
    every = [
        replace(file, assigned_crs=source.crs)
        for source in (s if isinstance(s, LidarSource) else LidarSource(s) for s in sources)
        for file in _files_of(source.path, source.proxy)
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


def _files_of(given: str | Path | TileSource, proxy: Mapping[str, str]) -> list[ListedFile]:
    if isinstance(given, TileSource):
        return [ListedFile(given, Path(str(given)))]
    if isinstance(given, str) and is_address(given):
        file = RemoteFile(given, proxy)
        return (
            _in_vpc(file, proxy) if file.name.lower().endswith(_LISTS) else [_listed(given, proxy)]
        )
    path = Path(given)
    if not path.exists():
        raise StandwiseError(f"The lidar file or folder {path} does not exist.")
    if not path.is_dir():
        return _in_vpc(path, proxy) if path.suffix.lower() in _LISTS else [_listed(path, proxy)]
    if not (files := [_listed(file, proxy) for file in _in_folder(path)]):
        raise StandwiseError(f"The folder {path} holds no LAS or LAZ files.")
    return files


def _listed(file: Path | str, proxy: Mapping[str, str]) -> ListedFile:
    """Text is an address, of which even the query may tell one file from another."""
    if isinstance(file, Path):
        return ListedFile(LocalFile(file), file.resolve())
    remote = RemoteFile(file, proxy)
    return ListedFile(
        remote, Path(str(remote)).parent / key_of(file.partition("?")[2]) / remote.name
    )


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


def _in_vpc(vpc: Path | RemoteFile, proxy: Mapping[str, str]) -> list[ListedFile]:
    content = vpc.read_bytes() if isinstance(vpc, Path) else vpc.whole(limits.TEXT_BYTES.most)
    try:
        features = json.loads(content if vpc.name.lower().endswith(".vpc") else _unzipped(content))[
            "features"
        ]
        assets = [feature["assets"] for feature in features]
        links = [(asset.get("data") or next(iter(asset.values())))["href"] for asset in assets]
        files = [_linked(vpc, link) for link in links]
        missing = [
            link
            for link, file in zip(links, files, strict=True)
            if isinstance(file, Path) and not file.is_file()
        ]
        about = [each.get("properties", {}) for each in features]
        listed = [
            replace(
                _listed(file, proxy),
                listed_crs=str(own.get("proj:wkt2") or ""),
                listed_box=_flat(own.get("proj:bbox")),
            )
            for file, own in zip(files, about, strict=True)
        ]
    except Exception as error:  # A damaged file can fail in any way.
        raise StandwiseError(f"{vpc} is not a readable virtual point cloud: {error}.") from error
    if missing:
        raise StandwiseError(f"{vpc} lists files that are not on disk: {listing(missing)}.")
    return listed


def _linked(vpc: Path | RemoteFile, link: str) -> Path | str:
    if isinstance(vpc, Path):
        return link if is_address(link) else vpc.parent / link
    if not is_address(address := urljoin(vpc.address, link)):
        raise ValueError("a list on the web may name only files on the web")
    return address


def _flat(box: Sequence[float] | None) -> tuple[float, ...] | None:
    """From four numbers, or six with the heights."""
    return (
        tuple(map(float, (*box[:2], *box[len(box) // 2 :][:2])))
        if box and len(box) in (4, 6)
        else None
    )


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(BytesIO(content)) as archive:
        (name,) = [name for name in archive.namelist() if name.lower().endswith(".vpc")]
        limits.TEXT_BYTES.check(archive.getinfo(name).file_size, "it has")
        return archive.read(name)

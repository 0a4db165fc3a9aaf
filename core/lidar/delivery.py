"""The lidar that a user points to: which files it is, and their one CRS."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array, describe_box, joint_box, touching
from ..runtime.run import Run
from .io.georeference import Georeference
from .io.headers import Tile, read_tile
from .io.sources import LocalFile, TileSource
from .points import boxes_to_ticks

_SUFFIXES = (".las", ".laz")
_MAX_AREA_DISTORTION = 0.05
_HOW_TO_REPROJECT = (
    "Reproject to one local, projected CRS, such as the national grid or a UTM zone, with "
    "Point cloud data management ▸ Reproject."
)


@dataclass(frozen=True)
class LidarSource:
    """A file, a folder or a .vpc. `crs` replaces whatever its files declare."""

    path: str | Path | TileSource
    crs: str = ""


LidarInput: TypeAlias = LidarSource | TileSource | str | Path


@dataclass(frozen=True)
class Delivery:
    tiles: tuple[Tile, ...]
    crs: str

    @classmethod
    def open(
        cls,
        sources: Sequence[LidarInput],
        crs: str = "",
        run: Run | None = None,
    ) -> "Delivery":
        """Read the headers. `crs` is for files that declare none."""
        run = run or Run()
        tiles = []
        for source, assigned in _files(sources, run):
            run.stop_if_cancelled()
            tile = read_tile(source)
            if tile.count:
                tiles.append(_with_crs(tile, assigned or ("" if tile.georeference.crs else crs)))
            else:
                advice = "Unless it covers only water, ask for it again."
                run.warn("lidar", f"{tile.name} holds no points.", advice, [tile.name])
        if not tiles:
            raise StandwiseError("The lidar holds no points.")
        delivery = cls(tuple(tiles), _common_crs(tiles, run))
        delivery._check_crs()
        return delivery

    @property
    def unit(self) -> float:
        return crs_tools.metres_per_unit(self.crs)

    @property
    def paths(self) -> list[Path]:
        """Of the tiles that are files on this computer."""
        return [tile.source.path for tile in self.tiles if isinstance(tile.source, LocalFile)]

    @property
    def boxes(self) -> Array:
        return np.array([tile.box for tile in self.tiles])

    def tick_boxes(self) -> Array:
        """Each tile's declared bounds. Bounds that cannot be right could be anywhere."""
        boxes = boxes_to_ticks(self.boxes, self.unit)
        sizes = np.nan_to_num(boxes[:, 2:] - boxes[:, :2], nan=-1)
        boxes[(sizes < 0).any(axis=1) | ~boxes.any(axis=1)] = [-np.inf, -np.inf, np.inf, np.inf]
        return boxes

    def z_units(self) -> list[float]:
        """Metres per unit of each tile's Z: its own, else the others', else as across."""
        declared = {tile.georeference.z_unit for tile in self.tiles} - {None}
        usual = (declared.pop() if len(declared) == 1 else None) or self.unit
        return [tile.georeference.z_unit or usual for tile in self.tiles]

    def placed_by(self, boxes: Array, crs: str, run: Run) -> "Delivery":
        """Lidar without a CRS takes that of plots that fall on it."""
        if self.crs or not crs:
            return self
        own = self.boxes
        if crs_tools.is_geographic(crs) or not any(touching(own, box).any() for box in boxes):
            raise StandwiseError(
                "The lidar files declare no CRS, and the plots' coordinates do not fall on "
                f"them. The lidar spans {describe_box(joint_box(own))}; the plots span "
                f"{describe_box(joint_box(boxes))} in {crs_tools.name(crs)}. Set the lidar's "
                "CRS (LIDAR_CRS), and check that the plots' x and y are not swapped."
            )
        run.warn(
            "lidar",
            f"The lidar declares no CRS, so it takes the plots': {crs_tools.name(crs)}.",
            "If that is wrong, set LIDAR_CRS.",
        )
        placed = replace(self, crs=crs_tools.horizontal(crs))
        placed._check_crs()
        return placed

    def _check_crs(self) -> None:
        boxes = self.boxes
        fine_scale = max(self.tiles[0].scales[:2]) <= 1e-5
        tiny = np.abs(boxes).max() <= 360 and (boxes[:, 2:] - boxes[:, :2]).max() < 1
        if crs_tools.is_geographic(self.crs) or (not self.crs and fine_scale and tiny):
            raise StandwiseError(f"{self.tiles[0].name} is in degrees. {_HOW_TO_REPROJECT}")
        middle = np.median(boxes[:, :2], axis=0)[None]
        stretch = self.unit**2 / crs_tools.area_scale(middle, self.crs)[0]
        if abs(stretch - 1) > _MAX_AREA_DISTORTION:
            raise StandwiseError(
                f"{self.tiles[0].name} is in {crs_tools.name(self.crs)}, where areas are "
                f"{stretch:.0%} of their true size. {_HOW_TO_REPROJECT}"
            )


def _with_crs(tile: Tile, crs: str) -> Tile:
    if not crs:
        return tile
    given = Georeference.of_crs(crs)
    z_unit = given.z_unit or tile.georeference.z_unit
    return replace(tile, georeference=Georeference(given.crs, z_unit))


def _common_crs(tiles: list[Tile], run: Run) -> str:
    examples = {tile.georeference.crs: tile for tile in reversed(tiles) if tile.georeference.crs}
    if not examples:
        return ""
    # Of spellings that agree, one with a code is the best to pass on.
    common = min(examples, key=lambda crs: (not crs_tools.name(crs).endswith(")"), crs))
    for crs, tile in examples.items():
        if not crs_tools.agree(crs, common, np.array(tile.box[:2])):
            raise StandwiseError(
                f"The tiles are in different CRSs: {tile.name} is in {crs_tools.name(crs)} and "
                f"{examples[common].name} in {crs_tools.name(common)}. {_HOW_TO_REPROJECT}"
            )
    if unknown := [tile.name for tile in tiles if not tile.georeference.crs]:
        run.warn(
            "lidar",
            f"Without a CRS, and so taken to be in that of the others: {listing(unknown)}.",
            "If that is wrong, reproject them first.",
            unknown,
        )
    return common


def _files(sources: Sequence[LidarInput], run: Run) -> list[tuple[TileSource, str]]:
    """Each file once with its assigned CRS, in an order that does not depend on the one given."""
    found: dict[tuple[Path, str], tuple[TileSource, str]] = {}
    repeats = []
    for given in sources:
        source = given if isinstance(given, LidarSource) else LidarSource(given)
        for file, place in _tile_sources(source.path):
            # QGIS writes a.copc.laz beside a.laz when it loads it.
            identity = (place.parent, place.name.lower().replace(".copc.laz", ".laz"))
            if identity in found:
                earlier, crs = found[identity]
                kept, dropped = sorted([earlier, file], key=lambda each: len(each.name))
                found[identity] = kept, crs or source.crs
                repeats.append(dropped)
            else:
                found[identity] = file, source.crs
    if repeats:
        points, names = sum(read_tile(file).count for file in repeats), [f.name for f in repeats]
        cause = f"Dropped {points:,} duplicate points in files that repeat others"
        run.note("lidar", f"{cause}: {listing(names)}.", items=names)
    if not found:
        raise StandwiseError("No lidar was given. Choose point cloud layers, files or a folder.")
    return [found[identity] for identity in sorted(found)]


def _tile_sources(given: str | Path | TileSource) -> list[tuple[TileSource, Path]]:
    """Each with the place that tells it from other files."""
    if isinstance(given, TileSource):
        return [(given, Path(str(given)))]
    return [(LocalFile(path), path.resolve()) for path in _lidar_files(Path(given))]


def _lidar_files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        files = [
            file
            for file in sorted(path.iterdir())
            # macOS leaves a hidden ._name beside each file on foreign disks.
            if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
        ]
        if not files:
            raise StandwiseError(f"The folder {path} holds no LAS or LAZ files.")
        yield from files
    elif not path.exists():
        raise StandwiseError(f"The lidar file or folder {path} does not exist.")
    elif path.suffix.lower() == ".vpc":
        yield from _listed_in_vpc(path)
    else:
        yield path


def _listed_in_vpc(path: Path) -> list[Path]:
    try:
        features = json.loads(path.read_bytes())["features"]
        assets = [feature["assets"] for feature in features]
        links = [(asset.get("data") or next(iter(asset.values())))["href"] for asset in assets]
        files = [path.parent / link for link in links]
        missing = [link for link, file in zip(links, files, strict=True) if not file.is_file()]
    except Exception as error:  # A damaged file can fail in any way.
        raise StandwiseError(f"{path} is not a readable virtual point cloud: {error}.") from error
    if missing:
        raise StandwiseError(f"{path} lists files that are not on disk: {listing(missing)}.")
    return files

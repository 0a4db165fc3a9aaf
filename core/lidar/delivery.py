"""The lidar that a user points to: which files it is, and their one CRS."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array, describe_box, joint_box, touching
from ..geo.gdal import raising
from ..runtime.run import Run
from .io.georeference import Georeference, from_wkt
from .io.headers import Tile, read_tile
from .io.listing import LidarInput, ListedFile, list_files
from .io.remote import each_waiting
from .io.sources import LocalFile
from .points import Lattice, boxes_to_ticks

_MAX_AREA_DISTORTION = 0.05
_DENSE, _NARROWEST = 120, 25  # points per m², and metres
_HOW_TO_REPROJECT = (
    "Reproject to one local, projected CRS, such as the national grid or a UTM zone, with "
    "Point cloud data management ▸ Reproject."
)


@dataclass(frozen=True)
class Delivery:
    tiles: tuple[Tile, ...]
    crs: str

    @classmethod
    @raising()
    def open(
        cls,
        sources: Sequence[LidarInput],
        crs: str = "",
        run: Run | None = None,
    ) -> "Delivery":
        """Read the headers. `crs` is for files that declare none."""
        run = run or Run()
        return cls.of_files(list_files(sources, run), crs, run)

    @classmethod
    def of_files(cls, files: Sequence[ListedFile], crs: str, run: Run) -> "Delivery":
        tiles, sources = [], [file.source for file in files]
        for file, tile in zip(files, each_waiting(read_tile, sources, run), strict=True):
            if tile.count:
                tiles.append(_with_crs(tile, file, crs))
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

    def lattice(self, cell_size: float, east: float = 0.0, south: float = 0.0) -> Lattice:
        """Its blocks are smaller for a drone's lidar, which else would not fit into memory."""
        counts, boxes = np.array([tile.count for tile in self.tiles]), self.boxes * self.unit
        # Strips may lie over one another, and wrong bounds can be of any size.
        spans = np.nan_to_num(np.vstack([boxes, joint_box(boxes)]))
        areas = np.maximum(spans[:, 2:] - spans[:, :2], _NARROWEST).prod(axis=1)
        density = max(np.median(counts / areas[:-1]), counts.sum() / areas[-1])
        return Lattice.of_cells(cell_size, east, south, bool(density > _DENSE))

    def outside(self, folder: Path) -> "Delivery":
        """Without an earlier run's results, where those lie in a sub-folder of its tiles."""
        places = {tile.source: Path(str(tile.source)).resolve() for tile in self.tiles}
        inner = {source for source, place in places.items() if place.parent == folder.resolve()}
        names = {source.name.replace(".copc.", ".") for source in places.keys() - inner}
        kept = (t for t in self.tiles if t.source not in inner or t.name not in names)
        return replace(self, tiles=tuple(kept))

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
        if crs_tools.is_on_earth(self.crs) or not crs_tools.is_on_earth(crs):
            return self
        own = self.boxes
        if crs_tools.is_geographic(crs) or not any(touching(own, box).any() for box in boxes):
            raise StandwiseError(
                "The lidar files declare no CRS, and the plots' coordinates do not fall on "
                f"them. The lidar spans {describe_box(joint_box(own))}; the plots span "
                f"{describe_box(joint_box(boxes))} in {crs_tools.name(crs)}. Set the lidar's "
                "CRS (LIDAR_CRS), and check that the plots' x and y are not swapped."
            )
        _require_same_unit("the lidar", self.crs, crs, "the plots' CRS")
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


def _with_crs(tile: Tile, file: ListedFile, crs: str) -> Tile:
    """An assigned CRS comes first, then the file's own, its list's, and last `crs`."""
    own = tile.georeference.completed_by(from_wkt(file.listed_crs.encode(errors="replace")))
    if file.assigned_crs:
        return replace(tile, georeference=Georeference.of_crs(file.assigned_crs).completed_by(own))
    if crs and not crs_tools.is_on_earth(own.crs):
        given = Georeference.of_crs(crs)
        _require_same_unit(tile.name, own.crs, given.crs, "LIDAR_CRS")
        own = given.completed_by(own)
    return replace(tile, georeference=own)


def _require_same_unit(name: str, local: str, crs: str, whose: str) -> None:
    units = [crs_tools.metres_per_unit(each) for each in (local, crs)]
    if local and abs(units[0] / units[1] - 1) > 1e-4:  # Files mix up the two kinds of feet.
        declared, given = map(crs_tools.unit_name, units)
        raise StandwiseError(
            f"The unit of {name} is the {declared}, but that of {whose} is the {given}. Set "
            "LIDAR_CRS to the lidar's own CRS."
        )


def _common_crs(tiles: list[Tile], run: Run) -> str:
    examples = {tile.georeference.crs: tile for tile in reversed(tiles) if tile.georeference.crs}
    if not examples:
        return ""
    # Of spellings that agree, one with a code is the best to pass on.
    common = min(
        examples,
        key=lambda c: (not crs_tools.name(c).endswith(")"), not crs_tools.is_on_earth(c), c),
    )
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

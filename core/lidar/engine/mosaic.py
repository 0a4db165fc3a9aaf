"""The grid of a lidar raster, and putting the blocks' cells together on it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ... import limits
from ...errors import StandwiseError
from ...geo import crs as crs_tools
from ...geo.arrays import Array, joint_box
from ...geo.grid import Grid, Window, check_cell_count
from ...rasters.reading import Raster, RasterFile
from ...rasters.writing import TILE_SIDE, Band, write_raster
from ...runtime.run import Run
from ..delivery import Delivery
from ..io.records import starts_inside
from ..points import TICKS, Key, Lattice, to_ticks
from .lidarpass import LidarPass

_SPARSEST = 100  # square metres per point; bounds wider than that are a stray point's


def lattice_for(
    delivery: Delivery, cell_size: float | None, snap: RasterFile | None, default: float
) -> Lattice:
    """Cell edges at multiples of the size, or on those of `snap`, whose size is the default."""
    east = south = 0.0
    if snap:
        raster = Raster(snap)
        grid = raster.grid
        if grid.crs and delivery.crs and not crs_tools.agree(grid.crs, delivery.crs, grid.box[:2]):
            raise StandwiseError(
                f"{raster.name} is in {crs_tools.name(grid.crs)} and the lidar in "
                f"{crs_tools.name(delivery.crs)}, so their cells cannot be aligned."
            )
        if cell_size is None and not np.isclose(grid.cell_width, grid.cell_height):
            raise StandwiseError(f"The cells of {raster.name} are not square. Give a cell size.")
        default = grid.cell_width * delivery.unit
        east, south = to_ticks(np.array([grid.left, grid.top]), delivery.unit)
    metres = default if cell_size is None else cell_size
    lattice = delivery.lattice(metres, east, south)
    boxes = delivery.boxes * delivery.unit
    declared = np.abs((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))
    possible = [_SPARSEST * tile.count for tile in delivery.tiles]
    check_cell_count(np.fmin(declared, possible).sum() / metres**2)
    # Bounds that are far too wide or narrow are left for the points to correct.
    sound = np.flatnonzero((declared < possible) & (declared > np.divide(possible, 1e6)))

    def spanned(tiles: Array) -> float:
        box = joint_box(boxes[tiles]) if len(tiles) else np.zeros(4)
        return float(np.prod(box[2:] - box[:2])) / metres**2

    if spanned(sound) > limits.SPANNED_CELLS.most:
        placed = sound[[starts_inside(delivery.tiles[tile]) for tile in sound]]
        limits.SPANNED_CELLS.check(spanned(placed), "The raster would have")
    return lattice


def cropped(rasters: dict[str, Array]) -> dict[str, Array]:
    """A block's cells of shape (bands, rows, columns) as results, without the empty rim."""
    filled = ~np.all([np.isnan(values).all(axis=0) for values in rasters.values()], axis=0)
    rows, columns = np.flatnonzero(filled.any(axis=1)), np.flatnonzero(filled.any(axis=0))
    if not len(rows):
        return {}
    west, north, east, south = extent = np.array(
        [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]
    )
    kept = {name: values[:, north:south, west:east].copy() for name, values in rasters.items()}
    return {**kept, "extent": extent}


class Mosaic:
    """The cropped cells of all blocks."""

    def __init__(self, found: LidarPass) -> None:
        self._found, lattice = found, found.settings.lattice
        self._keys = found.results.keys_of("extent")
        if not self._keys:
            raise StandwiseError("No point has a height: there is no ground or terrain under them.")
        corners = np.array(self._keys)[:, [1, 0, 1, 0]] * lattice.cells_per_block
        self._in_blocks = np.array(list(found.results.take_all("extent")))
        extents = corners + self._in_blocks
        first, last = extents[:, :2].min(axis=0), extents[:, 2:].max(axis=0)
        self._extents = extents - np.tile(first, 2)
        per_unit = TICKS * found.delivery.unit
        west, north = (np.array([lattice.east, lattice.south]) + first * lattice.cell) / per_unit
        size = lattice.cell / per_unit
        columns, rows = (last - first).tolist()
        self.grid = Grid(west, -north, size, size, columns, rows, found.delivery.crs)

    def write(
        self,
        name: str,
        path: str | Path,
        bands: Sequence[Band],
        run: Run,
        double: bool = False,
        ends_in_doubts: bool = False,
        rows: list[int] | None = None,
    ) -> None:
        """Doubts are known only after the pass, so they are added to the last band here.

        `rows` picks the bands from the blocks' results.
        """
        pieces = self._pieces(name, rows or list(range(len(bands))), ends_in_doubts, run)
        write_raster(path, self.grid, bands, pieces, double)

    def _pieces(
        self, name: str, rows: list[int], ends_in_doubts: bool, run: Run
    ) -> Iterator[tuple[Window, Array]]:
        """Whole tiles of the file, each as soon as its last block is in: none is written twice."""
        last_block: dict[Key, int] = {}
        for number, extent in enumerate(self._extents):
            last_block.update(dict.fromkeys(_tiles_under(extent), number))
        started: dict[Key, tuple[Window, Array]] = {}
        for number, (key, extent) in enumerate(zip(self._keys, self._extents, strict=True)):
            run.advance(number / len(self._keys))
            values = self._found.results.take(name, key)[rows]
            if ends_in_doubts:
                west, north, east, south = self._in_blocks[number]
                edges = self._found.settings.lattice.cell_edges(key)
                values[-1] += self._found.doubts.in_cells(key, *edges)[north:south, west:east]
            for tile in _tiles_under(extent):
                if tile not in started:
                    window = self.grid.window_at(*tile, TILE_SIDE)
                    shape = (len(values), window.rows, window.columns)
                    started[tile] = window, np.full(shape, np.nan, values.dtype)
                window, cells = started[tile]
                west, north, east, south = extent - np.tile(window[:2], 2)
                target = cells[:, max(north, 0) : south, max(west, 0) : east]
                source = values[:, max(-north, 0) :, max(-west, 0) :]
                target[:] = source[:, : target.shape[1], : target.shape[2]]
                if last_block[tile] == number:
                    yield started.pop(tile)


def _tiles_under(extent: Array) -> list[Key]:
    west, north, east, south = ((extent - [0, 0, 1, 1]) // TILE_SIDE).tolist()
    return [(row, column) for row in range(north, south + 1) for column in range(west, east + 1)]

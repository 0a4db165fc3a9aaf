"""Takes the outcomes of tiles and blocks from the cache, and keeps the new ones there.

A block's key holds the code's version, the settings, and every tile that reaches the block. Each
job's results have a key of their own on top of that, so a new plot leaves all other blocks alone.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import StandwiseError
from ...geo.arrays import touching
from ...geo.gdal import gdal
from ...rasters.reading import Raster, RasterFile
from ...runtime.cache import Cache, cache_budget, code_version, file_stamp, key_of
from ...runtime.run import Run
from ..io.headers import Tile, decoding
from ..points import Key
from .outcomes import BlockOutcome, Outcome, TileOutcome
from .passplan import PassPlan, exceeds_header, holding, widened
from .plan import Reason, SecondPassError


def tile_key(tile: Tile) -> str | None:
    """The file, and how it is read: an assigned CRS may change its units."""
    with decoding(tile.source):
        stamp = tile.source.stamp()
    return stamp and key_of(
        stamp, [value for name, value in vars(tile).items() if name != "source"]
    )


def _terrain_key(terrain: RasterFile | None) -> str | None:
    """None for a raster that is no set of plain files."""
    if terrain is None:
        return ""
    waiting, stamps = [terrain.path], {}
    for name in waiting:
        if not Path(name).is_file():
            return None
        if name not in stamps:
            stamps[name] = file_stamp(Path(name))
            if name == terrain.path or name.lower().endswith(".vrt"):
                dataset = Raster(name).dataset
                if dataset.GetDriver().ShortName in ("WMS", "WMTS", "WCS", "GTI", "STACIT"):
                    return None
                waiting += dataset.GetFileList() or []
                waiting += [log for log in [f"{name}-wal"] if Path(log).is_file()]
    # Statistics that QGIS saves beside it change nothing, but cannot be told from a new CRS.
    return key_of(stamps, gdal.__version__)


def is_cached(plan: PassPlan) -> bool:
    return plan.settings.options.cache and not plan.writer and cache_budget() > 0


class Reuse:
    def __init__(self, plan: PassPlan, tiles: dict[int, str], terrain: str) -> None:
        self._plan, self._tiles, self._cache = plan, tiles, Cache()
        options = replace(plan.settings.options, scheduler="")
        settings = replace(plan.settings, options=options)
        self._common = key_of(code_version(), settings, terrain, plan.needs_heights)
        self._z_units = plan.delivery.z_units()
        self._kept = {tile: plan.kept_of(tile) for tile in tiles}
        self._boxes = plan.boxes[plan.order]  # widened as the true bounds become known
        self._turns = {tile: turn for turn, tile in enumerate(plan.order.tolist())}

    @classmethod
    def of(cls, plan: PassPlan) -> "Reuse | None":
        """None if changes to the inputs could not be noticed."""
        if not is_cached(plan) or (terrain := _terrain_key(plan.settings.options.terrain)) is None:
            return None
        keys = {tile: tile_key(plan.delivery.tiles[tile]) for tile in plan.order.tolist()}
        known = {tile: key for tile, key in keys.items() if key}
        return cls(plan, known, terrain) if len(known) == len(keys) else None

    def _key_of_tile(self, tile: int) -> str:
        return key_of(self._common, self._tiles[tile], self._z_units[tile], self._kept[tile])

    def _keys_of_block(self, key: Key) -> tuple[list[int], str, list[str | None]]:
        """The tiles around it, its own key, and those of its jobs' results."""
        settings = self._plan.settings
        box = settings.lattice.box(key)
        reached = widened(np.array(box, float), settings.margins.reach)
        tiles = self._plan.order[touching(self._boxes, reached)].tolist()
        parts: list[object] = []
        for tile in tiles:
            parts += [self._tiles[tile], self._z_units[tile]]
            if (kept := self._kept[tile]) is not None and not holding(kept, reached).any():
                parts.append(kept[touching(kept, reached)])
        own = key_of(self._common, key, *parts)
        of_jobs = ((type(job).__name__, job.cache_key(box)) for job in self._plan.jobs)
        return tiles, own, [part and key_of(own, name, part) for name, part in of_jobs]

    def _note_bounds(self, tile: TileOutcome) -> None:
        box = self._boxes[self._turns[tile.number]]
        if exceeds_header(box, tile.box):
            box[:] = np.append(np.minimum(box, tile.box)[:2], np.maximum(box, tile.box)[2:])

    def _block(self, key: Key) -> BlockOutcome | None:
        tiles, own, of_jobs = self._keys_of_block(key)
        if (arrays := self._cache.get(own)) is None:
            return None
        block = BlockOutcome.of(key, arrays, tiles)
        for job in of_jobs if block.screening else ():
            if job is None or (results := self._cache.get(job) if job else {}) is None:
                return None
            block.results.append(results)
        return block

    def restore(self, take: Callable[[Outcome], None], run: Run) -> PassPlan:
        """Hands over what the cache has. Returns the plan for the rest."""
        plan, tiles = self._plan, []
        for number in self._tiles:
            run.stop_if_cancelled()
            if arrays := self._cache.get(self._key_of_tile(number)):
                tiles.append(tile := TileOutcome.of(number, arrays))
                if plan.wanted is not None and exceeds_header(plan.boxes[number], tile.box):
                    raise SecondPassError(Reason.WRONG_BOUNDS)
                self._note_bounds(tile)
                take(tile)
        done: set[Key] = set()
        lacking: set[Key] = set()
        for key in filter(plan.wants, sorted({key for tile in tiles for key in tile.blocks})):
            run.stop_if_cancelled()
            if block := self._block(key):
                take(block)
            (done if block else lacking).add(key)
        again = {tile.number: sorted(tile.blocks & lacking) for tile in tiles}
        is_read = np.array([again.get(number) != [] for number in self._tiles], bool)
        if done:
            run.info(
                f"Results of an earlier run were used, so {is_read.sum():,} of {len(is_read):,} "
                "lidar files had to be read."
            )
        boxes = plan.boxes.copy()
        boxes[plan.order] = self._boxes
        return replace(
            plan, boxes=boxes, order=plan.order[is_read], done=frozenset(done), again=again
        )

    def keep(self, outcome: Outcome) -> None:
        if isinstance(outcome, TileOutcome):
            self._require_unchanged(outcome.number)
            self._note_bounds(outcome)
            self._cache.put(self._key_of_tile(outcome.number), outcome.arrays())
            return
        tiles, own, of_jobs = self._keys_of_block(outcome.key)
        self._cache.put(own, outcome.arrays(tiles))
        for key, results in zip(of_jobs, outcome.results, strict=False):
            if key:
                self._cache.put(key, results)

    def _require_unchanged(self, number: int) -> None:
        if tile_key(tile := self._plan.delivery.tiles[number]) != self._tiles[number]:
            raise StandwiseError(
                f"{tile.source} changed while it was being read. Run the job again."
            )

    def close(self) -> None:
        self._cache.trim()

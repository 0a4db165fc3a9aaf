"""A delivery's quality: density, returns, classes, gaps, overlaps and noise."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..findings import Finding
from ..geo import crs as crs_tools
from ..geo.arrays import Array, touching
from ..rasters.flags import COVERED_BAND, DOUBT_BAND, names_of
from ..rasters.reading import Raster
from ..rasters.writing import Band
from ..runtime.cache import key_of
from ..runtime.folders import ScratchFolder
from ..runtime.run import Run
from ..shapes import Shapes
from .delivery import Delivery
from .engine.block import Block
from .engine.checks.trust import dates_in
from .engine.job import Box, Job
from .engine.lidarpass import lidar_pass
from .engine.mosaic import Mosaic, cropped
from .gaps import enclosed_cells
from .metrics.sorting import cells_of
from .options import LidarOptions
from .points import (
    DUPLICATE,
    FATES,
    FLAGGED,
    GROUND,
    NO_TERRAIN,
    OLDER_FLIGHT,
    TICKS,
    USABLE,
    WILD,
    boxes_to_map,
)
from .screening.flights import flight_dates

CELL_SIZE = 10
_SPARSE = 0.5  # pulses per m², below which cover and upper heights become unsteady
_OVERVIEW_CELLS = 2_000
# By tile: points by fate, then pulses, misnumbered points, the area, and points by return number
_PULSES, _MISNUMBERED, _AREA, _RETURNS = range(FATES, FATES + 4)


class _CheckJob(Job[Block]):
    def __init__(self, delivery: Delivery) -> None:
        self._tiles = key_of([str(tile.source) for tile in delivery.tiles])  # Results number them.

    def cache_key(self, box: Box) -> str:
        return self._tiles

    def measure(self, block: Block) -> dict[str, Array]:
        lattice, points, counted = block.settings.lattice, block.points, block.counted
        side = lattice.cells_per_block
        cells = cells_of(points, block.own, lattice.overhang(block.key), lattice.cell, side)
        number, last = points["returns"] & 15, points["returns"] >> 4
        misnumbered, is_pulse = (number == 0) | (number > last), number <= 1
        rows, extents = [], []
        covered = block.coverage().shares(*lattice.cell_edges(block.key)).ravel()
        for tile, own in block.by_tile():
            fates = block.fates[own]
            sound = own[np.isin(fates, (USABLE, DUPLICATE, NO_TERRAIN, OLDER_FLIGHT))]
            sums = [
                is_pulse[sound].sum(),
                misnumbered[sound].sum(),
                round(
                    covered[np.bincount(cells[sound], minlength=side**2) > 0].sum() * CELL_SIZE**2
                ),
            ]
            by_return = np.bincount(number[sound], minlength=16)
            rows.append([tile, *np.bincount(fates, minlength=FATES), *sums, *by_return])
            if len(sound):
                east, south = points["east"][sound], points["south"][sound]
                extent = np.array([east.min(), south.min(), east.max(), south.max()], float)
                extents.append([tile, *(extent + block.corner * 2)])
        kinds = (counted, counted & is_pulse, counted & (points["label"] == GROUND))
        counts = np.array([np.bincount(cells[kind], minlength=side**2) for kind in kinds])
        # A cell that lidar only grazes tells no density.
        density = np.where(
            covered >= 0.25, counts / np.maximum(covered, 0.25) / CELL_SIZE**2, np.nan
        )
        bands = np.where(counts[0] > 0, [*density, 100 * covered, 0 * covered], np.nan)
        covered = covered * (counts[0] > 0)
        return {
            **cropped({"density": bands.astype(np.float32).reshape(-1, side, side)}),
            "covered": (covered >= 0.5).reshape(side, side),
            "areas": np.array([covered.sum(), covered[bands[1] < _SPARSE].sum()]),
            "some cells": bands[:3, np.isfinite(bands[0])][:, ::7].copy(),
            "counts": np.array(rows),
            "extents": np.reshape(extents, (-1, 5)),
        }


@dataclass(frozen=True)
class LidarCheck:
    delivery: Delivery
    footprints: Shapes
    tiles: dict[str, Any]  # a table with a row per footprint
    heights: str
    fates: Array
    classes: Array  # points by class
    returns: Array  # points by return number
    densities: Array  # an overview of points, pulses and ground points, and the cell flags
    median_densities: Array
    extent: tuple[float, ...]
    hectares: dict[str, float]  # covered, in gaps, sparse, and in more than one file
    classified: bool
    dates: list[str]  # of each flight
    faults: list[Finding]  # that stop other jobs
    doubts: int

    @property
    def is_sparse(self) -> bool:
        return (
            self.hectares["sparse"] > 0.2 * self.hectares["covered"] or not self.median_densities[0]
        )

    def verdict(self) -> str:
        """Whether the lidar can be used, and what to do next."""
        if self.faults:
            return "Not usable as it is: its heights would be wrong."
        if self.is_sparse:
            return "Too sparse to trust."
        if self.doubts:
            return (
                f"Usable only in part. Some of it is in doubt ({names_of(self.doubts)}), and "
                "stands there will get no interval."
            )
        if len(self.dates) > 1:
            return "Usable, but it is from several flights. Check their dates against the plots'."
        if self.fates[NO_TERRAIN] > 0.01 * self.fates[USABLE]:
            return "Usable only in part, because some of it has no terrain under it."
        if self.heights == "normalized":
            return "Ready: the points are heights. Go on to Forest inventory or Grid metrics."
        if self.classified:
            return (
                "Usable, but a ground class is missing in all or part of the lidar. Forest "
                "inventory and the metrics find the ground themselves."
            )
        return "Ready: elevations with terrain to measure from. Go on to Forest inventory."


def _report_faults(check: LidarCheck, run: Run) -> None:
    """Those that the pass has not reported already."""
    area = check.hectares
    if check.is_sparse:
        run.warn(
            "lidar",
            f"Over a fifth of the land has under {_SPARSE} pulses per m².",
            "Ask for denser lidar, or use large plots and cells.",
        )
    if not crs_tools.is_on_earth(check.delivery.crs):
        advice = "Set LIDAR_CRS, or it is taken from the plots."
        run.warn("lidar", "The files declare no CRS.", advice)
    if area["gaps"] > 0.005 * area["covered"]:
        run.warn(
            "lidar",
            f"{area['gaps']:,.1f} ha inside the lidar have no points.",
            "Unless that is water, ask for the missing data: stand totals leave it out.",
        )
    if misnumbered := sum(check.tiles["misnumbered"]):
        run.warn(
            "lidar",
            f"{misnumbered:,} points have impossible return numbers, which cover needs.",
            "Ask the vendor for the return numbers.",
        )


def check_delivery(delivery: Delivery, options: LidarOptions, run: Run) -> LidarCheck:
    count = len(delivery.tiles)
    counts, extents = np.zeros((count, _RETURNS + 16), np.int64), np.full((count, 4), np.nan)
    lattice = delivery.lattice(CELL_SIZE)
    with (
        lidar_pass(
            delivery, lattice, [_CheckJob(delivery)], options, run.part(0, 0.95), is_check=True
        ) as found,
        ScratchFolder() as folder,
    ):
        for rows in found.results.take_all("counts"):
            counts[rows[:, 0]] += rows[:, 1:]
        for rows in found.results.take_all("extents"):
            tiles = rows[:, 0].astype(np.int64)
            extents[tiles, :2] = np.fmin(extents[tiles, :2], rows[:, 1:3])
            extents[tiles, 2:] = np.fmax(extents[tiles, 2:], rows[:, 3:])
        path = Path(folder, "density.tif")
        bands = list(map(Band, ("points", "pulses", "ground", COVERED_BAND, DOUBT_BAND)))
        Mosaic(found).write("density", path, bands, run.silent(), ends_in_doubts=True)
        densities, grid = Raster(path).overview(_OVERVIEW_CELLS)
        results = found.results
        covered = {key: results.take("covered", key) for key in results.keys_of("covered")}
        with_lidar, sparse = np.sum(list(results.take_all("areas")), axis=0)
        some = np.hstack(list(results.take_all("some cells")))
    medians = np.median(some, axis=1) if some.size else np.zeros(3)
    cell = CELL_SIZE**2 / 10_000
    hectares = {
        "covered": with_lidar * cell,
        "gaps": enclosed_cells(covered) * cell,
        "sparse": sparse * cell,
        "overlap": _shared_area(extents) / TICKS**2 / 10_000,
    }
    boxes = boxes_to_map(extents, delivery.unit)
    boxes = np.where(np.isnan(boxes), np.nan_to_num(delivery.boxes), boxes)
    classes = np.array([found.counts.classes[tile] for tile in range(count)])
    counts[:, WILD] += [found.counts.impossible[tile] for tile in range(count)]
    # Cells on a tile's rim are only partly its own, so the area is never more than its bounds'.
    spans = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) * delivery.unit**2
    areas = np.maximum(np.minimum(counts[:, _AREA], spans), 1)
    table = {
        "file": [tile.name for tile in delivery.tiles],
        "version": [f"{tile.version}, format {tile.point_format}" for tile in delivery.tiles],
        "crs": [crs_tools.name(tile.georeference.crs) for tile in delivery.tiles],
        "points": [tile.count for tile in delivery.tiles],
        "points_m2": counts[:, _RETURNS:].sum(axis=1) / areas,
        "pulses_m2": counts[:, _PULSES] / areas,
        "ground_pct": 100 * classes[:, GROUND] / np.maximum(classes.sum(axis=1), 1),
        "flagged": counts[:, FLAGGED],
        "wild": counts[:, WILD],
        "duplicates": counts[:, DUPLICATE],
        "misnumbered": counts[:, _MISNUMBERED],
        "flown": [", ".join(flight_dates(found.counts.days[tile])) for tile in range(count)],
    }
    check = LidarCheck(
        delivery=delivery,
        footprints=Shapes.of_boxes(boxes, delivery.crs),
        tiles=table,
        heights=found.settings.heights,
        fates=found.fates,
        classes=classes.sum(axis=0),
        returns=counts[:, _RETURNS:].sum(axis=0),
        densities=densities,
        median_densities=medians,
        extent=tuple(grid.box[[0, 2, 1, 3]]),
        hectares=hectares,
        classified=bool(found.counts.classified),
        dates=dates_in(found.counts),
        faults=found.faults,
        doubts=found.doubts.kinds,
    )
    _report_faults(check, run)
    return check


def _shared_area(boxes: Array) -> float:
    """Summed over pairs of boxes."""
    total = 0.0
    for number, box in enumerate(boxes):
        others = boxes[:number][touching(boxes[:number], box)]
        total += np.prod(
            np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2]), axis=1
        ).sum()
    return total

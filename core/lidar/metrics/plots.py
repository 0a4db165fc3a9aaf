"""Metrics for field plots, from the points inside each."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from ... import limits
from ...errors import StandwiseError, listing
from ...geo import crs as crs_tools
from ...geo.arrays import Array, joint_box, rows_touching, touching_any
from ...plotoutlines import refuse_area_as_radius
from ...rasters.flags import DOUBTFUL, FLIGHT_BANDS
from ...runtime.cache import key_of
from ...runtime.run import Run
from ...runtime.spill import SpillStore
from ...shapes import Shapes, boxes
from ..canopy.density import PulseDensity
from ..canopy.model import METRES
from ..canopy.sums import SUMS, CanopyPixels
from ..delivery import Delivery
from ..engine.block import Block
from ..engine.job import Box, Job
from ..engine.lidarpass import LidarPass, lidar_pass
from ..engine.results import MEMORY_BUDGET
from ..options import LidarOptions
from ..points import TICKS, joined, rows_of
from .clips import PlotClip, clips
from .definitions import MetricSet
from .grid import DEFAULT_CELL_SIZE
from .pulses import pulse_traits
from .sorting import ROW_BITS, cells_of, grouped_keys

COVERED_ENOUGH = 95.0  # percent
_INDEX_CELL = 5 * TICKS


@dataclass(frozen=True)
class PlotMetrics:
    metrics: MetricSet
    values: Array  # of shape (plots, metrics)
    covered_pct: Array
    status: list[
        str
    ]  # "ok", "partial", "outside", "doubtful lidar", or why the plot has no footprint
    areas: list[float | None]
    flight: Array  # of shape (plots, FLIGHT_BANDS)
    pulses: float  # per square metre, if there are metrics of the canopy


class PlotJob(Job[Block]):
    boxes: Array

    def __init__(
        self,
        delivery: Delivery,
        plots: Shapes,
        radii: Array | float | None,
        metrics: MetricSet,
        run: Run,
    ) -> None:
        """Afterwards use `self.delivery`, which has taken the plots' CRS if it had none."""
        limits.PLOTS.check(len(plots))
        self._plots, self.metrics, self.margin = plots, metrics, metrics.margin
        declared = boxes(plots.geometries())
        if np.isnan(declared).all():
            raise StandwiseError("No plot has a geometry. Give a layer of points or polygons.")
        self.delivery = delivery.placed_by(declared, plots.crs, run)
        self.clips = clips(plots, radii, self.delivery.crs)
        self.boxes = np.array(
            [f.box if isinstance(f, PlotClip) else np.full(4, np.nan) for f in self.clips]
        )
        self.on_tiles = touching_any(self.boxes, self.delivery.tick_boxes())
        if not self.on_tiles.any():
            raise self._no_overlap()

    def _no_overlap(self) -> StandwiseError:
        crs = self.delivery.crs
        if reasons := {plot for plot in self.clips if isinstance(plot, str)}:
            if not any(isinstance(plot, PlotClip) for plot in self.clips):
                return StandwiseError(
                    f"No plot can be placed in the lidar's CRS: {listing(sorted(reasons))}. Check "
                    "the plots' CRS and radius, and that their x and y are not swapped."
                )
        extents = {"lidar": self.delivery.boxes, "plots": boxes(self._plots.geometries(crs))}
        return StandwiseError(
            f"No plot touches the lidar. {crs_tools.compare_extents(crs, extents)}"
        )

    @property
    def areas(self) -> Array:
        return np.array([plot.area for plot in self.clips if isinstance(plot, PlotClip)])

    @property
    def median_area(self) -> float:
        return float(np.median(self.areas))

    def cache_key(self, box: Box) -> str:
        near = [self.clips[number] for number in self._near(box)]
        outlines = [
            part for plot in near if isinstance(plot, PlotClip) for part in vars(plot).values()
        ]
        return key_of(bool(self.metrics.canopy_rows), *outlines) if near else ""

    def _near(self, box: Box) -> Array:
        return rows_touching(self.boxes, box)

    def measure(self, block: Block) -> dict[str, Array]:
        """The block's points in each plot, with heights as Z and places from the plot's centre."""
        numbers = self._near(block.settings.lattice.box(block.key))
        if not len(numbers):
            return {}
        side = max(block.size) // _INDEX_CELL + 1
        cells = cells_of(block.points, block.counted, (0.0, 0.0), float(_INDEX_CELL), side)
        keys, starts = grouped_keys(block.points, block.canopy_heights, cells, side * side)
        pieces, sums = [], np.zeros((len(numbers), SUMS), np.int64)
        pixels = CanopyPixels.of(block) if self.metrics.canopy_rows else None
        for position, number in enumerate(numbers):
            plot = self.clips[number]
            if isinstance(plot, str):
                continue
            if pixels:
                sums[position] = _canopy_inside(pixels, plot, block.corner)
            in_cells = np.clip((plot.box - block.corner * 2) // _INDEX_CELL, 0, side - 1)
            west, north, east, south = in_cells.astype(np.int64)
            strips = np.arange(north, south + 1) * side
            near = [keys[starts[first + west] : starts[first + east + 1]] for first in strips]
            rows = np.concatenate(near) & ROW_BITS
            points = rows_of(block.points, rows)
            points["east"] -= plot.centre[0] - block.corner[0]
            points["south"] -= plot.centre[1] - block.corner[1]
            points["z"] = block.canopy_heights[rows]
            pieces.append(
                rows_of(points, np.flatnonzero(plot.holds(points["east"], points["south"])))
            )
        sizes = np.column_stack([[len(piece) for piece in pieces], sums])
        return {"plot points": joined(pieces, sizes[:, 0].sum()), "plot sizes": sizes}

    def finish(self, found: LidarPass, run: Run) -> PlotMetrics:
        values = np.full((len(self.clips), len(self.metrics.names)), np.nan)
        covered, flight = np.zeros(len(values)), np.full((len(values), len(FLIGHT_BANDS)), np.nan)
        counts: defaultdict[int, int] = defaultdict(int)
        sums, pulses = np.zeros((len(values), SUMS), np.int64), np.zeros(len(values))
        with closing(SpillStore(MEMORY_BUDGET)) as store:
            for key in found.results.keys_of("plot sizes"):
                points, sizes = (
                    found.results.take(f"plot {name}", key) for name in ("points", "sizes")
                )
                numbers, lengths = self._near(found.settings.lattice.box(key)), sizes[:, 0]
                sums[numbers] += sizes[:, 1:]
                for number, size, end in zip(
                    numbers.tolist(), lengths.tolist(), np.cumsum(lengths), strict=True
                ):
                    store.add(number, points[end - size : end])
                    counts[number] += size

            def measure(number: int) -> None:
                points, plot = joined(store.take(number), counts[number]), self.clips[number]
                if len(points) and isinstance(plot, PlotClip):
                    heights, one_group = points["z"].copy(), np.zeros(len(points), np.int32)
                    values[number] = self.metrics.compute(points, heights, one_group, 1)[:, 0]
                    pulses[number] = np.count_nonzero(points["returns"] & 15 <= 1)
                    covered[number] = round(100 * plot.covered_share(points), 1)
                    reach, every = float(plot.radius), np.ones(len(points), bool)
                    traits = pulse_traits(points, heights, every, (reach, reach), 2 * reach, 1)
                    flight[number] = traits[:, 0]

            list(run.map(measure, list(counts)))
        if not any(counts.values()):
            raise self._no_overlap()
        has_points = np.array([counts[number] > 0 for number in range(len(values))])
        self.metrics.add_canopy(values.T, sums, has_points)
        density = PulseDensity.of(np.column_stack([pulses, sums[:, 0] * METRES**2]))
        metrics = self.metrics.for_density(density, run)
        values = values[:, self.metrics.rows_of(metrics)]
        metrics.explain_gaps(np.isnan(values[has_points]).sum(axis=0), "plots", run)
        states = np.select([covered >= COVERED_ENOUGH, has_points], ["ok", "partial"], "outside")
        status = [
            f if isinstance(f, str) else DOUBTFUL if found.doubts.in_box(f.box) else str(s)
            for f, s in zip(self.clips, states, strict=True)
        ]
        areas = [None if isinstance(plot, str) else plot.area for plot in self.clips]
        return PlotMetrics(metrics, values, covered, status, areas, flight, density.typical)


def _canopy_inside(pixels: CanopyPixels, plot: PlotClip, corner: tuple[int, int]) -> Array:
    x, y = plot.centre[0] - corner[0], plot.centre[1] - corner[1]
    return pixels.of_chosen(
        plot.box - corner * 2, lambda east, south: plot.holds(east - x, south - y)
    )


def measure_plots(
    delivery: Delivery,
    plots: Shapes,
    radii: Array | float | None,
    metrics: MetricSet,
    options: LidarOptions,
    run: Run,
) -> PlotMetrics:
    """Metrics for polygons, or for points with radii in metres. Only nearby tiles are read."""
    job = PlotJob(delivery, plots, radii, metrics, run)
    # Large plots are fine for describing land, but not if they lie all over one another.
    west, north, east, south = joint_box(job.boxes) / TICKS
    if job.areas.sum() > 2 * (east - west) * (south - north):
        refuse_area_as_radius(radii)
    lattice = job.delivery.lattice(DEFAULT_CELL_SIZE)
    with lidar_pass(job.delivery, lattice, [job], options, run.part(0, 0.9)) as found:
        return job.finish(found, run.part(0.9, 1))

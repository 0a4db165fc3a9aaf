"""A model applied to areas: everything that their estimates are computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ..basics import allowed
from ..errors import StandwiseError
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..models.cells import PredictorCells
from ..models.model import Model
from ..models.plots import lowest_possible
from ..rasters.mask import MaskSource
from ..rasters.parts import CellParts
from ..rasters.reading import RasterFile
from ..recipe import class_label
from ..runtime.lazy import lazy
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables import Table
from .intervals.references import References
from .intervals.residuals import RANGES
from .intervals.sums import DISTANCES, mean_correlations, neighbour_sigmas, shared_plot_variance
from .land.areacells import AreaCells
from .land.polygons import Land
from .predictions import CellPredictor

DEFAULT_K = 5
MAX_K = int(allowed.VARIANCE_K.high)
_NONE = np.empty(0)


@dataclass(frozen=True)
class Weighted:
    """Each area's cells with the weights that they have in one response's mean."""

    area_cells: AreaCells
    weights: Array  # by entry
    totals: Array  # by area
    power: int = 1  # 2 for a quadratic mean

    def estimate(self, predicted: Array) -> Array:
        return self.mean(predicted**self.power) ** (1 / self.power)

    def mean(self, values: Array) -> Array:
        """Of values by cell; NaN for an area without weight."""
        return self.per_weight(self.area_cells.total(self.weights * values[self.area_cells.cells]))

    def per_weight(self, sums: Array, power: int = 1) -> Array:
        return np.divide(
            sums, self.totals**power, out=np.full(len(sums), np.nan), where=self.totals > 0
        )


class Estate:
    """Its rows are the land's polygons, and then the land's groups."""

    def __init__(
        self,
        model: Model,
        rasters: Sequence[RasterFile | str | Path],
        areas: Shapes,
        k: int = DEFAULT_K,
        levels: Mapping[str, Sequence[str]] | None = None,
        mask: MaskSource | None = None,
        run: Run | None = None,
        parts: CellParts | None = None,
        not_forest: Array | None = None,
        is_all_land: bool = False,
        fields: Table | None = None,
    ) -> None:
        """`k` is the most neighbours that will be asked for.

        With `is_all_land`, the one area is not the user's, and ends where the data does.
        `fields` are those of the areas from which predictors were made.
        """
        run = run or Run()
        self.model, self._run = model, run.silent()
        self.references = [References(model, number) for number in range(len(model.fits))]
        self._check_k(k)
        polygon_mask = mask if isinstance(mask, Shapes) else None
        source = PredictorCells(model.plots, rasters, None if isinstance(mask, Shapes) else mask)
        self.grid, self.flag_bands, self.flight = source.grid, source.flag_bands, source.flight
        if parts:
            source.require_match(parts)
        if not crs_tools.is_on_earth(self.grid.crs) and crs_tools.is_on_earth(areas.crs):
            run.warn(
                "predictors",
                f"The rasters have no CRS, and are taken to be in {crs_tools.name(areas.crs)}.",
                "If that is wrong, assign them their CRS.",
            )
        self.land = land = Land(areas, self.grid.crs, levels or {}, run, polygon_mask, not_forest)
        predictor = CellPredictor(
            model,
            self.references,
            source,
            land,
            parts,
            max(k, DEFAULT_K),
            run,
            _own_values(model, fields),
        )
        self.predictions = predictor.predict_all()
        self._report_blended(parts is not None, run)

        own = self.predictions.area_cells
        self.area_cells = own.with_groups([group.pieces for group in land.groups])
        cell_areas = np.nan_to_num(land.scales) * self.grid.cell_width * self.grid.cell_height
        self.covered = self.with_groups(own.total(own.shares) * cell_areas)  # square metres
        self.in_doubt = self.with_groups(self.predictions.in_doubt * cell_areas)
        self.square_metres, self.forest_metres = (
            self.covered if is_all_land else self.with_groups(each)
            for each in (land.square_metres, land.forest_metres)
        )
        cells = self.area_cells.total(self.area_cells.shares)
        usual = np.full(len(cells), cell_areas.max())
        self.cell_areas = np.divide(self.covered, cells, out=usual, where=cells > 0)

    def _report_blended(self, has_parts: bool, run: Run) -> None:
        blended = np.flatnonzero(self.predictions.is_blended[: self.land.count])
        if len(blended) and self.flag_bands:
            (run.warn if has_parts else run.note)(
                "stands",
                f"In {len(blended):,} areas, cells on the border include trees from the land next "
                "door. "
                "The intervals allow for that.",
                "For better estimates, run Grid metrics with these stands and any mask, and give "
                "its Cell parts here as PARTS.",
                [f"row {row + 1}" for row in blended],
            )

    def _check_k(self, k: int) -> None:
        fewest = min(self.references, key=lambda reference: len(reference.y))
        if not isinstance(k, (int, np.integer)) or not 2 <= k <= MAX_K:
            raise StandwiseError(f"K is {k}. The k-NN variance needs from 2 to {MAX_K} neighbours.")
        if k > len(fewest.y):
            raise StandwiseError(
                f"K = {k} needs at least {k} plots, and the model has {len(fewest.y)} for "
                f"{fewest.response.name}."
            )

    def neighbours(self, number: int, k: int) -> Array:
        """Each cell's nearest plots, of which a kernel may safely read the first k."""
        self._check_k(k)
        found = self.predictions.neighbours[number]
        if k > found.shape[1]:
            raise StandwiseError(
                f"K is {k}, but only {found.shape[1]} neighbours were found for each cell. Give "
                "the Estate the largest k that will be used."
            )
        return found

    def with_groups(self, by_polygon: Array) -> Array:
        """Values by polygon, followed by their sums by group."""
        return np.concatenate([by_polygon, [by_polygon[g.pieces].sum() for g in self.land.groups]])

    @lazy
    def everywhere(self) -> Weighted:
        return self._weighted(self.area_cells.shares)

    @lazy
    def on_canopy(self) -> Weighted:
        return self._weighted(
            self.area_cells.shares * ~self.predictions.is_open[self.area_cells.cells]
        )

    @lazy
    def with_sizes(self) -> Weighted:
        is_open = self.predictions.is_open[self.area_cells.cells]
        return self._weighted(self.area_cells.sized * ~is_open)

    def _weighted(self, weights: Array) -> Weighted:
        return Weighted(self.area_cells, weights, self.area_cells.total(weights))

    def weighted(self, number: int) -> Weighted:
        """A size is averaged over canopy only, and over its trees if it is known how."""
        if not self.references[number].response.is_size:
            return self.everywhere
        return self._over_trees.get(number, self.with_sizes)

    @lazy
    def _over_trees(self) -> dict[int, Weighted]:
        found = {}
        for mean in self.model.relations.tree_means:
            trees = mean.weights(self.predictions.predicted)
            weights = self.on_canopy.weights * (trees / (trees.mean() or 1))[self.area_cells.cells]
            totals = self.area_cells.total(weights) * (self.with_sizes.totals > 0)
            found[mean.size] = Weighted(self.area_cells, weights, totals, mean.power)
        return found

    def shares_in_groups(self, weighted: Weighted) -> Any:
        """Each polygon's share of each group's weight, sparse of shape (groups, polygons)."""
        groups = self.land.groups
        rows = np.repeat(np.arange(len(groups)), [len(group.pieces) for group in groups])
        pieces = np.concatenate([group.pieces for group in groups])
        sums = np.bincount(rows, weighted.totals[pieces])
        shares = weighted.totals[pieces] / np.where(sums > 0, sums, 1)[rows]
        return csr_matrix((shares, (rows, pieces)), (len(groups), len(self.land.polygons)))

    @lazy
    def group_shares(self) -> Any:
        return self.shares_in_groups(self.everywhere)

    def agreeing(self, means: Array) -> Array:
        """Of shape (responses, rows), changed so that the relations hold and the groups add up."""
        means, polygons, model = means.copy(), len(self.land.polygons), self.model
        lowest = [[lowest_possible(response.values)] for response in model.responses]
        np.maximum(means, lowest, out=means)
        model.relations.impose_on_means(means[:, :polygons])
        amounts = [
            number for number, response in enumerate(model.responses) if not response.is_size
        ]
        means[amounts, polygons:] = self._group_means(means[amounts, :polygons])
        return model.relations.impose_on_means(means)

    def _group_means(self, by_polygon: Array) -> Array:
        """Of amounts, from shape (amounts, polygons) to (amounts, groups)."""
        has_land = self.everywhere.totals[len(self.land.polygons) :] > 0
        return np.where(has_land, (self.group_shares @ np.nan_to_num(by_polygon).T).T, np.nan)

    def mean(self, number: int) -> Array:
        return self.weighted(number).estimate(self.predictions.predicted[number])

    @lazy
    def mean_correlations(self) -> Array:
        """Over each row's pairs of canopy cells, for each of the exponential ranges."""
        grid = self.grid
        sides = np.sqrt(
            np.array([grid.cell_width / grid.cell_height, grid.cell_height / grid.cell_width])
        )
        sizes = np.sqrt(self.cell_areas)[:, None] * sides
        area_cells, table = self.area_cells, np.exp(-DISTANCES / RANGES[:, None])
        cells = (area_cells.cells, self.on_canopy.weights, self.predictions.places)

        def of_rows(rows: slice) -> Array:
            return mean_correlations(area_cells.starts_of(rows), *cells, sizes[rows], table)

        return np.concatenate(list(self._run.map(of_rows, area_cells.batches())))

    @lazy
    def areas_of_plots(self) -> list[list[int]]:
        return self.land.areas_holding(self.model.plots.xy, self.model.plots.crs)

    def shared_plot_variance(
        self,
        number: int,
        sigmas: Array,
        k: int,
        correlation: Array = _NONE,
        stands: Array | None = None,
        stand_share: float = 0.0,
    ) -> Array:
        """The variance of each row's mean that comes from the plots that its cells rest on."""
        reference, area_cells = self.references[number], self.area_cells
        places = np.zeros((len(reference.y), 3))
        widths = np.ptp(np.nan_to_num(reference.places - reference.places[0]), axis=0)
        axes = np.argsort(-widths, kind="stable")
        places[:, : len(axes)] = reference.places[:, axes]
        stands = np.full(len(reference.y), -1) if stands is None else stands
        cells = (
            area_cells.cells,
            (self.weighted(number) if reference.response.is_size else self.on_canopy).weights,
            sigmas,
            self.neighbours(number, k),
            k,
        )

        def of_rows(rows: slice) -> Array:
            starts = area_cells.starts_of(rows)
            return shared_plot_variance(starts, *cells, places, correlation, stands, stand_share)

        variances = np.concatenate(list(self._run.map(of_rows, area_cells.batches())))
        return self.weighted(number).per_weight(variances, 2)

    def knn_variance(self, number: int, k: int, correlation: Array = _NONE) -> Array:
        """McRoberts' variance of the mean. Open ground is not predicted, and adds none."""
        reference, predicted = self.references[number], self.predictions.predicted[number]
        neighbours = self.neighbours(number, k)
        sigmas = neighbour_sigmas(
            predicted, neighbours, k, reference.y, reference.places, correlation
        )
        return self.shared_plot_variance(number, sigmas, k, correlation)


def _own_values(model: Model, fields: Table | None) -> dict[int, Array]:
    found = {}
    for column, predictor in enumerate(model.plots.predictors):
        if fields and predictor.name in fields.columns and predictor.classes:
            positions = {label: number for number, label in enumerate(predictor.classes)}
            labels = map(class_label, fields.texts(predictor.name))
            found[column] = np.array([positions.get(label, -1) for label in labels], float)
        elif fields and predictor.name in fields.columns:
            found[column] = fields.numbers(predictor.name)
    return found


def relative_sd(variance: Array, mean: Array) -> Array:
    """Twice the standard error, in percent of the mean."""
    return np.divide(
        200 * np.sqrt(variance), np.abs(mean), out=np.full(len(mean), np.nan), where=mean != 0
    )

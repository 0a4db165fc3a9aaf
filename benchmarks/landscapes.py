"""Landscapes with a known truth in every cell, and samples of plots drawn from them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from ..core.geo import crs as crs_tools
from ..core.geo.arrays import Array
from ..core.geo.gdal import gdal, ogr
from ..core.geo.grid import Grid
from ..core.models.plots import Plots
from ..core.rasters.coverage import covered_cells, in_cells
from ..core.rasters.reading import Raster
from ..core.shapes import Shapes, edges, valid_polygon
from ..core.simulation.fields import exponential_field, smooth_field, voronoi_polygons
from ..core.simulation.region import write_bands
from ..core.tables import Table
from ..core.trainingtable import Roles, training_set


@dataclass(frozen=True)
class Landscape:
    grid: Grid
    raster: Path
    predictors: dict[str, Array]
    truth: Array
    stands: Shapes
    compartments: list[str]
    forest: Array  # where plots may fall

    def true_means(self, members: list[list[int]]) -> Array:
        """Of each list of stands, which must not overlap."""
        whole, truth = (0, 0, self.grid.columns, self.grid.rows), self.truth.ravel()
        sums = np.zeros((len(self.stands), 2))
        for row, geometry in zip(sums, self.stands.geometries(), strict=True):
            outline = in_cells(edges(valid_polygon(geometry)[0]), self.grid)
            cells, shares = covered_cells(outline, whole)
            row[:] = np.nansum(shares * truth[cells]), shares @ np.isfinite(truth[cells])
        totals = np.array([sums[stands].sum(axis=0) for stands in members])
        return totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], np.nan)

    def missing(self, end: str, share: float, by: str) -> "Landscape":
        """With no plots in the top or the bottom share of the truth, or of a predictor."""
        values = (self.truth if by == "truth" else self.predictors[by]) * (-1) ** (end == "bottom")
        limit = np.quantile(values[self.forest], 1 - share)
        return replace(self, forest=self.forest & (values < limit))

    def draw(self, count: int, seed: int, clustered: bool = False, located: bool = True) -> Plots:
        """Random cells as plots; clustered ones are the corners of 60 m squares."""
        size = 4 if clustered else 1
        return self.plots_at(self.random_cells(count, seed, clustered), size, located)

    def random_cells(self, count: int, seed: int, clustered: bool = False) -> Array:
        """Their rows and columns."""
        allowed = self.forest
        steps = np.array([[0, 0], [0, 3], [3, 0], [3, 3]] if clustered else [[0, 0]])
        if clustered:
            allowed = allowed[:-3, :-3] & allowed[3:, :-3] & allowed[:-3, 3:] & allowed[3:, 3:]
        corners = np.random.default_rng(seed).choice(
            np.argwhere(allowed), count // len(steps), False
        )
        return (corners[:, None] + steps).reshape(-1, 2)

    def cells_in(self, stand: int, count: int, random: np.random.Generator) -> Array:
        """Random ones of those that lie mostly in the stand."""
        polygon = valid_polygon(Shapes([self.stands.wkb[stand]]).geometries()[0])[0]
        whole = (0, 0, self.grid.columns, self.grid.rows)
        cells, shares = covered_cells(in_cells(edges(polygon), self.grid), whole)
        cells = cells[(shares > 0.51) & np.isfinite(self.truth.ravel()[cells])]
        return np.column_stack(np.divmod(random.permutation(cells)[:count], self.grid.columns))

    def plots_at(self, cells: Array, cluster_size: int = 1, located: bool = True) -> Plots:
        rows, columns = cells.T
        table = {name: band[rows, columns].tolist() for name, band in self.predictors.items()}
        table |= {"v": self.truth[rows, columns].tolist()}
        table |= {"cluster": (np.arange(len(rows)) // cluster_size).tolist()}
        x = self.grid.left + (columns + 0.5) * self.grid.cell_width
        y = self.grid.top - (rows + 0.5) * self.grid.cell_height
        shapes = Shapes.of_points(np.column_stack([x, y]), self.grid.crs) if located else None
        roles = Roles(["v"], predictors=list(self.predictors), group="cluster")
        return training_set(Table("plots", dict(table), len(rows)), roles, shapes).plots


def _compartments(stands: Shapes, side: float = 1000) -> list[str]:
    return [f"{x:.0f} {y:.0f}" for x, y in stands.centres() // side]


def simulated(
    path: Path,
    residual: str,
    seed: int,
    useless: int = 0,
    side: int = 200,
    stand_count: int = 330,
) -> Landscape:
    """A simulated forest of 20 m cells, whose residual has an sd of 20% of the mean.

    `residual` is "independent", "stand" (30% of its variance is a stand effect), or the range in
    metres of the half of its variance that is spatial.
    """
    random, shape = np.random.default_rng(seed), (side, side)
    grid = Grid(500_000, 5_000_000, 20, 20, side, side, crs_tools.horizontal("EPSG:32632"))
    # Seeds crowd in some places, so that stands run from under 0.5 ha to over 30 ha.
    crowding = np.exp(1.2 * smooth_field(random, shape, 18)).ravel()
    seeds = random.choice(side * side, stand_count, False, crowding / crowding.sum())
    centres = np.column_stack(np.divmod(seeds, side)[::-1]) + random.uniform(size=(stand_count, 2))
    cells = np.indices(shape)[::-1].reshape(2, -1).T + 0.5
    stand = cKDTree(centres).query(cells)[1].reshape(shape)

    def by_stand() -> Array:
        return random.normal(size=stand_count)[stand]

    def texture() -> Array:
        return 0.7 * smooth_field(random, shape, 3) + 0.7 * random.normal(size=shape)

    height = np.maximum(random.uniform(8, 28, stand_count)[stand] + 1.8 * texture(), 3)
    cover = np.clip(78 + 9 * by_stand() + 7 * texture(), 15, 100)
    predictors = {"height": height, "cover": cover, "spread": height * (0.25 + 0.04 * texture())}
    predictors |= {
        f"junk{n}": texture() if n % 2 else random.normal(size=shape) for n in range(useless)
    }
    expected = 0.07 * height**1.35 * cover
    noise = random.normal(size=shape)
    if residual == "stand":
        noise = np.sqrt(0.7) * noise + np.sqrt(0.3) * by_stand()
    elif residual != "independent":
        noise = np.sqrt(0.5) * (noise + exponential_field(random, shape, float(residual) / 20))
    truth = np.maximum(expected + 0.2 * expected.mean() * noise, 0)
    xy = centres * [20, -20] + [grid.left, grid.top]
    stands = Shapes.of_rings(voronoi_polygons(xy, grid.box), grid.crs)
    write_bands(path, grid, predictors)
    return Landscape(
        grid, path, predictors, truth, stands, _compartments(stands), np.ones(shape, bool)
    )


def romeo_malette(folder: Path, truth: str, names: list[str]) -> Landscape:
    """Real stands and lidar metrics. The truth is `avg`·`cov`/4, or one band."""
    raster = Raster(folder / "metrics_20m.tif")
    every = raster.band_names()
    bands = dict(zip(every, raster.read(range(1, len(every) + 1), raster.grid), strict=True))
    values = bands["avg"] * bands["cov"] / 4 if truth == "volume" else bands[truth]
    source = ogr.Open(str(folder / "stands.gpkg"))
    forested = [
        f for f in source.GetLayer() if f["POLYTYPE"] == "FOR" and f.geometry().Area() > 4000
    ]
    stands = Shapes([bytes(f.geometry().ExportToWkb()) for f in forested], raster.grid.crs)
    burnt = gdal.Rasterize(
        *("", str(folder / "stands.gpkg")),
        format="MEM",
        outputBounds=raster.grid.box.tolist(),
        width=raster.grid.columns,
        height=raster.grid.rows,
        burnValues=[1],
        where="POLYTYPE = 'FOR'",
    )
    forest = (burnt.ReadAsArray() == 1) & np.isfinite(values)
    predictors, path = {name: bands[name] for name in names}, Path(raster.file.path)
    return Landscape(raster.grid, path, predictors, values, stands, _compartments(stands), forest)

"""The demo's points and stands, to be spoilt in one way at a time."""

import laspy
import numpy as np

import standwise as sw
from standwise.test.helpers import read_frame, write_las

CRS, WEST, SOUTH = "EPSG:2157", 625_000, 702_000
_FIELDS = ("x", "y", "z", "classification", "return_number", "number_of_returns", "gps_time")


class DemoEstate:
    """`forest` is the row of the stand with most timber, and `cut` that of a clear-cut."""

    def __init__(self, folder):
        self.folder, self.stands = folder, read_frame(folder / "stands.gpkg")
        tiles = [laspy.read(path) for path in sorted((folder / "lidar").glob("*.laz"))]
        self._cloud = {name: np.concatenate([np.array(t[name]) for t in tiles]) for name in _FIELDS}
        self.forest = int(self.stands["true_volume"].idxmax())
        self.cut = int(self.stands["true_volume"].idxmin())
        self.clean = self.estimates(folder / "lidar")

    def cloud(self):
        return {name: values.copy() for name, values in self._cloud.items()}

    def centre(self, row):
        return np.array(self.stands.geometry[row].centroid.coords[0])

    def distances(self, row):
        x, y = self.centre(row)
        return np.hypot(self._cloud["x"] - x, self._cloud["y"] - y)

    def ground_at(self, x, y):
        from scipy.spatial import cKDTree

        ground = np.flatnonzero(self._cloud["classification"] == 2)[::9]
        tree = cKDTree(np.column_stack([self._cloud["x"][ground], self._cloud["y"][ground]]))
        return self._cloud["z"][ground][tree.query(np.column_stack([x, y]))[1]]

    def write(self, cloud, name="lidar/a.las", **options):
        return write_las(name, cloud, CRS, point_format=6, **options)

    def estimates(self, lidar, stands=None, **options):
        """The stand table as a frame, with the findings and the totals among its `attrs`."""
        lidar = self.write(lidar) if isinstance(lidar, dict) else lidar
        stands = self.stands if stands is None else stands
        grid = sw.grid_metrics(lidar, stands=stands, **options)
        # Thinned lidar has no metrics of the canopy.
        model = "model.swm" if "rumple" in grid.output.bands else "standard.swm"
        done = sw.aoi_variance(self.folder / model, grid, stands)
        table = done.stands.to_pandas()
        table.attrs["findings"] = " ".join(map(str, grid.findings + done.findings))
        table.attrs["warnings"] = [f for f in grid.findings if f.severity == "warning"]
        table.attrs["estate"] = {name: done.totals[name][-1] for name in done.totals.columns}
        return table

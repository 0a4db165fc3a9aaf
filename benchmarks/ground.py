"""The ground filters against published labels and vendors' terrain."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..core.api.lidar import classify_ground, surfaces
from ..core.choices import GROUND_FILTERS
from ..core.rasters.reading import Raster
from .harness import SHARED, print_table

# The default filter's constants were chosen on the ISPRS samples and the first three of these.
FORESTS = {
    "Chablais": "chablais3/*.laz",
    "BCTS": "bcts_tiles/*.laz",
    "Topography": "las_variety/lidR_Topography.laz",
    "Quatre Montagnes (unseen)": "quatre_montagnes/plots_raw/Verc-0[1-3]*.laz",
    "Autzen (unseen)": "las_variety/laspy_autzen_trim.laz",
}


def classified_anew(files: list[Path], folder: Path, method: str) -> list[Path]:
    """The files with their classes wiped, and the ground found by `method`."""
    (folder / "wiped").mkdir(parents=True, exist_ok=True)
    for path in files:
        cloud = laspy.read(path)
        cloud.classification[:] = 1
        cloud.write(folder / "wiped" / path.name)
    classify_ground([folder / "wiped" / path.name for path in files], folder, method=method)
    return [folder / path.name for path in files]


def total_error(path: Path, folder: Path, method: str) -> float:
    """The percent of points on the wrong side of ground and object."""
    found = laspy.read(classified_anew([path], folder, method)[0]).classification == 2
    return float(100 * np.mean(found != (laspy.read(path).classification == 2)))


def terrain_error(files: list[Path], folder: Path, method: str) -> float:
    """The RMSE against the terrain of the vendor's ground class, in cells that have points."""
    ours = classified_anew(files, folder, method)
    surfaces(files, dtm=folder / "vendor.tif")
    surfaces(ours, dtm=folder / "ours.tif")
    vendor = Raster(folder / "vendor.tif")
    differences = vendor.read([1], vendor.grid) - Raster(folder / "ours.tif").read([1], vendor.grid)
    return float(np.sqrt(np.nanmean(differences**2)))


def _rows(data: Path, folder: Path) -> Iterator[list[Any]]:
    for method in GROUND_FILTERS:
        errors = [
            total_error(path, folder, method) for path in (data / "isprs_ground").glob("*.laz")
        ]
        forests = [
            terrain_error(sorted(data.glob(files)), folder, method) for files in FORESTS.values()
        ]
        yield [method, f"{np.mean(errors):.2f}", *(f"{error:.3f}" for error in forests)]


def main(folder: Path) -> None:
    if (SHARED / "data").exists():
        header = ["filter", "ISPRS total error (%)", *(f"{name} (m)" for name in FORESTS)]
        print_table("Ground filters", header, _rows(SHARED / "data", folder))

"""The outputs that are no tables: rasters and models."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ...geo.arrays import Array
from ...rasters.reading import Raster
from ...rasters.stack import Stack
from ...runtime.folders import ScratchFolder
from ...runtime.outputs import Outputs

if TYPE_CHECKING:
    from ...models.model import Model


@dataclass(eq=False, repr=False)
class RasterOutput:
    """A GeoTIFF, which works wherever a path does. If you gave it no path, it is temporary."""

    path: Path
    scratch: ScratchFolder | None = None

    @property
    def bands(self) -> list[str]:
        return Raster(self.path).band_names()

    def read(self, band: str | None = None) -> Array:
        """The rows and columns of a band, by default the first. NaN is nodata."""
        stack = Stack([self.path])
        found = stack.find([band])[0] if band else stack.bands[0]
        return found.raster.read([found.number], stack.grid)[0]

    def write(self, path: str | PathLike[str]) -> Path:
        """Save a copy, whose name must end in .tif."""
        from ...rasters.writing import require_geotiff

        with Outputs() as outputs:
            shutil.copyfile(self.path, outputs.file(require_geotiff(Path(path))))
        return Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        grid, place = Raster(self.path).grid, "a temporary file" if self.scratch else self.path
        return f"{grid.columns:,} × {grid.rows:,} cells in {place}, with {', '.join(self.bands)}"


@dataclass(frozen=True, repr=False)
class ModelOutput:
    """A trained model, which works wherever a model file does."""

    fitted: Model

    def write(self, path: str | PathLike[str]) -> Path:
        """Save it as a model file (.swm). The file holds the plots, with their coordinates."""
        from ...models.modelfile import save_model

        with Outputs() as outputs:
            save_model(self.fitted, outputs.file(Path(path)))
        return Path(path)

    def __repr__(self) -> str:
        model = self.fitted
        errors = ", ".join(
            f"{response.name} {scores.rmse_pct:.1f}%"
            for response, scores in zip(model.responses, model.scores(), strict=True)
        )
        return f"{model.method} on {len(model.plots):,} plots. Held-out RMSE: {errors}"

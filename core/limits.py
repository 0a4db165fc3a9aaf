"""The sizes past which a job is refused before it starts. docs/limits.md states them."""

from dataclasses import dataclass

from .errors import StandwiseError


@dataclass(frozen=True)
class Limit:
    most: int
    things: str
    advice: str = ""

    def check(self, count: float, subject: str = "There are") -> None:
        if count > self.most:
            raise StandwiseError(
                f"{subject} {count:,.0f} {self.things}, and the limit is {self.most:,}. "
                f"{self.advice}".strip()
            )


CELLS = Limit(2_000_000_000, "cells", "Use larger cells, or a smaller area.")
SPANNED_CELLS = Limit(
    200_000_000_000, "cells, empty ones included", "Process distant blocks separately."
)
CELLS_UNDER_AREAS = Limit(100_000_000, "cells", "Use larger cells, or fewer areas at a time.")
POINTS_IN_FILE = Limit(2**32 - 1, "points")
POINTS_IN_BLOCK = Limit(
    100_000_000, "points", "Thin the lidar with Point cloud data management ▸ Thin."
)
TREETOP_LAND = Limit(30_000, "hectares of lidar", "Find the treetops of some tiles at a time.")
TEXT_BYTES = Limit(1_000_000_000, "bytes", "Save it as GeoPackage.")
FEATURES = Limit(5_000_000, "features")
PLOTS = Limit(1_000_000, "plots")
PLOTS_TO_MOVE = Limit(20_000, "plots", "Register the plots of one region at a time.")
TRAINING_PLOTS = Limit(500_000, "plots")
PLOTS_WITH_TREES = Limit(20_000, "plots", "Leave TREES empty, or train on the plots of one region.")
POINTS = Limit(500_000, "points")
AREAS = Limit(1_000_000, "areas")
STOCK_ROWS = Limit(10_000_000, "rows", "Use a wider DBH_CLASS, or fewer areas at a time.")
ATLAS_PAGES = Limit(10_000, "stands", "Make the atlas for a part of the estate at a time.")
PREDICTORS = Limit(2_000, "predictors")

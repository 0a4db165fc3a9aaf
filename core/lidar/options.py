"""The user's choices about heights and noise, which every lidar job shares."""

from dataclasses import dataclass

from ..choices import GROUND_FILTERS, HEIGHTS
from ..errors import StandwiseError, listing
from ..rasters.reading import RasterFile


@dataclass(frozen=True)
class LidarOptions:
    """Lengths are metres."""

    heights: str = "auto"
    terrain: RasterFile | None = None
    ground_filter: str = "auto"
    max_height: float = 120  # above the terrain; the tallest tree is 116 m
    max_depth: float = 10  # below the terrain
    lowest_z: float | None = None
    highest_z: float | None = None
    drop_isolated: bool = True
    scheduler: str = ""

    def __post_init__(self) -> None:
        if self.heights not in HEIGHTS:
            raise StandwiseError(f"HEIGHTS is '{self.heights}', not one of {listing(HEIGHTS)}.")
        if self.ground_filter not in GROUND_FILTERS:
            raise StandwiseError(
                f"There is no ground filter '{self.ground_filter}'. "
                f"Choose from {listing(GROUND_FILTERS)}."
            )
        if self.heights == "terrain" and self.terrain is None:
            raise StandwiseError("HEIGHTS is 'terrain', but no terrain model (TERRAIN) is given.")
        if self.terrain and self.heights not in ("auto", "terrain"):
            raise StandwiseError(
                f"A terrain model is given, but HEIGHTS is '{self.heights}', which would not use "
                "it. Set HEIGHTS to auto or terrain, or leave TERRAIN empty."
            )
        if not (0 < self.max_height <= 150 and 0 <= self.max_depth <= 50):
            raise StandwiseError("MAX_HEIGHT must be up to 150 m, and MAX_DEPTH up to 50 m.")
        if self.lowest_z is not None and self.highest_z is not None:
            if self.lowest_z >= self.highest_z:
                raise StandwiseError("LOWEST_Z must be below HIGHEST_Z.")

"""The user's choices about heights and noise, which every lidar job shares."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..basics import allowed
from ..choices import GROUND_FILTERS, HEIGHTS
from ..errors import StandwiseError, listing
from ..rasters.reading import RasterFile
from .points import GROUND

STRUCTURE_CLASSES = (6, 13, 14, 15, 16, 17, 19, *range(64, 256))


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
    drop_classes: tuple[int, ...] | None = None  # None: the usual classes of structures
    scheduler: str = ""
    cache: bool = True

    def dropped_classes(self) -> tuple[int, ...]:
        return STRUCTURE_CLASSES if self.drop_classes is None else self.drop_classes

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
        allowed.check(max_height=self.max_height, max_depth=self.max_depth)
        if self.lowest_z is not None and self.highest_z is not None:
            if self.lowest_z >= self.highest_z:
                raise StandwiseError("LOWEST_Z must be below HIGHEST_Z.")


def class_codes(value: object) -> tuple[int, ...]:
    """From numbers, or from text with numbers and ranges.

    >>> class_codes("6, 13-15"), class_codes([6, 17]), class_codes("none")
    ((6, 13, 14, 15), (6, 17), ())
    """
    text = (
        value if isinstance(value, str) or not isinstance(value, Iterable) else listing(value, 999)
    )
    words = re.findall(r"[^\s,;]+", re.sub(r"\s*[-–]\s*", "-", str(text).lower()))
    codes: list[int] = []
    for word in () if words == ["none"] else words:
        ends = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", word, re.ASCII)
        low, high = (int(ends[1]), int(ends[2] or ends[1])) if ends else (1, 0)
        if not low <= high <= 255 or low <= GROUND <= high:
            raise StandwiseError(
                f"DROP_CLASSES has '{word}'. Give classes up to 255 and ranges, such as 6, 13-17, "
                "or the word none. The ground (2) cannot be dropped."
            )
        codes += range(low, high + 1)
    return tuple(codes)

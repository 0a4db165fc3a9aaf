"""What a pass assumes about a delivery, and the reasons to read it again with other assumptions."""

from dataclasses import dataclass
from enum import Enum, auto

from ..options import LidarOptions
from ..points import TICKS, Lattice
from ..screening import noise
from ..terrain.filters import FILTER_MARGIN
from ..terrain.models import GROUND_SPAN

HEADER_SLACK = TICKS  # bounds are often rounded


class Reason(Enum):
    """What the points showed that the headers did not."""

    WRONG_BOUNDS = auto()  # a tile has points where its header says that it has none
    NO_GROUND_CLASS = auto()  # the ground has to be found, which needs wider margins
    HOLDS_ELEVATIONS = auto()  # Z was taken for height above the ground
    HOLDS_HEIGHTS = auto()  # Z was taken for elevation


class SecondPassError(Exception):
    """Ends a pass whose results would be wrong. Users never see it."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Margins:
    """How far beyond a block its points are gathered, in ticks. Less than half a block."""

    points: int
    ground: int

    @property
    def reach(self) -> int:
        """How far from a block a tile's declared bounds can be, and still matter to it."""
        return max(self.points, self.ground) + HEADER_SLACK + 1


@dataclass(frozen=True)
class PassSettings:
    """What all blocks of one pass share."""

    lattice: Lattice
    options: LidarOptions
    crs: str
    units: tuple[float, float]  # metres per unit, across and up
    heights: str  # normalized, ground or terrain
    job_margin: int  # the widest that a job declares
    can_find_ground: bool
    fewest_to_classify: int  # points without ground near them, in a block

    @property
    def margins(self) -> Margins:
        points = max(self.job_margin, FILTER_MARGIN if self.can_find_ground else noise.MARGIN)
        uses_ground = self.can_find_ground or self.heights == "ground"
        return Margins(points, max(points, GROUND_SPAN) if uses_ground else points)

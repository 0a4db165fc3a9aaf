"""A square of points with its margin, as the stages hand it to a job."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ...geo.arrays import Array
from ..points import NO_TERRAIN, USABLE, Key
from ..screening.columns import Columns
from ..screening.coverage import Coverage
from ..screening.seams import Source
from ..terrain.models import Terrain
from .plan import PassSettings


@dataclass
class Screening:
    """What a block showed that only the whole delivery can judge."""

    doubts: Array  # by column
    vegetation_classes: list[int] = field(default_factory=list)  # that would have been dropped
    on_structures: int = 0  # own points
    seams: dict[tuple[Source, Source], Array] = field(default_factory=dict)
    wrong_ground_share: float = 0.0  # of the columns with points
    only_the_top: bool = False


@dataclass(frozen=True)
class CleanBlock:
    """Points in which noise, duplicates and structures are marked, with an array for each fact."""

    key: Key
    settings: PassSettings
    points: Array
    own: Array  # in the block itself, not in its margin
    fates: Array  # only USABLE points enter a result
    originals: Array  # of a duplicate: the row of the copy that is kept
    tiles: dict[int, slice]  # by a tile's number, its rows
    z_kind: int  # whether Z looks like heights or like elevations
    far_from_zero: bool  # so far that it cannot be heights
    on_structures: Array  # the rows on roofs and bridges
    columns: Columns
    screening: Screening

    @property
    def corner(self) -> tuple[int, int]:
        return self.settings.lattice.corner(self.key)

    @property
    def size(self) -> tuple[int, int]:
        return self.settings.lattice.size(self.key)

    def box(self, margin: int) -> tuple[int, int, int, int]:
        width, height = self.size
        return (-margin, -margin, width + margin, height + margin)

    def by_tile(self) -> Iterator[tuple[int, Array]]:
        """Each tile that has points in the block itself, with their rows."""
        for tile, span in self.tiles.items():
            if len(rows := span.start + np.flatnonzero(self.own[span])):
                yield tile, rows


@dataclass(frozen=True)
class Block(CleanBlock):
    """With heights above the terrain, out to the jobs' margin."""

    ground_was_found: bool  # by the filter, for lack of a ground class
    terrain: Terrain
    heights: Array  # in ticks; NO_VALUE without terrain
    canopy_heights: Array  # the same, but 0 on roofs and bridges
    counted: Array  # the block's own points that have a sound height

    def coverage(self) -> Coverage:
        # In the margin, points have no height only because none was asked for.
        in_margin = ~self.own & (self.fates == NO_TERRAIN)
        return Coverage.of(self.points, (self.fates == USABLE) | in_margin, self.size)

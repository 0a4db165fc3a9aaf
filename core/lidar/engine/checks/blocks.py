"""The checks that run on a block before and after it gets its heights."""

from dataclasses import dataclass

import numpy as np

from ....geo.arrays import Array
from ....rasters.flags import Doubt
from ...points import USABLE
from ...screening.flights import flight_numbers, mark_older
from ...screening.seams import Seams
from ...screening.terrain import HeightCounts, unseen_ground
from ...screening.topsurface import shows_only_the_top
from ...terrain.tin import NO_VALUE
from ..block import CleanBlock


@dataclass(frozen=True)
class FilledIn:
    """Where the filter stood in for a missing ground class."""

    lacking: Array  # a flag for each point
    labels: Array  # as they were before


def settle_overlaps(block: CleanBlock) -> None:
    """Compare the files and flights, and let the newer flight stand where two overlap."""
    points, fates, screening = block.points, block.fates, block.screening
    flights, days = flight_numbers(points, block.columns.of_points >= 0)
    seams = Seams.of(points, fates, block.columns, block.tiles, flights, days)
    screening.seams = seams.counts
    if seams.conflicts is not None:
        screening.doubts[seams.conflicts] |= Doubt.MIXED_FLIGHTS.value
    if flights is not None:
        mark_older(points, fates, flights, block.size)


def doubt_heights(block: CleanBlock, heights: Array, filled_in: FilledIn | None) -> None:
    screening, usable = block.screening, block.own & (block.fates == USABLE)
    counts = HeightCounts.of(block.points, usable, heights, block.columns)
    screening.doubts[counts.lost_first_returns()] |= Doubt.MISSING_CANOPY.value
    wrong = counts.wrong_ground_class() & (counts.every > 0)
    if block.settings.heights == "ground":
        if filled_in is None:
            screening.wrong_ground_share = wrong.sum() / (np.count_nonzero(counts.every) or 1)
        wrong |= counts.far_from_any_ground()
    if filled_in is not None:
        usable &= heights != NO_VALUE
        wrong |= unseen_ground(filled_in.labels, usable & filled_in.lacking, heights, block.columns)
        screening.only_the_top = shows_only_the_top(block.points, usable, heights)
        wrong |= screening.only_the_top
    screening.doubts[wrong] |= Doubt.TERRAIN.value

"""Judges a whole delivery from what its blocks showed: what stops a job, and what is in doubt."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from ....errors import listing
from ....findings import WARNING, Finding
from ....geo.arrays import Array, touching
from ....rasters.flags import DOUBTS, Doubt
from ....runtime.run import Run
from ...points import GROUND, HIGH_NOISE, KEY_POINT, LOW_NOISE, OLDER_FLIGHT, TICKS, Key, Lattice
from ...screening import seams
from ...screening.columns import RIM, no_doubts
from ...screening.coverage import cell_means
from ...screening.flights import date_of, flight_dates
from ...screening.noise import COLUMN, MARGIN
from ..results import PassCounts

_FEWEST_COMPARED = 8  # columns
_LEAST_IN_DOUBT = 0.2  # of a cell or a plot


def _seams(counts: PassCounts) -> dict[tuple[seams.Source, seams.Source], Array]:
    summed: dict[tuple[seams.Source, seams.Source], Array] = defaultdict(
        lambda: np.zeros(seams.MEASURES)
    )
    for key in sorted(counts.screenings):
        for pair, seen in counts.screenings[key].seams.items():
            summed[pair] += seen
    return summed


def grave_faults(counts: PassCounts, names: list[str]) -> Iterator[Finding]:
    """Each makes heights wrong in much of the delivery."""

    def named(source: seams.Source) -> str:
        return names[source[0]] + f" (flown {date_of(source[1])})" * bool(source[1])

    blocks = counts.screenings.values()
    is_mixed = any((each.doubts & Doubt.MIXED_FLIGHTS.value).any() for each in blocks)
    steps, taller, undated = [], [], []
    for (own, other), seen in sorted(_seams(counts).items()):
        if seen[seams.HIGHER] >= max(0.6 * seen[seams.COMPARED], _FEWEST_COMPARED):
            rise = seen[seams.RISE] / seen[seams.COMPARED]
            steps.append(f"that of {named(own)} lies {rise:,.1f} m above that of {named(other)}")
        elif seen[seams.THRICE_AS_TALL] >= max(0.6 * seen[seams.WOODED], 2 * _FEWEST_COMPARED):
            taller.append(named(own))
        elif is_mixed and seen[seams.DIFFERING] > 5 * _FEWEST_COMPARED:
            if bool(counts.days[own[0]]) != bool(counts.days[other[0]]):
                undated.append(f"{named(own)} shows trees where {named(other)} shows none")
    if steps:
        yield Finding(
            WARNING,
            "lidar",
            f"The ground does not meet between files or flights: {listing(steps, 4)}.",
            "One may have its Z in feet, on another vertical datum, or already normalised. Convert "
            "it, or leave it out.",
        )
    if taller := list(dict.fromkeys(taller)):
        cause = f"The trees in {listing(taller)} are three times as tall as those just outside."
        advice = "Its Z is probably in feet. Convert it, or give it a CRS that says so."
        yield Finding(WARNING, "lidar", cause, advice, tuple(taller))
    if undated:
        cause = (
            f"The files are from different flights, not all of them dated: {listing(undated, 4)}."
        )
        yield Finding(WARNING, "lidar", cause, "Give only the files of the newer flight.")
    sizes = [counts.fates[key].sum() for key in counts.screenings]
    if blocks and np.average([each.only_the_top for each in blocks], weights=sizes) > 0.2:
        yield Finding(
            WARNING,
            "lidar",
            "The points show only the top of the canopy, as those from photographs do, so the "
            "ground under the trees is unknown.",
            "Give a terrain model as TERRAIN. If they are laser returns that did reach the ground, "
            "run Classify ground first.",
        )
    if blocks and np.average([each.wrong_ground_share for each in blocks], weights=sizes) > 0.2:
        yield Finding(
            WARNING,
            "lidar",
            "Many points lie under those of the ground class, so that class is wrong. It may be "
            "swapped with class 1.",
            "Run Classify ground first, or give a terrain model as TERRAIN.",
        )


def dates_in(counts: PassCounts) -> list[str]:
    return flight_dates(sum(counts.days.values(), Counter()))


def report_flights(counts: PassCounts, fates: Array, run: Run) -> None:
    dates, older = dates_in(counts), fates[OLDER_FLIGHT]
    if len(dates) > 1 or older > 0.001 * fates.sum():
        where = f"Where they overlap, the newer is used alone, and {older:,} points are left out."
        run.warn(
            "lidar",
            f"The lidar is from several flights: {listing(dates)}. {where * bool(older)}".strip(),
            "Check that each plot was measured near the date of the flight over it, and that the "
            "flights' seasons are alike.",
            dates,
        )


class Doubts:
    """The doubts of a delivery's land, in 5 m columns."""

    def __init__(self, counts: PassCounts, lattice: Lattice) -> None:
        self._lattice = lattice
        self._by_block = {k: s.doubts for k, s in counts.screenings.items() if s.doubts.size}
        self._stripped = _stripped_tiles(counts)
        for box in (counts.boxes[tile] for tile in self._stripped):
            for key in (k for k in counts.screenings if touching(box[None], lattice.box(k))[0]):
                doubts = self._by_block.setdefault(key, no_doubts(lattice.size(key)))
                corners = (box - lattice.corner(key) * 2 + MARGIN) / COLUMN
                west, north, east, south = np.rint(corners).clip(0).astype(np.int64)
                doubts[north:south, west:east] |= Doubt.MISSING_CANOPY.value

    @property
    def kinds(self) -> int:
        """The sum of those that occur anywhere."""
        by_block = (np.bitwise_or.reduce(doubts, None) for doubts in self._without_rims())
        return int(np.bitwise_or.reduce([0, *by_block]))

    def _without_rims(self) -> Iterator[Array]:
        return (doubts[RIM:-RIM, RIM:-RIM] for doubts in self._by_block.values())

    def in_cells(self, key: Key, across: Array, down: Array) -> Array:
        """Of the cells between these edges, which are ticks from the block's corner."""
        found = np.zeros((len(down) - 1, len(across) - 1), np.uint8)
        for doubt in Doubt if key in self._by_block else ():
            if (flags := self._by_block[key] & doubt.value > 0).any():
                found[cell_means(flags, COLUMN, across, down) > _LEAST_IN_DOUBT] |= doubt.value
        return found

    def in_box(self, box: Array) -> int:
        lattice, found = self._lattice, 0
        origin = np.array([lattice.east, lattice.south] * 2)
        west, north, east, south = ((box - origin) // lattice.side).astype(np.int64).tolist()
        for row in range(north, south + 1) if self._by_block else ():
            for key in ((row, column) for column in range(west, east + 1)):
                inside = np.clip(box - lattice.corner(key) * 2, 0, lattice.size(key) * 2)
                if (inside[2:] > inside[:2]).all():
                    found |= int(self.in_cells(key, inside[::2], inside[1::2])[0, 0])
        return found

    def report(self, names: list[str], run: Run) -> None:
        for doubt, (_, cause, advice) in DOUBTS.items():
            if columns := sum(np.count_nonzero(d & doubt.value) for d in self._without_rims()):
                hectares = columns * (COLUMN / TICKS) ** 2 / 10_000
                files = [names[tile] for tile in self._stripped if doubt == Doubt.MISSING_CANOPY]
                where = f" in {listing(files)}" * bool(files)
                run.warn("lidar", f"On up to {hectares:,.1f} ha{where}, {cause}.", advice, files)


def _stripped_tiles(counts: PassCounts) -> list[int]:
    """Those with only ground points, along whose edge the neighbours' canopy ends."""
    borders: dict[int, Array] = defaultdict(lambda: np.zeros(2))
    for ((tile, _), _), seen in _seams(counts).items():
        borders[tile] += seen[[seams.BORDERING, seams.BORDERING_CANOPY]]
    return [
        tile
        for tile, (columns, wooded) in sorted(borders.items())
        if wooded >= min(max(0.3 * columns, _FEWEST_COMPARED), 20)
        and counts.classes[tile][[GROUND, KEY_POINT, LOW_NOISE, HIGH_NOISE]].sum()
        >= 0.999 * counts.classes[tile].sum()
    ]

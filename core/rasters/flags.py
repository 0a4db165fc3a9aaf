"""The bands that follow lidar metrics: the kind of flight, the share with lidar, and the doubts."""

from enum import IntFlag

COVERED_BAND, DOUBT_BAND = "covered_pct", "doubts"
# With their units: the land under crowns, the returns of a pulse there, and the pulses there that
# reach the ground. Plots have them as columns.
EXTRAPOLATION_BAND = "extrapolation"  # of a map
FLIGHT_BANDS = {"crown_pct": "%", "per_pulse": "", "passed_pct": "%"}
DOUBTFUL = "doubtful lidar"  # the status of a plot or a stand


class Doubt(IntFlag):
    """Why a place's lidar cannot be trusted. Rasters store their sum, so never change a value."""

    TERRAIN = 1
    MIXED_FLIGHTS = 2
    MISSING_CANOPY = 4
    HAZE = 8
    WIRES = 16


# What to call each, its cause, and what to do
DOUBTS = {
    Doubt.TERRAIN: (
        "terrain",
        "the ground was not seen, or its class is wrong, so heights may be far off",
        "Give a terrain model as TERRAIN, or run Classify ground if the class is wrong.",
    ),
    Doubt.MIXED_FLIGHTS: (
        "mixed flights",
        "one file shows trees where another shows none, and their times do not tell which is newer",
        "Give only the files of the newer flight.",
    ),
    Doubt.MISSING_CANOPY: (
        "missing canopy",
        "the returns from vegetation seem to have been removed",
        "Ask the vendor for the tiles with all their points.",
    ),
    Doubt.HAZE: (
        "haze",
        "haze or cloud reaches down into the crowns",
        "Set MAX_HEIGHT just above the tallest trees, or have the haze classed as noise.",
    ),
    Doubt.WIRES: (
        "wires",
        "unclassed power lines meet pylons or trees, which cannot be told apart",
        "Leave the power line out with a MASK, or have it classed.",
    ),
}


def names_of(doubts: int) -> str:
    """
    >>> names_of(17)
    'terrain, wires'
    """
    return ", ".join(name for doubt, (name, _, _) in DOUBTS.items() if doubts & doubt)

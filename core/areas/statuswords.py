"""The statuses of an area, each with what it means and what to do about it."""

from ..rasters.flags import DOUBTFUL

NOT_FOREST, EXTRAPOLATED, WEAK = "not forest", "extrapolated", "weak model"
MEANINGS = {
    "ok": "The checks found nothing against the estimate or its interval.",
    "no geometry": "There is no polygon, and so no estimate. Draw or mend the polygon.",
    NOT_FOREST: "The land is no forest. It holds no timber, and is not in the net area.",
    "outside": "There is no data here, so the land has no estimate and is in no total.",
    DOUBTFUL: (
        "The lidar cannot be trusted here, so the estimate may be far off and has no interval. "
        "Run Check lidar to see why."
    ),
    EXTRAPOLATED: (
        "The forest is unlike any plot, so the estimate has no interval. Measure plots in it."
    ),
    WEAK: (
        "The model cannot predict one of the quantities, which therefore has no interval. Check "
        "the plots' positions and values."
    ),
    "partial": (
        "Part of the land has no data or is masked. Means and totals are for the net area alone."
    ),
    "repaired": "The polygon was invalid, and has been repaired. Check its hectares.",
    "overlap": "The polygon shares land with another. The totals count that land once.",
    "tiny": "The polygon is smaller than a cell of the map, so its estimate is rough.",
}
# Those that stand against the numbers, and do not only describe the polygon
GRAVE = ("no geometry", "outside", DOUBTFUL, EXTRAPOLATED, WEAK)


def statuses_in(text: str) -> list[str]:
    """
    >>> statuses_in("partial, tiny")
    ['partial', 'tiny']
    """
    return [status for status in text.split(", ") if status in MEANINGS]

"""The report of the lidar check."""

import numpy as np

from ..client.rounding import number
from ..errors import listing
from ..geo import crs as crs_tools
from ..lidar.check import CELL_SIZE, LidarCheck
from ..lidar.points import DUPLICATE, FLAGGED, HAZE, NO_TERRAIN, OLDER_FLIGHT, STRUCTURE, WILD, WIRE
from . import figures
from .flags import flag_map
from .page import Page

_CLASSES = {0: "never classified", 1: "unclassified", 2: "ground", 3: "low vegetation"}
_CLASSES |= {4: "medium vegetation", 5: "high vegetation", 6: "building", 7: "noise, or withheld"}
_CLASSES |= {8: "ground key point", 9: "water", 11: "road", 12: "overlap", 17: "bridge"}
_CLASSES |= {13: "wire guard", 14: "wire", 15: "pylon", 16: "wire connector", 18: "high noise"}
_CLASSES |= {19: "overhead structure", 20: "ignored ground"}
_TITLES = (
    "File",
    "LAS",
    "CRS",
    "Points",
    "Points per m²",
    "Pulses per m²",
    "Ground %",
    "Flagged",
    "Wild",
    "Duplicates",
    "Misnumbered",
    "Flown",
)


def _unit(metres: float) -> str:
    return crs_tools.unit_name(metres).replace("foot", "feet").replace("metre", "metres")


def check_report(check: LidarCheck) -> Page:
    page, delivery, fates, area = Page("Lidar check"), check.delivery, check.fates, check.hectares
    points, pulses, ground = map(number, check.median_densities.tolist())
    page.verdict(check.verdict())
    page.heading("The delivery")
    page.facts(
        {
            "Files": (
                f"{len(delivery.tiles):,}, with {fates.sum():,} points on "
                f"{number(area['covered'])} ha"
            ),
            "Flown": listing(check.dates) or "The points' times give no date",
            "CRS": crs_tools.name(delivery.crs),
            "Units": (
                f"{_unit(delivery.unit)} across, {listing(map(_unit, set(delivery.z_units())))} up"
            ),
            "Z holds": "heights above the ground"
            if check.heights == "normalized"
            else "elevations",
            "Median density per m²": f"{points} points, {pulses} pulses, {ground} ground points",
            "Gaps": f"{number(area['gaps'])} ha without points, inside the lidar",
            "Overlaps": f"{number(area['overlap'], area['covered'] / 10)} ha shared between files",
            "Duplicates": f"{fates[DUPLICATE]:,} points that another file also holds",
            "Outliers": (
                f"{fates[WILD]:,} wild points, {fates[FLAGGED]:,} flagged as noise or withheld"
            ),
            "No vegetation": (
                f"{fates[STRUCTURE]:,} points left out by their class, {fates[WIRE]:,} on "
                f"unclassed wires, {fates[HAZE]:,} of haze"
            ),
            "Under a newer flight": f"{fates[OLDER_FLIGHT]:,} points",
            "Without terrain": f"{fates[NO_TERRAIN]:,} points",
        }
    )
    page.heading("Gaps and doubts")
    flag_map(page, check.densities[3], check.densities[4], check.extent)
    page.heading("Density")
    figure, every = figures.panels(2, width=4.8, height=4.0)
    for axes, values, name in zip(
        every, check.densities[1:3], ("Pulses", "Ground points"), strict=True
    ):
        top = np.nanpercentile(np.append(values, 0), 99) or 1
        figures.raster_map(axes, values, check.extent, f"{name} per m²", vmin=0, vmax=top)
    page.figure(
        figure,
        f"In {CELL_SIZE} m cells. Grey has no points. Stripes are where flight lines overlap.",
    )
    page.heading("Returns and classes")
    for name, counts, labels in (("Return", check.returns, {}), ("Class", check.classes, _CLASSES)):
        present = np.flatnonzero(counts)
        names = [f"{code} {labels.get(code, '')}" for code in present.tolist()]
        page.table(
            {name: names, "Points": counts[present], "%": 100 * counts[present] / counts.sum()}
        )
    page.heading("Files")
    columns = dict(zip(_TITLES, check.tiles.values(), strict=True))
    page.table({title: cells for title, cells in columns.items() if title != "CRS"})
    return page

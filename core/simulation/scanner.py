"""Simulated laser scanning of the plantation, with up to three returns per pulse."""

from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from scipy.spatial import cKDTree

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.gdal import explained
from .plantation import BEECH, LARCH, Plantation

_CROWN_SHARE = 0.5  # of a tree's height
# The chances of a second return in the crowns, and of one from the ground
_THROUGH_SPRUCE, _THROUGH_LARCH = (0.35, 0.2), (0.5, 0.26)
_GROUND, _LOW_VEGETATION, _HIGH_VEGETATION = 2, 3, 5


class Scanner:
    def __init__(self, plantation: Plantation, origin: Array, crs: str, pulses: float = 3) -> None:
        """`pulses` are per square metre."""
        self._plantation, self._origin, self._crs, self._pulses = plantation, origin, crs, pulses
        is_under = plantation.trees.species == BEECH
        self._storeys = [
            (rows, cKDTree(plantation.trees.xy[rows]))
            for rows in map(np.flatnonzero, (~is_under, is_under))
        ]

    def _crown_tops(self, xy: Array, storey: int) -> tuple[Array, Array]:
        """The height of the storey's highest crown over each place (or 0), and its species."""
        trees, (rows, stems) = self._plantation.trees, self._storeys[storey]
        tops, species = np.zeros(len(xy)), np.zeros(len(xy), np.int64)
        if len(rows) >= 3:
            distances, near = stems.query(
                xy, 3, distance_upper_bound=trees.crown_radius[rows].max()
            )
            near = rows[np.minimum(near, len(rows) - 1)]
            outward = distances / trees.crown_radius[near]
            each = np.where(outward < 1, trees.height[near] * (1 - _CROWN_SHARE * outward**1.5), 0)
            highest = np.arange(len(xy)), each.argmax(axis=1)
            tops, species = each[highest], trees.species[near[highest]]
        return tops, species

    def write_tile(self, box: Array, path: Path, rng: np.random.Generator) -> None:
        step = self._pulses**-0.5
        axes = (
            np.arange(low + step / 2, high, step)
            for low, high in zip(box[:2], box[2:], strict=True)
        )
        xy = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        xy = np.clip(xy + rng.normal(0, step / 4, xy.shape), box[:2] + 0.01, box[2:] - 0.01)
        count, (top, species), (under, _) = (
            len(xy),
            self._crown_tops(xy, 0),
            self._crown_tops(xy, 1),
        )
        is_beech = (top == 0) & (under > 0)
        top = np.where(is_beech, under, top)
        in_crown = (top > 0) & (rng.uniform(size=count) < 0.95)
        first = np.maximum(top - rng.exponential(0.5, count), 0.6 * top)
        heights = np.column_stack([first, first * rng.uniform(0.45, 0.85, count), np.zeros(count)])
        # Brash and weeds catch some of the pulses that get through.
        weedy = rng.uniform(size=count) < 0.15
        heights[:, 2] = np.where(weedy, rng.uniform(0.15, 0.8, count), rng.normal(0, 0.03, count))
        echoes = np.column_stack([in_crown, in_crown, np.ones(count, bool)])
        chances = np.where(species[:, None] == LARCH, _THROUGH_LARCH, _THROUGH_SPRUCE)
        echoes[in_crown, 1:] = rng.uniform(size=(in_crown.sum(), 2)) < chances[in_crown]
        reaches_beech = (under > 0) & ~is_beech & (under < first)
        heights[:, 1] = np.where(reaches_beech, under, heights[:, 1])
        pulse, slot = np.nonzero(echoes)

        header = laspy.LasHeader(version="1.4", point_format=6)
        header.scales, header.offsets = np.full(3, 0.01), np.append(self._origin, 0)
        header.vlrs.append(WktCoordinateSystemVlr(crs_tools.reference(self._crs).ExportToWkt()))
        header.global_encoding.wkt = True
        header.system_identifier, header.generating_software = "SIMULATED", "Standwise"
        cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(pulse), header=header))
        cloud.x, cloud.y = (xy[pulse] + self._origin).T
        cloud.z = self._plantation.elevation(xy)[pulse] + heights[pulse, slot]
        cloud.return_number = np.cumsum(echoes, axis=1)[pulse, slot]
        cloud.number_of_returns = returns = echoes.sum(axis=1)[pulse]
        floor = np.where(weedy[pulse], _LOW_VEGETATION, _GROUND)
        cloud.classification = np.where(slot == 2, floor, _HIGH_VEGETATION)
        brightness = np.where(slot == 2, 900, 600) / returns * rng.lognormal(0, 0.25, len(pulse))
        cloud.intensity = brightness.astype(np.uint16)
        cloud.gps_time = box[0] + box[1] * 100 + pulse * 1e-5
        with explained(f"Cannot write {path.name}"):
            cloud.write(path)

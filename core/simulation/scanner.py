"""Simulated laser scanning of the plantation, with up to three returns per pulse."""

from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from scipy.spatial import cKDTree

from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..geo.gdal import explained
from .plantation import Plantation

_CROWN_SHARE = 0.5  # of a tree's height
_GROUND, _LOW_VEGETATION, _HIGH_VEGETATION = 2, 3, 5


class Scanner:
    def __init__(self, plantation: Plantation, origin: Array, crs: str, pulses: float = 3) -> None:
        """`pulses` are per square metre."""
        self._plantation, self._origin, self._crs, self._pulses = plantation, origin, crs, pulses
        self._stems = cKDTree(plantation.trees.xy)

    def _crown_tops(self, xy: Array) -> Array:
        """The height of the highest crown over each place; 0 where there is none."""
        trees = self._plantation.trees
        distances, near = self._stems.query(xy, 3)
        outward = distances / trees.crown_radius[near]
        tops = trees.height[near] * (1 - _CROWN_SHARE * outward**1.5)
        return np.where(outward < 1, tops, 0).max(axis=1)

    def write_tile(self, box: Array, path: Path, rng: np.random.Generator) -> None:
        step = self._pulses**-0.5
        axes = (
            np.arange(low + step / 2, high, step)
            for low, high in zip(box[:2], box[2:], strict=True)
        )
        xy = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        xy = np.clip(xy + rng.normal(0, step / 4, xy.shape), box[:2] + 0.01, box[2:] - 0.01)
        count, top = len(xy), self._crown_tops(xy)
        in_crown = (top > 0) & (rng.uniform(size=count) < 0.95)
        first = np.maximum(top - rng.exponential(0.5, count), 0.6 * top)
        heights = np.column_stack([first, first * rng.uniform(0.45, 0.85, count), np.zeros(count)])
        # Brash and weeds catch some of the pulses that get through.
        weedy = rng.uniform(size=count) < 0.15
        heights[:, 2] = np.where(weedy, rng.uniform(0.15, 0.8, count), rng.normal(0, 0.03, count))
        echoes = np.column_stack([in_crown, in_crown, np.ones(count, bool)])
        echoes[in_crown, 1:] = rng.uniform(size=(in_crown.sum(), 2)) < [0.35, 0.2]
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

"""A simulated conifer plantation: terrain, stands, roads and every tree."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from ..geo.arrays import Array
from .fields import smooth_field, voronoi_polygons

_STAND_AREA = 40_000  # m²
_HALF_ROAD = 5.0
_FIELD_CELL = 5.0
_AGES = (0, 31, 18, 45, 25, 38, 15, 52, 22, 0, 35, 28, 41, 20, 48)  # 0 is a clear-cut
_FORM_FACTOR = 0.48
SPECIES = ("Sitka spruce", "Japanese larch", "Beech")
SPRUCE, LARCH, BEECH = range(3)
# By stand, in step with the ages: the share of larch, and whether beech grows under the canopy
_LARCH_SHARES = (0, 0, 0, 0, 0.9, 0.25, 0, 0, 0.3, 0, 1, 0, 0.85, 0, 0)
_TWO_STOREYED = (7, 10, 12)
_BEECH_PER_HECTARE = 350


@dataclass(frozen=True)
class Trees:
    xy: Array
    stand: Array
    height: Array  # m
    dbh: Array  # cm
    crown_radius: Array  # m
    species: Array

    @property
    def basal_area(self) -> Array:
        return np.pi * (self.dbh / 200) ** 2

    @property
    def volume(self) -> Array:
        return _FORM_FACTOR * self.basal_area * self.height

    def per_hectare(self, rows: Array, square_metres: float) -> dict[str, float]:
        """What a field crew would report for these trees."""
        scale, stems = 10_000 / square_metres, len(self.dbh[rows])
        return {
            "volume": float(self.volume[rows].sum() * scale),
            "basal_area": float(self.basal_area[rows].sum() * scale),
            "stems": stems * scale,
            "qmd": float(np.sqrt(np.mean(self.dbh[rows] ** 2))) if stems else np.nan,
        }


class Plantation:
    """A square of `size` metres, with its south-west corner at (0, 0)."""

    def __init__(self, size: float, rng: np.random.Generator) -> None:
        self.size = size
        shape = (int(size / _FIELD_CELL) + 2,) * 2
        self._relief = 320 + 9 * smooth_field(rng, shape, 28) + smooth_field(rng, shape, 7)
        self._fertility, self._stocking = (smooth_field(rng, shape, w) for w in (14, 4))

        across = max(2, round(size / np.sqrt(_STAND_AREA)))
        lattice = np.indices((across, across)).reshape(2, -1).T
        centres = (lattice + rng.uniform(0.2, 0.8, lattice.shape)) * size / across
        parcels = voronoi_polygons(centres, np.array([0, 0, size, size]))
        # Roads run along the borders between compartments of up to nine stands.
        self.compartments = np.unique(lattice // 3, axis=0, return_inverse=True)[1].ravel()
        self.stands = [self._beside_roads(n, parcel, centres) for n, parcel in enumerate(parcels)]
        kinds = rng.permutation(np.resize(np.arange(len(_AGES)), len(parcels)))
        self.ages, self._larch = np.array(_AGES)[kinds], np.array(_LARCH_SHARES)[kinds]
        mixing, planted = rng.spawn(1)[0], []
        for number in np.flatnonzero(self.ages).tolist():
            canopy = self._plant(number, rng)
            is_larch = mixing.uniform(size=len(canopy[0])) < self._larch[number]
            planted.append((*canopy, np.where(is_larch, LARCH, SPRUCE)))
            if kinds[number] in _TWO_STOREYED:
                planted.append(self._underplant(number, mixing))
        self.trees = Trees(*(np.concatenate(column) for column in zip(*planted, strict=True)))

    def elevation(self, xy: Array) -> Array:
        return _sample(self._relief, xy) + 0.03 * xy[:, 1]

    def main_species(self, number: int) -> str | None:
        return (
            SPECIES[LARCH if self._larch[number] > 0.5 else SPRUCE] if self.ages[number] else None
        )

    def stand_area(self, number: int) -> float:
        x, y = self.stands[number].T
        return float(abs(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)

    def depth_in_stand(self, number: int, xy: Array) -> Array:
        """The distance to the stand's nearest side; negative outside."""
        corners = self.stands[number]
        sides = np.roll(corners, -1, axis=0) - corners
        lengths = np.linalg.norm(sides, axis=1)
        inward = (sides[:, ::-1] * [-1, 1])[lengths > 0] / lengths[lengths > 0, None]
        return (xy @ inward.T - (corners[lengths > 0] * inward).sum(axis=1)).min(axis=1)

    def _beside_roads(self, number: int, corners: Array, centres: Array) -> Array:
        near = np.linalg.norm(centres - centres[number], axis=1) < 3 * np.sqrt(_STAND_AREA)
        for other in centres[near & (self.compartments != self.compartments[number])]:
            away = (centres[number] - other) / np.linalg.norm(centres[number] - other)
            depths = (corners - (centres[number] + other) / 2) @ away - _HALF_ROAD
            kept = []
            for index, (corner, depth) in enumerate(zip(corners, depths, strict=True)):
                before, earlier = corners[index - 1], depths[index - 1]
                if depth * earlier < 0:
                    kept.append(before + (corner - before) * earlier / (earlier - depth))
                if depth >= 0:
                    kept.append(corner)
            corners = np.array(kept)
        return corners

    def _plant(self, number: int, rng: np.random.Generator) -> tuple[Array, ...]:
        age, corners = self.ages[number], self.stands[number]
        spacing = 100 / np.sqrt(2_500 * np.exp(-0.03 * age) * rng.lognormal(0, 0.08))
        angle, reach = rng.uniform(0, np.pi), np.linalg.norm(np.ptp(corners, axis=0)) / 2
        rows = np.stack(np.meshgrid(*[np.arange(-reach, reach, spacing)] * 2), axis=-1).reshape(
            -1, 2
        )
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        xy = rows @ turn + (corners.min(axis=0) + corners.max(axis=0)) / 2
        xy += rng.normal(0, 0.15 * spacing, xy.shape)
        xy = xy[self.depth_in_stand(number, xy) > 0]
        xy = xy[rng.uniform(size=len(xy)) < 0.86 + 0.11 * _sample(self._stocking, xy)]

        site = 33 + 2.5 * _sample(self._fertility, xy) + rng.normal(0, 1.5)
        vigour = rng.normal(size=len(xy))
        height = site * (1 - np.exp(-0.045 * age)) ** 1.6 * (0.92 + 0.07 * vigour)
        # Stands differ in stem form, which lidar cannot see: the reason why intervals are needed.
        stoutness = rng.lognormal(0, 0.025) * np.exp(0.08 * vigour + rng.normal(0, 0.07, len(xy)))
        dbh = 1.25 * height**0.8 * spacing**0.55 * stoutness
        return xy, np.full(len(xy), number), height, dbh, 0.55 + 0.06 * dbh

    def _underplant(self, number: int, rng: np.random.Generator) -> tuple[Array, ...]:
        low, high = self.stands[number].min(axis=0), self.stands[number].max(axis=0)
        xy = rng.uniform(low, high, (int(_BEECH_PER_HECTARE * np.prod(high - low) / 10_000), 2))
        xy = xy[self.depth_in_stand(number, xy) > 0]
        dbh = rng.lognormal(np.log(10), 0.22, len(xy))
        height = 1.5 * dbh**0.75 * rng.lognormal(0, 0.06, len(xy))
        return xy, np.full(len(xy), number), height, dbh, 1 + 0.1 * dbh, np.full(len(xy), BEECH)


def _sample(field: Array, xy: Array) -> Array:
    return np.asarray(map_coordinates(field, xy.T[::-1] / _FIELD_CELL, order=1, mode="nearest"))

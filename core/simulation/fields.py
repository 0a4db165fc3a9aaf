"""Random surfaces and mosaics."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import Voronoi

from ..geo.arrays import Array


def smooth_field(rng: np.random.Generator, shape: tuple[int, int], width: float) -> Array:
    """Mean 0 and sd 1, with bumps about `width` cells across."""
    field = gaussian_filter(rng.normal(size=shape), width)
    return (field - field.mean()) / field.std()


def exponential_field(rng: np.random.Generator, shape: tuple[int, int], reach: float) -> Array:
    """Variance 1, and correlation exp(−cells apart / reach)."""
    rows, columns = (np.minimum(np.arange(2 * n), 2 * n - np.arange(2 * n)) for n in shape)
    spectrum = np.fft.rfft2(np.exp(-np.hypot(rows[:, None], columns) / reach)).real
    noise = np.fft.rfft2(rng.normal(size=(len(rows), len(columns))))
    return np.fft.irfft2(noise * np.sqrt(np.maximum(spectrum, 0)))[: shape[0], : shape[1]]


def voronoi_polygons(centres: Array, box: Array) -> list[Array]:
    """The corners of each centre's own part of the box. Mirror images close the outer ones."""
    mirrored = [centres]
    for side, edge in enumerate(box):
        mirrored.append(centres.copy())
        mirrored[-1][:, side % 2] = 2 * edge - centres[:, side % 2]
    diagram = Voronoi(np.vstack(mirrored) - box[:2])
    polygons = []
    for centre, region in zip(centres, diagram.point_region, strict=False):
        corners = np.round(diagram.vertices[diagram.regions[region]] + box[:2], 2)
        angles = np.arctan2(*(corners - centre).T[::-1])
        polygons.append(corners[np.argsort(angles, kind="stable")])
    return polygons

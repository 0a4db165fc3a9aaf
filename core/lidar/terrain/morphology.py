"""Filters that open the surface of lowest points with ever larger windows."""

from collections.abc import Iterator

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import summed_around
from ...runtime.jit import kernel
from .cloud import Cloud, least_around, widened
from .planes import fit_plane

_LARGEST_RADIUS = 18  # metres; wider objects pass for ground
_TERRAIN_SLOPE = 0.15
_PIT_DEPTH = 1.5
_REGROWTH_ROUNDS = 6
_NEAREST_CELLS, _FARTHEST_RING = 4, 6
_BARE_NOISE = 0.15  # how far returns from bare ground scatter above the lowest ones
_WOODLAND_NOISE = 0.15


def _near_data(occupied: Array, cells: int) -> Array:
    return widened(occupied.astype(np.float32), cells) > 0


def _openings(levels: Array, radius: int) -> Iterator[tuple[int, Array]]:
    """Each radius, with the surface less whatever a window of that radius does not fit under.

    Empty cells are passed over, not filled. No window is centred far outside the data, where it
    could rest on a single tree.
    """
    base = np.nanmin(levels)
    eroded = np.nan_to_num(levels - base, nan=np.inf).astype(np.float32)
    inside = _near_data(np.isfinite(levels), 2)
    for step in range(1, radius + 1):
        eroded = least_around(eroded, step)
        usable = np.where(inside & (eroded < np.inf), eroded, -np.inf).astype(np.float32)
        yield step, np.where(np.isfinite(levels), widened(usable, step) + base, np.nan)


def progressive_morphology(cloud: Cloud) -> Array:
    """Zhang et al. (2003), with SPDLib's windows and thresholds."""
    rows = cloud.lowest()
    surface = cloud.at_cells(rows)[..., 2]
    occupied = kept = rows >= 0
    for radius, opened in _openings(surface, 7):
        kept = kept & (surface - opened <= 0.3 * radius)
        surface = opened
    terrain = cloud.triangulated(rows[kept], _near_data(occupied, 2))
    return np.flatnonzero(np.abs(cloud.above(terrain)) <= 0.3)


def refined_morphology(cloud: Cloud) -> Array:
    """Pingel et al.'s simple morphological filter (2013), then mended against local planes.

    Openings leave low shrubs in, and cut ridges and the tops of banks off. So cells that stand
    out from their neighbours' plane are dropped, and cells that continue it are taken back.
    """
    rows = cloud.lowest()
    cells, occupied = cloud.at_cells(rows), rows >= 0
    rise, roughness, _, above_second = _departures(cells, occupied, occupied, 5)
    is_pit = (rise < -_PIT_DEPTH - 3 * roughness) & (above_second < -_PIT_DEPTH)
    kept = sound = occupied & ~is_pit
    surface = np.where(sound, cells[..., 2], np.nan)
    for radius, opened in _openings(surface, _LARGEST_RADIUS):
        kept = kept & (surface - opened <= _TERRAIN_SLOPE * radius)
        surface = opened
    for _ in range(_REGROWTH_ROUNDS):
        rise, roughness, distance, _ = _departures(cells, kept, sound & ~kept, _NEAREST_CELLS)
        kept = kept | ((rise < 0.2 + 0.1 * distance) & (roughness < 0.15))
    rise, roughness, _, _ = _departures(cells, kept, kept, _NEAREST_CELLS)
    kept = kept & ~(rise > roughness)

    near_data = _near_data(occupied, 2)
    terrain = cloud.triangulated(rows[kept], _near_data(occupied, 3))
    heights = cloud.above(terrain)
    # The sparser the points and the steeper the land, the less sure the surface between them.
    area_per_point = min(near_data.sum() / len(cloud.xyz), 1.5)
    slope = np.nan_to_num(np.hypot(*np.gradient(terrain)))
    unsure = 0.02 + area_per_point * (0.55 + slope)
    # But in woodland, what lies within that much of the surface is mostly undergrowth.
    is_woodland = summed_around(cloud.under_plants, 7) >= 3
    tolerance = np.where(is_woodland, np.minimum(unsure, _WOODLAND_NOISE * (1 + 2 * slope)), unsure)
    # Among herbs only the lowest returns are ground, but on bare ground all are.
    is_bare = _low_plant_share(cloud.xyz, heights, len(rows)) < 0.2
    allowed = cloud.in_cells(np.maximum(tolerance, _BARE_NOISE * is_bare))
    ground = (heights <= allowed) & (heights >= -np.maximum(cloud.in_cells(unsure), 0.5))
    ground[rows[kept]] = True
    return np.flatnonzero(ground)


@kernel
def _departures(cells: Array, known: Array, asked: Array, need: int) -> Array:
    """For each asked cell, from the plane through the nearest other known cells: its height
    above that plane, their scatter around it, their mean distance, and its height above the
    second lowest of them. NaN if there are too few.
    """
    side = len(cells)
    found = np.full((4, side, side), np.nan)
    for row in range(side):
        for column in range(side):
            if not asked[row, column]:
                continue
            x0, y0, z0 = cells[row, column, 0], cells[row, column, 1], cells[row, column, 2]
            n = sx = sy = sz = xx = xy = yy = xz = yz = zz = 0.0
            lowest = second = np.inf
            for ring in range(1, _FARTHEST_RING + 1):
                for down in range(max(row - ring, 0), min(row + ring + 1, side)):
                    step = 1 if abs(down - row) == ring else 2 * ring
                    for across in range(column - ring, column + ring + 1, step):
                        if 0 <= across < side and known[down, across]:
                            x, y = cells[down, across, 0] - x0, cells[down, across, 1] - y0
                            z = cells[down, across, 2] - z0
                            n, sx, sy, sz = n + 1, sx + x, sy + y, sz + z
                            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
                            xz, yz, zz = xz + x * z, yz + y * z, zz + z * z
                            lowest, second = min(lowest, z), min(second, max(lowest, z))
                if n >= need:
                    break
            if n < 4:
                continue
            found[2, row, column], found[3, row, column] = np.sqrt((xx + yy) / n), -second
            x, y, z, a, b = fit_plane(n, (sx, sy, sz), (xx, xy, yy, xz, yz), 0.1 / n)
            unexplained = zz - sz * z - a * (xz - sx * z) - b * (yz - sy * z)
            found[0, row, column] = a * x + b * y - z
            found[1, row, column] = np.sqrt(max(unexplained, 0.0) / (n - 3))
    return found


@kernel
def _low_plant_share(xyz: Array, heights: Array, side: int) -> Array:
    """Of the returns near the ground in the 5 m square around each cell, those on plants."""
    counts = np.zeros((2, side + 4, side + 4))
    for row in range(len(xyz)):
        if heights[row] < 5 * _BARE_NOISE:
            counts[int(heights[row] > _BARE_NOISE), int(xyz[row, 1]) + 2, int(xyz[row, 0]) + 2] += 1
    shares = np.empty((side, side))
    for row in range(side):
        for column in range(side):
            level = raised = 0.0
            for down in range(row, row + 5):
                for across in range(column, column + 5):
                    level = level + counts[0, down, across]
                    raised = raised + counts[1, down, across]
            shares[row, column] = raised / max(level + raised, 1.0)
    return shares

"""Coordinate reference systems. A CRS is passed around as WKT, and "" means none."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from .arrays import Array, describe_box, joint_box
from .gdal import explained, osr, quiet

# Within this share of the truth, map areas are used as they are, and so match other software's.
_PLANAR_TOLERANCE = 0.005
_this_thread = threading.local()


def reference(crs: str) -> Any:
    """GDAL's object for WKT or a code such as EPSG:2154, with x first."""
    with explained("The CRS cannot be read"):
        system = osr.SpatialReference()
        if "[" in crs:
            system.ImportFromWkt(crs)
        else:
            system.SetFromUserInput(crs)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return system


def horizontal(crs: str) -> str:
    if not crs:
        return ""
    system = reference(crs)
    if system.IsCompound():
        system.StripVertical()
    if system.GetAxesCount() > 2:
        system.DemoteTo2D()
    return str(system.ExportToWkt(["FORMAT=WKT2_2019"]))


@lru_cache(maxsize=32)
def is_on_earth(crs: str) -> bool:
    """A local CRS gives only a unit. Like none at all, it is taken to be that of the other data."""
    return bool(crs) and not reference(crs).IsLocal()


def unit_only(metres: float) -> str:
    """A local CRS, for coordinates of which only the unit is known."""
    return horizontal(f'LOCAL_CS["unknown",UNIT["{unit_name(metres)}",{metres!r}]]')


def unit_name(metres: float) -> str:
    names = {1.0: "metre", 0.3048: "foot", 0.3048006: "US survey foot"}
    return names.get(round(metres, 7), f"{metres:g} m")


def must_move(source: str, target: str) -> bool:
    return source != target and is_on_earth(source) and is_on_earth(target)


def name(crs: str) -> str:
    if not crs:
        return "no CRS"
    system = reference(crs)
    authority, code = system.GetAuthorityName(None), system.GetAuthorityCode(None)
    return f"{system.GetName()} ({authority}:{code})" if code else str(system.GetName())


@lru_cache(maxsize=32)
def is_geographic(crs: str) -> bool:
    return bool(crs and reference(crs).IsGeographic())


@lru_cache(maxsize=32)
def metres_per_unit(crs: str) -> float:
    return float(reference(crs).GetLinearUnits()) if crs else 1.0


@dataclass(frozen=True)
class Operation:
    """A way from one CRS to another that the user prefers to PROJ's own choice."""

    source: str
    target: str
    pipeline: str  # a PROJ string, with x first at both ends
    name: str


Operations: TypeAlias = tuple[Operation, ...]


@lru_cache(maxsize=32)
def chosen_pipeline(source: str, target: str, operations: Operations) -> str:
    """Empty if the user chose none for these two."""
    for operation in operations if must_move(source, target) else ():
        if is_same(operation.source, source) and is_same(operation.target, target):
            return operation.pipeline
    return ""


def is_same(first: str, second: str) -> bool:
    return bool(reference(horizontal(first)).IsSame(reference(horizontal(second))))


def transformation(source: str, target: str, operations: Operations = ()) -> Any:
    """Finding one takes milliseconds, and threads cannot share it."""
    if not hasattr(_this_thread, "transformation"):
        _this_thread.transformation = lru_cache(maxsize=32)(_new_transformation)
    return _this_thread.transformation(source, target, chosen_pipeline(source, target, operations))


def _new_transformation(source: str, target: str, pipeline: str) -> Any:
    with explained(f"There is no way from {name(source)} to {name(target)}"):
        if not pipeline:
            return osr.CoordinateTransformation(reference(source), reference(target))
        options = osr.CoordinateTransformationOptions()
        options.SetOperation(pipeline)
        return osr.CoordinateTransformation(None, None, options)


def transform(xy: Array, source: str, target: str, operations: Operations = ()) -> Array:
    """Points in another CRS, NaN where they have no place in it. Without a CRS they stay."""
    if not must_move(source, target):
        return xy
    operation = transformation(source, target, operations)
    moved = np.full((len(xy), 2), np.nan)
    waiting = [np.flatnonzero(np.isfinite(xy).all(axis=1))]
    with quiet():
        while waiting:
            rows = waiting.pop()
            try:
                moved[rows] = np.reshape(operation.TransformPoints(xy[rows].tolist()), (-1, 3))[
                    :, :2
                ]
            except RuntimeError:  # One bad point fails them all: find it by halves.
                waiting += np.array_split(rows, 2) if len(rows) > 1 else []
    return np.where(np.isfinite(moved), moved, np.nan)


def agree(first: str, second: str, at: Array) -> bool:
    """Whether both give the place `at` the same coordinates, however they are spelt."""
    if first == second or reference(first).IsSame(reference(second)):
        return True
    if not must_move(first, second):
        return not is_geographic(first) and metres_per_unit(first) == metres_per_unit(second)
    tolerance = 1e-7 if is_geographic(first) else 0.01
    return bool(np.abs(transform(at[None], first, second) - at).max() < tolerance)


@lru_cache(maxsize=32)
def _ellipsoid(crs: str) -> tuple[str, float, float, float] | None:
    """The geographic CRS behind `crs`, its radians per unit, and its two radii."""
    system = reference(crs) if crs else None
    if system is None or not (system.IsProjected() or system.IsGeographic()):
        return None
    geographic = system.CloneGeogCS()
    wkt = crs if system.IsGeographic() else geographic.ExportToWkt()
    return wkt, geographic.GetAngularUnits(), system.GetSemiMajor(), system.GetSemiMinor()


def _on_ellipsoid(xy: Array, crs: str) -> Array:
    """Earth-centred coordinates, in metres."""
    geographic, radians, major, minor = _ellipsoid(crs) or ("", np.nan, np.nan, np.nan)
    longitude, latitude = (transform(xy, crs, geographic) * radians).T
    squashed = (minor / major) ** 2
    radius = major / np.sqrt(1 - (1 - squashed) * np.sin(latitude) ** 2)
    across = radius * np.cos(latitude)
    up = radius * squashed * np.sin(latitude)
    return np.column_stack([across * np.cos(longitude), across * np.sin(longitude), up])


def _unit_steps(xy: Array, crs: str) -> Array:
    """Where one map unit along x, and one along y, lead on the ground from each point."""
    step = 1e-4 if is_geographic(crs) else 10.0
    here, east, north = (_on_ellipsoid(xy + move, crs) for move in np.eye(3, 2, -1) * step)
    return np.array([east - here, north - here]) / step


def area_scale(xy: Array, crs: str) -> Array:
    """Square metres on the ground per square map unit, at each point."""
    nominal = metres_per_unit(crs) ** 2
    if _ellipsoid(crs) is None:
        return np.full(len(xy), nominal)
    true = np.linalg.norm(np.cross(*_unit_steps(xy, crs)), axis=1)
    if is_geographic(crs):
        return true
    return np.where(np.abs(true / nominal - 1) > _PLANAR_TOLERANCE, true, nominal)


def axis_scales(at: Array, crs: str) -> Array:
    """Metres on the ground per map unit along x and along y, at one place or at each of several."""
    xy = at.reshape(-1, 2)
    if not is_geographic(crs):
        return np.sqrt(area_scale(xy, crs)).repeat(2).reshape(at.shape)
    return np.linalg.norm(_unit_steps(xy, crs), axis=2).T.reshape(at.shape)


def in_metres(xy: Array, crs: str, around: Array | None = None) -> Array:
    """Coordinates between which straight distances are metres on the ground.

    Degrees become three axes through the Earth, whose chords are 0.1% short at 1,000 km. A
    projection gets its scale at the middle of `around`, by default the points themselves.
    """
    if is_geographic(crs):
        return _on_ellipsoid(xy, crs)
    around = xy if around is None else around
    located = around[np.isfinite(around).all(axis=1)]
    if not len(located):
        return xy
    return xy * np.sqrt(area_scale(np.median(located, axis=0)[None], crs)[0])


def compare_extents(crs: str, boxes: dict[str, Array]) -> str:
    """For the message that two layers do not meet. Each has one box, or a row of them."""
    extents = "; ".join(
        f"{layer}: {describe_box(joint_box(own.reshape(-1, 4)))}" for layer, own in boxes.items()
    )
    return (
        f"Extents in {name(crs)}: {extents}. Check the CRS of both, and that x and y are not "
        "swapped."
    )

"""Large deliveries, made by mirroring real tiles, or simulated ones where those are missing."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from ..core.api.lidar import normalize
from ..core.simulation.demo import write_demo
from .harness import DATA, SHARED

_POINTS_PER_TILE = 5_670_000


def built(name: str, build: Callable[[Path], object]) -> Path:
    folder = DATA / name
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        build(partial)
        partial.rename(folder)
    return folder


def demo(size: int, seed: int = 7) -> Path:
    return built(f"demo-{size}-{seed}", lambda folder: write_demo(folder, size, seed))


@cache
def _source() -> tuple[Any, Any]:
    """A header, and the records of a rectangle that is full of points."""
    folder = SHARED / "data/bcts_tiles"
    clouds = [
        laspy.read(path)
        for path in sorted((folder if folder.exists() else demo(700) / "lidar").glob("*.laz"))
    ]
    return clouds[0].header, np.concatenate([cloud.points.array for cloud in clouds])


def _mirrored(column: int, row: int) -> Any:
    """One copy in a plane of mirror images, so that the terrain runs on across their edges."""
    records = _source()[1].copy()
    for axis, number in (("X", column), ("Y", row)):
        low, span = records[axis].min(), np.ptp(records[axis]) + 1
        own = records[axis] - low
        records[axis] = low + number * span + (span - 1 - own if number % 2 else own)
    return records


def _write(path: Path, copies: list[tuple[int, int]]) -> None:
    header = _source()[0]
    with laspy.open(path, "w", header=header) as writer:
        for column, row in copies:
            writer.write_points(
                laspy.PackedPointRecord(_mirrored(column, row), header.point_format)
            )


def elevations(across: int = 2, down: int = 2) -> Path:
    """Tiles of 5.7 million points: 23 million by default."""

    def build(folder: Path) -> None:
        copies = round(_POINTS_PER_TILE / len(_source()[1]))
        for column, row in np.ndindex(across, down):
            _write(
                folder / f"tile_{column}_{row}.laz",
                [(column * copies + n, row) for n in range(copies)],
            )

    return built(f"elevations-{across}-{down}", build)


def heights() -> Path:
    return built("heights", lambda folder: normalize(elevations(), folder))


def one_large_file() -> Path:
    """About 100 million points."""
    return built("one-file", lambda folder: _write(folder / "all.laz", list(np.ndindex(12, 3))))

"""Tells flights apart by their dates. Where two cover the same land, the newer one counts."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta

import numpy as np

from ...geo.arrays import Array
from ...runtime.jit import kernel
from ..points import OLDER_FLIGHT, USABLE
from .coverage import Coverage

_PAUSE = 200  # days; the strips of one campaign are closer in time
_START_OF_GPS_TIME = date(1980, 1, 6)
_WIDEST_GAP_RADIUS = 8.0  # metres; a few stray dates must not wipe out a flight


def date_of(day: int) -> date:
    return _START_OF_GPS_TIME + timedelta(day)


def campaigns(days: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last day of each, oldest first.

    >>> campaigns([9000, 9030, 9500])
    [(9000, 9030), (9500, 9500)]
    """
    found: list[tuple[int, int]] = []
    for day in sorted(days):
        is_same = found and day - found[-1][1] <= _PAUSE
        found.append((found.pop()[0] if is_same else day, day))
    return found


def flight_dates(points_by_day: Mapping[int, int]) -> list[str]:
    """In words, without the dates that only a few points claim."""
    least, texts = 0.001 * sum(points_by_day.values()), []
    for first, last in campaigns(day for day, count in points_by_day.items() if count >= least):
        texts.append(f"{date_of(first)}{f' to {date_of(last)}' * (last > first)}")
    return texts


def flight_numbers(points: Array, near: Array) -> tuple[Array | None, list[int]]:
    """Each point's flight, from 1 up or 0 without a date, and their first days. None for one."""
    first, last = _span_of_days(points, near)
    if last - first <= _PAUSE:
        return None, []
    days = np.flatnonzero(np.bincount(points["day"][near]))
    starts = [start for start, _ in campaigns(days[days > 0].tolist())]
    return np.searchsorted(starts, points["day"], "right"), starts


def mark_older(points: Array, fates: Array, flights: Array, size: tuple[int, int]) -> None:
    for newer in range(int(flights.max()), 1, -1):
        covered = Coverage.of(
            points, (flights == newer) & (fates == USABLE), size, _WIDEST_GAP_RADIUS
        )
        older = np.flatnonzero((flights > 0) & (flights < newer) & (fates == USABLE))
        fates[older[covered.at(points["east"][older], points["south"][older])]] = OLDER_FLIGHT


@kernel
def _span_of_days(points: Array, near: Array) -> tuple[int, int]:
    first, last = 2**16, 0
    for row in range(len(points)):
        day = points[row]["day"] * near[row]
        first, last = min(first, day if day else 2**16), max(last, day)
    return first, last

"""Settings that all plugins share, which we change only while we work, and then put back."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from .threads import start

_users: list[Any] = []  # The first holds what to put back.
_lock = threading.Lock()


@lru_cache(maxsize=1)
def _blas(_loaded: tuple[bool, ...]) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _limit_blas() -> Callable[[], None]:
    """Returns what lifts the limit.

    One thread does both, because newer versions of threadpoolctl ignore all others meanwhile.
    """
    loaded = ("numpy" in sys.modules, "scipy.linalg" in sys.modules)  # Each may bring a BLAS.
    controller = _blas(loaded)
    is_set, is_over, ended = (threading.Event() for _ in range(3))

    def hold() -> None:
        with suppress(Exception), controller.limit(limits=1, user_api="blas"):
            is_set.set()
            is_over.wait()
        is_set.set()

    def lift() -> None:
        is_over.set()
        ended.wait()

    start(hold, ended)
    is_set.wait()
    return lift


@contextmanager
def fit_for_threads() -> Iterator[None]:
    """Our threads fill the cores, and BLAS's own would only fight them.

    BLAS also rounds differently on several threads, which can change the trees of a forest.

    scikit-learn swaps the list of warning filters, and on several threads can leave its own behind.
    """
    with _lock:
        _users.append(None if _users else (_limit_blas(), warnings.filters))
    try:
        yield
    finally:
        with _lock:
            if earlier := _users.pop():
                lift, warnings.filters = earlier
                lift()


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Unlike warnings.catch_warnings, this may be used by several threads at once."""
    filters: Any = warnings.filters
    entry = ("ignore", None, category, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # Someone has reset the filters.
            filters.remove(entry)

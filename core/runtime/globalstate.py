"""Settings that all plugins share, which we change only while we work, and then put back."""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

_users: list[Any] = []  # The first holds what to put back.
_lock = threading.Lock()


@lru_cache(maxsize=1)
def _blas(_loaded: tuple[bool, ...]) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def fit_for_threads() -> Iterator[None]:
    """Our threads fill the cores, and BLAS's own would only fight them.

    BLAS also rounds differently on several threads, which can change the trees of a forest.

    scikit-learn swaps the list of warning filters, and on several threads can leave its own behind.
    """
    with _lock:
        loaded = ("numpy" in sys.modules, "scipy.linalg" in sys.modules)  # Each may bring a BLAS.
        _users.append(
            None if _users else (_blas(loaded).limit(limits=1, user_api="blas"), warnings.filters)
        )
    try:
        yield
    finally:
        with _lock:
            if earlier := _users.pop():
                limiter, warnings.filters = earlier
                limiter.restore_original_limits()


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

"""Lets a caller hear that kernels are being compiled, without importing numba."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_waiting: list[Callable[[], None]] = []


@contextmanager
def on_first_compile(callback: Callable[[], None]) -> Iterator[None]:
    _waiting.append(callback)
    try:
        yield
    finally:
        if callback in _waiting:
            _waiting.remove(callback)


def announce() -> None:
    while _waiting:
        _waiting.pop()()

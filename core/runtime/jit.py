"""Compiles kernels with numba, and keeps them between runs."""

import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from . import compiling
from .folders import new_folder, user_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares numba's test for a negative one.
u32: Callable[[Any], int] = cast(Any, np.uint32)
u64: Callable[[Any], int] = cast(Any, np.uint64)
i32: Callable[[Any], int] = cast(Any, np.int32)
i64: Callable[[Any], int] = cast(Any, np.int64)

_CORE = __name__.rsplit(".", 2)[0]
_setting_lock = threading.Lock()


class _CompileListener(event.Listener):
    def on_start(self, started: Any) -> None:
        # Other plugins' functions come here too, and one made by exec has no module.
        if str(started.data["dispatcher"].py_func.__module__).startswith(f"{_CORE}."):
            compiling.announce()

    def on_end(self, _ended: Any) -> None:
        """numba requires this."""


event.register("numba:compile", _CompileListener())


@cache
def _cache_folder(source_folder: Path) -> str | None:
    """A writable folder named by the package and by all the source in one part of core.

    numba alone notices changes only in the kernel's own file, and fails when the plugin's
    folder is renamed. So a kernel may use helpers and constants from its own part only, such as
    core/lidar with its subfolders.
    """
    digest = hashlib.sha256(f"{__package__} {numba.__version__}".encode())
    for source in [Path(__file__), *sorted(source_folder.rglob("*.py"))]:
        digest.update(source.read_bytes())
    try:
        checked = "-checked" if numba.config.BOUNDSCHECK else ""
        folder = user_cache() / f"{source_folder.name}-{digest.hexdigest()[:16]}{checked}"
        folder.mkdir(parents=True, exist_ok=True)
        new_folder(folder, "trial-").rmdir()
    except (OSError, RuntimeError):
        return None
    return str(folder)


def _compiled(function: Function, **options: Any) -> Function:
    part = function.__module__.removeprefix(f"{_CORE}.").partition(".")[0]
    folder = _cache_folder(Path(__file__).parents[1] / part)
    config: Any = numba.config
    with _setting_lock:  # The setting is global, and other plugins use numba too.
        theirs, config.CACHE_DIR = config.CACHE_DIR, folder or config.CACHE_DIR
        try:
            decorate = numba.njit(nogil=True, cache=bool(folder), error_model="numpy", **options)
            return cast(Function, decorate(function))
        finally:
            config.CACHE_DIR = theirs


def kernel(function: Function) -> Function:
    """Compile a function that frees the GIL. Indices are not checked: validate them first."""
    return _compiled(function)


def inline(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    return _compiled(function, inline="always")


def fused(function: Function) -> Function:
    """A kernel whose multiplications and additions may be fused, for linear algebra."""
    return _compiled(function, fastmath={"contract"})

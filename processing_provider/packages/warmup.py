"""Compiles the kernels ahead of the first real job, by running small simulated ones."""

import hashlib
import sys
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from ...core.runtime.folders import ScratchFolder, user_cache
from ...core.runtime.run import Run
from ..text import PLUGIN_FOLDER


def _marker() -> Path:
    """Named by all that makes numba compile anew."""
    files = sorted((PLUGIN_FOLDER / "core").rglob("*.py"))
    versions = [each.version for each in metadata.distributions(name="numba")]
    state = [__package__, sys.version, versions, [(file, file.stat().st_mtime) for file in files]]
    return user_cache() / f"compiled-{hashlib.sha256(ascii(state).encode()).hexdigest()[:16]}"


def is_warm() -> bool:
    with suppress(OSError, RuntimeError):
        return _marker().exists()
    return True  # Without a cache, nothing would be kept.


def warm_up(run: Run) -> None:
    if is_warm():
        return
    from ...core.api.start import demo_data, inventory

    run.info("Compiling for this computer. This takes about a minute, and only once.")
    quiet = Run(run.on_progress, lambda _text: None, lambda _finding: None, run.is_cancelled)
    quiet = replace(quiet, threads=run.threads, span=run.span)
    with ScratchFolder() as folder:
        demo_data(folder, size=400, run=quiet.part(0, 0.1))
        inventory(
            folder / "lidar",
            plots=folder / "plots.gpkg",
            radius=11.28,
            responses="volume",
            sizes="qmd",
            stands=folder / "stands.gpkg",
            cache=False,
            report=folder / "report.html",
            run=quiet.part(0.1, 1),
        )
    with suppress(OSError):
        _marker().touch()

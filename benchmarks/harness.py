"""Timing commands and printing tables."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.runtime.cache import empty_cache

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
LIDR_AND_GSTAT = ["r-lidr", "r-future", "r-gstat", "r-automap"]
# Inputs take minutes to build, so they are kept between runs.
DATA = Path(tempfile.gettempdir()) / "standwise-benchmarks"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


# A child starts with its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stderr=sys.stdout)
seconds = time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, file=sys.stderr)
sys.exit(code)
"""


def timed(
    command: Sequence[Any], stdin: str = "", repeats: int = 3, cached: bool = False
) -> Timing:
    """The quickest of some runs, with its peak memory. Unless `cached`, the cache starts empty."""
    timings = []
    for _ in range(repeats):
        if not cached:
            empty_cache()
        words = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(words, input=stdin, text=True, capture_output=True)
        if done.returncode:
            sys.exit(f"{command} failed on {stdin}:\n{done.stdout}{done.stderr}")
        seconds, megabytes = map(float, done.stderr.split())
        timings.append(Timing(seconds, megabytes, done.stdout))
    return min(timings, key=lambda timing: timing.seconds)


def algorithm(name: str, repeats: int = 3, cached: Any = False, **inputs: Any) -> Timing:
    """Through qgis_process, start-up included."""
    name = name if ":" in name else f"standwise:{name}"
    return timed(
        ["qgis_process", "run", name, "-"],
        json.dumps({"inputs": inputs}, default=str),
        repeats,
        cached,
    )


def start_up() -> float:
    """Seconds that qgis_process takes over an algorithm that does nothing."""
    return algorithm("native:raisemessage", 5, MESSAGE="ready").seconds


def self_timed(command: Sequence[Any], script: str, repeats: int = 3) -> float:
    """The least of the seconds that a script prints last, so that its start-up is left out."""
    return min(float(timed(command, script, 1).output.split()[-1]) for _ in range(repeats))


def rscript(packages: list[str]) -> list[Any]:
    """The command that runs R from standard input, in an environment of its own."""
    from .. import dev

    prefix = dev.conda_prefix(packages)
    return ["env", f"PATH={prefix / 'bin'}:{os.defpath}", prefix / "bin/Rscript", "-"]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """As Markdown, each row as soon as it is known."""
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()})\n")
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row]
        print("|", " | ".join(cells), "|", flush=True)

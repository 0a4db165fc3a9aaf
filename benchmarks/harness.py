"""Timing commands and printing tables."""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
# Inputs take minutes to build, so they are kept between runs.
DATA = Path(tempfile.gettempdir()) / "standwise-benchmarks"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: str


def timed(command: Sequence[Any], stdin: str = "", repeats: int = 3) -> Timing:
    """The quickest of some runs of a command, with its peak memory."""
    timings = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
            given.write(stdin)
            given.seek(0)
            start = time.perf_counter()
            words = [str(word) for word in command]
            process = subprocess.Popen(words, stdin=given, stdout=printed, stderr=printed)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - start, status
            printed.seek(0)
            timings.append(Timing(seconds, usage.ru_maxrss / 1024, printed.read()))
        if status:
            sys.exit(f"{words} failed:\n{timings[-1].output}")
    return min(timings, key=lambda timing: timing.seconds)


def algorithm(name: str, repeats: int = 3, **inputs: Any) -> Timing:
    """Through qgis_process, start-up included."""
    name = name if ":" in name else f"standwise:{name}"
    return timed(
        ["qgis_process", "run", name, "-"], json.dumps({"inputs": inputs}, default=str), repeats
    )


def start_up() -> float:
    """Seconds that qgis_process takes over an algorithm that does nothing."""
    return algorithm("native:raisemessage", 5, MESSAGE="").seconds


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

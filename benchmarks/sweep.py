"""Every algorithm on a small job, a usual one and ten times that, and on unusual lidar.

Arguments choose the algorithms; "deliveries" stands for the unusual lidar. By default all run.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .harness import algorithm, print_table, start_up
from .jobs import DELIVERIES, SIZES, jobs
from .lidar import floor_seconds


def _sizes(names: list[str], output: Path, base: float) -> Iterator[list[Any]]:
    by_size = [jobs(scale, output) for scale in SIZES.values()]
    for name in (name for name in by_size[0] if name in names or not names):
        # The small job runs twice, since its first run may have to compile.
        runs = []
        for number, job in enumerate(by_size):
            (output / "out.gpkg").unlink(missing_ok=True)  # Else the table would be merged into it.
            runs.append(algorithm(name, 1 if number else 2, **job[name]))
        seconds = [max(run.seconds - base, 0.0) for run in runs]
        yield [f"`{name}`", *seconds, *(f"{run.megabytes:,.0f}" for run in runs)]


def _deliveries(output: Path, base: float) -> Iterator[list[Any]]:
    for kind, build in DELIVERIES.items():
        folder = build()
        for name, target, writes in (("gridmetrics", "out.tif", False), ("normalize", "out", True)):
            floor = floor_seconds(folder, output, writes, 1)
            more: dict[str, Any] = {} if writes else {"METRICS": "standard"}
            run = algorithm(name, 1 if writes else 2, LIDAR=folder, OUTPUT=output / target, **more)
            net = run.seconds - base
            yield [kind, f"`{name}`", net, f"{net / floor:.2f}", f"{run.megabytes:,.0f}"]


def main(arguments: list[str]) -> None:
    base = start_up()
    with tempfile.TemporaryDirectory() as folder:
        if arguments != ["deliveries"]:
            header = ["algorithm", *(f"{size} ({unit})" for unit in ("s", "MB") for size in SIZES)]
            print_table("Net of start-up", header, _sizes(arguments, Path(folder), base))
        if "deliveries" in arguments or not arguments:
            header = ["lidar", "algorithm", "seconds", "× floor", "peak MB"]
            print_table("Net of start-up", header, _deliveries(Path(folder), base))

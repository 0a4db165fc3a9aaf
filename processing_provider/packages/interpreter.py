"""Runs QGIS's own Python as a program."""

import os
import subprocess  # nosec B404  # only to run Python, and never through a shell
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...core.errors import StandwiseError
from ...core.runtime.run import Run


def interpreter() -> str:
    """On Windows and macOS, sys.executable is QGIS itself."""
    version = "{}.{}".format(*sys.version_info)
    beside = Path(sys.executable).parent
    candidates = [Path(sys.prefix, "python.exe"), Path(sys.prefix, "bin", f"python{version}")]
    candidates += [beside / f"python{version}", beside / "bin/python3", beside / "python"]
    return str(next((path for path in candidates if path.is_file()), "python3"))


def run_python(
    arguments: Sequence[str], paths: Sequence[str], run: Run, variables: Mapping[str, str]
) -> tuple[bool, str]:
    """Whether it ended well, and what it printed. It finds packages in `paths`."""
    own = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "PYTHONIOENCODING": "utf-8"}
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(  # nosec B603
                [interpreter(), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | own | dict(variables),
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            raise StandwiseError(
                f"Cannot start this QGIS's Python ({interpreter()}): {error.strerror}. Install the "
                "packages by hand, as the manual's page Install describes."
            ) from error
        with process:
            try:
                while process.poll() is None:
                    run.advance(0.5)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
            finally:
                process.kill()
        log.seek(0)
        return process.returncode == 0, log.read().decode(errors="replace")

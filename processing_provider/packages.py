"""The Python packages that QGIS may lack, and installing them into the user's profile."""

import json
import os
import subprocess  # nosec B404  # only to run pip, and never through a shell
import sys
import tempfile
from importlib import invalidate_caches, util
from pathlib import Path

from qgis.core import QgsApplication

from ..core.errors import StandwiseError, listing
from ..core.runtime.run import Run

# By the name that is imported. QGIS brings the last four on most systems.
REQUIREMENTS = {
    "sklearn": "scikit-learn>=1.6",
    "numba": "numba>=0.60",
    "laspy": "laspy>=2.5",
    "lazrs": "lazrs>=0.6",
    "pykrige": "PyKrige>=1.7",
    "scipy": "scipy",
    "matplotlib": "matplotlib",
    "jinja2": "Jinja2",
    "charset_normalizer": "charset-normalizer>=3",
}


def package_folder() -> Path:
    """Compiled packages work with one version of Python only."""
    version = "python{}.{}".format(*sys.version_info)
    return Path(QgsApplication.qgisSettingsDirPath(), "standwise", version)


def use_installed_packages() -> None:
    """Last on the path, so that nothing of ours ever hides a package of QGIS's."""
    folder = package_folder()
    if folder.is_dir() and str(folder) not in sys.path:
        sys.path.append(str(folder))
    invalidate_caches()


def missing_packages() -> list[str]:
    return [wanted for module, wanted in REQUIREMENTS.items() if util.find_spec(module) is None]


def missing_message() -> str:
    names = listing(wanted.partition(">")[0] for wanted in missing_packages())
    return names and (
        f"Standwise needs Python packages that this QGIS lacks: {names}. Run Standwise ▸ Install "
        "Python packages (standwise:installpackages), which adds them to your QGIS profile."
    )


def _interpreter() -> str:
    """On Windows and macOS, sys.executable is QGIS itself."""
    version = "{}.{}".format(*sys.version_info)
    beside = Path(sys.executable).parent
    candidates = [Path(sys.prefix, "python.exe"), Path(sys.prefix, "bin", f"python{version}")]
    candidates += [beside / f"python{version}", beside / "bin/python3", beside / "python"]
    return str(next((path for path in candidates if path.is_file()), "python3"))


def _pip(arguments: list[str], run: Run) -> None:
    command = [_interpreter(), "-m", "pip", "install", "--only-binary=:all:", *arguments]
    quiet = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PIP_USER": "0"}
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(  # nosec B603
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            creationflags=quiet,
        ) as pip,
    ):
        try:
            while pip.poll() is None:
                run.advance(0.5)
                try:
                    pip.wait(0.2)
                except subprocess.TimeoutExpired:
                    continue
        finally:
            pip.kill()
        log.seek(0)
        if pip.returncode:
            raise StandwiseError(f"pip failed:\n{log.read().decode(errors='replace')[-2000:]}")


def install_packages(run: Run) -> list[str]:
    """Install what is missing, in versions that suit what QGIS has. Nothing is ever replaced."""
    from importlib import metadata

    wanted = missing_packages()
    if not wanted:
        return []
    if util.find_spec("pip") is None:
        quoted = " ".join(f'"{name}"' for name in wanted)
        raise StandwiseError(
            "This QGIS's Python has no pip. Add it (python3-pip on Debian and Ubuntu) and try "
            f'again, or run: "{_interpreter()}" -m pip install {quoted} '
            f'"numpy=={metadata.version("numpy")}"'
        )
    target = package_folder()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        constraints, report, staging = (Path(scratch, name) for name in ("pins", "report", "new"))
        present = {
            d.name.lower(): d.version for d in reversed(list(metadata.distributions())) if d.name
        }
        constraints.write_text(
            "\n".join(f"{name}==={version}" for name, version in present.items())
        )
        plan = ["--dry-run", "--report", str(report), "--constraint", str(constraints)]
        _pip([*plan, *wanted], run.part(0, 0.3))
        found = [entry["metadata"] for entry in json.loads(report.read_bytes())["install"]]
        new = [f"{p['name']}=={p['version']}" for p in found if p["name"].lower() not in present]
        run.info(f"Installing {listing(new, 30)} into {target}.")
        _pip(["--no-deps", "--target", str(staging), *new], run.part(0.3, 1))
        target.mkdir(exist_ok=True)
        for entry in staging.iterdir():
            if not (target / entry.name).exists():
                entry.rename(target / entry.name)
    use_installed_packages()
    return new

#!/usr/bin/env python3
"""Set up real QGIS and run Standwise in it. Needs only Python 3.

demo           run the inventory on a simulated forest
test [ARGS]    lint, types and tests; with ARGS, only pytest ARGS
exec CMD...    run CMD headless, with this checkout enabled as a plugin
qgis           open the desktop with the plugin loaded
bench [NAME]   run the benchmarks
package [DIR]  build the plugin's ZIP and the wheel, by default in dist/

With --oldest before the command, QGIS is 3.40, numpy 1.26 and scikit-learn 1.4.
With --newest, there is no QGIS, but the newest Python and libraries: for test test/core.
With --windows before demo, test or exec, the Python API runs on Windows Python under Wine.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, NamedTuple

ROOT = Path(__file__).resolve().parent
WINDOWS = os.name == "nt"
INSTALLER = "py-rattler>=0.30,<1"


class Environment(NamedTuple):
    conda: list[str]  # QGIS, and what is compiled against its libraries
    pip: list[str]  # the rest, from where users get it too


# The solver may else pick an old SQLite, whose library overwrites GDAL's.
BASE = ["sqlite >=3.46", "pip"]
WITH_QGIS = [*BASE, "scipy >=1.13,<2", "matplotlib-base >=3.8,<4", "geopandas-base 1.*"]
LIBRARIES = [
    *("numba~=0.68.1", "laspy~=2.7", "lazrs~=0.9.0", "PyKrige~=1.7.3", "Jinja2~=3.1"),
    *("XlsxWriter~=3.3", "requests~=2.34", "charset-normalizer~=3.5", "distributed~=2027.1"),
    *("pytest~=9.2", "hypothesis~=6.179", "openpyxl~=3.1", "setuptools>=84"),
    *("ruff~=0.17.8", "mypy~=2.5.0", "bandit~=1.9"),
]
# A plugin runs in QGIS's own Python, and conda-forge has no QGIS for a later one than 3.12.
CURRENT = Environment(
    ["qgis 3.44.*", "python 3.12.*", "numpy >=2,<3", *WITH_QGIS], ["scikit-learn~=1.10", *LIBRARIES]
)
VARIANTS = {
    "--oldest": Environment(
        ["qgis 3.40.*", "python 3.11.*", "numpy 1.26.*", *WITH_QGIS],
        ["numpy~=1.26", "scikit-learn~=1.4.2", *LIBRARIES],
    ),
    "--newest": Environment(
        # PyKrige has no build for free-threaded Python, which the solver may else pick.
        ["gdal", f"python {(ROOT / '.python-version').read_text().strip()}.*", "python-gil", *BASE],
        # numba sets the upper limit of numpy.
        ["numpy~=2.5", "scipy~=1.18", "matplotlib~=3.11", "geopandas~=1.2", *CURRENT.pip],
    ),
}
# What the plugin's ZIP holds
SHIPPED = [
    *(
        "__init__.py",
        "plugin.py",
        "unsupported.py",
        "metadata.txt",
        "py.typed",
        "LICENSE",
        "README.md",
        "CHANGELOG.md",
    ),
    *("algorithms", "chains", "core", "docs", "i18n", "icons", "processing_provider", "ui"),
]
# Runs in the installer's own virtual environment.
INSTALL_SCRIPT = """
import asyncio, os, sys, rattler
prefix, name, *specs = sys.argv[1:]
platform = rattler.Platform(name) if name else rattler.Platform.current()
async def main():
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=virtual
    )
    await rattler.install(records, prefix, platform=platform, show_progress=False)
asyncio.run(main())
os._exit(0)  # A normal exit can fail while rattler's threads are still ending.
"""


def cache_folder() -> Path:
    base = os.environ.get("LOCALAPPDATA" if WINDOWS else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache") / "standwise-dev"


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def conda_prefix(packages: list[str], platform: str = "", wheels: Sequence[str] = ()) -> Path:
    """The folder that holds these conda-forge packages and wheels, installed on first use."""
    prefix = cache_folder() / f"{platform or 'env'}-{short_hash([*packages, *wheels])}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    print(f"Installing {packages[0]} and its libraries into {prefix} ...", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "Scripts/python.exe" if WINDOWS else "bin/python")
        own = prefix / ("python.exe" if WINDOWS else "bin/python")
        pip = ["-I", "-m", "pip", "install", "--quiet", "--no-warn-script-location"]
        for command in (
            [python, *pip, INSTALLER],
            [python, "-c", INSTALL_SCRIPT, prefix, platform, *packages],
            *[[own, *pip, "--only-binary=:all:", *wheels]] * bool(wheels),
        ):
            # Standard output belongs to the command that `exec` runs.
            words = list(map(str, command))
            step = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=sys.stderr)
            if step.returncode:
                sys.exit("The environment could not be installed; the cause is printed above.")
    complete.touch()
    return prefix


def activated(prefix: Path) -> dict[str, str]:
    """The process environment after the packages' activation scripts, which QGIS needs."""
    # Some packages come without bytecode, and would be compiled anew on every start.
    foreign = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if name not in foreign}
    folders = [prefix, prefix / "Library/bin", prefix / "Scripts"] if WINDOWS else [prefix / "bin"]
    env["PATH"] = os.pathsep.join([*map(str, folders), env.get("PATH", "")])
    env.update(CONDA_PREFIX=str(prefix), PYTHONNOUSERSITE="1")
    scripts = sorted((prefix / "etc/conda/activate.d").glob("*.bat" if WINDOWS else "*.sh"))
    dump = [sys.executable, "-I", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    if WINDOWS:
        calls = [part for script in scripts for part in ("call", str(script), ">nul", "&")]
        command = ["cmd", "/c", *calls, *dump]
    else:
        source = 'while [ "$1" != -- ]; do . "$1" >&2; shift; done; shift; exec "$@"'
        command = ["bash", "-c", source, "bash", *map(str, scripts), "--", *dump]
    env = json.loads(subprocess.check_output(command, env=env, stdin=subprocess.DEVNULL))
    # Activation turns it on, and results would then depend on which grids PROJ can download.
    return env | {"PROJ_NETWORK": "OFF"}


def plugin_environment(versions: Environment, headless: bool = True) -> dict[str, str]:
    """An environment in which QGIS and Python both find this checkout as `standwise`."""
    env = activated(conda_prefix(versions.conda, wheels=versions.pip))
    home = cache_folder() / f"checkout-{short_hash([str(ROOT), versions])}"
    plugins = home / "plugins"
    plugins.mkdir(parents=True, exist_ok=True)
    link = plugins / "standwise"
    if not link.exists():
        if WINDOWS:  # A junction, unlike a symbolic link, needs no special rights.
            subprocess.check_output(["cmd", "/c", "mklink", "/J", str(link), str(ROOT)])
        else:
            link.symlink_to(ROOT)
    settings = home / "profiles/default/QGIS/QGIS3.ini"
    if not settings.exists():
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text("[PythonPlugins]\nstandwise=true\nprocessing=true\n")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(plugins), env.get("PYTHONPATH")]))
    env.update(QGIS_PLUGINPATH=str(plugins), QGIS_CUSTOM_CONFIG_PATH=str(home))
    if headless:
        env["QT_QPA_PLATFORM"] = "offscreen"
        if not WINDOWS and "XDG_RUNTIME_DIR" not in env:  # Qt warns on every start without it.
            (home / "run").mkdir(mode=0o700, exist_ok=True)
            env["XDG_RUNTIME_DIR"] = str(home / "run")
    return env


def run(
    command: list[str],
    env: dict[str, str],
    folder: Path | None = None,
    log: IO[bytes] | None = None,
) -> int:
    program = shutil.which(command[0], path=env["PATH"])
    if program is None:
        print(f"{command[0]}: command not found", file=sys.stderr)
        return 127
    with subprocess.Popen([program, *command[1:]], env=env, cwd=folder, stdout=log) as process:
        while True:
            try:
                code = process.wait()
            except KeyboardInterrupt:  # The child got it too, and needs time to clean up.
                continue
            return code if code >= 0 else 128 - code


def test(arguments: list[str], env: dict[str, str]) -> int:
    pytest = ["python", "-m", "pytest", *arguments]
    source = [name for name in SHIPPED if name.endswith(".py") or (ROOT / name).is_dir()]
    checks = [
        ["ruff", "check", "."],
        ["ruff", "format", "--check", "."],
        # Through the link, the checkout is a package named standwise whatever its folder is called.
        ["mypy", "-p", "standwise"],
        ["bandit", "--quiet", "--recursive", *source],
    ]
    if any(not argument.startswith("-") for argument in arguments):
        return run(pytest, env, ROOT)
    for command in [] if arguments else checks:
        if code := run(command, env, ROOT):
            return code
    # Side by side, since most tests keep one core busy.
    with ThreadPoolExecutor() as pool, tempfile.TemporaryFile() as log:
        toolbox = pool.submit(run, [*pytest, "test/toolbox"], env, ROOT, log)
        codes = [run([*pytest, "--without-qgis", "test/core"], env, ROOT), toolbox.result()]
        log.seek(0)
        shutil.copyfileobj(log, sys.stdout.buffer)
    return max(codes)


def package(folder: Path, env: dict[str, str]) -> int:
    version = (ROOT / "metadata.txt").read_text().partition("\nversion=")[2].split()[0]
    with tempfile.TemporaryDirectory() as scratch:
        plugin = Path(scratch, "standwise")
        plugin.mkdir()
        for name in SHIPPED:
            if (ROOT / name).is_dir():
                shutil.copytree(
                    ROOT / name, plugin / name, ignore=shutil.ignore_patterns("__pycache__")
                )
            else:
                shutil.copy(ROOT / name, plugin)
        print(
            shutil.make_archive(str(folder / f"standwise-{version}"), "zip", scratch, "standwise")
        )
        shutil.copy(ROOT / "pyproject.toml", plugin)
        wheel = [
            "wheel",
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "--wheel-dir",
            str(folder),
        ]
        return run(["python", "-m", "pip", *wheel, str(plugin)], env)


def under_wine(arguments: list[str]) -> int:
    if missing := [program for program in ("wine", "wineserver") if not shutil.which(program)]:
        sys.exit(
            f"--windows needs Linux with Wine, and {missing[0]} is not there. On Debian and "
            "Ubuntu, install the packages wine and wine64."
        )
    prefix = conda_prefix(["python 3.12.*"], "win-64")
    script = str(ROOT / "scripts/wine.py")
    return run([sys.executable, script, str(prefix), *arguments], dict(os.environ))


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--windows"] and arguments[1:2] in (["demo"], ["test"], ["exec"]):
        return under_wine(arguments[1:])
    versions = VARIANTS.get("".join(arguments[:1]), CURRENT)
    command, *rest = arguments[versions is not CURRENT :] or [""]
    if command == "test":
        return test(rest, plugin_environment(versions))
    if command == "exec" and rest:
        return run(rest, plugin_environment(versions))
    if command == "qgis":
        return run(
            ["qgis", "--noversioncheck", *rest], plugin_environment(versions, headless=False)
        )
    if command == "demo":
        return run(["python", str(ROOT / "scripts/demo.py"), *rest], plugin_environment(versions))
    if command == "bench":
        return run(["python", "-m", "standwise.benchmarks", *rest], plugin_environment(versions))
    if command == "package":
        return package(
            Path(rest[0]).absolute() if rest else ROOT / "dist", plugin_environment(versions)
        )
    print(__doc__)
    return 0 if command in ("-h", "--help") else 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

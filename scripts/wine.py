"""Runs the demo, the tests of core or any command on Windows Python under Wine.

`dev.py --windows` calls this with the folder of that Python. It needs only Python 3.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WHEELS = [
    "numpy==1.26.*",  # Its default integer has 32 bits on Windows.
    "lazrs==0.6.0",  # Later ones need a library that Wine 8 lacks.
    "gdal-wheel>=3.10,<4",  # a third party's build, for these tests only
    *("scipy<2", "scikit-learn<2", "numba", "laspy<3", "PyKrige<2", "matplotlib<4", "Jinja2<4"),
    *("requests<3", "XlsxWriter<4"),
    *("charset-normalizer<4", "geopandas<2", "openpyxl<4"),
    *("pytest>=8,<10", "hypothesis<7"),
    *("colorama", "tzdata"),  # pip takes the needs of the system that it runs on.
]
# With a space, an accent, and letters that the code page of Western Europe lacks
USER = "Forêt Łąka"


def install_wheels(prefix: Path, folder: Path) -> None:
    print("Installing the libraries for Windows ...", file=sys.stderr)
    (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # Wine 8 cannot serve it.
    with tempfile.TemporaryDirectory() as scratch:
        venv.create(scratch, with_pip=True)
        pip = [f"{scratch}/bin/python", "-m", "pip", "install", "--quiet", "--no-compile"]
        pip += ["--platform", "win_amd64", "--python-version", "3.12", "--only-binary=:all:"]
        if subprocess.run([*pip, "--target", folder, *WHEELS], stdout=sys.stderr).returncode:
            sys.exit("The libraries could not be installed; the cause is printed above.")


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def environment(prefix: Path) -> dict[str, str]:
    """Of a Windows whose user has this checkout as `standwise`, set up on first use."""
    home = prefix.with_name(f"wine-{hashlib.sha256(repr(WHEELS).encode()).hexdigest()[:12]}")
    plugins, libraries = home / USER / ROOT.relative_to("/"), home / "libraries"
    foreign = ("PYTHON", "DISPLAY", "WAYLAND", "TMP", "TEMP", "PROJ", "GDAL", "XDG_CACHE", "SSL")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env.update(
        USER=USER,
        LC_ALL="C.UTF-8",
        WINEDEBUG="-all",
        WINEPREFIX=str(home / "windows"),
        # Microsoft's own C library, from conda-forge: Wine's lacks functions.
        WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml=;winemenubuilder.exe,winedbg.exe=d",
        WINEPATH=";".join(map(windows_path, [prefix, prefix / "Library/bin"])),
        PYTHONPATH=";".join(map(windows_path, [plugins, libraries])),
        PYTHONIOENCODING="utf-8",  # for the terminal alone; files keep the code page
    )
    if not (home / ".complete").exists():
        shutil.rmtree(home, ignore_errors=True)
        install_wheels(prefix, libraries)
        if wine(["winecfg", "-v", "win10"], env):
            sys.exit("Wine does not start. On Debian and Ubuntu, install the package wine64.")
        (home / ".complete").touch()
    if not (plugins / "standwise").exists():
        plugins.mkdir(parents=True, exist_ok=True)
        (plugins / "standwise").symlink_to(ROOT)
    return env


def wine(command: list[str], env: dict[str, str], folder: Path | None = None) -> int:
    """Python under Wine needs a pipe for its output, and no standard input."""
    with subprocess.Popen(
        ["wine", *command],
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=env,
        cwd=folder,
    ) as process:
        while process.stdout and (text := process.stdout.read(4096)):
            sys.stdout.buffer.write(text)
            sys.stdout.flush()
    return process.returncode


def main(prefix: Path, command: str, arguments: list[str]) -> int:
    env = environment(prefix)
    if command == "demo":
        return wine(["python", "-m", "standwise.scripts.demo", "--api", *arguments], env)
    if command == "test":
        has_paths = any(argument.startswith("test") for argument in arguments)
        tests = arguments if has_paths else [*arguments, "test/core"]
        return wine(["python", "-m", "pytest", "--without-qgis", *tests], env, ROOT)
    return wine(arguments, env)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))

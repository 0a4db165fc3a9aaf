"""Fetches packages with pip, in versions that suit what QGIS has, and explains its failures."""

import json
import platform
import re
from collections.abc import Mapping, Sequence
from importlib import metadata, util
from pathlib import Path

from ...core.errors import StandwiseError, listing
from ...core.runtime.run import Run
from .folder import numpy_of_qgis, package_folder, paths_of_qgis
from .interpreter import run_python
from .requirements import Requirement, numbers_of

_OLDEST_PIP = "22.2"  # the first that can say what it would install
_NO_MATCH = re.compile("No matching distribution|ResolutionImpossible|conflicting dependencies")
_NO_CONNECTION = re.compile(
    "Retrying|ProxyError|SSLError|ConnectionError|timed out|SOCKS support|HTTP error"
    r"|Could not fetch URL \S+ (40[137]|5\d\d)"
)


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Pip:
    """With `wheels`, it takes the packages from that folder, and never uses the internet."""

    def __init__(
        self, wanted: Sequence[Requirement], wheels: Path | None, proxy: Mapping[str, str]
    ) -> None:
        self._wanted, self._wheels, self._proxy = wanted, wheels, proxy
        self._paths = paths_of_qgis()
        found = reversed(list(metadata.distributions(path=self._paths)))
        self._present = {_canonical(each.name): each.version for each in found if each.name}

    def install(self, target: Path, scratch: Path, run: Run) -> list[str]:
        """Only what QGIS lacks goes to `target`. Returns the names with their versions."""
        self._require_pip(scratch / "pip", run.part(0, 0.1))
        pins, report = scratch / "pins.txt", scratch / "report.json"
        pins.write_text("\n".join(f"{n}==={v}" for n, v in self._present.items()), "utf-8")
        # Only with -vv does pip tell a proxy's refusal from a package that does not exist.
        plan = ["-vv", "--dry-run", "--report", str(report), "--constraint", str(pins)]
        self._pip([*plan, *map(str, self._wanted)], run.part(0.1, 0.4))
        found = [entry["metadata"] for entry in json.loads(report.read_bytes())["install"]]
        new = [
            f"{each['name']}=={each['version']}"
            for each in found
            if _canonical(each["name"]) not in self._present
        ]
        if new:
            run.info(f"Installing {listing(new, 30)} into {package_folder()}.")
            self._pip(["--no-deps", "--target", str(target), *new], run.part(0.4, 1))
        return new

    def _require_pip(self, folder: Path, run: Run) -> None:
        if util.find_spec("pip") is None:
            raise StandwiseError(
                "This QGIS's Python has no pip, which installs packages. Add python3-pip, with "
                "your system's package manager or with OSGeo4W Setup, and try again."
            )
        if numbers_of(self._present.get("pip", _OLDEST_PIP)) < numbers_of(_OLDEST_PIP):
            run.info(f"pip {self._present['pip']} is too old, so a newer one is used this once.")
            newer = Requirement("pip", "pip", _OLDEST_PIP)
            self._wanted = [*self._wanted, newer]
            self._pip(["--target", str(folder), str(newer)], run)
            self._wanted, self._paths = self._wanted[:-1], [str(folder), *self._paths]

    def _pip(self, arguments: list[str], run: Run) -> None:
        source = ["--no-index", "--find-links", str(self._wheels)] if self._wheels else []
        options = [
            "--only-binary=:all:",
            "--no-input",
            "--disable-pip-version-check",
            "--retries=2",
        ]
        command = ["-m", "pip", "install", *options, *source, *arguments]
        succeeded, printed = run_python(command, self._paths, run, {"PIP_USER": "0", **self._proxy})
        if not succeeded:
            log = package_folder().with_name("pip.log")
            log.write_text(re.sub(r"//[^/@\s]+@", "//", printed), "utf-8")  # without passwords
            raise StandwiseError(f"{self.explanation(printed)}\npip's own words are in {log}.")

    def explanation(self, printed: str) -> str:
        if "No space left" in printed or "not enough space" in printed:
            return "The disk is full. The packages need about 1 GB while they are installed."
        if not self._wheels and _NO_CONNECTION.search(printed):
            return (
                "The packages could not be downloaded. Check the internet connection, and the "
                f"proxy in Settings ▸ Options ▸ Network. Or {self._offline_advice()}"
            )
        if not _NO_MATCH.search(printed):
            return "The packages could not be installed, and nothing was changed."
        named = _canonical(" ".join(re.findall("ERROR.*|.* depends on .*", printed)))
        unserved = [each.name for each in self._wanted if _canonical(each.name) in named]
        what = listing(unserved) or "a package that Standwise needs"
        system = (
            f"{platform.system().replace('Darwin', 'macOS')} on {platform.machine()}, Python "
            f"{platform.python_version()}, {numpy_of_qgis()}"
        )
        if self._wheels:
            return (
                f"{self._wheels} has no version of {what} that suits this QGIS ({system}), or "
                f"lacks a package that it needs. To fill the folder, {self._offline_advice()}"
            )
        return (
            f"No version of {what} is published that suits this QGIS ({system}). Standwise never "
            "replaces QGIS's own packages. Use another release of QGIS, such as the current "
            "long-term release, or QGIS from conda-forge together with these packages."
        )

    def _offline_advice(self) -> str:
        pins = [f"{n}=={self._present[n]}" for n in ("numpy", "scipy") if n in self._present]
        names = " ".join(f'"{each}"' for each in (*self._wanted, *pins))
        version = ".".join(platform.python_version_tuple()[:2])
        return (
            "run this on a computer of the same kind that has internet, bring the folder wheels "
            f"here, and give it as WHEELS: pip download --only-binary=:all: --python-version "
            f"{version} --dest wheels {names}"
        )

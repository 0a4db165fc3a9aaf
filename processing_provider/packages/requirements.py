"""What Standwise needs, and in plain words what is wrong with what is there."""

import re
import sys
from dataclasses import dataclass
from importlib import import_module, metadata, util

from ...core.errors import listing
from .folder import numpy_of_qgis, outdated_for, waiting_folder

INSTALL = "Standwise ▸ Install Python packages (standwise:installpackages)"
RESTART = "The Python packages have been installed anew. Restart QGIS to use them."


@dataclass(frozen=True)
class Requirement:
    name: str  # as pip knows it
    module: str  # one that loads its compiled parts
    oldest: str = ""
    is_vital: bool = True  # else only one output needs it, and says so itself

    def __str__(self) -> str:
        return f"{self.name}>={self.oldest}" if self.oldest else self.name

    def is_missing(self) -> bool:
        return util.find_spec(self.module.partition(".")[0]) is None

    def version_in(self, paths: list[str]) -> str:
        return next((d.version for d in metadata.distributions(name=self.name, path=paths)), "")

    def is_too_old(self, version: str) -> bool:
        return bool(version) and numbers_of(version) < numbers_of(self.oldest)


# QGIS brings those from scipy on, on most systems.
REQUIREMENTS = (
    Requirement("scikit-learn", "sklearn.svm", "1.4"),
    Requirement("numba", "numba", "0.60"),
    Requirement("laspy", "laspy", "2.5"),
    Requirement("lazrs", "lazrs", "0.6"),
    Requirement("PyKrige", "pykrige.ok", "1.7"),
    Requirement("threadpoolctl", "threadpoolctl", "3"),
    Requirement("XlsxWriter", "xlsxwriter", is_vital=False),
    Requirement("scipy", "scipy.spatial"),
    Requirement("matplotlib", "matplotlib.figure"),
    Requirement("Jinja2", "jinja2"),
    Requirement("requests", "requests"),
    Requirement("charset-normalizer", "charset_normalizer", "2"),
)


def numbers_of(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _too_old(requirement: Requirement) -> str:
    version = requirement.oldest and requirement.version_in(sys.path)
    if not requirement.is_too_old(version):
        return ""
    return f"{requirement.name} {version} (Standwise needs {requirement.oldest} or later)"


def missing_message() -> str:
    """Why no algorithm can run, if that is known without importing anything."""
    if waiting_folder().is_dir():
        return RESTART
    if then := outdated_for():
        return (
            f"Standwise's Python packages were installed for {then}, and this QGIS has "
            f"{numpy_of_qgis()}. Run {INSTALL}, which repairs them."
        )
    if missing := [each.name for each in REQUIREMENTS if each.is_vital and each.is_missing()]:
        return (
            f"Standwise needs Python packages that this QGIS lacks: {listing(missing)}. Run "
            f"{INSTALL}, which adds them to your QGIS profile."
        )
    if old := list(filter(None, map(_too_old, REQUIREMENTS))):
        return f"A Python package is too old: {listing(old)}. Run {INSTALL} for the cure."
    return ""


def broken_message() -> str:
    """Why a package that is there does not load. This imports them all, which takes seconds."""
    for requirement in (each for each in REQUIREMENTS if each.is_vital):
        try:
            import_module(requirement.module)
        except Exception as error:
            return (
                f"The Python package {requirement.name} does not load ({first_line(error)}). Run "
                f"{INSTALL} for the cure."
            )
    return ""


def first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")

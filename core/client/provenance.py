"""What it takes to repeat a run."""

import platform
from collections.abc import Mapping
from datetime import datetime
from importlib import metadata
from typing import Any

from .. import __version__
from ..geo.gdal import gdal

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "laspy", "lazrs")


def provenance(settings: Mapping[str, Any]) -> dict[str, Any]:
    versions = {"Standwise": __version__, "Python": platform.python_version()}
    versions |= {"GDAL": gdal.__version__} | {name: _version(name) for name in _LIBRARIES}
    return {
        "Made": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        **settings,
    }


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "(not installed)"

"""A dialog's job as a command, and as a script."""

import shlex
import subprocess  # nosec B404  # only to quote a command for Windows
import sys
from collections.abc import Mapping
from typing import Any

from qgis.core import Qgis, QgsMapLayer, QgsProject

from ..processing_provider.inputs import listed


def portable(value: Any) -> Any:
    """A layer's id means nothing outside its project."""
    layer = QgsProject.instance().mapLayer(value) if isinstance(value, str) else value
    if not isinstance(layer, QgsMapLayer):
        return value
    has_prefix = layer.type() == Qgis.LayerType.Vector and layer.providerType() != "ogr"
    return f"{layer.providerType()}://" * has_prefix + layer.publicSource()


def command_line(algorithm: str, parameters: Mapping[str, Any]) -> str:
    words = ["qgis_process", "run", f"standwise:{algorithm}", "--"]
    words += [f"{n}={portable(item)}" for n, value in parameters.items() for item in listed(value)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def script(jobs: Mapping[str, Mapping[str, Any]]) -> str:
    """For QGIS's Python console."""
    lines = ["import processing"]
    for algorithm, parameters in jobs.items():
        lines += ["", f'processing.run("standwise:{algorithm}", {{']
        for name, value in parameters.items():
            plain = list(map(portable, value)) if isinstance(value, list) else portable(value)
            lines.append(f"    {name!r}: {plain!r},")
        lines.append("})")
    return "\n".join(lines) + "\n"

"""Standwise: forest inventory from lidar and field plots, in QGIS."""

from typing import Any


def classFactory(iface: Any) -> Any:
    from .plugin import StandwisePlugin

    return StandwisePlugin(iface)

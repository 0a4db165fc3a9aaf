"""Standwise: forest inventory from lidar and field plots, in QGIS and in Python.

There is a function for each algorithm, whose keywords are its parameters in lower case.

Start here
    inventory, demo_data
Lidar
    check_lidar, classify_ground, normalize, surfaces, grid_metrics, plot_metrics, treetops
Plots and predictors
    compile_plots, register_plots, plan_plots, design_plots, stack_predictors, sample_predictors
Models and maps
    select_predictors, compare_models, train_model, predict_map, sample_size
Stand estimates
    aoi_variance, k_study, validate_areas
Site index and kriging
    krige, site_index, site_index_from_height

Bad input raises StandwiseError. A result's `findings` are what the checks found, each a Finding.
Give a function a Run to follow its progress, to cancel it, or to set its threads.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

_OLDEST_PYTHON = (3, 10)  # QGIS 3.40 for macOS has 3.9.
# Imported on first use: QGIS must be able to load the plugin where libraries are missing.
_MODULES = {
    "core": "__version__",
    "core.api.start": "inventory demo_data",
    "core.api.lidar": (
        "check_lidar classify_ground normalize surfaces grid_metrics plot_metrics treetops"
    ),
    "core.api.registration": "register_plots",
    "core.api.trees": "compile_plots",
    "core.api.predictors": "stack_predictors sample_predictors",
    "core.api.planning": "plan_plots design_plots",
    "core.api.models": "select_predictors compare_models train_model predict_map sample_size",
    "core.api.stands": "aoi_variance k_study validate_areas",
    "core.api.sites": "krige site_index site_index_from_height",
    "core.errors": "StandwiseError Cancelled",
    "core.findings": "Finding",
    "core.runtime.run": "Run",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = [
    "Cancelled",
    "Finding",
    "Run",
    "StandwiseError",
    "__version__",
    "aoi_variance",
    "check_lidar",
    "classify_ground",
    "compare_models",
    "compile_plots",
    "demo_data",
    "design_plots",
    "grid_metrics",
    "inventory",
    "k_study",
    "krige",
    "normalize",
    "plan_plots",
    "plot_metrics",
    "predict_map",
    "register_plots",
    "sample_predictors",
    "sample_size",
    "select_predictors",
    "site_index",
    "site_index_from_height",
    "stack_predictors",
    "surfaces",
    "train_model",
    "treetops",
    "validate_areas",
]

if TYPE_CHECKING:
    from .core import __version__
    from .core.api.lidar import (
        check_lidar,
        classify_ground,
        grid_metrics,
        normalize,
        plot_metrics,
        surfaces,
        treetops,
    )
    from .core.api.models import (
        compare_models,
        predict_map,
        sample_size,
        select_predictors,
        train_model,
    )
    from .core.api.planning import design_plots, plan_plots
    from .core.api.predictors import sample_predictors, stack_predictors
    from .core.api.registration import register_plots
    from .core.api.sites import krige, site_index, site_index_from_height
    from .core.api.stands import aoi_variance, k_study, validate_areas
    from .core.api.start import demo_data, inventory
    from .core.api.trees import compile_plots
    from .core.errors import Cancelled, StandwiseError
    from .core.findings import Finding
    from .core.runtime.run import Run


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return list(_MODULE_OF)


def classFactory(iface: Any) -> Any:
    if sys.version_info < _OLDEST_PYTHON:
        from .unsupported import UnsupportedPlugin

        return UnsupportedPlugin(iface)
    from .plugin import StandwisePlugin

    return StandwisePlugin(iface)

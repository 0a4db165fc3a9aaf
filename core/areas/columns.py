"""The names and labels of the area tables' columns, and reading them back."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..tables.quantities import titled
from ..tables.units import Unit

if TYPE_CHECKING:
    from ..models.plots import Observed

STAND_KEY, OWN_PLOTS, LIKE_PLOTS = "stand_key", "own_plots", "like_plots"
STAND_COLUMNS = {
    STAND_KEY: "Stand",
    OWN_PLOTS: "Plots in the stand",
    LIKE_PLOTS: "Plots most like it",
}
STOCK_FIELDS = ("level", "name", "species", "dbh_from", "dbh_to", "stems", "basal_area")
# With their labels
AREA_COLUMNS = {
    "area_ha": "Area (ha)",
    "net_ha": "Net area (ha)",
    "covered_pct": "Covered (%)",
    "open_pct": "Open ground (%)",
    "extrapolated_pct": "Extrapolated (%)",
    "doubtful_pct": "Lidar in doubt (%)",
    "status": "Status",
}
RESPONSE_COLUMNS = {
    "mean": "mean",
    "total": "total",
    "se": "standard error",
    "lo": "{}% from",
    "hi": "{}% to",
    "knn_var": "k-NN variance",
    "knn_rsd": "k-NN RSD",
    "knn_spvar": "k-NN variance, correlated plots",
    "pm_pct": "± at {}%",
    "total_lo": "total, {}% from",
    "total_hi": "total, {}% to",
    "map_mean": "mean of the map",
}
DESIGN_COLUMNS = {
    "plots": "random plots",
    "field_mean": "plots alone",
    "field_se": "plots alone, standard error",
    "assisted_mean": "model-assisted",
    "assisted_se": "model-assisted, standard error",
}


def response_columns(response: Observed) -> dict[str, str]:
    """Column names by ending. A size has no total."""
    endings = [
        end for end in RESPONSE_COLUMNS if not (end.startswith("total") and response.is_size)
    ]
    return {ending: f"{response.name}_{ending}" for ending in endings}


def column_labels(responses: Sequence[Observed], confidence: float = 95) -> dict[str, str]:
    labels = AREA_COLUMNS | STAND_COLUMNS | {"level": "Level", "name": "Name", "areas": "Stands"}
    for response in responses:
        units = {"knn_rsd": "%", "pm_pct": "%", "knn_var": "", "knn_spvar": "", "plots": ""}
        units |= dict.fromkeys(("total", "total_lo", "total_hi"), response.total_unit)
        for ending, what in (RESPONSE_COLUMNS | DESIGN_COLUMNS).items():
            label = f"{response.label or response.name}: {what.format(f'{confidence:g}')}"
            labels[f"{response.name}_{ending}"] = titled(label, units.get(ending, response.unit))
    return labels


@dataclass(frozen=True)
class Estimated:
    """A response, as far as the names and labels of a saved table tell."""

    name: str
    label: str
    unit: str
    confidence: str  # such as 95%; empty in a file that keeps no labels

    @property
    def title(self) -> str:
        return titled(self.label, self.unit)

    @property
    def total_unit(self) -> str:
        return Unit.of(self.unit).measure

    @property
    def interval(self) -> str:
        return f"{self.confidence} interval" if self.confidence else "Interval"


def estimated_in(columns: Sequence[str], labels: Mapping[str, str]) -> list[Estimated]:
    """
    >>> estimated_in(["status", "v_pm_pct"], {"v_mean": "Volume: mean (m³/ha)"})[0].title
    'Volume (m³/ha)'
    """
    ours, found = columns[list(columns).index("status") :] if "status" in columns else [], []
    for name in (each.removesuffix("_pm_pct") for each in ours if each.endswith("_pm_pct")):
        mean = re.fullmatch(r"(.+): mean(?: \((.+)\))?", labels.get(f"{name}_mean", ""))
        level = re.search(r": ± at ([\d.]+%)", labels.get(f"{name}_pm_pct", ""))
        label, unit = mean.groups("") if mean else (name, "")
        found.append(Estimated(name, label, unit, level[1] if level else ""))
    return found

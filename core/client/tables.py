"""An inventory's tables, with headings that carry their units."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..areas.columns import DESIGN_COLUMNS, column_labels
from ..areas.estimates import Estimates
from ..areas.statuswords import MEANINGS, statuses_in
from ..geo.crs import Operations
from ..models.model import Model
from ..models.plots import PART, Observed
from ..tables.quantities import titled
from ..tables.waypoints import DEGREE_LABELS, degree_columns

Columns: TypeAlias = dict[str, Any]  # by heading
ALL_FIGURES = ("mean", "lo", "hi", "pm_pct", "total", "total_lo", "total_hi")


def main_responses(model: Model) -> list[Observed]:
    return [response for response in model.responses if not response.is_added_part]


def part_responses(model: Model) -> list[Observed]:
    """The products and species."""
    parts = (response for response in model.responses if response.of_trees == PART)
    return [part for part in parts if part.name.startswith(("volume_", "basal_area_"))]


def _headed(found: Estimates, table: Mapping[str, Any], names: Sequence[str]) -> Columns:
    labels = column_labels(found.estate.model.responses, found.confidence)
    return {labels[name]: table[name] for name in names if name in table}


def _figures(found: Estimates, is_short: bool) -> list[str]:
    """In a short table, only the first response has its interval and its total."""
    first, others = (ALL_FIGURES[:5], ("mean", "pm_pct")) if is_short else (ALL_FIGURES,) * 2
    return [
        f"{response.name}_{ending}"
        for position, response in enumerate(main_responses(found.estate.model))
        for ending in (others if position else first)
    ]


def stand_table(found: Estimates, labels: Sequence[str], is_short: bool = False) -> Columns:
    names = ["area_ha", "net_ha", "status", *_figures(found, is_short)]
    return {"Stand": labels, **_headed(found, found.areas, names)}


def level_table(found: Estimates, is_short: bool = False) -> Columns:
    names = ["level", "name", "areas", "area_ha", "net_ha", "status", *_figures(found, is_short)]
    return _headed(found, found.totals, names)


def sample_table(found: Estimates) -> Columns:
    """Of a probability sample; else empty."""
    names = [
        f"{response.name}_{ending}"
        for response in main_responses(found.estate.model)
        for ending in ("mean", "se", *DESIGN_COLUMNS)
        if f"{response.name}_plots" in found.totals
    ]
    columns = {name: found.totals[name] for name in names}
    columns |= {n: np.int64(cells) for n, cells in columns.items() if n.endswith("_plots")}
    return _headed(found, found.totals | columns, ["level", "name", *names]) if names else {}


def estate_table(found: Estimates, responses: Sequence[Observed]) -> Columns:
    """A row for each response."""

    def figure(ending: str) -> list[float]:
        return [found.totals.get(f"{r.name}_{ending}", [np.nan])[-1] for r in responses]

    level = f"{found.confidence:g}%"
    return {
        "Quantity": [response.label or response.name for response in responses],
        "Mean": figure("mean"),
        f"{level} from": figure("lo"),
        f"{level} to": figure("hi"),
        "Unit": [r.unit or ("" if r.is_size else "per ha") for r in responses],
        "± (%)": figure("pm_pct"),
        "Total": figure("total"),
        f"Total, {level} from": figure("total_lo"),
        f"Total, {level} to": figure("total_hi"),
        "Unit of the total": ["" if r.is_size else r.total_unit for r in responses],
    }


def product_table(found: Estimates, labels: Sequence[str]) -> Columns:
    """A row for each stand, each level and the estate."""
    parts = part_responses(found.estate.model)
    names = ["net_ha", "status", *(f"{p.name}_{end}" for p in parts for end in ALL_FIGURES[:5])]
    both = {name: [*found.areas[name], *found.totals[name]] for name in names}
    both["level"] = ["stand"] * len(labels) + found.totals["level"]
    both["name"] = [*labels, *found.totals["name"]]
    return _headed(found, both, ["level", "name", *names]) if parts else {}


def status_table(found: Estimates) -> Columns:
    counts = Counter(status for text in found.areas["status"] for status in statuses_in(text))
    present = [status for status in MEANINGS if status in counts]
    return {
        "Status": present,
        "Stands": [counts[status] for status in present],
        "What it means": [MEANINGS[status] for status in present],
    }


def plot_table(found: Estimates, stands: Sequence[str], operations: Operations) -> Columns:
    """Those that were left out come last."""
    model, plots = found.estate.model, found.estate.model.plots
    rest = np.full(len(plots.left_out), np.nan)
    columns: Columns = {
        "Plot": [*plots.labels, *plots.left_out],
        "Used": ["yes"] * len(plots) + [f"no: {why}" for why in plots.left_out.values()],
    }
    if np.isfinite(plots.xy).any():
        inside = [", ".join(stands[n] for n in areas) for areas in found.estate.areas_of_plots]
        columns["Stand"] = inside + [""] * len(rest)
        for name, degrees in degree_columns(plots.xy, plots.crs, operations).items():
            columns[DEGREE_LABELS[name]] = np.append(degrees, rest)
    for response, fit in zip(model.responses, model.fits, strict=True):
        for what, values in (("measured", response.values), ("predicted unseen", fit.held_out)):
            heading = titled(f"{response.label or response.name}: {what}", response.unit)
            columns[heading] = np.append(values, rest)
    return columns


def accuracy_table(model: Model) -> Columns:
    scores = model.scores()
    return {
        "Quantity": [response.label or response.name for response in model.responses],
        "RMSE": [each.rmse for each in scores],
        "Unit": [response.unit for response in model.responses],
        "RMSE (%)": [each.rmse_pct for each in scores],
        "Bias (%)": [each.bias_pct for each in scores],
        "Explained, R² (%)": [100 * each.r2 for each in scores],
    }

"""The names of the area tables' columns."""

from collections.abc import Sequence

from ..models.plots import Observed
from ..tables.quantities import titled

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
DESIGN_COLUMNS = ("plots", "field_mean", "field_se", "assisted_mean", "assisted_se")


def response_columns(response: Observed) -> dict[str, str]:
    """Column names by ending. A size has no total."""
    endings = [
        end for end in RESPONSE_COLUMNS if not (end.startswith("total") and response.is_size)
    ]
    return {ending: f"{response.name}_{ending}" for ending in endings}


def column_labels(responses: Sequence[Observed], confidence: float = 95) -> dict[str, str]:
    labels = dict(AREA_COLUMNS)
    for response in responses:
        units = {"knn_rsd": "%", "pm_pct": "%", "knn_var": "", "knn_spvar": ""}
        units |= dict.fromkeys(("total", "total_lo", "total_hi"), response.total_unit)
        for ending, name in response_columns(response).items():
            what = RESPONSE_COLUMNS[ending].format(f"{confidence:g}")
            label = f"{response.label or response.name}: {what}"
            labels[name] = titled(label, units.get(ending, response.unit))
    return labels

"""The names of the area tables' columns."""

from ..models.plots import Observed

AREA_COLUMNS = (
    "area_ha",
    "net_ha",
    "covered_pct",
    "open_pct",
    "extrapolated_pct",
    "doubtful_pct",
    "status",
)
RESPONSE_COLUMNS = ("mean", "total", "se", "lo", "hi", "knn_var", "knn_rsd", "knn_spvar")
DESIGN_COLUMNS = ("plots", "field_mean", "field_se", "assisted_mean", "assisted_se")


def response_columns(response: Observed) -> dict[str, str]:
    """Column names by ending. A size has no total."""
    endings = [end for end in RESPONSE_COLUMNS if end != "total" or not response.is_size]
    return {ending: f"{response.name}_{ending}" for ending in endings}

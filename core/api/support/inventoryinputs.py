"""Opens the inputs of an inventory."""

from dataclasses import dataclass
from typing import Any

from ... import limits
from ...errors import StandwiseError
from ...inventory import Inventory, land_to_read
from ...lidar.metrics.definitions import MetricSet
from ...models.method import Method
from ...tables.conditions import rows_meeting
from ...tables.layer import Layer
from ..models import plot_trees, read_plots
from .call import Call
from .inputs import level_labels, names, radii
from .nearby import NearbyLidar
from .shared import LIDAR_OPTIONS, PLOT_OPTIONS

_OF_STANDS = ("not_forest", "levels", "stand_id", "stand_predictors")


@dataclass(frozen=True)
class InventoryInputs:
    job: Inventory
    plots: Layer
    stands: Layer | None
    maps_all: bool


def open_inventory(call: Call, given: dict[str, Any]) -> InventoryInputs:
    """`given` has every argument of `inventory`."""
    stands = (
        None if given["stands"] is None else call.layer(given["stands"], "STANDS", limits.AREAS)
    )
    if stands is None and any(given[name] for name in _OF_STANDS):
        raise StandwiseError(
            "There are no STANDS, but their fields are named in NOT_FOREST, LEVELS, STAND_ID or "
            "STAND_PREDICTORS. Choose the stands, or clear those."
        )
    labels = ["all"] if stands is None else stands.table.distinct_labels(given["stand_id"])
    tiles = NearbyLidar(call, given["lidar"], {name: given[name] for name in LIDAR_OPTIONS})
    mask, shapes = call.mask(given["mask"]), None if stands is None else stands.shapes
    plots, roles = read_plots(
        call,
        given["plots"],
        {name: given[name] for name in PLOT_OPTIONS},
        **{name: given[name] for name in ("responses", "sizes", "group", "categories", "weight")},
        on=tiles.footprint,
    )
    maps_all = bool(given["map"] or given["metric_grid"])
    land = land_to_read(shapes, mask, maps_all)
    delivery, options = tiles.around(None if land is None else [plots.shapes, land])
    of_stands: dict[str, Any] = {}
    if stands is not None:
        table, not_forest = stands.table, given["not_forest"]
        of_stands = {
            "levels": level_labels(stands, given["levels"]),
            "not_forest": rows_meeting(not_forest, table, "NOT_FOREST") if not_forest else None,
            "stand_fields": table.with_only(names(given["stand_predictors"], table)),
        }
    job = Inventory(
        delivery,
        plots.table,
        plots.shapes,
        roles,
        shapes,
        trees=plot_trees(call, given["trees"], plots, roles),
        radii=radii(plots, given["radius"], given["radius_field"]),
        method=Method(given["method"], seed=given["seed"]),
        metrics=MetricSet(given["metrics"], given["min_height"]),
        options=options,
        rasters=call.rasters(given["rasters"]),
        mask=mask,
        stand_names=labels,
        **{name: given[name] for name in ("cell_size", "probability_sample", "confidence")},
        **of_stands,
    )
    return InventoryInputs(job, plots, stands, maps_all)

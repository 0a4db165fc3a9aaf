"""The parameters that describe plots."""

from typing import Any

from ..core import limits
from . import parameters as p


def located_plots(needs_radius: bool = False) -> list[Any]:
    hint = "Polygons, or points with a radius. A table with X and Y fields works too."
    return [
        p.features("PLOTS", "Field plots", p.TABLE, hint=hint, limit=limits.PLOTS),
        *radius(needs_radius),
        *coordinates(),
    ]


def radius(is_needed: bool = False) -> list[Any]:
    hint = "For points. 11.28 m gives 400 m²." + " Leave it at 0 for polygons." * is_needed
    number = p.number("RADIUS", "Plot radius (m)", hint=hint)
    return [
        p.usually_needed(number) if is_needed else number,
        p.field("RADIUS_FIELD", "Or a field with each plot's radius (m)", "PLOTS"),
    ]


def coordinates(layer: str = "PLOTS") -> list[Any]:
    found = "For a table without geometries. The usual names are found."
    crs = "For coordinates that have none. By default the lidar's or rasters', if they fall on it."
    return p.advanced(
        p.field("X_FIELD", "Field of eastings or longitudes", layer, hint=found),
        p.field("Y_FIELD", "Field of northings or latitudes", layer),
        p.crs("PLOTS_CRS", "CRS of the coordinates", crs),
    )


def keep(label: str = "Plots to keep") -> Any:
    hint = "These are used though they look like blunders. Put commas between, or * for all."
    return p.text("KEEP", label, hint=hint)


def checks() -> list[Any]:
    units = "Such as vol=ft3/ac, ht=ft. The results stay in them. Compile plots' columns need none."
    naming = "For the report, EXCLUDE and KEEP. By default the first field that tells plots apart."
    return p.advanced(
        p.text("UNITS", "Units of the fields to predict", hint=units),
        p.field("PLOT_ID", "Plot id", "PLOTS", hint=naming),
        p.text("EXCLUDE", "Plots to leave out", hint="By their id, with commas between."),
        keep(),
    )


def responses() -> list[Any]:
    amounts = "Such as volume, basal area and stems. They are 0 on open ground, and have totals."
    sizes = (
        "Such as mean diameter and top height. They are averaged over canopy, and have no total."
    )
    return [
        p.usually_needed(
            p.field(
                "RESPONSES", "Amounts per hectare to predict", "PLOTS", several=True, hint=amounts
            )
        ),
        p.field("SIZES", "Tree sizes to predict", "PLOTS", several=True, hint=sizes),
    ]


def group(layer: str = "PLOTS") -> Any:
    hint = (
        "Plots of one cluster are alike, so the model is tested on whole clusters. By default, "
        "clusters are found from the "
        "plots' places."
    )
    return p.field("GROUP", "Cluster field", layer, hint=hint)


def weight() -> Any:
    hint = "For a probability sample with unequal chances: the land that each plot stands for."
    return p.field("WEIGHT", "Inclusion weight field", "PLOTS", hint=hint)


def training_plots() -> list[Any]:
    default = (
        "By default the columns that Plot metrics and Sample predictors added, less counts and "
        "sums."
    )
    classes = "Predictors whose numbers are class codes. Fields of words are classes anyway."
    return [
        p.features("PLOTS", "Plots with predictors", p.TABLE, limit=limits.TRAINING_PLOTS),
        *responses(),
        p.field("PREDICTORS", "Predictors", "PLOTS", several=True, hint=default),
        group(),
        *p.advanced(
            p.field("CATEGORIES", "Class predictors", "PLOTS", several=True, hint=classes),
        ),
        *checks(),
        *coordinates(),
    ]


def trees() -> Any:
    hint = "From Compile plots. It gives the stock table, and volumes by product and species."
    return p.features("TREES", "Tree table", p.TABLE, optional=True, hint=hint)


def class_bands() -> Any:
    hint = "Names of bands or fields whose numbers are class codes, with commas between."
    return p.text("CATEGORIES", "Class predictors", hint=hint)

"""The parameters that describe plots."""

from typing import Any

from ..core import limits
from . import parameters as p


def located_plots() -> list[Any]:
    return [
        p.features(
            "PLOTS",
            "Field plots",
            p.POINTS,
            p.POLYGONS,
            hint="Polygons, or points with a radius.",
            limit=limits.PLOTS,
        ),
        p.number("RADIUS", "Plot radius (m)", hint="For points. 11.28 m gives 400 m²."),
        p.field("RADIUS_FIELD", "Or a field with each plot's radius (m)", "PLOTS"),
    ]


def responses() -> list[Any]:
    amounts = "Such as volume, basal area and stems. They are 0 on open ground, and have totals."
    sizes = (
        "Such as mean diameter and top height. They are averaged over canopy, and have no total."
    )
    return [
        p.field("RESPONSES", "Amounts per hectare to predict", "PLOTS", several=True, hint=amounts),
        p.field("SIZES", "Tree sizes to predict", "PLOTS", several=True, hint=sizes),
    ]


def group() -> Any:
    hint = (
        "Plots of one cluster are held out together. By default, clusters are found from the "
        "plots' places."
    )
    return p.field("GROUP", "Cluster field", "PLOTS", hint=hint)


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
            p.text(
                "EXCLUDE",
                "Plots to leave out",
                hint="As the report names them, with commas between.",
            ),
        ),
    ]


def class_bands() -> Any:
    hint = "Names of bands or fields whose numbers are class codes, with commas between."
    return p.text("CATEGORIES", "Class predictors", hint=hint)

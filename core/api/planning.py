"""How many plots to measure, and where."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import limits
from ..areas.estate import DEFAULT_K
from ..areas.estimates import estimate
from ..areas.land.polygons import Land
from ..areas.planning import (
    MOST_PLOTS,
    Plan,
    first_campaign,
    plan_for_estate,
    plan_for_stands,
    shared_out,
)
from ..basics import allowed
from ..errors import StandwiseError, counted, listing
from ..rasters.stack import Stack
from ..runtime.run import Run
from ..shapes import Shapes
from ..tables.conditions import Condition, rows_meeting
from ..tables.layer import Layer
from ..tables.names import find_name
from ..tables.waypoints import DEGREE_LABELS, degree_columns
from .results import PlanResult, TableResult
from .stands import estate_of
from .support.call import Call
from .support.files import ModelOutput
from .support.function import public
from .support.inputs import (
    MaskInput,
    ModelInput,
    Names,
    PathLike,
    Rasters,
    TableInput,
    names,
    several,
    wanted,
)
from .support.places import Footprint, PlotReader
from .support.shared import PLACE_OPTIONS

NEEDED = "plots_needed"
_PLOT_LABELS = DEGREE_LABELS | {"weight": "Land that it stands for (ha)"}
_LABELS = {
    NEEDED: "More plots needed",
    "pm_pct_now": "± now (%)",
    "pm_pct_expected": "± expected (%)",
}


@public()
def plan_plots(
    model: ModelInput | None = None,
    rasters: Rasters = (),
    areas: TableInput | None = None,
    *,
    target: float = 10,
    scope: str | None = None,
    confidence: float = 95,
    response: str | None = None,
    parts: TableInput | None = None,
    mask: MaskInput | None = None,
    not_forest: Condition | None = None,
    cv: float | None = None,
    r2: float | None = None,
    output: PathLike | None = None,
    run: Run | None = None,
) -> PlanResult:
    """Find how many more plots each stand, or the estate, needs to reach ± a target.

    The result's `output` is the areas with `plots_needed`, which `design_plots` takes. Its `count`
    is their sum. Before there is a model, give `cv` and `r2` to size a first campaign.

    Args:
        target: The wanted half-width of the interval, in percent of the mean.
        scope: What should reach the target. By default each stand, or without a model the estate.
        response: The one to plan for. By default the model's first.
        cv: For a first campaign, how much plots vary: their sd in percent of their mean.
        r2: For a first campaign, the share of that variation which lidar should explain.
    """
    with Call(run, tables={"output": output}) as call:
        layer = None if areas is None else call.layer(areas, "AREAS", limits.AREAS)
        if model is None:
            if cv is None or r2 is None or scope == "stand":
                raise StandwiseError(
                    "Give a MODEL with its RASTERS and AREAS. For a first campaign, which is "
                    "planned for the whole estate, give CV and R2 instead."
                )
            count = first_campaign(cv, r2, target, confidence)
            return _first_plan(call, count, layer, mask, not_forest)
        if layer is None or not several(rasters) or cv is not None or r2 is not None:
            raise StandwiseError("With a MODEL, give RASTERS and AREAS, and leave CV and R2 empty.")
        fitted = call.model(model)
        known = [each.name for each in fitted.responses]
        if (name := find_name(response or known[0], known, "response", "the model")) is None:
            raise StandwiseError(
                f"The model has no response '{response}'. It has: {listing(known)}."
            )
        number = known.index(name)
        if fitted.is_weak[number]:
            raise StandwiseError(
                f"The model has no skill for {name}: it does little better than the plots' "
                "average, so nothing can be planned from it."
            )
        estate = estate_of(
            call, ModelOutput(fitted), rasters, layer, parts, mask, DEFAULT_K, (), not_forest
        )
        found = estimate(estate, run=call.run.part(0.8, 0.95), confidence=confidence)
        if scope == "estate":
            plan = plan_for_estate(found, number, target)
        else:
            plan = plan_for_stands(found, number, target, fitted.plots.area)
        _report(plan, name, target, layer.table.labels(), call.run)
        columns = dict(zip(_LABELS, (_whole(plan.needed), plan.now, plan.expected), strict=True))
        table = layer.with_columns(columns | {"status": found.areas["status"]}, call.run, _LABELS)
        return call.done(PlanResult(table, int(np.nansum(plan.needed))))


def _whole(counts: Any) -> list[int | None]:
    return [None if np.isnan(count) else int(count) for count in counts]


def _first_plan(
    call: Call,
    count: int,
    areas: Layer | None,
    mask: MaskInput | None,
    not_forest: Condition | None,
) -> PlanResult:
    if count > MOST_PLOTS:
        raise StandwiseError(f"That target needs over {MOST_PLOTS:,} plots. Choose a wider one.")
    call.run.info(f"Measure {count:,} random plots, and set PROBABILITY_SAMPLE in the inventory.")
    if areas is None:
        return call.done(
            PlanResult(Layer.of("the plan", {"name": ["all"], NEEDED: [count]}), count)
        )
    others = rows_meeting(not_forest, areas.table, "NOT_FOREST") if not_forest else None
    if not isinstance(polygons := call.mask(mask), (Shapes, type(None))):
        raise StandwiseError("For a first campaign, MASK must be polygons.")
    land = Land(areas.shapes, areas.shapes.crs, {}, call.run, polygons, others)
    needed = _whole(shared_out(count, land.forest_metres[: land.count]))
    return call.done(PlanResult(areas.with_columns({NEEDED: needed}, call.run, _LABELS), count))


def _report(plan: Plan, name: str, target: float, labels: list[str], run: Run) -> None:
    more = counted(int(np.nansum(plan.needed)), "more plot")
    if plan.of_estate:
        now, expected = plan.of_estate
        if np.isnan(expected):
            raise StandwiseError(
                f"The estate's {name} has ±{now:.1f}%, and no number of plots would bring it to "
                f"±{target:g}%. Some of the error comes from borders and from the lidar."
            )
        run.info(f"The estate's {name} has ±{now:.1f}%. With {more}, expect ±{expected:.1f}%.")
        return
    run.info(
        f"To reach ±{target:g}% of {name}, measure {more} in "
        f"{counted(int((plan.needed > 0).sum()), 'stand')}."
    )
    if len(beyond := np.array(labels)[np.isnan(plan.needed)]):
        run.warn(
            "stands",
            f"No number of plots that fits into these stands would reach ±{target:g}%: "
            f"{listing(beyond)}.",
            "Choose a wider target for them, or measure every tree.",
            beyond,
        )


@public(PLACE_OPTIONS, count=allowed.NEW_PLOTS, method=allowed.DESIGN)
def design_plots(
    rasters: Rasters,
    count: int | None = None,
    *,
    areas: TableInput | None = None,
    radius: float = 11.28,
    reserve: int = 0,
    method: str = "spread",
    mask: MaskInput | None = None,
    edge: float = 15,
    existing: TableInput | None = None,
    strata: int = 5,
    categories: Names = (),
    seed: int = 1,
    output: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Draw places for new field plots, so that they cover every kind of forest in the rasters.

    The result's `output` has a point for each plot, with the hectares that it stands for.

    Args:
        count: The number of new plots. Leave it out with `areas`.
        areas: What `plan_plots` returned. Each area gets its `plots_needed`, spread over it.
        radius: The plots' radius (m). No two overlap.
        reserve: The number of spare plots, for those that cannot be reached. With `areas`, in each.
        method: The design.
        edge: The least distance from the mask's edge, open ground and land without data (m).
        existing: Plots that you have. The kinds of forest that they cover get fewer new ones.
        strata: The number of strata, if `method` is "stratified".
    """
    from ..field.design import Design, draw_in_areas, draw_plots

    if (count is None) == (areas is None):
        raise StandwiseError("Give either COUNT, or the AREAS from Plan plots.")
    with Call(run, tables={"output": output}) as call:
        files, reader = call.rasters(rasters), PlotReader.taking(options, call)
        on = Footprint.of_rasters(files)
        old = None if existing is None else reader.read(existing, on=on, name="EXISTING").shapes
        design = Design(
            Stack(files), call.mask(mask), edge, radius, reserve, old, names(categories), seed
        )
        if count:
            points, columns = draw_plots(
                design, count, strata if method == "stratified" else None, call.run
            )
        else:
            layer = call.layer(areas, "AREAS", limits.AREAS, wanted(NEEDED))
            needed = np.nan_to_num(layer.table.numbers(NEEDED))
            layer.table.refuse((needed < 0) | (needed % 1 > 0), f"{NEEDED} is no whole number")
            if not 1 <= needed.sum() <= MOST_PLOTS:
                raise StandwiseError(
                    f"The areas ask for {needed.sum():,.0f} plots. It must be from 1 to "
                    f"{MOST_PLOTS:,}."
                )
            counts, labels = needed.astype(np.int64), layer.table.labels()
            points, columns = draw_in_areas(design, layer.shapes, counts, labels, call.run)
        points = replace(points, operations=call.run.operations)
        columns |= degree_columns(points.centres(), points.crs, points.operations)
        plots = replace(Layer.of("the new plots", columns, points), aliases=_PLOT_LABELS)
        return call.done(TableResult(plots))

"""Estimates for stands and other areas, and checks of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import limits
from ..areas.columns import column_labels
from ..areas.estate import DEFAULT_K, Estate
from ..areas.estimates import estimate
from ..areas.kstudy import k_studies, k_table
from ..areas.stock.table import require_trees
from ..basics import allowed
from ..rasters.parts import CellParts
from ..runtime.run import Run
from ..tables.conditions import Condition, rows_meeting
from ..tables.layer import Layer
from .results import GridResult, KStudyResult, StandResult, TableResult
from .support.call import Call
from .support.files import ModelOutput
from .support.function import public
from .support.handover import Handover, require_documents
from .support.inputs import (
    MaskInput,
    ModelInput,
    Names,
    PathLike,
    Rasters,
    TableInput,
    level_labels,
    names,
)
from .support.places import Footprint, PlotReader
from .support.shared import PLACE_OPTIONS

if TYPE_CHECKING:
    from ..reports.page import Page


def estate_of(
    call: Call,
    model: ModelInput,
    rasters: Rasters,
    areas: Layer,
    parts: TableInput | None,
    mask: MaskInput | None,
    k: int,
    levels: Names = (),
    not_forest: Condition | None = None,
    run: Run | None = None,
) -> Estate:
    fitted, files, labels = call.model(model), call.rasters(rasters), level_labels(areas, levels)
    if parts is None:
        given = rasters if isinstance(rasters, (list, tuple)) else [rasters]
        parts = next((each for each in given if isinstance(each, GridResult)), None)
    table = call.optional_layer(parts.parts if isinstance(parts, GridResult) else parts, "PARTS")
    return Estate(
        fitted,
        files,
        areas.shapes,
        k,
        labels,
        call.mask(mask),
        (run or call.run).part(0, 0.8),
        None if table is None else CellParts.from_table(table.table),
        rows_meeting(not_forest, areas.table, "NOT_FOREST") if not_forest else None,
    )


@public(k=allowed.VARIANCE_K)
def aoi_variance(
    model: ModelInput,
    rasters: Rasters,
    areas: TableInput,
    *,
    parts: TableInput | None = None,
    levels: Names = (),
    confidence: float = 95,
    probability_sample: bool = False,
    mask: MaskInput | None = None,
    not_forest: Condition | None = None,
    k: int = DEFAULT_K,
    stand_id: str | None = None,
    dbh_class: float = 5,
    output: PathLike | None = None,
    totals: PathLike | None = None,
    atlas_layout: str | None = None,
    stock: PathLike | None = None,
    workbook: PathLike | None = None,
    atlas: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
) -> StandResult:
    """Estimate the mean, the total and the 95% interval of every stand or other area.

    The result has the tables `stands` and `totals`, and `stock` if the model has trees.

    Args:
        k: The number of neighbours for the k-NN variance. The interval does not depend on it.
        output: Where to save the stand table.
    """
    tables = {"output": output, "totals": totals, "stock": stock}
    files = {"report": report, "workbook": workbook, "atlas": atlas}
    with Call(run, tables=tables, files=files) as call:
        layer, fitted = call.layer(areas, "AREAS", limits.AREAS), call.model(model)
        require_documents(workbook, atlas, len(layer), call.run)
        labels = layer.table.distinct_labels(stand_id)
        if stock:
            require_trees(fitted.plots.trees)
        work = call.run.part(0, 0.3 if atlas else 0.95)
        estate = estate_of(
            call, ModelOutput(fitted), rasters, layer, parts, mask, k, levels, not_forest, work
        )
        found = estimate(estate, k, probability_sample, work.part(0.8, 1), confidence, labels)
        handover = Handover.of(layer, found, labels, dbh_class, call.run)
        handover.write_documents(call, atlas_layout, call.run.part(0.3 if atlas else 0.95, 1))

        def page() -> Page:
            from ..reports.areas import area_report

            return area_report(found, labels, handover.stock, handover.facts)

        return call.done(
            StandResult(handover.stands, handover.totals, handover.stock, handover), page
        )


@public()
def k_study(
    model: ModelInput,
    rasters: Rasters,
    areas: TableInput,
    *,
    parts: TableInput | None = None,
    k_min: int = 2,
    k_max: int = 7,
    levels: Names = (),
    mask: MaskInput | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
) -> KStudyResult:
    """Show how the k-NN variance of stands changes with k and with area, and recommend a k.

    The result has `recommended_k`, and as its `output` a row for each response, k and area.

    Args:
        k_min: The smallest k to try.
        k_max: The largest k to try.
    """
    with Call(run, tables={"output": output}, files={"report": report}) as call:
        layer = call.layer(areas, "AREAS", limits.AREAS)
        estate = estate_of(call, model, rasters, layer, parts, mask, k_max, levels)
        studies = k_studies(estate, range(k_min, k_max + 1), call.run.part(0.8, 0.95))
        for study in studies:
            call.run.info(study.reason())

        def page() -> Page:
            from ..reports.areachecks import k_report

            return k_report(studies)

        table = Layer.of("the study of k", k_table(estate, studies, layer.table.labels()))
        return call.done(KStudyResult(table, studies[0].recommended, studies, estate), page)


@public(PLACE_OPTIONS)
def validate_areas(
    model: ModelInput,
    rasters: Rasters,
    areas: TableInput,
    plots: TableInput,
    *,
    parts: TableInput | None = None,
    min_plots: int = 10,
    mask: MaskInput | None = None,
    responses: Names = (),
    group: str | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TableResult:
    """Check the estimates of areas against independent field plots.

    The result's `output` is the areas, with their estimates, their plots' means, and whether the
    two agree once both errors are counted.

    Args:
        plots: Plots that had no part in the model. A path or a GeoDataFrame.
        min_plots: The fewest plots with which an area is checked.
        responses: The plots' fields, in the model's order. By default those with its names.
        group: The field that names clusters of plots, which are then the sampling units.
    """
    from ..areas.validation import agreements_with_plots

    with Call(run, tables={"output": output}, files={"report": report}) as call:
        layer = call.layer(areas, "AREAS", limits.AREAS)
        on = Footprint.of_rasters(call.rasters(rasters))
        checks = PlotReader.taking(options, call).read(plots, [responses, group], on)
        estate = estate_of(call, model, rasters, layer, parts, mask, DEFAULT_K)
        found, fields = (
            estimate(estate, run=call.run.part(0.8, 0.9)),
            names(responses, checks.table),
        )
        agreements = agreements_with_plots(
            found, checks.table, checks.shapes, fields, min_plots, group, call.run
        )

        def page() -> Page:
            from ..reports.areachecks import validation_report

            return validation_report(agreements)

        columns = {name: values for name, values in found.areas.items() if "_knn_" not in name}
        for agreement in agreements:
            columns |= agreement.columns()
        labels = column_labels(estate.model.responses)
        return call.done(TableResult(layer.with_columns(columns, call.run, labels)), page)

"""Choosing, training and applying models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import limits
from ..basics import allowed
from ..choices import USUAL_METHODS
from ..lidar.metrics.columns import added_predictors
from ..models.scores import score_columns
from ..models.treelists.plottrees import PlotTrees
from ..models.treelists.treetable import read_trees
from ..runtime.run import Run
from ..tables.layer import Layer
from ..tables.quantities import TREE_FIELDS
from ..trainingtable import Roles, TrainingSet, training_set
from .results import (
    ComparisonResult,
    CompiledResult,
    RasterResult,
    SampleSizeResult,
    SelectionResult,
    TrainingResult,
)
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
    declared_units,
    names,
    wanted,
)
from .support.places import Footprint, PlotReader
from .support.shared import METHOD_OPTIONS, PLOT_OPTIONS

if TYPE_CHECKING:
    from ..reports.page import Page


def read_plots(
    call: Call,
    plots: TableInput,
    options: dict[str, Any],
    responses: Names,
    sizes: Names,
    group: str | None,
    categories: Names,
    predictors: Names = (),
    stratum: str | None = None,
    weight: str | None = None,
    on: Footprint | None = None,
) -> tuple[Layer, Roles]:
    """Removes PLOT_OPTIONS from the `options`. Plots need places if they must fall `on` lidar."""
    plot_id = options.pop("plot_id")
    layer = PlotReader.taking(options, call).read(
        plots,
        [responses, sizes, group, predictors, stratum, weight],
        on,
        limit=limits.TRAINING_PLOTS,
        needs_places=on is not None,
        id_field=plot_id,
    )
    amounts, of_trees = names(responses, layer.table), names(sizes, layer.table)
    return layer, Roles(
        amounts,
        of_trees,
        names(predictors, layer.table),
        group,
        [*names(categories, layer.table), *filter(None, [stratum])],
        weight,
        names(options.pop("exclude")),
        names(options.pop("keep")),
        plot_id,
        declared_units(options.pop("units"), amounts + of_trees),
    )


def plot_trees(
    call: Call, trees: TableInput | None, plots: Layer, roles: Roles
) -> PlotTrees | None:
    given = trees.tree_table if isinstance(trees, CompiledResult) else trees
    layer = call.optional_layer(given, "TREES", wanted(TREE_FIELDS))
    return None if layer is None else read_trees(layer.table, plots.table, roles.id)


def _training_set(
    call: Call,
    plots: TableInput,
    options: dict[str, Any],
    *fields: Any,
    trees: TableInput | None = None,
) -> TrainingSet:
    """`fields` are the later arguments of read_plots."""
    layer, roles = read_plots(call, plots, options, *fields)
    measured, own = added_predictors(layer.table), plot_trees(call, trees, layer, roles)
    return training_set(layer.table, roles, layer.shapes, measured, call.run, trees=own)


@public(PLOT_OPTIONS, method=allowed.SELECTION)
def select_predictors(
    plots: TableInput,
    *,
    responses: Names = (),
    sizes: Names = (),
    predictors: Names = (),
    group: str | None = None,
    categories: Names = (),
    method: str = "importance",
    top: int | None = None,
    seed: int = 1,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> SelectionResult:
    """Choose the predictors that matter. The result's `selected` lists them.

    Predictors that were chosen on the same plots make later scores look too good. For fair scores,
    give `selection` to `train_model` or `compare_models` instead.

    Args:
        plots: Plots with their predictors. A path, a DataFrame, or a result.
        method: How to select.
    """
    from ..models.studies.comparison import select

    with Call(run, files={"report": report}) as call:
        roles = (responses, sizes, group, categories, predictors)
        training = _training_set(call, plots, options, *roles).plots
        found = select(training, method, top, seed, call.run.part(0, 0.8))

        def page() -> Page:
            from ..reports.selection import selection_report

            return selection_report(training, method, found, call.run)

        selected = list(dict.fromkeys(name for _, chosen in found for name in chosen))
        return call.done(SelectionResult(selected), page)


@public(PLOT_OPTIONS | METHOD_OPTIONS)
def compare_models(
    plots: TableInput,
    *,
    responses: Names = (),
    sizes: Names = (),
    predictors: Names = (),
    group: str | None = None,
    categories: Names = (),
    methods: Names = USUAL_METHODS,
    validation: str = "kfold",
    folds: int = 10,
    repeats: int = 1,
    block_size: float | None = None,
    stratum: str | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> ComparisonResult:
    """Score several methods on the same held-out plots, and recommend one.

    The result's `output` is the table of scores, and `recommendations` says which to use.

    Args:
        plots: Plots with their predictors. A path, a DataFrame, or a result.
        validation: How plots are held out. "spatial" shows the error far from any plot.
        folds: The number of folds.
        repeats: How often the folds are drawn anew.
        block_size: The side of spatial blocks (m). By default there are two blocks a fold.
    """
    from ..models.method import Method
    from ..models.studies.comparison import compare, recommendation
    from ..models.validation import Validation

    with Call(run, tables={"output": output}, files={"report": report}) as call:
        roles = (responses, sizes, group, categories, predictors, stratum)
        training = _training_set(call, plots, options, *roles).plots
        held_out = Validation(validation, folds, repeats, block_size)
        each = [Method(name, **options) for name in methods]
        trials = compare(training, each, held_out, stratum, call.run)
        advice = [recommendation(trials, response) for response in training.responses]
        for sentence in advice:
            call.run.info(sentence)

        def page() -> Page:
            from ..reports.comparison import comparison_report

            return comparison_report(training, trials, held_out)

        scores = Layer.of("the scores", score_columns([trial.row for trial in trials]))
        return call.done(ComparisonResult(scores, advice, training, trials), page)


@public(PLOT_OPTIONS | METHOD_OPTIONS)
def train_model(
    plots: TableInput,
    *,
    responses: Names = (),
    sizes: Names = (),
    predictors: Names = (),
    group: str | None = None,
    categories: Names = (),
    method: str = "auto",
    stratum: str | None = None,
    weight: str | None = None,
    trees: TableInput | None = None,
    model: PathLike | None = None,
    scores: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> TrainingResult:
    """Fit a model that predicts the plots' measurements from their predictors.

    The result has the `model`, and its `scores` on plots that were held out.

    Args:
        plots: Plots with their predictors. A path, a DataFrame, or a result.
        model: Where to save the model file.
    """
    from ..models.method import Method
    from ..models.training import train

    with Call(run, tables={"scores": scores}, files={"model": model, "report": report}) as call:
        roles = (responses, sizes, group, categories, predictors, stratum, weight)
        training = _training_set(call, plots, options, *roles, trees=trees)
        chosen = Method(method, **options)
        fitted = train(training.plots, chosen, stratum, call.run, training.with_blunders)

        def page() -> Page:
            from ..reports.model import model_report

            return model_report(fitted)

        table = Layer.of("the scores", score_columns(fitted.score_rows()))
        return call.done(TrainingResult(ModelOutput(fitted), table), page)


@public()
def predict_map(
    model: ModelInput,
    rasters: Rasters,
    *,
    mask: MaskInput | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    run: Run | None = None,
) -> RasterResult:
    """Map each response of a model from rasters of its predictors.

    The raster has a band for each response. Its last band, extrapolation, is 1 where a cell is
    unlike every plot.
    """
    from ..models.prediction import write_map

    with Call(run, rasters={"output": output}) as call:
        fitted, files, kept = call.model(model), call.rasters(rasters), call.mask(mask)
        mapped = call.raster_output("output")
        write_map(fitted, files, mapped.path, kept, scheduler or "", call.run)
        return call.done(RasterResult(mapped))


@public(PLOT_OPTIONS)
def sample_size(
    plots: TableInput,
    *,
    responses: Names = (),
    sizes: Names = (),
    predictors: Names = (),
    group: str | None = None,
    categories: Names = (),
    methods: Names = ("auto",),
    target_rmse: float = 15,
    target_bias: float = 15,
    draws: int = 500,
    protocol: str = "undrawn",
    n_trees: int = 1000,
    seed: int = 1,
    output: PathLike | None = None,
    report: PathLike | None = None,
    run: Run | None = None,
    **options: Any,
) -> SampleSizeResult:
    """Tell how few plots would have been enough, and with which method.

    The result has the `answer`, and as its `output` the accuracy for each number of plots.

    Args:
        plots: Plots with their predictors. A path, a DataFrame, or a result.
        target_rmse: The RMSE to meet, in percent of the mean.
        target_bias: The bias to meet, in percent of the mean.
        draws: How many samples of each size are drawn.
        protocol: "undrawn" scores on the plots that were not drawn, and "paper" on all.
        n_trees: The number of trees in rf and extratrees.
    """
    from ..models.studies.samplesize import study

    with Call(run, tables={"output": output}, files={"report": report}) as call:
        roles = (responses, sizes, group, categories, predictors)
        training, target = (
            _training_set(call, plots, options, *roles).plots,
            (target_rmse, target_bias),
        )
        count, settings = len(training.responses), (methods, draws, protocol, n_trees, seed)
        studies = [
            study(training, response, *settings, call.run.share(number, count))
            for number, response in enumerate(training.responses)
        ]
        answer = " ".join(found.answer(*target) for found in studies)
        call.run.info(answer)

        def page() -> Page:
            from ..reports.samplesize import sample_size_report

            return sample_size_report(studies, protocol, *target)

        rows = [row for found in studies for row in found.rows(*target)]
        table = Layer.of("the study", {name: [row[name] for row in rows] for name in rows[0]})
        return call.done(SampleSizeResult(table, answer), page)

"""Fits a model to all plots, and scores it on plots that were held out."""

from dataclasses import replace

import numpy as np

from ..errors import StandwiseError, listing
from ..runtime.globalstate import fit_for_threads
from ..runtime.run import Run
from .method import Method
from .model import FittedResponse, Model
from .modelrecords import SETTING_NAMES
from .plots import Plots
from .relations.finding import described, find_relations
from .studies.suspects import report_suspects
from .treelists.likeness import grow_likeness
from .validation import Validation, held_out_alone, validate
from .validity.skill import report_weak


def stratum_number(plots: Plots, stratum: str | None) -> int | None:
    if stratum is None:
        return None
    for number, predictor in enumerate(plots.predictors):
        if predictor.classes and predictor.name.casefold() == stratum.casefold():
            return number
    raise StandwiseError(f"The stratum field {stratum} has only one class among the plots.")


@fit_for_threads()
def train(
    plots: Plots,
    method: Method | str = "auto",
    stratum: str | None = None,
    run: Run | None = None,
    with_blunders: Plots | None = None,
) -> Model:
    """`with_blunders` are the same plots before any was left out as a blunder."""
    run = run or Run()
    method = Method(method) if isinstance(method, str) else method
    learner, validation = method.learner(stratum_number(plots, stratum)), Validation()
    fits, dropped = [], []
    for number, response in enumerate(plots.responses):
        step = run.share(number, len(plots.responses))
        (held,) = validate(plots, response, learner, method.name, validation, method.seed, step)
        fit, alone = learner.build(plots.sample(response), step.silent()), None
        if plots.has_clusters and np.isfinite(plots.xy).any():
            alone = held_out_alone(plots, response, learner, method.seed, step.silent())
        other = None
        if with_blunders:
            sample = with_blunders.sample(with_blunders.responses[number])
            other = learner.build(sample, step.silent()).function
        fits.append(FittedResponse(fit.function, held, fit.summary, other, alone))
        dropped.append(fit.dropped)
    held_out = np.array([fit.held_out for fit in fits])
    relations = find_relations(plots.responses, held_out)
    relations.impose(held_out)
    fits = [replace(fit, held_out=held) for fit, held in zip(fits, held_out, strict=True)]
    if all(fit.held_out_alone is not None for fit in fits):
        each = relations.impose(np.array([fit.held_out_alone for fit in fits]))
        fits = [replace(fit, held_out_alone=own) for fit, own in zip(fits, each, strict=True)]
    settings = {name: getattr(method, name) for name in SETTING_NAMES}
    settings |= {"stratum": stratum, "validation": validation.describe(plots)}
    likeness = grow_likeness(plots, plots.trees, method.seed, run) if plots.trees else None
    model = Model(plots, tuple(fits), settings, relations, likeness)
    _report(model, dropped, run)
    return model


def _report(model: Model, dropped: list[tuple[int, ...]], run: Run) -> None:
    for response, fit, scores, unused in zip(
        model.responses, model.fits, model.scores(), dropped, strict=True
    ):
        run.info(
            f"{response.name}: {model.method}{f' ({fit.summary})' if fit.summary else ''} on "
            f"{scores.n} plots. Held out: RMSE {scores.rmse:.4g} ({scores.rmse_pct:.1f}%), bias "
            f"{scores.bias_pct:+.1f}%, R² {scores.r2:.2f}."
        )
        if unused and not response.is_added:
            names = listing(model.plots.predictor_names(unused), 30)
            run.info(f"{response.name}: dropped as collinear or of no use: {names}.")
    for sentence in described(model.relations, model.responses):
        run.info(f"In every plot, and so in every cell and stand, {sentence}")
    report_suspects(model.plots, [fit.held_out for fit in model.fits], run)
    report_weak(model, run)

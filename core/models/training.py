"""Fits a model to all plots, and scores it on plots that were held out."""

from ..errors import StandwiseError, listing
from ..runtime.run import Run
from .method import Method
from .model import FittedResponse, Model
from .modelrecords import SETTING_NAMES
from .plots import Plots
from .scores import score
from .studies.suspects import report_suspects
from .validation import Validation, validate
from .validity.skill import report_weak


def stratum_number(plots: Plots, stratum: str | None) -> int | None:
    if stratum is None:
        return None
    for number, predictor in enumerate(plots.predictors):
        if predictor.classes and predictor.name.casefold() == stratum.casefold():
            return number
    raise StandwiseError(f"The stratum field {stratum} has only one class among the plots.")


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
    fits = []
    for number, response in enumerate(plots.responses):
        step = run.share(number, len(plots.responses))
        (held,) = validate(plots, response, learner, method.name, validation, method.seed, step)
        fit = learner.build(plots.sample(response), step.silent())
        other = None
        if with_blunders:
            sample = with_blunders.sample(with_blunders.responses[number])
            other = learner.build(sample, step.silent()).function
        fits.append(FittedResponse(fit.function, held, fit.summary, other))
        scores = score(response.values, held)
        run.info(
            f"{response.name}: {method.name}{f' ({fit.summary})' if fit.summary else ''} on "
            f"{scores.n} plots. Held out: RMSE {scores.rmse:.4g} ({scores.rmse_pct:.1f}%), bias "
            f"{scores.bias_pct:+.1f}%, R² {scores.r2:.2f}."
        )
        if fit.dropped:
            names = listing(plots.predictor_names(fit.dropped), 30)
            run.info(f"{response.name}: dropped as collinear or of no use: {names}.")
    report_suspects(plots, [fit.held_out for fit in fits], run)
    report_weak(plots, [fit.held_out for fit in fits], run)
    settings = {name: getattr(method, name) for name in SETTING_NAMES}
    settings |= {"stratum": stratum, "validation": validation.describe(plots)}
    return Model(plots, tuple(fits), settings)

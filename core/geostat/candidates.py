"""The models that may join the site index ensemble: selected, tuned and fitted."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..geo.arrays import Array
from ..models.functions import Subset
from ..models.learners.base import Learner
from ..models.learners.forests import Boosting, Forest
from ..models.learners.linear import ElasticNet, LeastSquares, PartialLeastSquares
from ..models.learners.mars import Mars
from ..models.learners.selection import SELECTORS, Selection
from ..models.learners.smooth import NeuralNetwork, SupportVectors
from ..models.sample import Sample
from ..runtime.run import Run
from .kriging import fit_krigings
from .members import Member, kriged_member, trend_member

ORDINARY_KRIGING = "ok"
_TOP = 5
_TUNING_POINTS = 6_000  # more would only take longer to choose the same settings
_QUICK_TREES, _QUICK_FOLDS = 120, 5
_KRIGED = ("pls", "rf")


@dataclass(frozen=True)
class Choices:
    """What was chosen before fitting."""

    selections: dict[str, Selection]  # by method
    learners: dict[str, tuple[Learner, Array]]  # by name, each with its columns
    is_quick: bool = False


def _families(points: int, seed: int, is_quick: bool) -> dict[str, dict[str, Learner]]:
    """By the selection method that serves them."""
    forest = Forest(
        _QUICK_TREES if is_quick else 500 if points < 20_000 else 200, random_cuts=True, seed=seed
    )
    return {
        "lasso-vif": {
            "ols": LeastSquares(),
            "pls": PartialLeastSquares(seed=seed),
            "elasticnet": ElasticNet(seed=seed),
        },
        "rfe": {
            "rf": forest,
            "svm": SupportVectors("linear"),
            "ann": NeuralNetwork(3, 1.0, seed=seed),
            "boosting": Boosting(80, rate=0.06, seed=seed) if is_quick else Boosting(seed=seed),
            "mars": Mars(),
        },
    }


def choose(sample: Sample, seed: int, run: Run, is_quick: bool = False) -> Choices:
    """Quick choices are for fits that are only scored. Their settings are fixed and cautious."""
    families = _families(len(sample), seed, is_quick)
    sample = sample.at_most(_TUNING_POINTS, seed)
    selections, learners = {}, {}
    for number, (method, family) in enumerate(families.items()):
        selections[method] = selection = SELECTORS[method](sample, run.silent(), seed)
        sets = {"opt": selection.columns}
        if len(selection.columns) > _TOP:
            sets["top5"] = selection.columns[:_TOP]
        pairs = [(name, label) for name in family for label in sets]
        for position, (name, label) in enumerate(pairs):
            run.share(number, len(families)).advance(position / len(pairs))
            learner, own = family[name], sample.columns(sets[label])
            # These two would else tune themselves anew in each of their fits.
            if is_quick and not isinstance(learner, (ElasticNet, PartialLeastSquares)):
                tuned = learner
            elif isinstance(learner, Forest):  # More trees never hurt, so only mtry is tuned.
                tries = Forest(60, random_cuts=True, seed=seed).tuned(own, run.silent(), seed).mtry
                tuned = Forest(learner.n_trees, tries, random_cuts=True, seed=seed)
            else:
                tuned = learner.tuned(own, run.silent(), seed)
            learners[f"{name}-{label}"] = tuned, sets[label]
    return Choices(selections, learners, is_quick)


def _kriged_name(name: str) -> str:
    return name.replace("-", "-kriging-")


def fit_candidates(
    choices: Choices,
    sample: Sample,
    places: Array,
    seed: int,
    run: Run,
    only: Collection[str] | None = None,
) -> list[Member]:
    def wanted(name: str) -> bool:
        return only is None or name in only

    names = [name for name in choices.learners if wanted(name) or wanted(_kriged_name(name))]
    trends = []
    for number, name in enumerate(names):
        run.part(0, 0.7).advance(number / len(names))
        learner, columns = choices.learners[name]
        fit, held_out = learner.build_with_held_out(
            sample.columns(columns), run.silent(), seed, _QUICK_FOLDS if choices.is_quick else 10
        )
        trends.append(
            trend_member(name, Subset(fit.function, columns), held_out, sample.y, fit.summary)
        )
    bases: dict[str, Member | None] = {ORDINARY_KRIGING: None}
    bases |= {_kriged_name(t.name): t for t in trends if t.name.partition("-")[0] in _KRIGED}
    bases = {name: base for name, base in bases.items() if wanted(name)}
    members = [trend for trend in trends if wanted(trend.name)]
    if bases:
        residuals = np.array(
            [sample.y - (base.held_out[0] if base else 0) for base in bases.values()]
        )
        krigings = fit_krigings(places, residuals, run.part(0.7, 0.8), groups=sample.groups)
        for number, ((name, base), kriging) in enumerate(zip(bases.items(), krigings, strict=True)):
            members.append(
                kriged_member(name, base, kriging, run.part(0.8, 1).share(number, len(bases)))
            )
    return members

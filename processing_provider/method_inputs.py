"""The parameters that choose a learner and its settings."""

from typing import Any

from ..core.choices import KERNELS, METHODS, SELECTIONS, SVM_KERNELS, TRANSFORMS
from . import parameters as p


def method_choice() -> Any:
    return p.choice("METHOD", "Method", METHODS, "auto")


def tree_count() -> Any:
    hint = "By default 500, and 200 for boosting."
    return p.number("N_TREES", "Number of trees", hint=hint)


def method_options() -> list[Any]:
    tuned = "If it is empty, the best one is found."
    return p.advanced(
        p.number("K", "k-NN: number of neighbours", hint=tuned),
        p.choice("KERNEL", "k-NN: kernel", KERNELS, hint=tuned),
        p.number(
            "MINKOWSKI",
            "k-NN: Minkowski p",
            hint="2 if K and KERNEL are given, else tuned.",
        ),
        tree_count(),
        p.number("MTRY", "Forests: predictors tried per split", hint="By default a third."),
        p.choice(
            "TRANSFORM",
            "OLS: transform the response",
            TRANSFORMS,
            "none",
            hint="Corrected for bias.",
        ),
        p.choice("SVM_KERNEL", "SVM: kernel", SVM_KERNELS, "radial"),
        p.flag(
            "TUNE",
            "Search a grid of settings",
            hint="For forests, boosting, SVM, MARS and the network.",
        ),
        p.choice(
            "SELECTION",
            "Select predictors first",
            SELECTIONS,
            hint="This is repeated in each test, so the scores stay fair.",
        ),
        top(),
        p.field(
            "STRATUM", "A model for each class of", "PLOTS", hint="Mapping then needs it as a band."
        ),
        p.seed(),
    )


def top() -> Any:
    return p.number("TOP", "Keep at most so many predictors", hint="Such as the top 5.")

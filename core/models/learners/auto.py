"""The default learner: it selects, tunes and blends, so that a forester need not choose."""

from dataclasses import replace

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import Blend, Bounded, Faded, FittedFunction, Subset
from ..sample import Sample, canopy_floors
from .base import Fit, Learner
from .forests import Forest
from .linear import back_transformed, transformed
from .ridge import ridge, significant, with_partners
from .smooth import SupportVectors, kernel_ridge

_WIDTH = 0.1
# Support vectors take time by the square of the plots to fit, and by plots × cells to map.
_MOST_FOR_VECTORS = 1_000
_MOST_TO_SCREEN = 2_000
_TREES_FOR_GUIDE = 20


def useful_columns(sample: Sample, run: Run, seed: int) -> Array:
    """Columns that correlate with y, alone or given the others, or that a random forest needs."""
    z = sample.standardised()[0]
    some = sample.at_most(_MOST_TO_SCREEN, seed)
    # Correlations miss humps and interactions. The most negative importance shows the noise.
    importance = Forest(100, seed=seed).grow(some, run, shuffled=True).importance
    kept = significant(z, sample.y) | (importance > 5 - 2 * min(importance.min(), 0))
    return with_partners(sample, kept) if kept.any() else np.arange(len(kept))


def _faded(function: FittedFunction, sample: Sample) -> FittedFunction:
    """No plot tells what grows below their range of height or cover, but nothing grows at zero."""
    floors = canopy_floors(sample.x, sample.roles)
    for column, floor in floors:
        function = Faded(function, np.array([column]), np.array([floor]))
    if not floors:  # Without a recipe, every predictor that rises with y must be low.
        z, y = sample.standardised()[0], sample.y - sample.y.mean()
        rising = (y @ z > 0.5 * np.linalg.norm(y) * np.sqrt(len(y))) & (sample.factors < 0)
        least = sample.x[sample.x.any(axis=1)].min(axis=0, initial=np.inf)[rising]
        if rising.any() and (least > 0).all():
            function = Faded(function, np.flatnonzero(rising), least)
    return function


class Auto(Learner):
    """Half support vectors, the rest ridge regression and extra trees.

    The smooth members work on the square root of the response, which evens out its spread. The
    weights are fixed: with a few hundred plots, tuned ones were no better.
    """

    fewest_plots = 8

    def __init__(self, seed: int = 1) -> None:
        self.seed = seed

    def build(self, sample: Sample, run: Run) -> Fit:
        transform = "sqrt" if sample.y.min() >= 0 else "none"
        columns = useful_columns(transformed(sample, transform), run, self.seed)
        useful = sample.columns(columns)
        evened = transformed(useful, transform)

        if len(sample) <= _MOST_FOR_VECTORS:
            vectors = SupportVectors(cost=10, width=_WIDTH).build(evened, run).function
        else:
            vectors = kernel_ridge(evened, _WIDTH, self.seed)
        line, residuals = ridge(evened)
        # Their last digits depend on the processor, and would decide ties between the trees' cuts.
        step = 2.0 ** np.floor(np.log2(evened.y.std() or 1) - 20)
        residuals = np.round(residuals / step) * step
        # With many plots, fewer trees with larger leaves are as steady, and map much sooner.
        count, leaf = int(np.clip(200_000 // len(sample), 50, 200)), max(5, len(sample) // 300)
        count = _TREES_FOR_GUIDE if sample.is_guide else count
        forest = Forest(count, None, leaf, random_cuts=True, seed=self.seed)
        bends = forest.grow(replace(evened, y=residuals), run)
        bent_line = Blend((line, bends.function), np.ones(2))
        trees = Forest(
            count, max(1, len(columns) // 2), leaf - 1, random_cuts=True, seed=self.seed + 1
        )
        members = (
            back_transformed(vectors, transform, sample.y, vectors.predict(useful.x)),
            back_transformed(
                bent_line, transform, sample.y, line.predict(useful.x) + bends.out_of_bag
            ),
            trees.build(useful, run).function,
        )
        # Noise in a raster must not become timber: trends go on only a little beyond the plots.
        lowest, highest = useful.x.min(axis=0), useful.x.max(axis=0)
        blend = Blend(members, np.array([0.5, 0.3, 0.2]))
        ceiling = float(sample.y.max() + 0.5 * np.ptp(sample.y))
        function = Subset(
            Bounded(blend, lowest, highest + (highest - lowest) / 4, ceiling), columns
        )
        dropped = tuple(np.setdiff1d(np.flatnonzero(sample.factors < 0), columns).tolist())
        return Fit(_faded(function, sample) if sample.is_amount else function, "", dropped)

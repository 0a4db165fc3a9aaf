"""Held-out predictions: no plot has a part in selecting, tuning or fitting what predicts it."""

from dataclasses import dataclass

import numpy as np

from ..basics import allowed
from ..errors import StandwiseError, listing
from ..geo import crs as crs_tools
from ..geo.arrays import Array
from ..runtime.run import Run
from .learners.base import Learner, held_out
from .model import plausible
from .plots import Observed, Plots
from .sample import folds


@dataclass(frozen=True)
class Validation:
    kind: str = "kfold"
    folds: int = 10
    repeats: int = 1
    block_size: float | None = None  # metres

    def __post_init__(self) -> None:
        allowed.check(validation=self.kind, folds=self.folds, repeats=self.repeats)

    def splits(self, plots: Plots, rows: Array, seed: int) -> list[list[tuple[Array, Array]]]:
        """For each repeat, the folds, as positions in `rows`."""
        groups = plots.groups[rows]
        if self.kind == "loo":
            return [folds(groups, len(rows), seed)]
        if self.kind == "spatial":
            if np.isnan(plots.xy[rows]).any():
                raise StandwiseError("Spatial validation needs every plot's coordinates.")
            places = crs_tools.in_metres(plots.xy[rows], plots.crs)
            groups = spatial_blocks(places, groups, self.block_size, 2 * self.folds)
        return [folds(groups, self.folds, seed + repeat) for repeat in range(self.repeats)]

    def describe(self, plots: Plots) -> str:
        unit = "groups of plots" if plots.has_clusters else "plots"
        if self.kind == "loo":
            return f"leaving out {unit} one at a time"
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        held = "spatial blocks" if self.kind == "spatial" else unit
        return f"{self.folds}-fold validation with whole {held} held out{repeated}"


def spatial_blocks(places: Array, groups: Array, size: float | None, count: int) -> Array:
    """Squares of `size` metres, or else the largest that give `count`. A group stays whole."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(members, axis) / sizes for axis in places.T])
    centres -= centres.min(axis=0)
    side = size or max(centres.max(), 1.0) / 2
    while True:
        blocks = np.unique(centres // side, axis=0, return_inverse=True)[1].ravel()
        if size or blocks.max() + 1 >= min(count, len(centres)) or side < 1:
            return blocks[members]
        side *= 0.85


def validate(
    plots: Plots,
    response: Observed,
    learner: Learner,
    name: str,
    validation: Validation,
    seed: int,
    run: Run,
) -> Array:
    """Predictions of shape (repeats, plots), as a map would show them; NaN without the response."""
    rows, needed = plots.rows_for(response), learner.fewest_plots
    repeats = validation.splits(plots, rows, seed) if len(rows) else []
    fewest = min((len(train) for splits in repeats for train, _ in splits), default=0)
    if fewest < needed:
        count = needed + max(1, -(-needed // (validation.folds - 1)))
        if len(rows) < count:
            gone = [f"{label} ({why})" for label, why in plots.left_out.items()]
            raise StandwiseError(
                f"The method {name} needs at least {count} plots, and only {len(rows)} can be used "
                f"for {response.name}." + (f" Left out: {listing(gone)}." if gone else "")
            )
        raise StandwiseError(
            f"With its largest group or block held out, {response.name} has {fewest} plots left, "
            f"and the method {name} needs {needed}. GROUP should name many small clusters."
        )
    sample, predicted = plots.sample(response), np.full((len(repeats), len(plots)), np.nan)
    for repeat, splits in enumerate(repeats):
        values = held_out(learner, sample, splits, run.share(repeat, len(repeats)))
        predicted[repeat, rows] = plausible(values, plots.is_open[rows], response)
    return predicted


def held_out_alone(
    plots: Plots, response: Observed, learner: Learner, seed: int, run: Run
) -> Array:
    """Each cluster is spread over the folds, so a plot's fit has seen the rest of its cluster."""
    rows, predicted = plots.rows_for(response), np.full(len(plots), np.nan)
    sample, count = plots.sample(response), min(Validation.folds, len(rows))
    order = np.lexsort([np.random.default_rng(seed).random(len(rows)), sample.groups])
    fold = np.empty(len(rows), np.int64)
    fold[order] = np.arange(len(rows)) % count
    splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(count)]
    predicted[rows] = plausible(
        held_out(learner, sample, splits, run), plots.is_open[rows], response
    )
    return predicted

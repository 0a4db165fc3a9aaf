"""Ordinary kriging of values at distinct places, given in metres."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array, compact_groups
from ..runtime.lazy import lazy
from ..runtime.run import Run
from ..variograms.fitting import SHAPES, SampleVariogram, Variogram
from ..variograms.pairs import sample_variograms
from .solver import covariance_table, krige

DEFAULT_NEIGHBOURS = 100
MAX_FOR_ALL_POINTS = 5_000
_FEWEST_CLUSTERS = 10
_TRIED_NUGGETS = (0.001, 0.01, 0.05, 0.2)  # of the sill


@dataclass(frozen=True)
class VariogramChoice:
    """A shape to fit, or with `psill` and `range` the user's own model."""

    shape: str = "auto"
    nugget: float | None = None
    psill: float | None = None
    range: float | None = None
    kappa: float = 0.5

    def __post_init__(self) -> None:
        given = (self.nugget, self.psill, self.range) != (None, None, None)
        if given and (self.shape == "auto" or self.psill is None or not self.range):
            raise StandwiseError(
                "For a variogram of your own, choose its model in VARIOGRAM, and give both PSILL "
                "and RANGE. To have it fitted, leave NUGGET, PSILL and RANGE empty."
            )

    def model(self, sample: SampleVariogram) -> Variogram:
        if self.psill is None or self.range is None:
            return sample.fit(SHAPES if self.shape == "auto" else [self.shape])
        return Variogram(self.shape, self.nugget or 0.0, self.psill, self.range, self.kappa)


@lru_cache(maxsize=32)
def _correlation_table(shape: str, kappa: float) -> Array:
    return covariance_table(Variogram(shape, 0, 1, 1, kappa).correlation)


@dataclass(frozen=True)
class Kriging:
    places: Array
    values: Array
    variogram: Variogram
    neighbours: int = DEFAULT_NEIGHBOURS  # 0 for all points
    sample: SampleVariogram | None = None
    note: str = ""  # why it departs from the variogram that was fitted or given
    groups: Array | None = None  # points with one number are held out together
    inflation: float = 1.0  # of the variances

    @lazy
    def _clusters(self) -> Array:
        groups = np.arange(len(self.values)) if self.groups is None else self.groups
        return np.unique(groups, return_inverse=True)[1].astype(np.int64)

    @property
    def is_flat(self) -> bool:
        return self.variogram.psill == 0

    @lazy
    def _table(self) -> Array:
        model = self.variogram
        return model.psill * _correlation_table(model.shape, model.kappa)

    @lazy
    def _points(self) -> Array:
        return self._scaled(self.places)

    @lazy
    def _origin(self) -> Array:
        return self.places.mean(axis=0)

    def _scaled(self, places: Array) -> Array:
        scaled = np.zeros((len(places), 3))
        scaled[:, : places.shape[1]] = (places - self._origin) / self.variogram.range
        return scaled

    def predict(self, targets: Array, run: Run) -> Array:
        """Predictions and variances, of shape (2, targets)."""
        if self.neighbours or self.is_flat:
            return self._from_nearest(targets, np.full(len(targets), -1), len(self.values), run)
        return self._from_all(targets, run) * [[1], [self.inflation]]

    def leave_one_out(self, run: Run, rows: Array | None = None) -> Array:
        """Each point from the others, without those of its own cluster."""
        rows = np.arange(len(self.values)) if rows is None else rows
        available = len(self.values) - int(np.bincount(self._clusters).max())
        return self._from_nearest(self.places[rows], self._clusters[rows], available, run)

    def _from_nearest(self, targets: Array, barred: Array, available: int, run: Run) -> Array:
        results, mean = np.empty((2, len(targets))), self.values.mean()
        if self.is_flat:
            sizes = np.append(np.bincount(self._clusters), 0)[barred]
            sums = np.append(np.bincount(self._clusters, self.values - mean), 0)[barred]
            results[0] = mean - sums / (len(self.values) - sizes)
            results[1] = self.inflation * self.variogram.nugget * (1 + 1 / available)
            return results
        k = min(self.neighbours or DEFAULT_NEIGHBOURS, available)
        scaled = self._scaled(targets)
        centred = self.values - mean

        def solve(rows: Array) -> None:
            run.stop_if_cancelled()
            results[:, rows] = krige(
                self._points,
                self._clusters,
                centred,
                scaled[rows],
                barred[rows],
                k,
                self._table,
                float(self.variogram.sill),
            )

        list(run.map(solve, compact_groups(scaled, max(64, 4096 * 100**3 // max(k, 100) ** 3))))
        results[0] += mean
        results[1] *= self.inflation
        return results

    def _on_plane(self, places: Array) -> Array:
        """PyKrige takes two axes, so places on the globe are seen from above their middle."""
        if places.shape[1] == 2:
            return places - self._origin
        return (places - self._origin) @ np.linalg.svd(self._origin[None])[2][1:].T

    @lazy
    def _pykrige(self) -> Any:
        from pykrige.ok import OrdinaryKriging

        model = self.variogram
        x, y = self._on_plane(self.places).T
        if factor := {"spherical": 1, "exponential": 3, "gaussian": 7 / 4}.get(model.shape):
            given = {"psill": model.psill, "range": model.range * factor, "nugget": model.nugget}
            return OrdinaryKriging(x, y, self.values, model.shape, given)
        return OrdinaryKriging(
            x, y, self.values, "custom", [0.0], lambda _, distances: model(distances)
        )

    def _from_all(self, targets: Array, run: Run) -> Array:
        results = np.empty((2, len(targets)))
        for part in run.slices(len(targets), max(len(self.values), 4_000_000 // len(self.values))):
            results[:, part] = self._pykrige.execute("points", *self._on_plane(targets[part]).T)
        results[1] = np.maximum(results[1], 0)
        return results


def fit_krigings(
    places: Array,
    variables: Array,
    run: Run,
    choice: VariogramChoice | None = None,
    neighbours: int = DEFAULT_NEIGHBOURS,
    groups: Array | None = None,
) -> list[Kriging]:
    """One for each row of `variables`."""
    if not neighbours and len(places) > MAX_FOR_ALL_POINTS:
        raise StandwiseError(
            f"Kriging from all points is limited to {MAX_FOR_ALL_POINTS:,}, and there are "
            f"{len(places):,}. Set NEIGHBOURS to 100, which gives nearly the same map."
        )
    choice, quiet = choice or VariogramChoice(), run.silent()

    def fitted(rows: Array | slice) -> list[Kriging]:
        samples = sample_variograms(places[rows], variables[:, rows], run)
        krigings = (
            Kriging(places, values, choice.model(sample), neighbours, sample, groups=groups)
            for values, sample in zip(variables, samples, strict=True)
        )
        return [_made_sound(kriging, choice, quiet) for kriging in krigings]

    firsts = np.unique(np.arange(len(places)) if groups is None else groups, return_index=True)[1]
    if len(firsts) == len(places) or choice.psill is not None:
        return fitted(slice(None))
    # The close pairs within clusters outweigh all others in a fit, and may spoil it.
    rivals = [fitted(slice(None)), *([fitted(firsts)] if len(firsts) >= _FEWEST_CLUSTERS else [])]
    return [_best_between_clusters(each, quiet) for each in zip(*rivals, strict=True)]


def _checked_rows(kriging: Kriging) -> Array:
    return np.arange(len(kriging.values))[:: 1 + len(kriging.values) // 1_500]


def _best_between_clusters(rivals: Sequence[Kriging], run: Run) -> Kriging:
    """With variances that are as large as its errors on whole clusters."""
    rows, trials = _checked_rows(rivals[0]), []
    for kriging in rivals:
        predicted, variance = kriging.leave_one_out(run, rows)
        squares = np.mean((predicted - kriging.values[rows]) ** 2)
        trials.append((squares, replace(kriging, inflation=squares / (variance.mean() or 1))))
    return min(trials, key=lambda trial: trial[0])[1]


def _made_sound(kriging: Kriging, choice: VariogramChoice, run: Run) -> Kriging:
    model, is_fitted = kriging.variogram, choice.psill is None
    rows = _checked_rows(kriging)

    def error(candidate: Kriging) -> float:
        return float(np.mean((candidate.leave_one_out(run, rows)[0] - kriging.values[rows]) ** 2))

    level = float(kriging.values.var(ddof=1)) if is_fitted else model.sill
    note = (
        "The variogram is flat: nearby points are no more alike than distant ones, so kriging "
        "adds only their mean."
    )
    flat = replace(kriging, variogram=replace(model, nugget=level, psill=0.0), note=note)
    if not model.psill or not np.ptp(kriging.values):
        return flat
    is_smooth = model.shape == "gaussian" or (model.shape == "stein" and model.kappa > 2)
    if is_smooth and model.nugget < _TRIED_NUGGETS[0] * min(model.sill, level):
        note = (
            f"A {model.shape} variogram without a nugget makes kriging overshoot wildly between "
            "close points, so it was given the small nugget that predicts held-out points best."
        )
        nuggets = (share * min(model.sill, level) for share in _TRIED_NUGGETS)
        kriging = min(
            (replace(kriging, variogram=replace(model, nugget=n), note=note) for n in nuggets),
            key=error,
        )
    # A fit can follow noise in the first bins, and then predicts worse than the mean.
    return flat if is_fitted and error(flat) <= error(kriging) else kriging

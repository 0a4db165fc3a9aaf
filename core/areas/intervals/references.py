"""The plots as references for one response: where they are in predictor space, and their errors."""

import numpy as np

from ...geo import crs as crs_tools
from ...geo.arrays import Array
from ...models.functions import FittedFunction, Neighbours, Projected, Space, Subset
from ...models.model import Model
from ...runtime.lazy import lazy
from .residuals import Drift, Spread


class References:
    def __init__(self, model: Model, number: int) -> None:
        plots, fit = model.plots, model.fits[number]
        self.response = model.responses[number]
        self.rows, self.sample = plots.rows_for(self.response), plots.sample(self.response)
        self.y, self.held_out = self.sample.y, fit.held_out[self.rows]
        self.places = np.ascontiguousarray(crs_tools.in_metres(plots.xy[self.rows], plots.crs))
        self.columns, self.space, own_space = self._space(fit.function)
        # Responses with the same key find the same neighbours, and share one search.
        self.search_key = number if own_space else self.rows.tobytes()
        # Open ground is predicted as 0 without the model, and says nothing of its errors.
        self.wooded = ~plots.is_open[self.rows]
        if self.wooded.sum() < 2:
            self.wooded = np.ones(len(self.rows), bool)
        predicted = self.held_out[self.wooded]
        wooded = self.sample.rows(self.wooded)
        self.drift = Drift.of(wooded.x, predicted, wooded.y, wooded.groups)
        self.spread = Spread.of(predicted, self.drift.left)
        spreads = self.spread(predicted)
        self.standardised = np.ones(len(self.y))
        self.standardised[self.wooded] = self.drift.left / np.where(spreads > 0, spreads, 1)
        self.departures = np.full(len(self.y), np.nan)  # from the map, in standard deviations
        # A fit that lacks a plot's whole cluster misses what the map has learnt from that cluster.
        alone = fit.held_out_alone if plots.has_clusters else fit.held_out
        if alone is not None and spreads.all():
            own = alone[self.rows]
            is_canopy = ~plots.is_open[self.rows]
            self.departures[is_canopy] = ((self.y - own) / self.spread(own))[is_canopy]

    @lazy
    def residuals(self) -> Array:
        return self.y - self.held_out

    def _space(self, function: FittedFunction) -> tuple[Array, Space, bool]:
        """A k-NN model's own space; otherwise its predictors, standardised."""
        columns = np.arange(self.sample.x.shape[1])
        if isinstance(function, Subset):
            columns, function = function.columns, function.inner
        if isinstance(function, Neighbours) and len(function.space) == len(self.y):
            return columns, function.space, True
        sample = self.sample.columns(columns)
        _, centre, multiplier = sample.standardised()
        return (
            columns,
            Projected(centre, multiplier, sample.x, 2.0),
            len(columns) < len(self.sample.x.T),
        )

    def nearest(self, x: Array, k: int) -> Array:
        return self.space.nearest(np.ascontiguousarray(x[:, self.columns]), k)[0]

    def nearest_others(self, k: int) -> Array:
        """Each plot's nearest plots outside its own group, if every plot has k of those."""
        groups = self.sample.groups
        if len(groups) - np.bincount(groups).max() < k:
            groups = np.arange(len(groups))
        x = np.ascontiguousarray(self.sample.x[:, self.columns])
        return self.space.search(x, min(k, len(groups) - 1), groups, groups)[0]

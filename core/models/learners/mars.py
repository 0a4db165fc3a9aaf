"""Multivariate adaptive regression splines (Friedman 1991), with the rules of R's earth."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...geo.arrays import Array
from ...runtime.run import Run
from ..functions import Bounded, Hinges
from ..kernels.knots import best_knot
from ..sample import Sample
from .base import Fit, Learner

Term: TypeAlias = tuple[tuple[int, float, int], ...]  # factors, each a column, a knot and a side
_SMALLEST_GAIN = 0.001  # in R²
_MOST_PARENTS = 20


def _form(terms: list[Term], degree: int) -> Hinges:
    padded = np.array([[*term, *[(-1, 0.0, 0)] * (degree - len(term))] for term in terms])
    columns, knots, sides = padded.transpose(2, 0, 1)
    return Hinges(
        columns.astype(np.int64), knots.copy(), sides.astype(np.int64), np.zeros(len(terms))
    )


class Mars(Learner):
    fewest_plots = 8

    def __init__(self, degree: int = 1) -> None:
        self.degree = degree

    def grid(self, width: int) -> list[dict[str, Any]]:
        return [{"degree": 1}, {"degree": 2}]

    def build(self, sample: Sample, run: Run) -> Fit:
        z, centre, multiplier = sample.standardised()
        terms = self._pruned(self._forward(z, sample.y, run), z, sample.y)
        own_units = [
            tuple((c, centre[c] + t / multiplier[c], s) for c, t, s in term) for term in terms
        ]
        function = _form(own_units, self.degree)
        table = function.terms(sample.x)
        sizes = np.maximum(np.linalg.norm(table, axis=0), 1e-300)
        weights = np.linalg.lstsq(table / sizes, sample.y, rcond=None)[0] / sizes
        # An outer hinge rests on a few plots, and its slope can be wild beyond them.
        limits = sample.x.min(axis=0), sample.x.max(axis=0), sample.y.max() + np.ptp(sample.y) / 4
        bounded = Bounded(replace(function, weights=weights), *limits)
        return Fit(bounded, f"{len(terms)} terms of degree {self.degree}")

    def _forward(self, z: Array, y: Array, run: Run) -> list[Term]:
        count, width = z.shape
        columns = np.ascontiguousarray(z.T)
        descending = np.argsort(-columns, axis=1, kind="stable")
        most = min(200, max(20, 2 * width), count - 2) + 1
        basis = np.zeros((count, most + 3))
        basis[:, 0] = count**-0.5
        residuals = y - y.mean()
        total = residuals @ residuals
        terms: list[Term] = [()]
        parents: dict[Term, Array] = {(): np.ones(count)}
        promise: dict[Term, float] = {}
        for _ in range((most - 1) // 2):
            trials = []
            for term in sorted(parents, key=lambda t: -promise.get(t, np.inf))[:_MOST_PARENTS]:
                run.stop_if_cancelled()
                end_span = int(7.32193 + np.log2(width)) * (3 if term else 1)
                step = (2.9702 + np.log(width * np.count_nonzero(parents[term]))) / 1.7329
                spans = (max(1, min(end_span, count // 2 - 1)), max(1, int(step)))
                own = [
                    (
                        *best_knot(
                            basis,
                            len(terms),
                            residuals,
                            parents[term],
                            columns[c],
                            descending[c],
                            spans,
                        ),
                        c,
                        term,
                    )
                    for c in sorted(set(range(width)) - {factor[0] for factor in term})
                ]
                promise[term] = max((trial[0] for trial in own), default=0.0)
                trials += own
            gain, knot, column, term = max(trials, key=lambda trial: trial[0])
            if gain <= _SMALLEST_GAIN * total:
                break
            for side in (0,) if np.isnan(knot) else (1, -1):
                new = (*term, (column, knot if side else float(columns[column].min()), side))
                values = _form([new], self.degree).terms(z)[:, 0]
                known = basis[:, : len(terms)]
                fresh = values - known @ (values @ known)
                fresh -= known @ (fresh @ known)
                if fresh @ fresh > max(0.003 * count * values.var(), 1e-9 * (values @ values)):
                    basis[:, len(terms)] = fresh = fresh / np.linalg.norm(fresh)
                    residuals = residuals - fresh * (fresh @ residuals)
                    terms.append(new)
                    if len(new) < self.degree:
                        parents[new] = values
            if residuals @ residuals <= _SMALLEST_GAIN * total:
                break
        return terms

    def _pruned(self, terms: list[Term], z: Array, y: Array) -> list[Term]:
        """Drop the least useful term again and again, and keep the size with the least GCV."""
        triangle: Any = np.linalg.qr(
            np.column_stack([_form(terms, self.degree).terms(z), y]), mode="r"
        )
        kept, best, best_gcv = list(range(len(terms))), [0], np.inf
        while kept:
            factor: Any = np.linalg.qr(triangle[:, [*kept, -1]], mode="r")
            cost = len(kept) + (2 if self.degree == 1 else 3) * (len(kept) - 1) / 2
            gcv = factor[-1, -1] ** 2 / (1 - cost / len(y)) ** 2 if cost < len(y) else np.inf
            if gcv <= best_gcv:
                best, best_gcv = list(kept), gcv
            inverse = np.linalg.pinv(factor[: len(kept), :-1])
            rises = (inverse @ factor[: len(kept), -1]) ** 2 / (inverse**2).sum(axis=1)
            kept.pop(1 + int(rises[1:].argmin()) if len(kept) > 1 else 0)
        return [terms[index] for index in best]

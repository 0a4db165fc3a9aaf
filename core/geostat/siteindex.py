"""Site index by a spatial ensemble: select, tune, combine, validate, refit and map."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..models.plots import lowest_possible
from ..models.sample import Sample, folds
from ..models.scores import score, score_columns
from ..models.validation import spatial_blocks
from ..rasters.flags import EXTRAPOLATION_BAND
from ..rasters.writing import Band
from ..recipe import CLASS, Recipe
from ..runtime.globalstate import fit_for_threads
from ..runtime.run import Run
from .candidates import Choices, choose, fit_candidates
from .ensemble import Ensemble, lowest_error, predict_members, stacked
from .krige import within_two_sd
from .members import Member
from .remoteness import Remoteness
from .sitemaps import map_sites
from .sites import Sites

FEWEST_POINTS = 40
FEWEST_TO_SPLIT = 800  # which leaves 100 points each for calibration and validation
ENSEMBLE_NAMES = {"stack": "ensemble", "lowest-error": "ensemble-lowest-error"}
_BLOCKS, _FEWEST_CLUSTERS = 25, 15


@dataclass(frozen=True)
class SiteIndex:
    sites: Sites
    choices: Choices
    name: str  # of the ensemble that was mapped
    ensemble: Ensemble
    members: list[Member]  # the ensemble's, fitted to all points
    validated: dict[str, Array]  # by model: predictions and variances at the validation points
    in_blocks: dict[str, Array]  # the same, with each one's whole block held out
    was_split: bool

    def scores(self) -> dict[str, Any]:
        """The table of all models, best first."""
        y = self.sites.y
        found = {name: score(y, values[0]) for name, values in self.validated.items()}
        names = sorted(found, key=lambda name: found[name].rmse)
        spatial = [
            score(y, self.in_blocks.get(name, np.full((1, len(y)), np.nan))[0]) for name in names
        ]
        tested = np.isfinite(self.validated[self.name][0])
        return {
            **score_columns([(self.sites.name, name, *found[name]) for name in names]),
            "within_pct": [
                within_two_sd(y[tested], self.validated[name][:, tested]) for name in names
            ],
            "block_rmse": [scores.rmse for scores in spatial],
            "block_bias": [scores.bias for scores in spatial],
            "block_r2": [scores.r2 for scores in spatial],
        }


@dataclass(frozen=True)
class _Points:
    sample: Sample
    places: Array
    seed: int

    def trial(
        self, rows: tuple[Array, Array, Array], choices: Choices | None, run: Run
    ) -> tuple[Choices, dict[str, Ensemble], dict[str, Array]]:
        """Fit on the first rows, calibrate on the second, and predict the third with every model.

        The fitting points' own out-of-sample predictions help to weigh the stack, and stand in for
        calibration points where there are none.
        """
        (fit, calibration, test), sample, places = rows, self.sample, self.places
        fitting = run.part(0.4 if choices is None else 0, 0.85)
        is_one_fold = len(test) > 0 and not len(calibration)
        choices = choices or choose(sample.rows(fit), self.seed, run.part(0, 0.4), is_one_fold)
        members = fit_candidates(choices, sample.rows(fit), places[fit], self.seed, fitting)
        names = [member.name for member in members]
        rest = np.concatenate([calibration, test])
        quiet = run.silent()
        calibrated, tested = np.split(
            predict_members(members, sample.x[rest], places[rest], quiet),
            [len(calibration)],
            axis=2,
        )
        known = np.concatenate([[member.held_out for member in members], calibrated], axis=2)
        every = np.concatenate([fit, calibration])
        judged, judges = (calibrated, calibration) if len(calibration) >= 20 else (known, every)
        ensembles = {
            ENSEMBLE_NAMES["stack"]: stacked(
                names, known, sample.y[every], places[every], sample.groups[every], self.seed, quiet
            ),
            ENSEMBLE_NAMES["lowest-error"]: lowest_error(
                names, judged, sample.y[judges], places[judges], sample.groups[judges], quiet
            ),
        }
        predictions = dict(zip(names, tested, strict=True))
        for name, ensemble in ensembles.items():
            own = np.array([predictions[member] for member in ensemble.names])
            predictions[name] = ensemble.combine(own, places[test], quiet)[0]
        run.advance(1)
        return choices, ensembles, predictions

    def gathered(self, tests: list[Array], found: list[dict[str, Array]]) -> dict[str, Array]:
        """Each model's predictions at all points. A top five may be the whole set."""
        names = dict.fromkeys(name for predictions in found for name in predictions)
        whole = {name: np.full((2, len(self.places)), np.nan) for name in names}
        for rows, predictions in zip(tests, found, strict=True):
            for name, values in whole.items():
                values[:, rows] = predictions[
                    name if name in predictions else name.replace("top5", "opt")
                ]
                values[0] = np.maximum(values[0], lowest_possible(self.sample.y))
        return whole


@fit_for_threads()
def fit_site_index(
    sites: Sites, ensemble: str = "stack", seed: int = 1, run: Run | None = None
) -> SiteIndex:
    run, count, name = run or Run(), len(sites.y), ENSEMBLE_NAMES[ensemble]
    groups, clusters = sites.groups, int(sites.groups.max()) + 1
    if sites.plots is None or count < FEWEST_POINTS or clusters < _FEWEST_CLUSTERS:
        raise StandwiseError(
            f"The ensemble needs predictors, and at least {FEWEST_POINTS} points in "
            f"{_FEWEST_CLUSTERS} clusters."
        )
    points = _Points(sites.plots.sample(sites.plots.responses[0]), sites.places, seed)
    everything, nothing, was_split = (
        np.arange(count),
        np.empty(0, np.int64),
        clusters >= FEWEST_TO_SPLIT,
    )
    blocks = folds(spatial_blocks(sites.places, groups, None, _BLOCKS), 3, seed)
    if min(len(outside) for outside, _ in blocks) < FEWEST_POINTS // 2:
        run.warn(
            "points",
            "The points lie too much in one place for spatial blocks to be held out.",
            "Far from the points, expect larger errors than the scores show.",
        )
        blocks = []
    if was_split:
        shuffled = np.random.default_rng(seed).permutation(clusters)
        shares = np.split(shuffled, [round(0.75 * clusters), round(0.875 * clusters)])
        fit, calibration, test = (np.flatnonzero(np.isin(groups, share)) for share in shares)
        choices, ensembles, predictions = points.trial(
            (fit, calibration, test), None, run.part(0, 0.45)
        )
        validated = points.gathered([test], [predictions])
        # Only validation points are scored, since the others had a part in selection and tuning.
        splits = [
            (np.intersect1d(fit, out), np.intersect1d(calibration, out), np.intersect1d(test, held))
            for out, held in blocks
        ]
        found = [
            points.trial(rows, choices, run.part(0.45, 0.85).share(n, len(splits)))[2]
            for n, rows in enumerate(splits)
        ]
    else:
        run.info(
            f"With under {FEWEST_TO_SPLIT} {sites.held_out_unit}s, five folds replace the 75 / "
            "12.5 / 12.5 split."
        )
        parts, inner = folds(groups, 5, seed), run.within_task()
        splits = [(outside, nothing, held) for outside, held in blocks]
        # Single fits are too short to share between threads, so whole trials are.
        every = [(everything, nothing, nothing), *((a, nothing, b) for a, b in parts), *splits]
        (choices, ensembles, _), *trials = run.part(0, 0.85).map(
            lambda rows: points.trial(rows, None, inner), every
        )
        found = [predictions for _, _, predictions in trials]
        validated = points.gathered([held for _, held in parts], found[: len(parts)])
        found = found[len(parts) :]
    in_blocks, chosen = points.gathered([rows[2] for rows in splits], found), ensembles[name]
    refitted = fit_candidates(
        choices, points.sample, sites.places, seed, run.part(0.85, 1), chosen.names
    )
    members = sorted(refitted, key=lambda member: chosen.names.index(member.name))
    return SiteIndex(sites, choices, name, chosen, members, validated, in_blocks, was_split)


def _bands(
    ensemble: Ensemble, members: list[Member], floor: float, x: Array, places: Array, run: Run
) -> Array:
    predictions = predict_members(members, x, places, run)
    predictions[:, 0] = np.maximum(predictions[:, 0], floor)
    (prediction, variance), weights = ensemble.combine(predictions, places, run)
    return np.vstack([prediction, variance, weights.argmax(axis=0) + 1, predictions[:, 0]])


def map_site_index(
    found: SiteIndex,
    path: str | Path,
    members_path: str | Path | None = None,
    choice_path: str | Path | None = None,
    scheduler: str = "",
    run: Run | None = None,
) -> None:
    names, unit = found.ensemble.names, found.sites.response.unit
    files = [
        (path, {0: Band("prediction", unit), 1: Band("sd", unit), -1: Band(EXTRAPOLATION_BAND)}),
        (choice_path, {2: Band("choice", recipe=Recipe("", role=CLASS, labels=tuple(names)))}),
        (members_path, {number: Band(name, unit) for number, name in enumerate(names, 3)}),
    ]
    predict = partial(_bands, found.ensemble, found.members, lowest_possible(found.sites.y))
    remoteness = Remoteness.of(found.sites, found.validated[found.name][0])
    map_sites(found.sites, predict, remoteness, files, scheduler, run or Run())

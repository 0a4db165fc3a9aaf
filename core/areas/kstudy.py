"""How the k-NN variance depends on k and on area, and which k fits held-out plots best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import StandwiseError
from ..geo.arrays import Array
from ..runtime.run import Run
from .estate import Estate, relative_sd


@dataclass(frozen=True)
class KStudy:
    """For one response. Rows are the areas, then the groups."""

    response: str
    ks: list[int]
    hectares: Array
    means: Array
    variances: Array  # of shape (ks, rows)
    coverage: Array  # by k: the percent of held-out plots within two of its standard deviations
    interval_scores: Array  # by k: width plus a penalty for misses; lower is better

    @property
    def rsd(self) -> Array:
        return np.array([relative_sd(variance, self.means) for variance in self.variances])

    @property
    def recommended(self) -> int:
        return self.ks[int(self.interval_scores.argmin())]

    def reason(self) -> str:
        best = self.ks.index(self.recommended)
        return (
            f"{self.response}: use k = {self.recommended}. Its variance fits held-out plots best, "
            f"with {self.coverage[best]:.0f}% of them within two standard deviations. A larger k "
            "always gives a smaller RSD, without making the estimate any better."
        )


def k_studies(estate: Estate, ks: Sequence[int], run: Run | None = None) -> list[KStudy]:
    """The estate must have been made with the largest k, so that one search serves them all."""
    run, land, studies = run or Run(), estate.land, []
    if not ks:
        raise StandwiseError("K_MIN must not be above K_MAX.")
    rows = np.r_[: land.count, len(land.polygons) : len(estate.covered)]
    for number, reference in enumerate(estate.references):
        others, variances, coverage, scores = reference.nearest_others(max(ks)), [], [], []
        misses = np.abs(reference.residuals)[reference.wooded]
        for position, k in enumerate(ks):
            run.share(number, len(estate.references)).advance(position / len(ks))
            variances.append(estate.knn_variance(number, k)[rows])
            squares = ((reference.y[others[:, :k]] - reference.held_out[:, None]) ** 2).sum(axis=1)
            half_widths = 2 * np.sqrt(squares / (k - 1) * (1 + 1 / k))[reference.wooded]
            coverage.append(100 * np.mean(misses <= half_widths))
            # Gneiting and Raftery's interval score, at 95%
            scores.append(np.mean(2 * half_widths + 40 * np.maximum(misses - half_widths, 0)))
        hectares, means = estate.covered[rows] / 10_000, estate.mean(number)[rows]
        found = map(np.array, (variances, coverage, scores))
        studies.append(KStudy(reference.response.name, list(ks), hectares, means, *found))
    return studies


def k_table(estate: Estate, studies: Sequence[KStudy], labels: Sequence[str]) -> dict[str, Any]:
    """A row for each response, k, and area or group."""
    groups = estate.land.groups
    names = [*labels, *(g.name for g in groups)]
    levels = ["area"] * len(labels) + [g.level for g in groups]
    runs = [(study, position) for study in studies for position in range(len(study.ks))]
    return {
        "response": [study.response for study, _ in runs for _ in names],
        "k": np.repeat([study.ks[position] for study, position in runs], len(names)),
        "level": levels * len(runs),
        "name": names * len(runs),
        "area_ha": np.concatenate([study.hectares for study, _ in runs]),
        "mean": np.concatenate([study.means for study, _ in runs]),
        "knn_var": np.concatenate([study.variances.ravel() for study in studies]),
        "knn_rsd": np.concatenate([study.rsd.ravel() for study in studies]),
        "recommended": np.repeat([int(s.ks[p] == s.recommended) for s, p in runs], len(names)),
    }

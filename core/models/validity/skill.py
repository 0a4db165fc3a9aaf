"""Whether a model predicts better than the plots' mean."""

from typing import TYPE_CHECKING

import numpy as np

from ...geo.arrays import Array
from ...geo.statistics import rank_correlation
from ...recipe import HEIGHT
from ...runtime.run import Run
from ...tables.quantities import total_dimension
from ...tables.units import STEMS
from ..plots import Observed, Plots
from ..scores import score

if TYPE_CHECKING:
    from ..model import Model

_LEAST_R2 = 0.05
_LEAST_WITH_HEIGHT, _LEAST_ALONE = 0.2, 0.4  # a rank correlation, and an R²


def lacks_skill(plots: Plots, response: Observed, held_out: Array) -> bool:
    """Plots that are all misplaced can teach a little by chance, but not that timber is tall."""
    if not np.ptp(response.values[np.isfinite(held_out)]):
        return False
    r2, heights = score(response.values, held_out).r2, [p.role == HEIGHT for p in plots.predictors]
    if r2 < _LEAST_ALONE and any(heights) and total_dimension(response.name) not in ("", STEMS):
        rows = plots.rows_for(response)
        y, canopy = response.values[rows], plots.x[rows][:, heights].mean(axis=1)
        if rank_correlation(y, canopy) < _LEAST_WITH_HEIGHT:
            return True
    return not r2 >= _LEAST_R2


def report_weak(model: "Model", run: Run) -> None:
    advice = "Check that it is the right field. Lidar cannot predict everything."
    if all(model.is_weak):
        advice = (
            "Check that it is the right field, and that the plots are not all shifted, as by a "
            "wrong CRS or datum."
        )
    for response, scores, is_weak in zip(
        model.responses, model.scores(), model.is_weak, strict=True
    ):
        cause = (
            f"The model has no skill for {response.name}: it predicts unseen plots little better "
            f"than their average does (R² is {scores.r2:.2f})."
        )
        if is_weak and response.is_added_part:
            run.note(
                "model",
                f"{cause} Its share of a stand is little more than the plots' average, and its "
                "intervals are wide.",
                "A species field of the stands, or satellite bands, may tell it.",
                [response.name],
            )
        elif is_weak:
            run.warn("model", f"{cause} No stand gets an interval for it.", advice, [response.name])

from typing import Any

from qgis.core import QgsProcessingOutputString

from ..core.choices import SELECTIONS
from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Chooses the predictors that matter, and shows why.

    With several responses, the output lists those chosen for any of them. In a model, it can feed
    the predictors of the next step.

    Predictors that were chosen on the same plots make later scores look too good. For fair scores,
    set SELECTION in Train model or Compare models instead, which repeats it inside every fold. The
    method auto needs no selection.
    """

    title = "Select predictors"
    section = "models"
    keywords = "variable selection,importance,pca,lasso,vif,rfe"

    def parameters(self) -> list[Any]:
        return [
            *plot_inputs.training_plots(),
            p.choice("METHOD", "Method", SELECTIONS, "importance"),
            method_inputs.top(),
            *p.advanced(p.seed()),
            QgsProcessingOutputString("SELECTED", tr("Selected predictors")),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.models import select_predictors

        return select_predictors(**arguments)

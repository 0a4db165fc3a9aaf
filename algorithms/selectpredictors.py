from typing import Any

from qgis.core import QgsProcessingOutputString

from ..core.choices import SELECTIONS
from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Shows which lidar metrics and other predictors matter, and lists them.

    The method auto does this by itself, so you need it only to study the predictors. With several
    fields to predict, the list has those that matter for any of them. In the modeler, it can feed
    the predictors of the next step.

    If you choose predictors here and then test a model on the same plots, the model looks better
    than it is. For a fair test, set SELECTION in Train model or Compare models instead.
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

from typing import Any

from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Fits a model that predicts the plots' measurements from their predictors, and saves it.

    The method auto needs no choices and is usually the most accurate. The scores come from ten-fold
    validation: every plot is predicted by a model that was selected, tuned and fitted without it or
    its cluster.

    Equalities that hold in all the plots, such as species that sum to a total, are found and kept.
    With the tree table from Compile plots, the model keeps the trees and can give a stock table.

    A plot with an empty response is left out for that response only. The model file holds the
    plots, their coordinates and their measurements, so share it as you would the plots.
    """

    title = "Train model"
    section = "models"
    keywords = "regression,random forest,knn,fit,validation"

    def parameters(self) -> list[Any]:
        return [
            *plot_inputs.training_plots(),
            plot_inputs.trees(),
            method_inputs.method_choice(),
            *method_inputs.method_options(),
            *p.advanced(plot_inputs.weight()),
            p.model_output(),
            p.table_output("SCORES", "Scores", optional=True),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.models import train_model

        return train_model(**arguments)

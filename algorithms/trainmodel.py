from typing import Any

from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Makes a model that predicts the plots' measurements from their lidar metrics, and saves it.

    Run Plot metrics first. The method auto needs no choices, and is usually the most accurate. The
    report says how well the model predicts plots that it has not seen.

    If the plots' species add up to their total, the predictions will too. With the tree table from
    Compile plots, the model keeps the trees, and can give a stock table.

    A plot with an empty cell is left out only for that field. The model file holds the plots with
    their coordinates and measurements, so share it only with those who may see the plots.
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

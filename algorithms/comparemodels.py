from typing import Any

from ..core.choices import METHODS, USUAL_METHODS, VALIDATIONS
from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations


class Algorithm(StandwiseAlgorithm):
    """Tells which method predicts your plots best.

    Each method is tested on plots that it has not seen, so the scores are those that you can expect
    in the rest of the forest. A lower RMSE is better. To see how the methods do far from any plot,
    choose the spatial validation.

    The plots need their lidar metrics from Plot metrics first. The report also names plots that
    look wrong.
    """

    title = "Compare models"
    section = "models"
    keywords = "cross-validation,accuracy,rmse,benchmark,learners"

    def parameters(self) -> list[Any]:
        return [
            *plot_inputs.training_plots(),
            p.choice("METHODS", "Methods", METHODS, list(USUAL_METHODS), several=True),
            p.choice("VALIDATION", "Validation", VALIDATIONS, "kfold"),
            *p.advanced(
                p.number("FOLDS", "Folds", 10),
                p.number("REPEATS", "Repeats", 1),
                p.number(
                    "BLOCK_SIZE",
                    "Side of spatial blocks (m)",
                    hint="By default, there are two blocks a fold.",
                ),
            ),
            *method_inputs.method_options(),
            p.table_output("OUTPUT", "Scores"),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.models import compare_models

        return compare_models(**arguments)

from typing import Any

from ..core.choices import METHODS, USUAL_METHODS, VALIDATIONS
from ..core.runtime.run import Run
from ..processing_provider import method_inputs, plot_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs


class Algorithm(StandwiseAlgorithm):
    """Scores several methods on the same held-out plots, and recommends one.

    Selection and tuning are repeated inside every fold, and clusters stay together, so the scores
    are those to expect on new plots. Spatial validation shows what to expect far from any plot.

    The report also points out plots that look wrong.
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
                p.number("FOLDS", "Folds", 2, 1000, 10),
                p.number("REPEATS", "Repeats", 1, 1000, 1),
                p.number(
                    "BLOCK_SIZE",
                    "Side of spatial blocks (m)",
                    1.0,
                    1e7,
                    hint="By default, there are two blocks a fold.",
                ),
            ),
            *method_inputs.method_options(),
            p.table_output("OUTPUT", "Scores"),
            p.report_output(),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.models.scores import score_columns
        from ..core.models.studies.comparison import compare, recommendation
        from ..core.models.validation import Validation

        plots = plot_inputs.plots(given, run)
        methods = [method_inputs.method(given, name) for name in dict.fromkeys(given["METHODS"])]
        validation = Validation(
            given["VALIDATION"], given["FOLDS"], given["REPEATS"], given["BLOCK_SIZE"]
        )
        trials = compare(plots, methods, validation, given["STRATUM"], run)
        results.table("OUTPUT", score_columns([trial.row for trial in trials]))
        if results.wanted("REPORT"):
            from ..core.reports.comparison import comparison_report

            results.report(comparison_report(plots, trials, validation))
        for response in plots.responses:
            run.info(recommendation(trials, response))

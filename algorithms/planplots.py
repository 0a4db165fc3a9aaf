from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ..core.choices import SCOPES
from ..processing_provider import area_inputs, expressions, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Tells how many more plots each stand, or the estate, needs to reach ± a target.

    Give the output to Design plots, which places them. Then measure them, add them to your plots,
    and run the inventory again. The plan aims a little below the target, because the new plots
    also change the estimate. A stand that no number of plots would bring there gets an empty cell.

    To size a first campaign, leave the model empty and give the CV and R² that you expect. For
    volume, a CV of 40 to 60% and an R² of 0.7 are a cautious start.
    """

    title = "Plan plots"
    section = "plots"
    keywords = "sample size,cruise,precision,target,how many"

    def parameters(self) -> list[Any]:
        return [
            p.number("TARGET", "Wanted interval (± % of the mean)", 10),
            *area_inputs.model_and_areas(optional=True),
            p.choice(
                "SCOPE",
                "Target for",
                SCOPES,
                hint="By default each stand, or without a model the estate.",
            ),
            area_inputs.confidence(),
            p.number(
                "CV",
                "First campaign: the plots' CV (%)",
                hint="Their standard deviation over their mean.",
            ),
            p.number("R2", "First campaign: the model's R²"),
            *p.advanced(
                p.text("RESPONSE", "Response to plan for", hint="By default the model's first."),
                area_inputs.not_forest("AREAS"),
                p.mask(),
            ),
            p.table_output("OUTPUT", "Plots needed", p.POLYGONS),
            QgsProcessingOutputNumber("COUNT", tr("Plots needed in all")),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.planning import NEEDED, plan_plots

        outputs.show("OUTPUT", tr("Plots needed"), styles.coloured_by(NEEDED, tr("plots")))
        return plan_plots(**expressions.as_functions(arguments))

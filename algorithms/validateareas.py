from typing import Any

from ..core import limits
from ..core.runtime.run import Run
from ..processing_provider import area_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Checks the estimates of areas against independent field plots.

    Each area with enough plots gets their mean and its standard error, the estimate's error in
    percent, and whether the two agree once both errors are counted. Plots that the model was
    trained on are left out.

    The plots need fields with the names of the model's responses, or you can name the fields in the
    model's order.
    """

    title = "Validate areas"
    section = "stands"
    keywords = "validation,check plots,accuracy,agreement"

    def parameters(self) -> list[Any]:
        return [
            *area_inputs.model_and_areas(),
            p.features("PLOTS", "Independent plots", p.POINTS, p.POLYGONS, limit=limits.PLOTS),
            p.number("MIN_PLOTS", "Fewest plots in an area", 2, 10_000, 10),
            p.mask(),
            *p.advanced(
                p.field("RESPONSES", "Fields of the model's responses", "PLOTS", several=True),
                p.field(
                    "GROUP", "Cluster field", "PLOTS", hint="Clusters are then the sampling units."
                ),
            ),
            p.table_output("OUTPUT", "Validated areas", p.POLYGONS),
            p.report_output(),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.areas.estimates import estimate
        from ..core.areas.validation import validate_areas

        plots, estate = given["PLOTS"], area_inputs.estate(given, 5, run.part(0, 0.8))
        found = estimate(estate, run=run.part(0.8, 0.9))
        settings = (given["RESPONSES"], given["MIN_PLOTS"], given["GROUP"])
        agreements = validate_areas(found, plots.table, plots.shapes, *settings, run)
        columns = {name: values for name, values in found.areas.items() if "_knn_" not in name}
        for agreement in agreements:
            columns |= agreement.columns()
        results.table(
            "OUTPUT", columns, given["AREAS"], area_inputs.aliases([a.response for a in agreements])
        )
        results.show(
            "OUTPUT",
            tr("Validated areas"),
            styles.coloured_by(f"{agreements[0].response}_error_pct"),
        )
        if results.wanted("REPORT"):
            from ..core.reports.areachecks import validation_report

            results.report(validation_report(agreements))

from typing import Any

from ..core.runtime.run import Run
from ..processing_provider import area_inputs
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.inputs import Inputs


class Algorithm(StandwiseAlgorithm):
    """Estimates the mean, the total and the 95% interval of every stand or other area.

    The columns ending in lo and hi are the interval for the area's true mean, and se is its
    standard error. They count both the model's error and the stand's own departure from the model.
    The columns knn_var and knn_rsd hold the k-NN variance of McRoberts et al., which leaves the
    second out: never use it as a stand's interval.

    Cells on a border count by their share inside. Means and totals are for the covered, unmasked
    part only, so look at covered_pct and status. The totals have a row for each level and for the
    estate.
    """

    title = "Stand estimates with intervals"
    section = "stands"
    keywords = "uncertainty,variance,zonal,confidence,small area"

    def parameters(self) -> list[Any]:
        return [
            *area_inputs.model_and_areas(),
            *area_inputs.level_options("AREAS"),
            p.mask(),
            *p.advanced(
                p.number(
                    "K",
                    "Neighbours for the k-NN variance",
                    2,
                    50,
                    5,
                    "The interval does not depend on it.",
                )
            ),
            p.table_output("OUTPUT", "Stand estimates", p.POLYGONS),
            p.table_output("TOTALS", "Totals", optional=True),
            p.report_output(),
        ]

    def work(self, given: Inputs, results: Destinations, run: Run) -> None:
        from ..core.areas.estimates import estimate

        estate = area_inputs.estate(given, given["K"], run.part(0, 0.8))
        found = estimate(estate, given["K"], given["PROBABILITY_SAMPLE"], run.part(0.8, 0.95))
        area_inputs.write_estimates(found, given["AREAS"], results)
        if results.wanted("REPORT"):
            from ..core.reports.areas import area_report

            results.report(area_report(found, given["AREAS"].table.labels()))

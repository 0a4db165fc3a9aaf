from typing import Any

from ..core import limits
from ..processing_provider import area_inputs, plot_inputs, styles
from ..processing_provider import parameters as p
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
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
            p.features("PLOTS", "Independent plots", p.TABLE, limit=limits.PLOTS),
            *plot_inputs.coordinates(),
            p.number("MIN_PLOTS", "Fewest plots in an area", 10),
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

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.stands import validate_areas
        from ..core.areas.columns import estimated_in

        done = validate_areas(**arguments)
        responses = [response.name for response in estimated_in(done.output.columns, {})]
        checked = next(f"{n}_error_pct" for n in responses if f"{n}_agrees" in done.output.columns)
        outputs.show("OUTPUT", tr("Validated areas"), styles.coloured_by(checked, "%"))
        return done

from typing import Any

from qgis.core import QgsProcessingOutputString

from ..core.choices import METHODS, PROTOCOLS
from ..processing_provider import parameters as p
from ..processing_provider import plot_inputs
from ..processing_provider.base import StandwiseAlgorithm
from ..processing_provider.destinations import Destinations
from ..processing_provider.text import tr


class Algorithm(StandwiseAlgorithm):
    """Tells how few of your plots would have been enough, to plan the next campaign.

    It draws 10% to 90% of the plots many times, makes a model from each draw, and tests it on the
    other plots. The answer is the smallest number of plots whose average RMSE and bias meet your
    target. To find how many more plots a stand needs, use Plan plots instead.

    The methods other than auto are not tuned here, and k-NN uses one neighbour. The table has the
    mean, the spread and the 5th and 95th percentiles of each score. Its columns like_all and
    like_field give the percent of draws that a Wilcoxon test cannot tell from the model of all
    plots, and from the field values.
    """

    title = "How many plots"
    section = "models"
    keywords = "sample size,bootstrap,cost,learning curve"

    def parameters(self) -> list[Any]:
        return [
            *plot_inputs.training_plots(),
            p.choice("METHODS", "Methods", METHODS, ["auto"], several=True),
            p.number("TARGET_RMSE", "Target RMSE (% of the mean)", 15),
            p.number("TARGET_BIAS", "Target bias (% of the mean)", 15),
            p.number("DRAWS", "Draws of each size", 500),
            *p.advanced(
                p.choice("PROTOCOL", "Protocol", PROTOCOLS, "undrawn"),
                p.number("N_TREES", "Trees in rf and extratrees", 1000),
                p.seed(),
            ),
            p.table_output("OUTPUT", "Accuracy by number of plots"),
            QgsProcessingOutputString("ANSWER", tr("Answer")),
            p.report_output(),
        ]

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        from ..core.api.models import sample_size

        return sample_size(**arguments)

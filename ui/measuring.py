"""For plots without predictors: the offer to measure them in the lidar."""

from typing import Any

from qgis.core import QgsFeatureRequest
from qgis.PyQt.QtWidgets import QFormLayout, QGroupBox, QHBoxLayout, QLineEdit

from ..core.errors import StandwiseError
from ..core.lidar.metrics.columns import added_predictors
from ..core.tables import Table
from ..core.tables.proposals import field_for, field_measurements
from ..processing_provider.layers import plain
from ..processing_provider.proposals import has_predictors, lidar_sources
from ..processing_provider.text import tr
from .dialog import Dialog, loaded
from .pickers import LidarPicker


def possible_predictors(layer: Any) -> tuple[list[str], bool]:
    """Never what the crew measured. Also whether Standwise added them."""
    fields = layer.fields().names()
    first = next(iter(layer.getFeatures(QgsFeatureRequest().setLimit(1))), None)
    if first is not None and has_predictors(layer):
        columns: dict[str, Any] = {name: [plain(first[name])] for name in fields}
        try:
            if ours := list(added_predictors(Table(layer.name(), columns, 1)).recipes):
                return ours, True
        except StandwiseError:
            return [], True  # The comparison will name the damaged recipe.
    measured = field_measurements(fields)
    return [name for name in fields if name not in measured], False


class MeasuringOffer(QGroupBox):
    def __init__(self, dialog: Dialog, plots: Any) -> None:
        super().__init__(
            tr("These plots have no lidar metrics. Measure them, or tick predictors of your own.")
        )
        self._dialog, self._plots, self._radius_field = dialog, plots, ""
        self.lidar, self.radius, row = LidarPicker(), QLineEdit(), QHBoxLayout()
        row.addWidget(self.radius)
        self.button = dialog.button(tr("Measure the plots"), self._measure, row)
        form = QFormLayout(self)
        form.addRow(tr("Lidar"), self.lidar)
        form.addRow(tr("Plot radius (m)"), row)

    def show_for(self, layer: Any) -> None:
        """None hides it."""
        self.setVisible(layer is not None)
        if layer is not None:
            self.lidar.set_value(self.lidar.value() or lidar_sources())
            self._radius_field = field = field_for("RADIUS_FIELD", layer.fields().names())
            self.radius.setPlaceholderText(field and tr("From the field {}").format(field))

    def _measure(self) -> None:
        radius = self.radius.text().strip()
        parameters = {
            "LIDAR": self.lidar.value(),
            "PLOTS": self._plots.currentLayer(),
            **({"RADIUS": radius} if radius else {"RADIUS_FIELD": self._radius_field}),
            "OUTPUT": loaded(tr("Plots with metrics")),
        }
        task = self._dialog.start(
            tr("Measuring the plots"), lambda _results: self._plots.setLayer(task.layers["OUTPUT"])
        )
        task.run_algorithm("plotmetrics", parameters)

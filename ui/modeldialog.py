"""Compare models, look at their errors, leave out plots, and save or map the chosen one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import Qgis, QgsProcessing, QgsProject
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QHBoxLayout,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
)

from ..core.api.models import compare_models
from ..core.basics.colours import PALETTE
from ..core.choices import METHODS, USUAL_METHODS
from ..core.client.rounding import number, with_unit
from ..core.findings import Finding
from ..core.models.plots import Plots
from ..core.models.studies.comparison import ValidatedMethod, importance, recommendation
from ..core.reports import figures
from ..core.tables.proposals import amounts_in
from ..core.tables.quantities import titled
from ..processing_provider.inputs import Inputs
from ..processing_provider.layers import Features
from ..processing_provider.proposals import layer_for
from ..processing_provider.text import tr
from .commands import command_line
from .dialog import Dialog, loaded
from .measuring import MeasuringOffer, possible_predictors
from .widgets import RasterList, checklist, layer_box, paragraph, refill

_SCORES = ("n", "rmse", "rmse_pct", "bias_pct", "r2")
_CLICK_PIXELS = 12


@dataclass(frozen=True)
class Comparison:
    parameters: dict[str, Any]  # that were compared, whatever the form says by now
    plots: Plots
    trials: list[ValidatedMethod]
    importances: dict[str, dict[str, float]]
    feature_ids: dict[str, int]
    findings: list[Finding]


def _compare(parameters: dict[str, Any], arguments: dict[str, Any], given: Inputs) -> Comparison:
    done = compare_models(**arguments)
    merits = {r.name: importance(done.plots, r, arguments["run"]) for r in done.plots.responses}
    ids = {}
    if isinstance(features := given.values["PLOTS"], Features):  # A plain sheet comes as its path.
        ids = dict(zip(arguments["plots"].table.labels(), features.ids, strict=True))
    return Comparison(parameters, done.plots, done.trials, merits, ids, done.findings)


class _Score(QTableWidgetItem):
    """Shows a rounded number, and sorts by the number."""

    def __init__(self, value: float, like: float | None) -> None:
        super().__init__(number(value, like))
        self.value = np.nan_to_num(value, nan=np.inf)
        self.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def __lt__(self, other: Any) -> bool:
        return bool(self.value < other.value)


class ModelDialog(Dialog):
    def __init__(self, iface: Any) -> None:
        purpose = tr(
            "See which method predicts your plots best, and find plots that fit badly. The "
            "inventory's own method, auto, is usually as good as any."
        )
        super().__init__(iface, "models", tr("Compare models"), "models", purpose)
        self.comparison: Comparison | None = None
        self.picked: str | None = None
        self.excluded: list[str] = []
        self._build_form()
        self._build_body()
        self.save_button = self.button(tr("Save model…"), self._save, self.buttons)
        self.map_button = self.button(tr("Map it"), self._map, self.buttons)
        self.recall_layer(self.plots, "plots", layer_for("PLOTS", with_predictors=True))
        self._show_fields()
        self.plots.layerChanged.connect(self._show_fields)
        self.update_buttons()

    def _build_form(self) -> None:
        self.plots = layer_box(Qgis.LayerFilter.VectorLayer)
        self.group = QgsFieldComboBox()
        self.methods = checklist()
        self.group.setAllowEmptyFieldName(True)
        self.fields = {
            "RESPONSES": checklist(tr("such as volume and basal area")),
            "SIZES": checklist(tr("such as mean diameter")),
            "PREDICTORS": checklist(
                tr("the columns that Plot metrics and Sample predictors added")
            ),
        }
        refill(self.methods, list(METHODS), self.recall("METHODS", list(USUAL_METHODS)))
        self.rasters = RasterList(tr("needed only to map the model"), self.recall_rasters())
        labels: tuple[str, ...] = (
            tr("Plots with predictors"),
            tr("Amounts per hectare"),
            tr("Tree sizes"),
            tr("Predictors"),
        )
        labels += (tr("Cluster field"), tr("Methods"), tr("Predictor rasters"))
        for label, widget in zip(
            labels,
            (self.plots, *self.fields.values(), self.group, self.methods, self.rasters),
            strict=True,
        ):
            self.form.addRow(label, widget)
        self.offer = MeasuringOffer(self, self.plots)
        self.form.insertRow(1, self.offer)

    def _build_body(self) -> None:
        top, bottom = QHBoxLayout(), QHBoxLayout()
        self.compare_button = self.button(tr("Compare"), self._compare, top)
        self.advice, self.plot_note = paragraph(), paragraph()
        top.addWidget(self.advice, 1)
        bottom.addWidget(self.plot_note, 1)
        self.leave_button = self.button(tr("Leave out and compare again"), self._leave_out, bottom)
        self.restore_button = self.button(tr("Take all plots back"), self._take_back, bottom)
        titles = [
            tr("Quantity"),
            tr("Method"),
            tr("Plots"),
            "RMSE",
            "RMSE (%)",
            tr("Bias (%)"),
            "R²",
        ]
        self.table = QTableWidget(0, len(titles))
        self.table.setHorizontalHeaderLabels(titles)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.itemSelectionChanged.connect(self._draw)
        self.chart, self.axes = self.canvas(3)
        self.chart.mpl_connect("button_press_event", self._pick)
        self.body.addLayout(top)
        self.body.addWidget(self.table, 2)
        self.body.addWidget(self.chart, 3)
        self.body.addLayout(bottom)

    def _show_fields(self, *_layer: Any) -> None:
        layer = self.plots.currentLayer()
        fields = layer.fields().names() if layer else []
        predictors, are_ours = possible_predictors(layer) if layer else ([], False)
        measured = [name for name in fields if not (are_ours and name in predictors)]
        amounts = [name for name in self.recall("RESPONSES", []) if name in measured]
        refill(self.fields["RESPONSES"], measured, amounts or amounts_in(measured)[:1])
        refill(self.fields["SIZES"], measured, self.recall("SIZES", []))
        refill(self.fields["PREDICTORS"], predictors, self.recall("PREDICTORS", []))
        self.offer.show_for(layer if layer and not are_ours else None)
        self.group.setLayer(layer)
        self.group.setField(self.recall("GROUP"))
        self.excluded, self.picked = [], None

    def parameters(self) -> dict[str, Any]:
        layer = self.plots.currentLayer()
        chosen = {name: box.checkedItems() for name, box in self.fields.items()}
        return {
            "PLOTS": layer,
            **chosen,
            "GROUP": self.group.currentField(),
            "EXCLUDE": ",".join(self.excluded),
        }

    def command(self) -> str:
        more = {
            "METHODS": self.methods.checkedItems(),
            "OUTPUT": "scores.csv",
            "REPORT": "comparison.html",
        }
        return command_line("comparemodels", self.parameters() | more)

    def trial(self) -> ValidatedMethod | None:
        items = self.table.selectedItems()
        if not (items and self.comparison):
            return None
        trial: ValidatedMethod = self.comparison.trials[
            self.table.item(items[0].row(), 0).data(Qt.ItemDataRole.UserRole)
        ]
        return trial

    def update_buttons(self) -> None:
        super().update_buttons()
        idle = self.task is None
        self.compare_button.setEnabled(idle)
        self.leave_button.setEnabled(idle and self.picked is not None)
        self.restore_button.setEnabled(idle and bool(self.excluded))
        for button in (self.save_button, self.map_button):
            button.setEnabled(idle and self.trial() is not None)

    def _compare(self) -> None:
        parameters, methods = self.parameters(), self.methods.checkedItems()
        if not parameters["PLOTS"] or not methods:
            self.tell(tr("Choose the plots, and at least one method."), Qgis.MessageLevel.Critical)
            return
        # The layer may be gone by the time of saving.
        parameters["PLOTS"] = parameters["PLOTS"].id()
        self.remember(
            plots=parameters["PLOTS"],
            METHODS=methods,
            **{n: parameters[n] for n in (*self.fields, "GROUP")},
        )
        task = self.start(tr("Comparing models"), self._show)
        task.compute(
            "comparemodels",
            parameters | {"METHODS": methods},
            lambda arguments, given: _compare(parameters, arguments, given),
        )

    def _show(self, comparison: Comparison) -> None:
        self.table.setRowCount(0)
        self.table.setSortingEnabled(False)
        self.comparison, self.picked = comparison, None
        self.table.setRowCount(len(comparison.trials))
        for row, trial in enumerate(comparison.trials):
            items = [QTableWidgetItem(trial.response.title), QTableWidgetItem(trial.method.name)]
            items[0].setData(Qt.ItemDataRole.UserRole, row)
            scores = trial.scores
            items += [
                _Score(getattr(scores, n), like)
                for n, like in zip(_SCORES, (100, None, 10, 10, 1), strict=True)
            ]
            for column, item in enumerate(items):
                self.table.setItem(row, column, item)
        self.table.selectRow(0)
        self.table.setSortingEnabled(True)

    def _draw(self) -> None:
        trial, comparison = self.trial(), self.comparison
        if trial and comparison:
            observed = trial.response.values
            predicted = trial.held_out[0]
            merit = comparison.importances[trial.response.name]
            for axes in self.axes:
                axes.clear()
                axes.set_visible(True)
            figures.observed_against_predicted(
                self.axes[0], observed, predicted, f"{trial.response.title}, {trial.method.name}"
            )
            figures.residuals(
                self.axes[1], observed, predicted, titled(tr("Errors"), trial.response.unit)
            )
            top = sorted(merit, key=merit.__getitem__)[-12:]
            figures.ranking(
                self.axes[2],
                top,
                np.array([merit[name] for name in top]),
                top,
                tr("Rise in the error without it (%)"),
            )
            figures.title(self.axes[2], tr("Importance"))
            note = tr("Click a point to find its plot on the map.")
            if self.picked:
                plot = comparison.plots.labels.index(self.picked)
                for axes, y in zip(self.axes, (observed, predicted - observed), strict=False):
                    axes.scatter(
                        predicted[plot], y[plot], 110, "none", edgecolors=PALETTE[5], linewidths=2
                    )
                note = tr("Plot {}: measured {}, predicted {}.").format(
                    self.picked,
                    *(with_unit(each[plot], trial.response.unit) for each in (observed, predicted)),
                )
            left_out = tr("Left out: {}.").format(", ".join(self.excluded)) if self.excluded else ""
            self.plot_note.setText(f"{note} {left_out}")
            self.advice.setText(recommendation(comparison.trials, trial.response))
            for axes in self.axes:
                figures.style(axes)
            self.chart.draw_idle()
        self.update_buttons()

    def _pick(self, event: Any) -> None:
        trial, comparison = self.trial(), self.comparison
        if not (trial and comparison and event.inaxes in self.axes[:2]):
            return
        observed, predicted = trial.response.values, trial.held_out[0]
        shown = np.column_stack(
            [predicted, observed if event.inaxes is self.axes[0] else predicted - observed]
        )
        distances = np.nan_to_num(
            np.hypot(*(event.inaxes.transData.transform(shown) - [event.x, event.y]).T), nan=np.inf
        )
        if distances.min() > _CLICK_PIXELS * self.devicePixelRatioF():
            return
        self.picked = comparison.plots.labels[int(distances.argmin())]
        layer = QgsProject.instance().mapLayer(comparison.parameters["PLOTS"])
        if layer and self.picked in comparison.feature_ids:
            layer.selectByIds([comparison.feature_ids[self.picked]])
            if self.iface and layer.isSpatial():
                self.iface.mapCanvas().panToSelected(layer)
        self._draw()

    def _leave_out(self) -> None:
        self.excluded += filter(None, [self.picked])
        self._compare()

    def _take_back(self) -> None:
        self.excluded = []
        self._compare()

    def _train(self, path: str, done: Any) -> None:
        if (trial := self.trial()) and self.comparison:
            parameters = self.comparison.parameters | {"METHOD": trial.method.name, "MODEL": path}
            self.start(tr("Training the model"), done).run_algorithm("trainmodel", parameters)

    def _save(self) -> None:
        if path := self.ask_for_file(tr("Save model"), tr("Standwise models (*.swm)"), "swm"):
            self._train(path, lambda _results: self.tell(tr("Saved {}.").format(path)))

    def _map(self) -> None:
        rasters = self.rasters.checkedItemsData()
        if not rasters:
            self.tell(
                tr("Tick the predictor rasters, such as the output of Grid metrics."),
                Qgis.MessageLevel.Critical,
            )
            return
        self.remember(rasters=rasters)

        def predict(trained: dict[str, Any]) -> None:
            task = self.start(
                tr("Mapping"), lambda _results: self.tell(tr("The map was added to the project."))
            )
            task.run_algorithm(
                "predictmap",
                {
                    "MODEL": trained["MODEL"],
                    "RASTERS": rasters,
                    "OUTPUT": loaded(tr("Predicted map")),
                },
            )

        self._train(QgsProcessing.TEMPORARY_OUTPUT, predict)

"""The check before the long run: of the trees, the plots' places, and then their lidar."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...core.findings import Finding
from ...processing_provider.expressions import as_functions
from ...processing_provider.text import tr
from ..dialog import Dialog
from .plan import COMPILE, INVENTORY, Plan

if TYPE_CHECKING:
    from ...core.tables.layer import Layer


def missing_choice(plan: Plan) -> tuple[int, str] | None:
    """The first page that lacks something, and what."""
    values, trees = plan.values, plan.has_trees
    needs = (
        (0, "LIDAR" in values, tr("Add the lidar.")),
        (1, "PLOTS" in values, tr("Choose the field plots.")),
        (1, "PLOT_ID" in values or not trees, tr("Choose the field that names the plots.")),
        (2, "TREES" in values or not trees, tr("Choose the tree list.")),
        (2, "DBH" in values or not trees, tr("Choose the field with the trees' diameters.")),
        (
            2,
            "VOLUME" in values or not trees,
            tr("Choose how a tree's volume is worked out, or none."),
        ),
        (
            2,
            bool(values.keys() & {"RESPONSES", "SIZES"}) or trees,
            tr("Tick the fields to predict."),
        ),
    )
    return next(((page, message) for page, is_met, message in needs if not is_met), None)


class Check:
    """It calls `show` after each of its steps."""

    def __init__(self, dialog: Dialog, plan: Plan, show: Callable[[], None]) -> None:
        self._dialog, self.plan, self._show = dialog, plan, show
        self.findings: list[Finding] = []
        self.layers: dict[str, Layer] = {}  # by subject, as the check has read and placed them
        self.error = ""
        self.is_placed = self.is_finished = False
        self._compiled: dict[str, Any] = {}
        self._of_trees: list[Finding] = []

    def start(self) -> None:
        if not self.plan.has_trees:
            self._inspect(False)
            return
        task = self._dialog.start(tr("Checking the trees"), self._take_trees, self._stop)
        task.compute(COMPILE, self.plan.inputs(COMPILE), _compile)

    def _take_trees(self, compiled: Any) -> None:
        self._compiled = {"plots": compiled.output, "trees": compiled.tree_table}
        self.findings = self._of_trees = compiled.findings
        self.plan = self.plan.after_compiling(compiled.tree_table.columns)
        self._inspect(False)

    def _inspect(self, reads_points: bool) -> None:
        def work(arguments: dict[str, Any], _given: Any) -> Any:
            from ...core.api.precheck import precheck

            found = precheck(
                as_functions(arguments) | self._compiled, reads_points, arguments["run"]
            )
            return found, arguments["run"].findings

        def take(result: Any) -> None:
            found, findings = result
            self.findings = list(dict.fromkeys([*self._of_trees, *findings]))
            self.is_placed, self.is_finished = True, reads_points
            if not reads_points:
                self.layers = {"lidar": found.tiles, "plots": found.plots}
                self._inspect(True)
            self._show()

        title = (
            tr("Comparing the plots with the lidar") if reads_points else tr("Placing the plots")
        )
        task = self._dialog.start(title, take, self._stop)
        task.compute(INVENTORY, self.plan.inputs(INVENTORY), work, False)

    def _stop(self, message: str) -> None:
        self.error = message
        self._show()


def _compile(arguments: dict[str, Any], _given: Any) -> Any:
    from ...core.api.trees import compile_plots

    return compile_plots(**as_functions(arguments))

"""Work in the background, so that QGIS never waits for it."""

import traceback
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsMessageLog,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsTask,
)

from ..core.errors import StandwiseError
from ..core.findings import Finding
from ..core.runtime.run import Run
from ..processing_provider.base import background_work, explanation
from ..processing_provider.inputs import Inputs
from ..processing_provider.packages.requirements import broken_message


def project_context() -> Any:
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    return context


class Task(QgsTask):
    """Calls `done` with the result or `failed` with a message, on the main thread.

    The message is empty if the task was cancelled.
    """

    _running: ClassVar[set["Task"]] = set()  # QGIS keeps only the C++ half alive.

    def __init__(
        self, title: str, done: Callable[[Any], None], failed: Callable[[str], None]
    ) -> None:
        super().__init__(title)
        self._done, self._failed = done, failed
        self.feedback, self.context = QgsProcessingFeedback(), project_context()
        self.feedback.progressChanged.connect(self.setProgress)
        self._work: Callable[[], Any] = lambda: None
        self._finish: Callable[[Any], Any] = lambda result: result
        self.findings: Sequence[Finding] = ()
        self.layers: dict[str, Any] = {}  # that it has loaded, by the names of their outputs
        self.shows_layers = True  # else the caller puts them into the Layers panel
        self._result: Any = None
        self._error: str | None = None

    def _algorithm(self, name: str) -> Any:
        return QgsApplication.processingRegistry().createAlgorithmById(f"standwise:{name}")

    def call(self, work: Callable[[Run], Any]) -> None:
        background = background_work(self.feedback, self.context)
        self._start(lambda: background.call(lambda: work(background.run)))

    def compute(
        self,
        name: str,
        parameters: dict[str, Any],
        work: Callable[[dict[str, Any], Inputs], Any],
        is_whole: bool = True,
    ) -> None:
        """Hand `work` the API's arguments, as the algorithm would."""
        try:
            given = Inputs(self._algorithm(name), parameters, self.context, is_whole)
        except StandwiseError as error:
            self._failed(str(error))
            return
        background = background_work(self.feedback, self.context, given)

        def read_and_work() -> Any:
            arguments = given.arguments(background.run) | {"run": background.run}
            result = background.call(lambda: work(arguments, given))
            self.findings = getattr(result, "findings", background.run.findings)
            return result

        self._start(read_and_work)

    def run_algorithm(self, name: str, parameters: dict[str, Any]) -> None:
        """Run it, and load the outputs that ask to be loaded."""
        algorithm = self._algorithm(name)
        algorithm.prepare(parameters, self.context, self.feedback)

        def finish(results: dict[str, Any]) -> dict[str, Any]:
            algorithm.postProcess(self.context, self.feedback)
            self._load_outputs()
            self.findings = algorithm.findings
            return results

        self._finish = finish
        self._start(lambda: algorithm.runPrepared(parameters, self.context, self.feedback))

    def _load_outputs(self) -> None:
        """As new layers, also where the project has an earlier result from the same file."""
        self.context.setProject(None)
        for source, details in self.context.layersToLoadOnCompletion().items():
            layer = QgsProcessingUtils.mapLayerFromString(source, self.context)
            layer.setName(details.name)
            layer = self.context.temporaryLayerStore().takeMapLayer(layer)
            QgsProject.instance().addMapLayer(layer, self.shows_layers)
            self.layers[details.outputName] = layer
            if details.postProcessor():
                details.postProcessor().postProcessLayer(layer, self.context, self.feedback)

    def _start(self, work: Callable[[], Any]) -> None:
        self._work = work
        self._running.add(self)
        QgsApplication.taskManager().addTask(self)

    def cancel(self) -> None:
        self.feedback.cancel()
        super().cancel()

    def run(self) -> bool:
        try:
            self._result = self._work()
        except (StandwiseError, QgsProcessingException, OSError, MemoryError) as error:
            self._error = explanation(error)
        except Exception as error:  # A fault of ours must still end the task, and be reported.
            QgsMessageLog.logMessage(
                traceback.format_exc(), "Standwise", Qgis.MessageLevel.Critical
            )
            self._error = broken_message() or f"{error!r}. The log messages panel has the details."
        return self._error is None

    def finished(self, succeeded: bool) -> None:
        self._running.discard(self)
        if succeeded:
            self._done(self._finish(self._result))
        else:
            self._failed("" if self.feedback.isCanceled() else self._error or "")

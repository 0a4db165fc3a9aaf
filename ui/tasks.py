"""Work in the background, so that QGIS never waits for it."""

import traceback
from collections.abc import Callable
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
from ..core.runtime.run import Run
from ..processing_provider.base import explanation, feedback_work
from ..processing_provider.inputs import Inputs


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
        self._result: Any = None
        self._error: str | None = None

    def _algorithm(self, name: str) -> Any:
        return QgsApplication.processingRegistry().createAlgorithmById(f"standwise:{name}")

    def compute(
        self, name: str, parameters: dict[str, Any], work: Callable[[Inputs, Run], Any]
    ) -> None:
        """Read the inputs as the algorithm would, and hand them to `work`."""
        try:
            given = Inputs(self._algorithm(name), parameters, self.context)
        except StandwiseError as error:
            self._failed(str(error))
            return
        background = feedback_work(self.feedback, self.context.maximumThreads())

        def read_and_work() -> Any:
            given.read_layers(background.run)
            return background.call(lambda: work(given, background.run))

        self._start(read_and_work)

    def run_algorithm(self, name: str, parameters: dict[str, Any]) -> None:
        """Run it, and load the outputs that ask to be loaded."""
        algorithm = self._algorithm(name)
        algorithm.prepare(parameters, self.context, self.feedback)

        def finish(results: dict[str, Any]) -> dict[str, Any]:
            algorithm.postProcess(self.context, self.feedback)
            self._load_outputs()
            return results

        self._finish = finish
        self._start(lambda: algorithm.runPrepared(parameters, self.context, self.feedback))

    def _load_outputs(self) -> None:
        for source, details in self.context.layersToLoadOnCompletion().items():
            layer = QgsProcessingUtils.mapLayerFromString(source, self.context)
            layer.setName(details.name)
            QgsProject.instance().addMapLayer(
                self.context.temporaryLayerStore().takeMapLayer(layer) or layer
            )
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
            self._error = f"{error!r}. The log messages panel has the details."
        return self._error is None

    def finished(self, succeeded: bool) -> None:
        self._running.discard(self)
        if succeeded:
            self._done(self._finish(self._result))
        else:
            self._failed("" if self.feedback.isCanceled() else self._error or "")

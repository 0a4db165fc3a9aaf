"""What every algorithm shares: reading inputs, progress, errors, and publishing results."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from html import escape
from inspect import cleandoc
from typing import Any, ClassVar

from qgis.core import QgsApplication, QgsProcessingAlgorithm, QgsProcessingException

from ..core.errors import StandwiseError
from ..core.findings import WARNING, Finding
from ..core.runtime.background import BackgroundWork
from ..core.runtime.compiling import on_first_compile
from ..core.runtime.outputs import Outputs
from ..core.runtime.run import Run
from .destinations import Destinations
from .inputs import Inputs
from .layers import reload_layers
from .packages.requirements import broken_message, missing_message
from .proposals import propose_defaults
from .text import icon, tr

GROUPS = {
    "start": "Start here",
    "lidar": "Lidar",
    "plots": "Plots and predictors",
    "models": "Models and maps",
    "stands": "Stand estimates",
    "site": "Site index and kriging",
}


class StandwiseAlgorithm(QgsProcessingAlgorithm):
    """A subclass's docstring is its help, and its module's name is its id."""

    title: ClassVar[str]
    section: ClassVar[str]
    keywords: ClassVar[str]
    needs_packages: ClassVar[bool] = True
    findings: Sequence[Finding] = ()  # of its last run, for the dialogs
    _written: Sequence[str] = ()

    def parameters(self) -> list[Any]:
        """The parameters, and any outputs that are no destinations."""
        raise NotImplementedError

    def work(self, arguments: dict[str, Any], outputs: Destinations) -> Any:
        """Call the API with the arguments, say how to show the outputs, and return the result."""
        raise NotImplementedError

    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def displayName(self) -> str:
        return tr(self.title)

    def groupId(self) -> str:
        return self.section

    def group(self) -> str:
        return tr(GROUPS[self.section])

    def tags(self) -> list[str]:
        return tr(self.keywords).split(",")

    def icon(self) -> Any:
        return icon(self.section)

    def paragraphs(self) -> list[str]:
        return [tr(" ".join(part.split())) for part in cleandoc(self.__doc__ or "").split("\n\n")]

    def shortDescription(self) -> str:
        return self.paragraphs()[0]

    def shortHelpString(self) -> str:
        return "\n".join(escape(paragraph, quote=False) for paragraph in self.paragraphs())

    def createInstance(self) -> "StandwiseAlgorithm":
        return type(self)()

    def initAlgorithm(self, _configuration: Any = None) -> None:
        for definition in self.parameters():
            (self.addParameter if hasattr(definition, "flags") else self.addOutput)(definition)
        propose_defaults(self)

    def validateInputCrs(self, _parameters: Any, _context: Any) -> bool:
        """Layers are reprojected as needed. QGIS's own check would also index every lidar file."""
        return True

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        """Layers may be touched only here, on the main thread."""
        try:
            if self.needs_packages and (missing := missing_message()):
                raise StandwiseError(missing)
            self._given: Inputs | StandwiseError = Inputs(self, parameters, context)
        except StandwiseError as error:
            self._given = error  # Raised from here, it would not reach a calling script.
        return True

    def processAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> Any:
        try:
            if isinstance(self._given, StandwiseError):
                raise self._given
            given = self._given
            with Outputs() as outputs:
                background = background_work(feedback, context, given, outputs)
                run, destinations = background.run, Destinations(self, parameters, context, given)
                if "ATLAS" in destinations.paths:
                    from .atlas.printing import printer

                    layout = given.values.get("ATLAS_LAYOUT", "")
                    run = replace(run, print_atlas=printer(background, context, layout))
                paths = {name.lower(): path for name, path in destinations.paths.items()}
                work = partial(self.work, given.arguments(run) | paths | {"run": run}, destinations)
                with on_first_compile(
                    partial(_say_compiling, run) if self.needs_packages else lambda: None
                ):
                    result = background.call(work, tidy=outputs.discard)
                self.findings = getattr(result, "findings", [])
                self._written = list(destinations.paths.values())
                return destinations.finish(result, run)
        except (StandwiseError, OSError, MemoryError) as error:
            raise QgsProcessingException(explanation(error)) from None
        except Exception:
            if self.needs_packages and (broken := broken_message()):
                raise QgsProcessingException(broken) from None
            raise
        finally:
            self.__dict__.pop("_given")  # Closes the input files.

    def postProcessAlgorithm(self, context: Any, _feedback: Any) -> dict[str, Any]:
        reload_layers(context.project(), self._written)
        return {}


def _say_compiling(run: Run) -> None:
    run.on_info(tr("Compiling for this computer. This takes up to a minute, and only once."))


def background_work(
    feedback: Any, context: Any, given: Inputs | None = None, outputs: Outputs | None = None
) -> BackgroundWork:
    def report(finding: Finding) -> None:
        (feedback.pushWarning if finding.severity == WARNING else feedback.pushInfo)(str(finding))

    run = Run(
        on_progress=lambda share: feedback.setProgress(100 * share),
        on_info=feedback.pushInfo,
        on_finding=report,
        is_cancelled=feedback.isCanceled,
        threads=context.maximumThreads() if context.maximumThreads() > 0 else Run.threads,
        settings=given.settings if given else {},
        outputs=outputs,
        operations=given.operations if given else (),
    )
    # qgis_process hears of Ctrl-C only while events are being processed.
    is_headless = QgsApplication.platform() == "qgis_process"
    return BackgroundWork(run, QgsApplication.processEvents) if is_headless else BackgroundWork(run)


def explanation(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return tr("There is not enough memory. Use fewer threads, larger cells or a smaller area.")
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
    return str(error)

"""Where an algorithm's outputs go, and how they look when QGIS loads them."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProperty,
)

from ..core.errors import StandwiseError
from ..core.runtime.run import Run
from .inputs import Inputs, is_optional
from .layers import plain
from .sinks import write_to_sink
from .styles import Style, Styler
from .tabletargets import is_for_core, path_and_source, refuse_shared_sink


class Destinations:
    """Files are written by the API, which gets their `paths`. The rest is written here."""

    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, given: Inputs
    ) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context
        self.paths: dict[str, str] = {}
        self._sources: dict[str, str] = {}  # the same, as QGIS and later steps open them
        self._sinks: list[str] = []  # temporary layers and databases
        self._looks: dict[str, tuple[str, Style | None]] = {}
        definitions = algorithm.destinationParameterDefinitions()
        texts = {definition.name(): self._text(definition) for definition in definitions}
        for definition in definitions:
            if text := texts[definition.name()]:
                others = [other for name, other in texts.items() if name != definition.name()]
                self._prepare(definition, text, others, given)

    def _text(self, definition: Any) -> str:
        value = plain(self._parameters.get(definition.name()))
        is_defined = isinstance(value, QgsProcessingOutputLayerDefinition)
        expressions = self._context.expressionContext()
        text = str(value.sink.valueAsString(expressions)[0] if is_defined else value or "")
        if not text and not is_optional(definition):
            raise StandwiseError(f"{definition.name()} ({definition.description()}) must be given.")
        return text

    def _prepare(self, definition: Any, text: str, others: list[str], given: Inputs) -> None:
        name, kind = definition.name(), definition.type()
        value = plain(self._parameters.get(name))
        is_defined = isinstance(value, QgsProcessingOutputLayerDefinition)
        source = text
        if kind == "sink":
            if not is_for_core(text) or (is_defined and value.useRemapping()):
                refuse_shared_sink(name, text, others, given.tables)
                self._sinks.append(name)
                return
            text, source = path_and_source(text, others)
        if is_defined and "|layername=" in source:  # The layer is loaded under this source.
            value = QgsProcessingOutputLayerDefinition(value)
            value.sink = QgsProperty.fromValue(source)
        is_layer = kind in ("sink", "rasterDestination")
        readers = QgsProcessingParameters
        read = readers.parameterAsOutputLayer if is_layer else readers.parameterAsFileOutput
        self._sources[name] = read(definition, value if is_defined else source, self._context)
        self.paths[name] = self._sources[name] if source == text else text

    def show(self, name: str, title: str, style: Style | None = None) -> None:
        """What to call the output if it is loaded, and how to draw it."""
        self._looks[name] = title, style

    def finish(self, result: Any, run: Run) -> dict[str, Any]:
        """Opening a sink wipes its target, so that comes after all files have been staged."""
        values: dict[str, Any] = dict(self._sources)
        for name in self._sinks:
            opener = partial(self._algorithm.parameterAsSink, self._parameters, name, self._context)
            if (layer := getattr(result, name.lower())) is not None:
                values[name] = write_to_sink(layer, opener, run)
        for output in self._algorithm.outputDefinitions():
            if not self._algorithm.parameterDefinition(output.name()):
                values[output.name()] = _as_output(getattr(result, output.name().lower()), output)
        for name in self._looks:
            if self._context.willLoadLayerOnCompletion(values.get(name, "")):
                aliases = getattr(getattr(result, name.lower(), None), "aliases", {})
                self._style_when_loaded(name, values[name], aliases)
        return values

    def _style_when_loaded(self, name: str, destination: str, aliases: Mapping[str, str]) -> None:
        from ..core.tables.files.writing import stored_name

        title, style = self._looks[name]
        details = self._context.layerToLoadOnCompletionDetails(destination)
        # A name that the user typed, or that a model gave, stays.
        if details.name == self._algorithm.parameterDefinition(name).description():
            details.name, details.forceName = title, True
        path = Path(self.paths.get(name, ""))
        stored = {stored_name(column, path): alias for column, alias in aliases.items()}
        details.setPostProcessor(Styler(style, stored))


def _as_output(value: Any, output: Any) -> Any:
    if not isinstance(value, list):
        return value
    texts = [str(item) for item in value]
    return ";".join(texts) if output.type() == "outputString" else texts

"""What the functions return. A result has each output under its parameter's name, in lower case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import listing
from ..findings import Finding, gravest_first
from ..geo.gdal import raising
from ..runtime.outputs import Outputs
from ..runtime.run import Run
from ..tables.layer import Layer
from .support.files import ModelOutput, RasterOutput

if TYPE_CHECKING:
    from ..areas.estate import Estate
    from ..areas.kstudy import KStudy
    from ..models.plots import Plots
    from ..models.studies.comparison import ValidatedMethod
    from ..reports.page import Page
    from .support.handover import Handover

_MOST_FILES_SHOWN = 4


@dataclass(eq=False, repr=False)
class Result:
    """It can stand for its first output as the input of another function."""

    findings: list[Finding] = field(init=False, repr=False)  # what the checks found
    log: list[str] = field(init=False, repr=False)
    settings: Mapping[str, str] = field(init=False, repr=False)
    draw_page: Callable[[], Page] | None = field(init=False, repr=False)

    def outputs(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        return {name: value for name, value in values.items() if value is not None}

    def report(self, path: str | PathLike[str]) -> Path:
        """Save the report, as one HTML file."""
        with raising(), Outputs() as outputs:
            self.write_report(outputs.file(Path(path)))
        return Path(path)

    def write_report(self, path: Path) -> None:
        if self.draw_page:
            page = self.draw_page()
        else:
            page = import_module("..reports.page", __package__).Page("Findings and log")
        page.save(path, self.findings, self.log, self.settings)

    def _finding_lines(self) -> Sequence[str]:
        return [f"{f.severity.capitalize()}: {f}" for f in gravest_first(self.findings)]

    def __repr__(self) -> str:
        parts = [f"{name}:\n{_as_text(value)}" for name, value in self.outputs().items()]
        return "\n\n".join(filter(None, ["\n".join(self._finding_lines()), *parts]))

    def _repr_html_(self) -> str:
        parts = [f"<p>{escape(line)}</p>" for line in self._finding_lines()]
        for name, value in self.outputs().items():
            shown = value._repr_html_() if isinstance(value, Layer) else escape(_as_text(value))
            parts.append(f"<h4>{name}</h4><div>{shown}</div>")
        return "".join(parts)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return listing(value, _MOST_FILES_SHOWN if value and isinstance(value[0], Path) else 100)
    return str(value)


@dataclass(eq=False, repr=False)
class TableResult(Result):
    output: Layer

    def to_pandas(self) -> Any:
        return self.output.to_pandas()

    def to_geopandas(self) -> Any:
        return self.output.to_geopandas()

    def write(self, path: str | PathLike[str]) -> Path:
        return self.output.write(path)


@dataclass(eq=False, repr=False)
class CompiledResult(TableResult):
    tree_table: Layer


@dataclass(eq=False, repr=False)
class RasterResult(Result):
    output: RasterOutput

    def read(self, band: str | None = None) -> Any:
        return self.output.read(band)

    def write(self, path: str | PathLike[str]) -> Path:
        return self.output.write(path)


@dataclass(eq=False, repr=False)
class GridResult(RasterResult):
    parts: Layer | None


@dataclass(eq=False, repr=False)
class FolderResult(Result):
    output: Path
    output_files: list[Path]


@dataclass(eq=False, repr=False)
class SurfacesResult(Result):
    dtm: RasterOutput | None
    dsm: RasterOutput | None
    chm: RasterOutput | None


@dataclass(eq=False, repr=False)
class PlanResult(TableResult):
    count: int


@dataclass(eq=False, repr=False)
class CheckResult(TableResult):
    verdict: str


@dataclass(eq=False, repr=False)
class SelectionResult(Result):
    selected: list[str]


@dataclass(eq=False, repr=False)
class ComparisonResult(TableResult):
    recommendations: list[str]  # a sentence for each response
    plots: Plots = field(repr=False)
    trials: list[ValidatedMethod] = field(repr=False)


@dataclass(eq=False, repr=False)
class TrainingResult(Result):
    model: ModelOutput
    scores: Layer

    def write(self, path: str | PathLike[str]) -> Path:
        return self.model.write(path)


@dataclass(eq=False, repr=False)
class SampleSizeResult(TableResult):
    answer: str


@dataclass(eq=False, repr=False)
class StandResult(TableResult):
    totals: Layer
    stock: Layer | None  # if the model has trees
    handover: Handover = field(repr=False)

    def workbook(self, path: str | PathLike[str]) -> Path:
        """Save the Excel workbook."""
        from ..client.workbook import require_workbook

        with raising(), Outputs() as outputs:
            require_workbook(Path(path))
            run = Run(settings=dict(self.settings), findings=list(self.findings))
            self.handover.write_workbook(outputs.file(Path(path)), run)
        return Path(path)

    @property
    def stands(self) -> Layer:
        """The stand table, which is the `output`."""
        return self.output


@dataclass(eq=False, repr=False)
class InventoryResult(StandResult):
    map: RasterOutput
    metric_grid: RasterOutput
    model: ModelOutput
    plot_metrics: Layer


@dataclass(eq=False, repr=False)
class KStudyResult(TableResult):
    recommended_k: int  # for the first response
    studies: list[KStudy] = field(repr=False)
    estate: Estate = field(repr=False)


@dataclass(eq=False, repr=False)
class KrigingResult(RasterResult):
    extrapolation: RasterOutput | None


@dataclass(eq=False, repr=False)
class SiteIndexResult(RasterResult):
    members: RasterOutput
    choice: RasterOutput
    scores: Layer
    member_names: list[str]  # what the values 1, 2, 3 … of `choice` stand for


@dataclass(eq=False, repr=False)
class HeightSiteIndexResult(TableResult):
    map: RasterOutput | None

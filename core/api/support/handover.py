"""What `inventory` and `aoi_variance` hand over: the tables, the workbook and the atlas."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ... import limits
from ...areas.columns import LIKE_PLOTS, OWN_PLOTS, STAND_KEY, column_labels
from ...areas.estimates import Estimates
from ...areas.standplots import like_plots, own_plots
from ...areas.stock.table import stock_labels, stock_table
from ...client import sentences
from ...client.tables import sample_table
from ...client.workbook import require_workbook, write_workbook
from ...errors import StandwiseError
from ...runtime.run import Run
from ...shapes import Shapes
from ...tables.layer import Layer

if TYPE_CHECKING:
    from ...lidar.delivery import Delivery
    from .call import Call
    from .inputs import PathLike

_MOST_ANSWERS = 6  # on the atlas's first page


def require_documents(
    workbook: PathLike | None, atlas: PathLike | None, stands: int, run: Run
) -> None:
    """Before the work starts."""
    if workbook:
        require_workbook(Path(workbook))
    if not atlas:
        return
    if run.print_atlas is None:
        raise StandwiseError(
            "The atlas is printed by QGIS. Ask for ATLAS in the toolbox, in qgis_process, or "
            "through processing.run."
        )
    if Path(atlas).suffix.lower() != ".pdf":
        raise StandwiseError(f"The atlas is a PDF. End the name {Path(atlas).name} in .pdf.")
    limits.ATLAS_PAGES.check(stands, "The atlas would have")


@dataclass(frozen=True)
class Handover:
    found: Estimates
    stands: Layer
    totals: Layer
    stock: Layer | None
    facts: Mapping[str, str]  # about the data

    @classmethod
    def of(
        cls,
        areas: Layer,
        found: Estimates,
        names: Sequence[str],
        dbh_class: float,
        run: Run,
        delivery: Delivery | None = None,
    ) -> Handover:
        estate, stock = found.estate, None
        labels = column_labels(estate.model.responses, found.confidence)
        totals = replace(Layer.of("the totals", found.totals), aliases=labels)
        if found.mixes and (trees := estate.model.plots.trees):
            columns = stock_table(estate, found.mixes, names, dbh_class)
            stock = replace(Layer.of("the stock table", columns), aliases=stock_labels(trees))
        added = {STAND_KEY: names, OWN_PLOTS: own_plots(estate), LIKE_PLOTS: like_plots(estate)}
        columns = found.areas | added
        stands = areas.with_columns(columns, run, {name: labels[name] for name in columns})
        return cls(found, stands, totals, stock, sentences.data_used(found, delivery))

    @property
    def names(self) -> list[str]:
        return self.stands.table.texts(STAND_KEY)

    def write_workbook(self, path: Path, run: Run) -> None:
        write_workbook(path, self.found, self.stands, self.stock, self.facts, run)

    def write_documents(self, call: Call, layout: str | None, run: Run) -> None:
        """Those that the call has paths for."""
        if call.wants("workbook"):
            self.write_workbook(call.staged("workbook"), run)
        if call.wants("atlas") and run.print_atlas:
            from ...client.atlas import Atlas

            found, model = self.found, self.found.estate.model
            is_sample = bool(sample_table(found))  # which doubles the sentences
            places = Shapes.of_points(model.plots.xy, model.plots.crs)
            summary = sentences.estate_answers(found, _MOST_ANSWERS // (2 if is_sample else 1))
            summary += [
                sentences.model_quality(model),
                sentences.interval_meaning(found.confidence),
            ]
            if warnings := sum(finding.severity == "warning" for finding in run.findings):
                summary.append(f"Warnings from the checks: {warnings}. The report lists them.")
            atlas = Atlas.of(
                self.stands,
                [] if self.stock is None else [self.stock],
                Layer.of("the plots", {"plot": model.plots.labels}, places),
                found.estate.land.crs,
                summary,
                run,
            )
            run.print_atlas(atlas, layout or "", call.staged("atlas"), run)

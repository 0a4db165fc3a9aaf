"""The inventory as an Excel workbook."""

from collections.abc import Mapping
from importlib import util
from pathlib import Path
from typing import Any

from ..areas.columns import STAND_COLUMNS, STAND_KEY
from ..areas.estimates import Estimates
from ..areas.stock.table import STAND
from ..errors import StandwiseError
from ..findings import gravest_first
from ..runtime.folders import ScratchFolder
from ..runtime.run import Run
from ..tables.files.targets import refuse_to_delete_sheets
from ..tables.layer import BINARY, Layer
from . import sentences, tables
from .provenance import provenance
from .rounding import number
from .worksheet import Worksheet

SHEETS = ("Summary", "Stands", "Levels", "Stock table", "Products", "Plots", "Method")
_PAGE = (32, *[13] * 9)  # the columns' widths
_MOST_ROWS = 1_048_575  # that Excel takes below a header


def require_workbook(path: Path) -> None:
    """Stop now if it could not be written there, or if that would cost the user a sheet."""
    if path.suffix.lower() != ".xlsx":
        raise StandwiseError(f"The workbook is an Excel file. End the name {path.name} in .xlsx.")
    if util.find_spec("xlsxwriter") is None:
        raise StandwiseError(
            "The workbook needs the Python package XlsxWriter. Run Standwise ▸ Install Python "
            "packages (standwise:installpackages), which adds it."
        )
    refuse_to_delete_sheets(path, SHEETS)


def write_workbook(
    path: Path,
    found: Estimates,
    stands: Layer,
    stock: Layer | None,
    facts: Mapping[str, str],
    run: Run,
) -> None:
    import xlsxwriter

    labels, of_stock = stands.table.texts(STAND_KEY), _stock_table(stock, run)
    ours, theirs = tables.stand_table(found, labels), _own_fields(stands, found)
    ours |= {label: stands.table.columns[name] for name, label in STAND_COLUMNS.items()}
    theirs = {f"{name} (your field)" if name in ours else name: v for name, v in theirs.items()}
    levels = {name: cells for name, cells in theirs.items() if name in found.totals["level"]}
    contents = {
        "Stands": ({"Stand": labels} | levels | ours | theirs, 1),
        "Levels": (tables.level_table(found) | tables.sample_table(found), 2),
        "Stock table": (of_stock, 3),
        "Products": (tables.product_table(found, labels), 2),
        "Plots": (tables.plot_table(found, labels, run.operations), 1),
    }
    options = {"constant_memory": True, "use_zip64": True}
    with ScratchFolder() as folder:
        book = xlsxwriter.Workbook(str(path), options | {"tmpdir": str(folder)})
        try:
            _summary(Worksheet(book, "Summary", run, _PAGE), found, run)
            for name, (columns, frozen) in contents.items():
                if columns:
                    Worksheet(book, name, run).table(columns, frozen, theirs)
            _method(Worksheet(book, "Method", run, _PAGE), found, facts, run)
        finally:
            try:
                book.close()
            except xlsxwriter.exceptions.XlsxFileError as error:
                raise StandwiseError(f"Cannot write {path.name}: {error}") from error


def _own_fields(stands: Layer, found: Estimates) -> dict[str, Any]:
    """The user's, without the one that names the stands."""
    columns, labels = stands.table.columns, stands.table.texts(STAND_KEY)
    return {
        name: cells
        for name, cells in columns.items()
        if name not in (*found.areas, *STAND_COLUMNS, "fid")
        and stands.kind(name) != BINARY
        and list(map(str, cells)) != labels
    }


def _stock_table(stock: Layer | None, run: Run) -> tables.Columns:
    if stock is None:
        return {}
    if len(stock) > _MOST_ROWS:
        run.warn(
            "table",
            "The stands' stock table has more rows than Excel takes, so the workbook has only that "
            "of the levels and the estate.",
            "Save STOCK as a GeoPackage to get all of it.",
        )
        levels = stock.table.columns["level"]
        stock = stock.only([row for row, of in enumerate(levels) if of != STAND][-_MOST_ROWS:])
    return {stock.aliases.get(name, name): cells for name, cells in stock.table.columns.items()}


def _summary(sheet: Worksheet, found: Estimates, run: Run) -> None:
    model, hectares = found.estate.model, found.totals["net_ha"][-1]
    sheet.heading("Forest inventory", 18)
    sheet.heading(f"The whole estate: {number(hectares)} ha of forest")
    sheet.rows_of_figures(tables.estate_table(found, model.responses))
    sheet.heading("In words")
    words = [*sentences.estate_answers(found), *sentences.land_remarks(found)]
    for text in (
        *words,
        sentences.model_quality(model),
        sentences.interval_meaning(found.confidence),
    ):
        sheet.line(text)
    sheet.heading("Stands by status")
    for row in zip(*tables.status_table(found).values(), strict=True):
        sheet.line(*row)
    sheet.heading("What the checks found")
    for finding in gravest_first(run.findings):
        sheet.line(f"{finding.severity.capitalize()}: {finding}")
    if not run.findings:
        sheet.line("The inventory's checks found nothing.")
    if model.plots.trees:
        sheet.line("What the checks of the tree list found is in the report of Compile plots.")


def _method(sheet: Worksheet, found: Estimates, facts: Mapping[str, str], run: Run) -> None:
    model = found.estate.model
    sheet.heading("Method", 18)
    sheet.line(
        "A model was fitted between the field plots and the lidar or other rasters over them. It "
        "predicts every cell of the forest. A stand's estimate is the mean of its cells, corrected "
        "by any plots in and near it. Means and totals are for the net area, which is the forest "
        "that has data."
    )
    for text in (sentences.interval_meaning(found.confidence), *sentences.assumptions(model)):
        sheet.line(text)
    sheet.heading("Data used")
    for fact in facts.items():
        sheet.line(*fact)
    sheet.heading("Accuracy on single plots")
    sheet.line(
        f"{sentences.model_quality(model)} The scores come from {model.settings['validation']}."
    )
    sheet.rows_of_figures(tables.accuracy_table(model))
    sheet.heading("Versions and settings")
    for fact in provenance(run.settings).items():
        sheet.line(*fact)

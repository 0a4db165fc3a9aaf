"""All that an atlas shows. QGIS lays it out and prints it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from ..geo.arrays import joint_box
from ..geo.clipping import dissolved, sound_polygons
from ..runtime.run import Run
from ..shapes import Shapes, boxes
from ..tables.layer import Layer
from .standsheets import BLOCKS, StandSheet, StandSheets
from .templates import macros

SHEET_FIELDS = {field.name: f"sheet_{field.name}" for field in fields(StandSheet)}
_MOST_FIGURES = 20  # that fit on a page


@dataclass(frozen=True)
class Atlas:
    stands: Layer  # the stand table, with the SHEET_FIELDS
    plots: Layer | None
    outline: Layer  # of all stands, roughly
    crs: str
    summary: str  # HTML

    @classmethod
    def of(
        cls,
        stands: Layer,
        stocks: Sequence[Layer],
        plots: Layer | None,
        crs: str,
        summary: Sequence[str],
        run: Run,
    ) -> "Atlas":
        """A stand without a polygon has no page."""
        sheets, pages = StandSheets(stands, stocks), []
        rows = [row for row, shape in enumerate(stands.shapes.geometries()) if shape]
        for row in rows:
            run.stop_if_cancelled()
            pages.append(asdict(sheets.of(row, _MOST_FIGURES)))
        columns = {field: [page[name] for page in pages] for name, field in SHEET_FIELDS.items()}
        paged = stands.only(rows).with_columns(columns, run)
        return cls(
            paged,
            plots,
            _rough_outline(paged.shapes, run),
            crs,
            str(macros(BLOCKS).paragraphs(summary)),
        )


def _rough_outline(stands: Shapes, run: Run) -> Layer:
    """Every page shows it, so all the stands' corners would make the file huge."""
    polygons = list(filter(None, sound_polygons(stands, stands.crs, run)[0]))
    box = joint_box(boxes(polygons))
    step = float((box[2:] - box[:2]).max()) / 250
    grown = [each.SimplifyPreserveTopology(step / 2).Buffer(step / 2, 1) for each in polygons]
    wkb = bytes(dissolved(grown).SimplifyPreserveTopology(step / 2).ExportToWkb())
    return Layer.of("the estate", {"name": ["all"]}, Shapes([wkb], stands.crs))
